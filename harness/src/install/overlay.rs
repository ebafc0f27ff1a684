//! Fills a virtualenv with links to what others hold, as if all had been installed in one.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::cache::COMPLETE;
use super::locate::{children, name_of};
use crate::programs::is_program;

/// What to do with a path of the layers.
#[derive(PartialEq)]
pub enum Treatment {
    Borrow,
    /// It is a folder in which the new virtualenv has files of its own.
    Enter,
    LeaveOut,
}

#[derive(Debug)]
enum Item {
    Folder,
    /// A link to the same path in its layer.
    Borrowed,
    /// A link to a neighbour, such as lib64, which must lead to the new lib.
    Link(PathBuf),
    /// It names its layer's Python, which sees only that layer, and must name the new one.
    Script(String),
}

/// Each path from the top of the virtualenv, with the layer that it comes from.
#[derive(Debug, Default)]
pub struct VenvOverlay<'l>(Vec<(PathBuf, &'l Path, Item)>);

impl<'l> VenvOverlay<'l> {
    /// The first of `layers` that has a file wins.
    pub fn of(layers: &[&'l Path], treat: impl Fn(&Path) -> Treatment) -> Self {
        let mut overlay = Self::default();
        overlay.add(layers, Path::new(""), &treat);
        overlay
    }

    fn add(&mut self, layers: &[&'l Path], folder: &Path, treat: &impl Fn(&Path) -> Treatment) {
        let paths = layers.iter().flat_map(|layer| children(&layer.join(folder)));
        let names: BTreeSet<_> =
            paths.filter_map(|path| Some(path.file_name()?.to_owned())).collect();
        for entry in names.iter().filter(|name| *name != COMPLETE).map(|name| folder.join(name)) {
            let holders: Vec<_> =
                layers.iter().copied().filter(|layer| layer.join(&entry).exists()).collect();
            let treatment = treat(&entry);
            let Some(&layer) = holders.first().filter(|_| treatment != Treatment::LeaveOut) else {
                continue;
            };
            let source = layer.join(&entry);
            if treatment == Treatment::Enter || (holders.len() > 1 && source.is_dir()) {
                self.0.push((entry.clone(), layer, Item::Folder));
                self.add(&holders, &entry, treat);
                continue;
            }
            let script = || fs::read_to_string(&source).ok().filter(|text| text.starts_with("#!"));
            let item = match fs::read_link(&source) {
                Ok(target) if target.components().count() == 1 => Item::Link(target),
                Err(_) if folder == Path::new("bin") => {
                    script().map_or(Item::Borrowed, Item::Script)
                }
                _ => Item::Borrowed,
            };
            self.0.push((entry, layer, item));
        }
    }

    pub fn write(&self, venv: &Path) -> io::Result<()> {
        fs::create_dir_all(venv)?;
        for (entry, layer, item) in &self.0 {
            let (source, path) = (layer.join(entry), venv.join(entry));
            match item {
                Item::Folder => fs::create_dir_all(path)?,
                Item::Borrowed => symlink(source, path)?,
                Item::Link(target) => symlink(target, path)?,
                Item::Script(text) => {
                    let [old, new] = [*layer, venv].map(Path::to_string_lossy);
                    fs::write(&path, text.replace(&*old, &new))?;
                    fs::set_permissions(path, source.metadata()?.permissions())?;
                }
            }
        }
        Ok(())
    }

    /// What its links lead to in the layers.
    pub fn targets(&self) -> Vec<PathBuf> {
        let borrowed = self.0.iter().filter(|(.., item)| matches!(item, Item::Borrowed));
        borrowed.map(|(entry, layer, _)| layer.join(entry)).collect()
    }
}

/// What `venv` has already stays.
pub fn fill(venv: &Path, layers: &[&Path]) -> io::Result<()> {
    let treat = |entry: &Path| match venv.join(entry).symlink_metadata() {
        Ok(own) if own.is_dir() => Treatment::Enter,
        Ok(_) => Treatment::LeaveOut,
        Err(_) => Treatment::Borrow,
    };
    VenvOverlay::of(layers, treat).write(venv)
}

/// The names of the programs that activating `venv` puts on the PATH.
pub fn commands(venv: &Path) -> Vec<String> {
    let programs = children(&venv.join("bin")).into_iter().filter(|path| is_program(path));
    programs.map(|path| name_of(&path)).collect()
}
