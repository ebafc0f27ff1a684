//! Where scenarios, hosts and snapshots are: a user's project, or the built-in catalogue.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::Spanned;

use crate::error::{Error, Mistake, Result, suggest};
use crate::folder::Folder;
use crate::host::{Hosts, check_format};
use crate::install::Reference;
use crate::release::Release;
use crate::scenario::{ExamineTable, Scenario, Surroundings};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static SNAPSHOTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/snapshots");

pub const PROJECT_FILE: &str = "hermes-sim.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    format: Option<Spanned<u32>>,
    hermes: Option<Spanned<toml::Value>>,
    #[serde(rename = "examine")]
    _examine: Option<ExamineTable>,
}

#[derive(Debug)]
pub struct Project {
    /// `None` for the built-in catalogue.
    pub root: Option<PathBuf>,
    scenarios: Folder,
    pub snapshots: Folder,
    pub hosts: Hosts,
    pub host_names: Vec<String>,
    /// What to run where the command names no Hermes. Never empty.
    pub hermes: Vec<Reference>,
}

/// A scenario, and the project that its hosts come from.
#[derive(Debug)]
pub struct FoundScenario {
    pub scenario: Scenario,
    pub project: Arc<Project>,
    /// A lone file has no snapshots.
    pub is_lone: bool,
}

impl Project {
    pub fn built_in() -> Result<Arc<Self>> {
        let (scenarios, snapshots) =
            (Folder::BuiltIn("scenarios", &SCENARIOS), Folder::BuiltIn("snapshots", &SNAPSHOTS));
        let hosts = Hosts::new(None);
        Ok(Arc::new(Self {
            root: None,
            scenarios,
            snapshots,
            host_names: hosts.names()?,
            hosts,
            hermes: vec![Reference::default()],
        }))
    }

    pub fn at(root: &Path) -> Result<Arc<Self>> {
        let folder = Folder::Disk(root.into());
        let mut hermes = vec![Reference::default()];
        if folder.has(PROJECT_FILE) {
            let text = folder.read_text(PROJECT_FILE)?;
            hermes = read_pins(&text, root)
                .map_err(|mistake| mistake.in_file(&folder.describe(PROJECT_FILE), &text))?;
        }
        let hosts = Hosts::new(Some(root.join("fake-hosts")));
        let [scenarios, snapshots] =
            ["scenarios", "snapshots"].map(|name| Folder::Disk(root.join(name)));
        Ok(Arc::new(Self {
            root: Some(root.into()),
            scenarios,
            snapshots,
            host_names: hosts.names()?,
            hosts,
            hermes,
        }))
    }

    /// The project of the working directory, or else the catalogue.
    pub fn here() -> Result<Arc<Self>> {
        let here = std::env::current_dir()
            .map_err(|error| Error::input(format!("cannot read the working directory: {error}")))?;
        Self::around(&here)
    }

    pub fn around(folder: &Path) -> Result<Arc<Self>> {
        let root =
            if folder.join("scenarios").is_dir() { Some(folder) } else { root_above(folder) };
        root.map_or_else(Self::built_in, Self::at)
    }

    /// `None` for the catalogue, whether built in or in a checkout of hermes-sim.
    pub fn users_root(&self) -> Option<&Path> {
        self.root.as_deref().filter(|root| !root.join("harness/releases.toml").is_file())
    }

    pub fn scenario_names(&self) -> Result<Vec<String>> {
        Ok(scenario_files(&self.scenarios)?.iter().filter_map(|file| scenario_name(file)).collect())
    }

    pub fn load(self: &Arc<Self>, name: &str) -> Result<Arc<FoundScenario>> {
        self.load_from(&self.scenarios, name.into(), &format!("{name}.toml"), false)
    }

    pub fn load_all(self: &Arc<Self>) -> Result<Vec<Arc<FoundScenario>>> {
        self.scenario_names()?.iter().map(|name| self.load(name)).collect()
    }

