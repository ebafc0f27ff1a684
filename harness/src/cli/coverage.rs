//! `--coverage`, for `run` and `check`.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::install::Hermes;
use crate::install::coverage::{Coverage, Measured};
use crate::text::notice;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Write the lines that were reached to DIR/.coverage and DIR/coverage.xml
    #[arg(long, value_name = "DIR")]
    coverage: Option<PathBuf>,
    /// Measure this module or package of Hermes, or `hermes` for all; may be repeated [default: the project's own Python files, or else all of Hermes]
    #[arg(long, value_name = "MODULE", requires = "coverage")]
    cover: Vec<String>,
}

impl Args {
    /// `project` is the folder of the user's own code, if the runs are about that.
    pub fn measure(&self, versions: Vec<Hermes>, project: Option<&Path>) -> Result<Vec<Hermes>> {
        let Some(folder) = &self.coverage else { return Ok(versions) };
        std::fs::create_dir_all(folder).map_err(|error| {
            Error::input(format!(
                "the coverage cannot go to {}: {error}\n  fix: give --coverage a folder",
                folder.display()
            ))
        })?;
        let coverage = Coverage::new(match project {
            _ if !self.cover.is_empty() => Measured::Modules(self.cover.clone()),
            Some(root) => Measured::Project(root.into()),
            None => Measured::all_of_hermes(),
        })?;
        versions.iter().try_for_each(|hermes| coverage.check_names(hermes))?;
        versions.iter().map(|hermes| hermes.measured(&coverage)).collect()
    }

    pub fn report(&self, versions: &[Hermes]) -> Result<()> {
        let (Some(folder), Some(coverage)) = (&self.coverage, &versions[0].coverage) else {
            return Ok(());
        };
        notice(match coverage.report(versions, folder)? {
            Some(percent) => format!("coverage: {percent:.1}% of lines, in {}", folder.display()),
            None => "warning: no measured line was reached, so there is no coverage report; \
                     --cover chooses modules of Hermes"
                .into(),
        });
        Ok(())
    }
}
