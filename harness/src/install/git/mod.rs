//! Installs a Hermes from a git repository. Its files run only in a world.

mod environment;
mod interpreter;
mod manifest;
mod remote;
mod requirements;
mod resolve;
mod start;
mod version;

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::{self, build_once, cache_error};
use super::reference::Revision;
use super::wheels;
use super::{Hermes, locate};
use crate::error::{Error, Result};
use crate::release::Release;
use manifest::CommitManifest;
use remote::Remote;
pub(super) use remote::is_full_hash;
use resolve::Resolved;

/// Large folders of a checkout that Hermes does not import.
const NOT_COMPILED: [&str; 3] = ["tests", "website", "node_modules"];

pub fn open_release(release: &Release) -> Result<Hermes> {
    let (resolved, sources) = resolve::release(&Remote::new(None)?, release)?;
    let commit = Commit { label: format!("Hermes {release}"), resolved, sources };
    let (hermes, caveat) = commit.install(Some(release.clone()), None)?;
    Ok(Hermes { note: caveat.map(|caveat| format!("{} {caveat}", commit.label)), ..hermes })
}

pub fn open(revision: &Revision, judged_as: Option<&Release>) -> Result<Hermes> {
    let remote = Remote::new(revision.url.as_deref())?;
    let (resolved, sources) = resolve::revision(&remote, &revision.name)?;
    let named = Release::of_tag(&revision.name).filter(|_| resolved.tags.contains(&revision.name));
    let commit = Commit { label: revision.to_string(), resolved, sources };
    let (mut hermes, caveat) = commit.install(named, judged_as)?;
    if let (Some(note), Some(caveat)) = (&mut hermes.note, caveat) {
        *note += &format!("; it {caveat}");
    }
    Ok(hermes)
}

struct Commit {
    label: String,
    resolved: Resolved,
    sources: PathBuf,
}

impl Commit {
    /// Also says how its dependencies were chosen, if not by its lock.
    fn install(
        &self,
        named: Option<Release>,
        judged_as: Option<&Release>,
    ) -> Result<(Hermes, Option<String>)> {
        let Self { label, resolved, sources } = self;
        if !locate::is_checkout(sources) {
            return Err(Error::input(format!(
                "{label} has no hermes_cli/\n  fix: name a commit of Hermes Agent"
            )));
        }
        let manifest = CommitManifest::read(sources)?;
        let declared = manifest.project.version.as_ref().and_then(|text| text.parse().ok());
        let own = declared
            .clone()
            .filter(|release: &Release| release.is_from(1))
            .or_else(|| locate::version_in_sources(sources));
        let version::Judgement { release, standing, reason } =
            version::judge(resolved, named, own, judged_as);
        let (venv, caveat) = dependencies(&manifest, &release, label)?;
        byte_compile(sources, &venv, label)?;

        let note = format!(
            "{label} is commit {:.10}, and is judged as Hermes {release}, {reason}",
            resolved.commit
        );
        let mut hermes = locate::in_venv(&venv, release.clone())?;
        hermes.install_editable(sources, Some(&declared.unwrap_or(release)))?;
        start::check(&hermes, sources, label)?;
        let commit = Some(resolved.commit.clone());
        Ok((Hermes { commit, standing, note: Some(note), ..hermes }, caveat))
    }
}

fn dependencies(
    manifest: &CommitManifest,
    release: &Release,
    label: &str,
) -> Result<(PathBuf, Option<String>)> {
    let instead = |what: &str| Some(format!("has no uv.lock, so it runs on {what}"));
    Ok(match (&manifest.lock, &manifest.project.dependencies) {
        (Some(_), _) => (environment::ensure(manifest, label)?, None),
        (None, Some(_)) => (
            environment::ensure(manifest, label)?,
            instead("the newest wheels that its pyproject.toml allowed when it was installed"),
        ),
        (None, None) => {
            let nearest = release.nearest_wheel();
            (wheels::ensure(&nearest)?, instead(&format!("the dependencies of {nearest}")))
        }
    })
}

/// Once for each version of Python, as each has its own byte code.
fn byte_compile(sources: &Path, venv: &Path, label: &str) -> Result<()> {
    let python = locate::site_packages(venv).and_then(|site| Some(locate::name_of(site.parent()?)));
    let mark = sources.with_file_name(format!("compiled-{}", python.unwrap_or_default()));
    build_once(&mark, label, cache::is_complete, |job| {
        let mut paths = locate::children(sources);
        paths.retain(|path| !path.is_symlink() && !NOT_COMPILED.contains(&&*locate::name_of(path)));
        job.byte_compile(venv, &paths)?;
        fs::create_dir(&mark).map_err(|error| cache_error(&mark, &error))
    })
}