    fn load_from(
        self: &Arc<Self>,
        folder: &Folder,
        name: String,
        file: &str,
        is_lone: bool,
    ) -> Result<Arc<FoundScenario>> {
        let surroundings = folder.on_disk().and_then(|on_disk| {
            let scenario_folder = on_disk.join(file).parent()?.to_owned();
            let project = self
                .root
                .as_ref()
                .filter(|root| on_disk.starts_with(root))
                .unwrap_or(&scenario_folder);
            Some(Surroundings { project: project.canonicalize().ok()?, scenario_folder })
        });
        let scenario = Scenario::parse(
            name,
            folder.describe(file),
            folder.read_text(file)?,
            surroundings,
            &self.host_names,
        )?;
        Ok(Arc::new(FoundScenario { scenario, project: Arc::clone(self), is_lone }))
    }

    /// By name, area, tag, source, file or folder. With no words, all of this project.
    pub fn select(self: &Arc<Self>, words: &[String]) -> Result<Vec<Arc<FoundScenario>>> {
        if words.is_empty() {
            return self.load_all();
        }
        let mut selected = BTreeMap::new();
        for word in words {
            selected.extend(
                self.find(word)?.into_iter().map(|entry| {
                    ((entry.scenario.name.clone(), entry.scenario.file.clone()), entry)
                }),
            );
        }
        Ok(selected.into_values().collect())
    }

    fn find(self: &Arc<Self>, word: &str) -> Result<Vec<Arc<FoundScenario>>> {
        let path = Path::new(word);
        if path.exists()
            && (word.ends_with(".toml")
                || word.starts_with(['.', '/'])
                || word.starts_with("scenarios"))
        {
            return self.load_path(path);
        } else if word.ends_with(".toml") {
            return Err(Error::input(format!("there is no file {word}")));
        }
        let own = self.matching(word)?;
        if !own.is_empty() {
            return Ok(own);
        } else if path.exists() && self.load_path(path).is_ok() {
            return self.load_path(path);
        }
        let catalogue = Self::built_in()?;
        let found = if self.root.is_some() { catalogue.matching(word)? } else { Vec::new() };
        match found.is_empty() {
            true if path.exists() => self.load_path(path),
            true => {
                let hint =
                    suggest(word, [self.scenario_names()?, catalogue.scenario_names()?].concat());
                Err(Error::input(format!(
                    "no scenario, area, tag, source or file matches `{word}`; {hint}"
                )))
            }
            false => Ok(found),
        }
    }

    fn matching(self: &Arc<Self>, word: &str) -> Result<Vec<Arc<FoundScenario>>> {
        if self.scenario_names()?.iter().any(|name| name == word) {
            return Ok(vec![self.load(word)?]);
        }
        let word = word.trim_end_matches('/').trim_start_matches('#');
        let matches = |entry: &Arc<FoundScenario>| {
            let scenario = &entry.scenario;
            scenario.name.starts_with(&format!("{word}/"))
                || scenario.cases.iter().any(|case| case.outline.tags.iter().any(|tag| tag == word))
                || scenario
                    .sources()
                    .iter()
                    .any(|source| *source == word || source.ends_with(&format!("/{word}")))
        };
        Ok(self.load_all()?.into_iter().filter(matches).collect())
    }

    /// A file in a project's `scenarios` folder belongs to that project, wherever we are.
    pub fn load_path(self: &Arc<Self>, given: &Path) -> Result<Vec<Arc<FoundScenario>>> {
        let path = given
            .canonicalize()
            .map_err(|error| Error::input(format!("cannot open {}: {error}", given.display())))?;
        if path.join("scenarios").is_dir() {
            return Self::at(&path)?.load_all();
        }
        let path = place_in_scenarios(given).unwrap_or(path);
        let project = root_above(&path).map_or_else(|| Ok(Arc::clone(self)), Self::at)?;
        let (folder, files) = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !path.is_dir() => {
                (parent, vec![name.to_string_lossy().into_owned()])
            }
            _ => (&*path, scenario_files(&Folder::Disk(path.clone()))?),
        };
        let load = |file: &String| {
            let inside = project.scenarios.on_disk().and_then(|root| {
                Some(folder.join(file).strip_prefix(root).ok()?.display().to_string())
            });
            match inside.as_deref().and_then(scenario_name) {
                Some(name) => project.load(&name),
                None => project.load_from(
                    &Folder::Disk(folder.into()),
                    file.trim_end_matches(".toml").into(),
                    file,
                    true,
                ),
            }
        };
        if files.is_empty() {
            return Err(Error::input(format!("{} has no scenario files", given.display())));
        }
        files.iter().map(load).collect()
    }
}

