//! A repository that Hermes is fetched from.

use std::fs;
use std::path::{Path, PathBuf};

use crate::credentials::without_credentials;
use crate::error::{Error, Result};
use crate::git::git;
use crate::install::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use crate::install::job::{self, CacheJob};
use crate::text::indent;

const UPSTREAM: &str = "https://github.com/NousResearch/hermes-agent.git";

const SOURCES: &str = "hermes-agent";

/// Outranks a commit's own attributes, so that no filter runs and the files are the commit's bytes.
const ATTRIBUTES: &str = "* -filter -text -ident -working-tree-encoding\n";

/// What servers say of a hash that they do not have, or will not give.
const NO_SUCH_OBJECT: [&str; 3] =
    ["not our ref", "unadvertised object", "couldn't find remote ref"];

pub struct Remote {
    url: String,
    /// All that is cached of it.
    pub folder: PathBuf,
}

/// A ref as the remote lists it.
pub struct RemoteRef {
    /// In full, such as `refs/tags/v1`.
    pub name: String,
    /// What to ask for: the commit, or an annotated tag's own object.
    pub object: String,
    pub commit: String,
}

impl RemoteRef {
    pub fn tag(&self) -> Option<&str> {
        self.name.strip_prefix("refs/tags/")
    }
}

impl Remote {
    /// `None` is upstream.
    pub fn new(url: Option<&str>) -> Result<Self> {
        let chosen = std::env::var("HERMES_SIM_UPSTREAM").ok().filter(|url| !url.is_empty());
        let url = url.or(chosen.as_deref()).unwrap_or(UPSTREAM);
        let url = url.strip_prefix("git+").unwrap_or(url);
        // One relative path names different repositories in different folders.
        let url = match std::path::absolute(url) {
            Ok(path) if !url.contains(':') => path.display().to_string(),
            _ => url.to_owned(),
        };
        let key = hex_digest(without_credentials(&url).as_bytes(), 16);
        Ok(Self { url, folder: cache_folder()?.join("git").join(key) })
    }

    pub fn shown(&self) -> String {
        without_credentials(&self.url)
    }

    /// Branches and tags, or with `everything` also HEAD and upstream's very many pull requests.
    pub fn list(&self, everything: bool) -> Result<Vec<RemoteRef>> {
        let mut command = git(None)?;
        command.arg("ls-remote").args(if everything { &[][..] } else { &["--heads", "--tags"] });
        let output = command.arg("--").arg(&self.url).output();
        let output = output.map_err(|error| self.unreachable(&error.to_string()))?;
        if !output.status.success() {
            return Err(self.unreachable(&String::from_utf8_lossy(&output.stderr)));
        }
        let mut refs: Vec<RemoteRef> = Vec::new();
        let text = String::from_utf8_lossy(&output.stdout);
        let lines = text.lines().filter_map(|line| line.split_once('\t'));
        for (hash, name) in lines.filter(|(hash, _)| is_full_hash(hash)) {
            match (name.strip_suffix("^{}"), refs.last_mut()) {
                (Some(tag), Some(last)) if last.name == tag => last.commit = hash.into(),
                _ => refs.push(RemoteRef {
                    name: name.into(),
                    object: hash.into(),
                    commit: hash.into(),
                }),
            }
        }
        Ok(refs)
    }

    fn commit_folder(&self, commit: &str) -> PathBuf {
        self.folder.join("commits").join(commit)
    }

    /// The files of a commit, if they are in the cache.
    pub fn fetched(&self, commit: &str) -> Option<PathBuf> {
        let folder = self.commit_folder(commit);
        cache::mark_used(&folder);
        cache::is_complete(&folder).then(|| folder.join(SOURCES))
    }

    /// The files of one commit, which `object` leads to. Neither history nor `.git` is kept.
    pub fn fetch(&self, object: &str, commit: &str) -> Result<PathBuf> {
        let folder = self.commit_folder(commit);
        let (repository, sources) = (folder.join("repository"), folder.join(SOURCES));
        build_once(&folder, &format!("commit {commit:.10}"), cache::is_complete, |job| {
            let unwritable = |error| cache_error(&folder, &error);
            fs::create_dir_all(repository.join("info")).map_err(unwritable)?;
            fs::write(repository.join("info/attributes"), ATTRIBUTES).map_err(unwritable)?;
            fs::create_dir(&sources).map_err(unwritable)?;
            self.download(job, &repository, object)?;
            let mut unpack = git(Some(&repository))?;
            unpack.arg("--work-tree").arg(&sources).args(["read-tree", "--reset", "-u", commit]);
            job.run("unpacking", unpack.current_dir(&sources))?;
            fs::remove_dir_all(&repository).map_err(unwritable)
        })?;
        Ok(sources)
    }

    fn download(&self, job: &CacheJob, repository: &Path, object: &str) -> Result<()> {
        job.run("preparing", git(Some(repository))?.args(["init", "-q", "--bare", "--template="]))?;
        let mut fetch = git(Some(repository))?;
        fetch.args(["fetch", "-q", "--depth=1", "--no-tags", "--no-recurse-submodules", "--"]);
        job.attempt("fetching", fetch.args([&self.url, object])).map_err(|cause| {
            if NO_SUCH_OBJECT.iter().any(|sign| cause.contains(sign)) {
                Error::input(format!(
                    "{} has no commit {object}\n  fix: push it there, or name a branch or tag",
                    self.shown()
                ))
            } else if job::is_of_disk(&cause) {
                job.failure("fetching", &cause)
            } else {
                self.unreachable(&cause)
            }
        })
    }

    fn unreachable(&self, cause: &str) -> Error {
        Error::machine(format!(
            "cannot reach {}:\n{}  fix: check the network and the URL; HERMES_SIM_UPSTREAM names \
             a mirror of upstream, and a tag or commit that has run before needs no network",
            self.shown(),
            indent(cause.trim_end(), 4)
        ))
    }
}

pub fn is_hash(text: &str) -> bool {
    (4..=40).contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit())
}

pub fn is_full_hash(text: &str) -> bool {
    text.len() == 40 && is_hash(text)
}
