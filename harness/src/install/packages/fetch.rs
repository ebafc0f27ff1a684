//! Brings the sources of a requirement that has no wheel into the cache. None of their code runs.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use percent_encoding::percent_decode_str;

use crate::credentials::without_credentials;
use crate::error::{Error, Result};
use crate::git::git;
use crate::install::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use crate::install::git::is_full_hash;
use crate::install::job::CacheJob;
use crate::install::locate::children;
use crate::text::{indent, notice};

const DOWNLOAD: &str = include_str!("download.py");

/// The source folder for a URL as pip spells it, which may end in `#sha256=` or `#subdirectory=`.
pub fn sources(job: &CacheJob, python: &Path, url: &str) -> Result<PathBuf> {
    let address = url.split_once('#').map_or(url, |(address, _)| address);
    let digest = option(url, "sha256");
    let top = if let Some(path) = address.strip_prefix("file://") {
        let path = PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
        if path.is_dir() { path } else { unpacked(&path, digest)? }
    } else if let Some(repository) = address.strip_prefix("git+") {
        cloned(repository)?
    } else {
        downloaded(job, python, address, digest)?
    };
    subdirectory(&top, url)
}

pub fn subdirectory(top: &Path, url: &str) -> Result<PathBuf> {
    let folder = top.join(option(url, "subdirectory").unwrap_or_default());
    let real = |path: &Path| path.canonicalize().ok().filter(|real| real.is_dir());
    if !real(&folder).zip(real(top)).is_some_and(|(folder, top)| folder.starts_with(top)) {
        return Err(unusable(url, "it has no such subdirectory", "correct `#subdirectory=`"));
    }
    Ok(folder)
}

/// A copy of the wheel at this URL, by its contents, since those may change under one name.
pub fn wheel(job: &CacheJob, python: &Path, url: &str) -> Result<PathBuf> {
    let address = url.split('#').next().unwrap_or(url);
    let name =
        address.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let scratch = tempfile::NamedTempFile::new().map_err(Error::machine)?;
    download(job, python, address, scratch.path())?;
    let bytes = fs::read(&scratch).map_err(Error::machine)?;
    let folder =
        cache_folder()?.join("wheels").join(hex_digest(&[name.as_bytes(), &bytes].concat(), 16));
    let wheel = folder.join(&*percent_decode_str(name).decode_utf8_lossy().replace('/', ""));
    build_once(&folder, name, cache::is_complete, |_| {
        fs::create_dir(&folder)
            .and_then(|()| fs::write(&wheel, bytes))
            .map_err(|error| cache_error(&folder, &error))
    })?;
    Ok(wheel)
}

/// Cloned again when the revision has moved. With no network, the last clone serves.
pub fn cloned(repository: &str) -> Result<PathBuf> {
    let (url, revision) = split_revision(repository);
    let mut list = git(None)?;
    let listed = list.args(["ls-remote", "--", url, revision.unwrap_or("HEAD")]).output();
    let tip = listed.ok().filter(|output| output.status.success()).map(|output| output.stdout);
    let folder = cache_folder()?.join("sources").join(hex_digest(repository.as_bytes(), 16));
    let (copy, note) = (folder.join("sources"), folder.join("tip"));
    if tip.is_none() && cache::is_complete(&folder) && !revision.is_some_and(is_full_hash) {
        notice(format!(
            "warning: {} cannot be reached, so its last clone is used",
            without_credentials(url)
        ));
    }
    let is_ready = |folder: &Path| {
        cache::is_complete(folder) && (tip.is_none() || fs::read(&note).ok() == tip)
    };
    build_once(&folder, &without_credentials(repository), is_ready, |job| {
        fs::create_dir_all(&copy)
            .and_then(|()| fs::write(&note, tip.as_deref().unwrap_or_default()))
            .map_err(|error| cache_error(&folder, &error))?;
        clone(job, repository, &copy)
    })?;
    Ok(copy)
}

/// An archive with no digest may have changed, so it is downloaded each time.
fn downloaded(job: &CacheJob, python: &Path, url: &str, digest: Option<String>) -> Result<PathBuf> {
    let known = digest.as_deref().and_then(|digest| unpacked_folder(digest).ok());
    if let Some(folder) = known.filter(|folder| cache::is_complete(folder)) {
        cache::mark_used(&folder);
        return Ok(top_of(&folder));
    }
    let scratch = tempfile::tempdir().map_err(Error::machine)?;
    let file = scratch.path().join(if url.ends_with(".zip") { "sources.zip" } else { "sources" });
    download(job, python, url, &file)?;
    unpack_as(&without_credentials(url), &file, digest)
}

