//! What a machine holds when it starts.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use super::{Env, HomeKind};
use crate::install::Reference;
use crate::install::packages::Package;
use crate::mock::command::StubCommand;
use crate::mock::stub::StubReply;
use crate::tree::TreeBuilder;
use crate::world::{FileOp, Layout, Mount};

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub home_kind: HomeKind,
    /// Each gets the folders of a new profile.
    pub profiles: Vec<String>,
    pub files: Vec<FileSpec>,
    /// Laid over the fake host's.
    pub host_files: Vec<(String, Vec<u8>)>,
    /// Where the wall clock starts, if it is not the real one.
    pub clock: Option<SystemTime>,
    pub mounts: Vec<Mount>,
    pub env: Env,
    pub stubs: BTreeMap<String, Vec<StubReply>>,
    /// The stub that each name leads to.
    pub named_hosts: BTreeMap<String, String>,
    pub commands: BTreeMap<String, StubCommand>,
    /// Programs of the real machine, by name.
    pub programs: Vec<String>,
    pub packages: Vec<Package>,
    /// Other releases, for the commands that ask for one.
    pub releases: Vec<Reference>,
}

#[derive(Clone, Debug)]
pub struct FileSpec {
    /// With `~`.
    pub path: String,
    pub content: FileContent,
    pub mode: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum FileContent {
    Bytes(Vec<u8>),
    Link(String),
    Dir,
    Copy(PathBuf),
    /// Only a mode, for something that another entry makes.
    Kept,
}

impl Spec {
    pub(super) fn tree(&self, layout: &Layout) -> io::Result<Vec<FileOp>> {
        let mut files: Vec<_> = self.files.iter().collect();
        // Copies come first, so that other entries can add to them.
        files.sort_by_key(|file| match file.content {
            FileContent::Copy(_) => 0,
            FileContent::Link(_) => 2,
            _ => 1,
        });
        let mut tree = TreeBuilder::default();
        for file in files {
            let path = layout.expand(&file.path);
            match &file.content {
                FileContent::Bytes(bytes) => tree.file(path.clone(), bytes.clone()),
                FileContent::Link(target) => tree.link(path.clone(), target),
                FileContent::Dir => tree.dir(path.clone()),
                FileContent::Copy(source) => tree.copy(source, path.clone())?,
                FileContent::Kept => {}
            }
            if let Some(mode) = file.mode {
                tree.mode(path, mode);
            }
        }
        let mut folders = TreeBuilder::default();
        for name in &self.profiles {
            folders.profile(&layout.expand(self.home_kind.root()), name);
        }
        for mount in self.mounts.iter().filter(|mount| !mount.is_file) {
            folders.dir(mount.path.clone());
        }
        Ok([folders.finish(), tree.finish()].concat())
    }
}
