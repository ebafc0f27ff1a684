//! Which profile and area a write belongs to.

use std::path::{Path, PathBuf};

use super::disk::Disk;
use crate::hermes::layout::profile_folder;

pub const AREAS: [&str; 4] = ["skills", "plugins", "cron", "memories"];

/// One of a profile's guarded folders.
#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub profile: String,
    pub name: &'static str,
    /// Where its files really are.
    pub folder: PathBuf,
}

/// Any name under `profiles` is a profile's, since a write would make one that is not there.
pub fn profile_by_place<'f>(profiles_folder: &Path, file: &'f Path) -> Option<&'f str> {
    file.strip_prefix(profiles_folder).ok()?.iter().next()?.to_str()
}

pub fn areas(disk: &Disk, root: &Path, profiles: &[&str]) -> Vec<Area> {
    let area = |profile: &str, name| {
        Some(Area {
            profile: profile.into(),
            name,
            folder: disk.real(&profile_folder(root, profile).join(name))?,
        })
    };
    profiles.iter().flat_map(|profile| AREAS.map(|name| area(profile, name))).flatten().collect()
}

pub fn owner<'a>(areas: &'a [Area], file: &Path) -> Option<&'a Area> {
    areas.iter().find(|area| file.starts_with(&area.folder))
}

/// A write is guarded if it lands in an area of a profile that is not the active one.
pub fn guarded<'a>(areas: &'a [Area], active: &str, file: &Path) -> Option<&'a Area> {
    owner(areas, file).filter(|area| area.profile != active)
}