/// The path with its links resolved only above `scenarios`. A link below that is a scenario of
/// this project, and has its snapshots here, wherever it leads.
fn place_in_scenarios(given: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(given).ok()?;
    let root = path.ancestors().find(|folder| folder.ends_with("scenarios"))?.parent()?;
    let below = path.strip_prefix(root).ok()?;
    let stays_below = below.components().all(|part| part != Component::ParentDir);
    Some(root.canonicalize().ok()?.join(below)).filter(|_| stays_below)
}

/// Refuses a file that would be left out, though it seems meant as a scenario.
pub fn scenario_files(folder: &Folder) -> Result<Vec<String>> {
    let (files, others): (Vec<_>, Vec<_>) =
        folder.files("")?.into_iter().partition(|file| scenario_name(file).is_some());
    let refuse = |file: &String, fix: &str| {
        Err(Error::input(format!("{} would not run as a scenario; {fix}", folder.describe(file))))
    };
    match (
        others.iter().find(|file| seems_a_scenario(folder, file)),
        files.iter().find(|file| !folder.has(file)),
    ) {
        (Some(file), _) if file.ends_with(".toml") => {
            refuse(file, "that name is kept for another kind of file, so rename it")
        }
        (Some(file), _) => {
            refuse(file, "end its name in `.toml`, or in `.disabled` to set it aside")
        }
        (_, Some(link)) => refuse(link, "it is a link that leads nowhere, so mend it or remove it"),
        _ => Ok(files),
    }
}

fn seems_a_scenario(folder: &Folder, file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_set_aside = name.starts_with(['.', '#'])
        || name.ends_with('~')
        || ["bak", "orig", "rej", "disabled"].contains(&extension);
    let is_misspelt =
        extension != "toml" && strsim::damerau_levenshtein(&extension.to_lowercase(), "toml") <= 1;
    let has_steps = || {
        let table = folder.read_text(file).ok().and_then(|text| text.parse::<toml::Table>().ok());
        table.is_some_and(|table| table.contains_key("step"))
    };
    !is_set_aside && (is_misspelt || has_steps())
}

fn scenario_name(file: &str) -> Option<String> {
    let last = file.rsplit('/').next()?;
    let is_other = last.starts_with('.')
        || [PROJECT_FILE, "host.toml", "Cargo.toml", "pyproject.toml"].contains(&last);
    file.strip_suffix(".toml").filter(|_| !is_other).map(String::from)
}

/// The nearest folder that has a project file, or in whose `scenarios` folder the path is.
pub fn root_above(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| {
        folder.join(PROJECT_FILE).is_file() || path.starts_with(folder.join("scenarios"))
    })
}

fn read_pins(text: &str, root: &Path) -> Result<Vec<Reference>, Mistake> {
    #[derive(Deserialize)]
    struct Listed {
        hermes: Vec<Spanned<String>>,
    }

    let file: ProjectFile = toml::from_str(text)?;
    check_format(file.format.as_ref())?;
    let Some(value) = file.hermes else { return Ok(vec![Reference::default()]) };
    let pins = match value.get_ref() {
        toml::Value::String(pin) => vec![Spanned::new(value.span(), pin.clone())],
        // Read again, for the place of each item.
        toml::Value::Array(pins) if !pins.is_empty() => toml::from_str::<Listed>(text)?.hermes,
        _ => {
            let help = format!(r#"write "{0}", or a list: ["{0}", "git:main"]"#, Release::newest());
            return Err(Mistake::new(value.span(), "this names no Hermes", help));
        }
    };
    let mut choices = Vec::new();
    for pin in pins {
        let named = if pin.get_ref().starts_with('.') {
            root.join(pin.get_ref()).display().to_string()
        } else {
            pin.get_ref().clone()
        };
        Reference::add(&named, &mut choices)
            .map_err(|error| Mistake::new(pin.span(), "this names no Hermes", error.to_string()))?;
    }
    Ok(choices)
}
