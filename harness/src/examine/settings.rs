//! The project file's `[examine]`.

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Mistake, Result};
use crate::folder::Folder;
use crate::project::{PROJECT_FILE, Project};

#[derive(Clone, Default, Deserialize)]
pub struct ExamineSettings {
    /// The ids of what does not fail the run.
    #[serde(default)]
    pub known: Vec<String>,
    /// The keys of a scenario's set-up.
    #[serde(flatten)]
    pub set_up: Value,
}

impl ExamineSettings {
    /// The project has checked its keys already.
    pub fn of(project: &Project) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            examine: Option<ExamineSettings>,
        }
        let folder =
            project.root.clone().map(Folder::Disk).filter(|folder| folder.has(PROJECT_FILE));
        let Some(folder) = folder else { return Ok(Self::default()) };
        let text = folder.read_text(PROJECT_FILE)?;
        let file = toml::from_str::<File>(&text)
            .map_err(|error| Mistake::from(error).in_file(&folder.describe(PROJECT_FILE), &text))?;
        Ok(file.examine.unwrap_or_default())
    }
}
