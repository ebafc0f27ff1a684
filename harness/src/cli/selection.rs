//! The arguments that several subcommands share.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::install::{Hermes, Reference};
use crate::project::Project;
use crate::release::Release;
use crate::run::{self, Run};

#[derive(clap::Args)]
pub struct Selection {
    /// Scenarios by name, area, tag, source (a URL or its number), file or folder [default: all]
    #[arg(value_name = "NAME|TAG|SOURCE|FILE|DIR")]
    pub words: Vec<String>,
    /// Only this case; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    pub cases: Vec<String>,
    /// A fake host, by name or folder, in place of the scenarios' own; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    pub hosts: Vec<String>,
    /// The built-in catalogue, even inside a project
    #[arg(long)]
    catalogue: bool,
    /// How many worlds at once [default: one more than there are cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Selection {
    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(crate::trial::pool::default_jobs, usize::from)
    }

    pub fn is_everything(&self) -> bool {
        self.words.is_empty() && self.cases.is_empty() && self.hosts.is_empty()
    }

    pub fn runs(&self) -> Result<(Arc<Project>, Vec<Run>)> {
        let project = if self.catalogue { Project::built_in()? } else { Project::here()? };
        let names = if self.hosts == ["all"] { project.hosts.names()? } else { self.hosts.clone() };
        let hosts: Vec<_> = names
            .iter()
            .map(|name| project.hosts.load(name).map(Arc::new))
            .collect::<Result<_>>()?;
        let runs = run::expand(&project.select(&self.words)?, &hosts, &self.cases)?;
        if runs.is_empty() {
            return Err(Error::input(
                "this project has no scenarios; `hermes-sim init` writes one, and --catalogue runs the built-in ones",
            ));
        }
        Ok((project, runs))
    }
}

#[derive(clap::Args)]
pub struct Versions {
    /// A release, `all`, git:REF, git+URL@REF, or the path of a virtualenv or checkout [default: the project's, or the newest]
    #[arg(long, value_name = "V|PATH")]
    hermes: Vec<String>,
    /// Judge a Hermes given by path or git reference as this version
    #[arg(long = "as", value_name = "V")]
    judged_as: Option<Release>,
}

impl Versions {
    pub fn choices(&self, project: &Project) -> Result<Vec<Reference>> {
        let mut choices = if self.hermes.is_empty() {
            project.hermes.clone()
        } else {
            Reference::parse_many(&self.hermes)?
        };
        let mut is_used = false;
        for choice in &mut choices {
            if let Reference::Path(_, judged_as) | Reference::Git(_, judged_as) = choice {
                (*judged_as, is_used) = (self.judged_as.clone(), true);
            }
        }
        if self.judged_as.is_some() && !is_used {
            return Err(Error::input(
                "--as is for a Hermes given by path or git reference; add --hermes PATH or --hermes git:REF, or remove --as",
            ));
        }
        Ok(choices)
    }

    /// For `exec`, which takes the first of a project's list.
    pub fn only_choice(&self, project: &Project) -> Result<Reference> {
        let mut choices = self.choices(project)?;
        if choices.len() > 1 && !self.hermes.is_empty() {
            return Err(Error::input("`exec` runs one Hermes; give --hermes once, and not `all`"));
        }
        Ok(choices.swap_remove(0))
    }
}

/// Installs each if need be, and says what a path or a git reference is judged as.
pub fn open(choices: &[Reference]) -> Result<Vec<Hermes>> {
    let opened: Vec<_> = choices.iter().map(Reference::open).collect::<Result<_>>()?;
    for note in opened.iter().filter_map(|hermes| hermes.note.as_ref()) {
        crate::text::notice(format!("note: {note}"));
    }
    Ok(opened)
}