/// One of the options after the `#`.
pub fn option(url: &str, name: &str) -> Option<String> {
    let mut options = form_urlencoded::parse(url.split_once('#')?.1.as_bytes());
    options.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The source folder in an archive of this machine, which must have this SHA-256 if one is given.
pub fn unpacked(archive: &Path, wanted: Option<String>) -> Result<PathBuf> {
    unpack_as(&archive.display().to_string(), archive, wanted)
}

fn unpack_as(name: &str, archive: &Path, wanted: Option<String>) -> Result<PathBuf> {
    let bytes = fs::read(archive)
        .map_err(|error| unusable(name, &error.to_string(), "correct the path"))?;
    let digest = hex_digest(&bytes, 64);
    if let Some(wanted) = wanted.filter(|wanted| *wanted != digest) {
        let cause = format!("its SHA-256 is {digest}, not {wanted}");
        return Err(unusable(name, &cause, "if you trust this archive, correct `#sha256=`"));
    }
    let folder = unpacked_folder(&digest)?;
    build_once(&folder, name, cache::is_complete, |_| {
        unpack(archive, &folder.join("unpacked"))
            .map_err(|error| unusable(name, &error.to_string(), "give a whole .tar.gz or .zip"))
    })?;
    Ok(top_of(&folder))
}

fn unpacked_folder(digest: &str) -> Result<PathBuf> {
    Ok(cache_folder()?.join("sources").join(hex_digest(digest.as_bytes(), 32)))
}

fn top_of(folder: &Path) -> PathBuf {
    let files = folder.join("unpacked");
    match &children(&files)[..] {
        [only] if only.is_dir() => only.clone(),
        _ => files,
    }
}

fn download(job: &CacheJob, python: &Path, url: &str, file: &Path) -> Result<()> {
    let mut command = Command::new(python);
    command.args(["-I", "-S", "-c", DOWNLOAD, url]).arg(file);
    job.attempt("downloading", &mut command).map_err(|traceback| {
        unusable(url, traceback.lines().last().unwrap_or_default(), "check the network and the URL")
    })
}

/// With the history, which may give the package its version.
fn clone(job: &CacheJob, repository: &str, folder: &Path) -> Result<()> {
    let (url, revision) = split_revision(repository);
    let run = |stage, arguments: &[&str], fix| {
        let mut command = git(None)?;
        command.env_remove("GIT_DIR").args(arguments).current_dir(folder);
        job.attempt(stage, &mut command).map_err(|cause| unusable(repository, &cause, fix))
    };
    let check = "check the network and the URL";
    run("cloning", &["clone", "-q", "--template=", "--origin=origin", "--", url, "."], check)?;
    let (revision, name) = (revision.unwrap_or("HEAD"), "name a branch, tag or commit that it has");
    if run("checking out", &["checkout", "-q", revision, "--"], name).is_err() {
        // A clone has only branches and tags, and not a ref such as refs/pull/1/head.
        run("fetching", &["fetch", "-q", "--", "origin", revision], name)?;
        run("checking out", &["checkout", "-q", "FETCH_HEAD", "--"], name)?;
    }
    run("cloning submodules", &["submodule", "update", "-q", "--init", "--recursive"], check)?;
    // The cache gets saved and shared, and would hold the URL's token.
    run("forgetting the URL", &["config", "--remove-section", "remote.origin"], check)
}

fn unusable(source: &str, cause: &str, fix: &str) -> Error {
    let source = source.trim_start_matches("git+");
    Error::machine(format!("cannot install {source}:\n{}  fix: {fix}", indent(cause, 4)))
}

/// An `@` before the path belongs to a user's name.
fn split_revision(repository: &str) -> (&str, Option<&str>) {
    let has_path = |url: &str| url.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    match repository.rsplit_once('@') {
        Some((url, revision)) if has_path(url) => (url, Some(revision)),
        _ => (repository, None),
    }
}

fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    let file = File::open(archive)?;
    if archive.extension().is_some_and(|extension| extension == "zip") {
        Ok(zip::ZipArchive::new(file)?.extract(folder)?)
    } else {
        tar::Archive::new(GzDecoder::new(file)).unpack(folder)
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("ssh://git@app.test/a.git", "ssh://git@app.test/a.git", None)]
    #[case("ssh://git@app.test/a.git@fix/b", "ssh://git@app.test/a.git", Some("fix/b"))]
    #[case("file:///a@v1", "file:///a", Some("v1"))]
    fn a_user_is_not_a_revision(
        #[case] written: &str,
        #[case] url: &str,
        #[case] revision: Option<&str>,
    ) {
        assert_eq!(super::split_revision(written), (url, revision));
    }
}
