//! `--save`: writes each finding as a scenario, and makes sure that it fails.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::discover::Sources;
use super::document::text;
use super::examinee::at_once;
use super::remark::Remark;
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::install::Hermes;
use crate::outcome::Verdict;
use crate::project::{PROJECT_FILE, Project, root_above};
use crate::run::{self, Options};
use crate::text::notice;
use crate::trial::pool::Job;

/// The way from the folder to the top of the sources. A scenario may copy only from its own
/// project, so a folder elsewhere gets a copy of them.
fn way_to_sources(sources: &Sources, folder: &Path) -> Result<String> {
    let mut root = root_above(folder).map(PathBuf::from);
    if root.is_none() && folder.starts_with(&sources.root) {
        write_whole(
            &sources.root.join(PROJECT_FILE),
            "# This marks the top of the project for hermes-sim.\n",
        )?;
        notice(format!("wrote {}", sources.root.join(PROJECT_FILE).display()));
        root = Some(sources.root.clone());
    }
    if let Some((root, rest)) =
        root.as_ref().and_then(|root| Some((root, sources.root.strip_prefix(root).ok()?)))
    {
        let up = folder.strip_prefix(root).unwrap_or(folder).iter().map(|_| "..".as_ref());
        return Ok(up.chain(rest).collect::<PathBuf>().display().to_string());
    }
    for file in sources.all() {
        let (from, to) = (sources.root.join(file), folder.join(".sources").join(file));
        let copied = std::fs::create_dir_all(to.parent().unwrap_or(folder))
            .and_then(|()| std::fs::copy(&from, &to));
        copied.map_err(|error| Error::input(format!("cannot write {}: {error}", to.display())))?;
    }
    notice(format!(
        "note: {} is outside the project, so its scenarios test a copy, in .sources",
        folder.display()
    ));
    Ok("./.sources".into())
}

pub fn save(findings: &[(&Remark, &Hermes)], sources: &Sources, given: &Path) -> Result<()> {
    let unusable = |error| Error::input(format!("cannot save in {}: {error}", given.display()));
    let folder =
        std::fs::create_dir_all(given).and_then(|()| given.canonicalize()).map_err(unusable)?;
    let top = way_to_sources(sources, &folder)?;
    let top = if top.starts_with('.') { top } else { format!("./{top}") };
    let save_one = |(finding, hermes): &(&Remark, &Hermes)| {
        let name = finding.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let path =
            given.join(format!("{}.toml", crate::text::shorten(name.trim_matches('-'), 120)));
        let Some(guard) = finding.guard.clone().filter(|_| !path.exists()) else {
            return Ok(format!("kept  {}", path.display()));
        };
        let title = format!("{} passes the check `{}`", finding.component, finding.check.name());
        let about = [Some(&finding.message), finding.fix.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>();
        let about =
            format!("When `examine` wrote this, it found {}:\n{}\n", finding.id, about.join("\n"));
        write_whole(
            &path,
            guard.with(text(json!({ "title": title, "about": about }))).to_toml(&top),
        )?;
        let (runs, _job) =
            (run::expand(&Project::built_in()?.load_path(&path)?, &[], &[])?, Job::wait());
        let mut results = runs.iter().flat_map(|run| run.execute(hermes, Options::default()));
        if results.any(|result| matches!(result.verdict, Verdict::Broken | Verdict::Error)) {
            return Ok(format!("wrote {}", path.display()));
        }
        std::fs::remove_file(&path).map_err(unusable)?;
        Ok(format!("warning: {} is not saved, since its scenario did not fail", finding.id))
    };
    at_once(findings, save_one).into_iter().try_for_each(|line: Result<String>| line.map(notice))
}
