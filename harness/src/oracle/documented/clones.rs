//! Which files each profile holds after each operation on profiles.

use std::collections::BTreeMap;

/// One file of each kind that the rules tell apart.
pub const FILES: [&str; 10] = [
    "SOUL.md",
    ".env",
    "auth.json",
    "config.yaml",
    "memories/MEMORY.md",
    "memories/other.md",
    "skills/own/SKILL.md",
    "notes.md",
    "sessions/old.json",
    "cron/jobs.json",
];

/// The contents of each of [`FILES`] that is there.
pub type Holdings = BTreeMap<&'static str, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Copying {
    Clone,
    CloneAll,
    Export,
}

#[derive(Clone, Debug)]
pub enum ProfileOperation {
    Create(&'static str),
    /// With no source, of the active profile.
    Clone {
        name: &'static str,
        source: Option<&'static str>,
        all: bool,
    },
    Rename(&'static str, &'static str),
    Use(&'static str),
    Delete(&'static str),
    Export(&'static str),
    /// Of the last export.
    Import(&'static str),
}

pub fn is_carried(copying: Copying, file: &str) -> bool {
    match copying {
        Copying::Clone => {
            ["SOUL.md", ".env", "config.yaml", "memories/MEMORY.md"].contains(&file)
                || file.starts_with("skills/")
        }
        Copying::CloneAll => !file.starts_with("sessions/") && !file.starts_with("cron/"),
        Copying::Export => ![".env", "auth.json"].contains(&file),
    }
}

#[derive(Clone, Debug)]
pub struct ProfileSet {
    pub holdings: BTreeMap<&'static str, Holdings>,
    pub active: &'static str,
    /// The source of the last export, and all that it held then.
    pub exported: Option<(&'static str, Holdings)>,
}

/// A new profile's files are picked from these by [`is_carried`].
pub struct CloneSource {
    pub copying: Copying,
    pub source: &'static str,
    pub files: Holdings,
    pub name: &'static str,
}

impl ProfileSet {
    pub fn allows(&self, operation: &ProfileOperation) -> bool {
        let exists = |name: &&str| self.holdings.contains_key(name);
        match operation {
            ProfileOperation::Create(name) => !exists(name),
            ProfileOperation::Clone { name, source, .. } => {
                !exists(name) && source.iter().all(exists)
            }
            ProfileOperation::Rename(old, new) => exists(old) && *old != "default" && !exists(new),
            ProfileOperation::Use(name) | ProfileOperation::Export(name) => exists(name),
            ProfileOperation::Delete(name) => exists(name) && *name != "default",
            ProfileOperation::Import(name) => !exists(name) && self.exported.is_some(),
        }
    }

    /// Carries out an allowed operation. Says where a copy came from, if it made one.
    pub fn apply(&mut self, operation: &ProfileOperation) -> Option<CloneSource> {
        let mut origin = None;
        match *operation {
            ProfileOperation::Create(name) => drop(self.holdings.insert(name, Holdings::new())),
            ProfileOperation::Clone { name, source, all } => {
                let (source, copying) = (
                    source.unwrap_or(self.active),
                    if all { Copying::CloneAll } else { Copying::Clone },
                );
                origin = Some(CloneSource {
                    copying,
                    source,
                    files: self.holdings.get(source)?.clone(),
                    name,
                });
            }
            ProfileOperation::Rename(old, new) => {
                let files = self.holdings.remove(old)?;
                self.holdings.insert(new, files);
                self.active = if self.active == old { new } else { self.active };
            }
            ProfileOperation::Use(name) => self.active = name,
            ProfileOperation::Delete(name) => {
                self.holdings.remove(name);
                self.active = if self.active == name { "default" } else { self.active };
            }
            ProfileOperation::Export(name) => {
                self.exported = Some((name, self.holdings.get(name)?.clone()))
            }
            ProfileOperation::Import(name) => {
                origin = self.exported.clone().map(|(source, files)| CloneSource {
                    copying: Copying::Export,
                    source,
                    files,
                    name,
                });
            }
        }
        let origin = origin?;
        let carried =
            origin.files.clone().into_iter().filter(|(file, _)| is_carried(origin.copying, file));
        self.holdings.insert(origin.name, carried.collect());
        Some(origin)
    }
}
