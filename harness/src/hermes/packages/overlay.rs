//! Fills a virtualenv with links to what others hold, as if all had been installed in one.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::hermes::cache::COMPLETE;
use crate::hermes::locate::{children, name_of};

/// What `venv` has already stays, and after that the first of `layers` that has a file wins.
pub fn fill(venv: &Path, layers: &[&Path]) -> io::Result<()> {
    fill_folder(venv, layers, Path::new(""))
}

fn fill_folder(venv: &Path, layers: &[&Path], folder: &Path) -> io::Result<()> {
    let entries = layers.iter().flat_map(|layer| children(&layer.join(folder)));
    let names: BTreeSet<_> =
        entries.filter_map(|path| Some(path.file_name()?.to_owned())).collect();
    for name in names.into_iter().filter(|name| name != COMPLETE) {
        let entry = folder.join(name);
        let target = venv.join(&entry);
        let holders: Vec<_> =
            layers.iter().copied().filter(|layer| layer.join(&entry).exists()).collect();
        let Some(first) = holders.first() else { continue };
        let source = first.join(&entry);
        match target.symlink_metadata() {
            Ok(own) if own.is_dir() => fill_folder(venv, &holders, &entry)?,
            Ok(_) => {}
            Err(_) if holders.len() > 1 && source.is_dir() => {
                fs::create_dir(&target)?;
                fill_folder(venv, &holders, &entry)?;
            }
            Err(_) => match (folder == Path::new("bin")).then(|| script(&source)).flatten() {
                // It names its own virtualenv's Python, which sees only that layer.
                Some(text) => {
                    let [old, new] = [*first, venv].map(Path::to_string_lossy);
                    fs::write(&target, text.replace(&*old, &new))?;
                    fs::set_permissions(&target, source.metadata()?.permissions())?;
                }
                None => symlink(&source, &target)?,
            },
        }
    }
    Ok(())
}

fn script(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().filter(|text| text.starts_with("#!"))
}

/// The names of the programs that activating `venv` puts on the PATH.
pub fn commands(venv: &Path) -> Vec<String> {
    let is_program = |path: &&PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    children(&venv.join("bin")).iter().filter(is_program).map(|path| name_of(path)).collect()
}
