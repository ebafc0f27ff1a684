//! Brings the sources of a requirement that has no wheel into the cache. None of their code runs.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use percent_encoding::percent_decode_str;

use crate::credentials::without_credentials;
use crate::error::{Error, Result};
use crate::hermes::git::git;
use crate::hermes::install::{self, Job, build_once, cache_error, cache_folder, hex_digest};
use crate::hermes::locate::children;
use crate::text::indent;

const DOWNLOAD: &str = include_str!("download.py");

/// The source folder for a URL as pip spells it, which may end in `#sha256=` or `#subdirectory=`.
pub fn sources(python: &Path, url: &str) -> Result<PathBuf> {
    let address = url.split_once('#').map_or(url, |(address, _)| address);
    let digest = option(url, "sha256");
    let top = if let Some(path) = address.strip_prefix("file://") {
        let path = PathBuf::from(&*percent_decode_str(path).decode_utf8_lossy());
        if path.is_dir() { path } else { unpacked(&path, digest)? }
    } else {
        let folder = cache_folder()?.join("sources").join(hex_digest(url.as_bytes(), 16));
        let is_zip = address.ends_with(".zip");
        let copy = folder.join(if is_zip { "sources.zip" } else { "sources" });
        build_once(&folder, &without_credentials(address), install::is_complete, |job| {
            fs::create_dir(&folder).map_err(|error| cache_error(&folder, &error))?;
            match address.strip_prefix("git+") {
                Some(repository) => clone(job, repository, &copy),
                None => download(job, python, address, &copy)
                    .and_then(|()| unpacked(&copy, digest.clone()).map(drop)),
            }
        })?;
        if copy.is_dir() { copy } else { unpacked(&copy, digest)? }
    };
    let folder = top.join(option(url, "subdirectory").unwrap_or_default());
    if !folder.is_dir() {
        return Err(unusable(url, "it has no such subdirectory", "correct `#subdirectory=`"));
    }
    Ok(folder)
}

/// One of the options after the `#`.
pub fn option(url: &str, name: &str) -> Option<String> {
    let mut options = form_urlencoded::parse(url.split_once('#')?.1.as_bytes());
    options.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The source folder in an archive of this machine, which must have this SHA-256 if one is given.
pub fn unpacked(archive: &Path, wanted: Option<String>) -> Result<PathBuf> {
    let name = archive.display().to_string();
    let bytes = fs::read(archive)
        .map_err(|error| unusable(&name, &error.to_string(), "correct the path"))?;
    let digest = hex_digest(&bytes, 64);
    if let Some(wanted) = wanted.filter(|wanted| *wanted != digest) {
        let cause = format!("its SHA-256 is {digest}, not {wanted}");
        return Err(unusable(&name, &cause, "if you trust this archive, correct `#sha256=`"));
    }
    let folder = cache_folder()?.join("sources").join(&digest[..16]);
    let files = folder.join("unpacked");
    build_once(&folder, &name, install::is_complete, |_| {
        unpack(archive, &files)
            .map_err(|error| unusable(&name, &error.to_string(), "give a whole .tar.gz or .zip"))
    })?;
    Ok(match &children(&files)[..] {
        [only] if only.is_dir() => only.clone(),
        _ => files,
    })
}

fn download(job: &Job, python: &Path, url: &str, file: &Path) -> Result<()> {
    let mut command = Command::new(python);
    command.args(["-I", "-S", "-c", DOWNLOAD, url]).arg(file);
    job.attempt("downloading", &mut command).map_err(|traceback| {
        unusable(url, traceback.lines().last().unwrap_or_default(), "check the network and the URL")
    })
}

/// With the history, which may give the package its version.
fn clone(job: &Job, repository: &str, folder: &Path) -> Result<()> {
    let (url, revision) = split_revision(repository);
    let run = |stage, arguments: &[&str], fix| {
        let mut command = git(None)?;
        command.env_remove("GIT_DIR").args(arguments).current_dir(folder);
        job.attempt(stage, &mut command).map_err(|cause| unusable(repository, &cause, fix))
    };
    let check = "check the network and the URL";
    fs::create_dir(folder).map_err(|error| cache_error(folder, &error))?;
    run("cloning", &["clone", "-q", "--template=", "--origin=origin", "--", url, "."], check)?;
    let checkout = ["checkout", "-q", revision.unwrap_or("HEAD"), "--"];
    run("checking out", &checkout, "name a branch, tag or commit that it has")?;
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
