//! The files that a race or a fault is about.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};

use super::Machine;
use crate::tree::Listing;
use crate::world::{FileKind, Layout, Operation, SystemCall};

/// Paths under `~`, in which `*` stands for any part of one name. Each covers all below it.
#[derive(Clone, Debug)]
pub struct Watch(pub Vec<String>);

impl Watch {
    /// The home, and all that a world can write to outside it.
    pub fn everything() -> Self {
        Self(vec!["~".into(), String::new()])
    }
}

#[derive(Clone, PartialEq)]
struct Pattern {
    /// Which path of the watch it comes from.
    entry: usize,
    names: Vec<String>,
}

impl Pattern {
    /// Whether it agrees with a path for as far as both go.
    fn meets(&self, path: &[&str]) -> bool {
        self.names.iter().zip(path).all(|(pattern, name)| crate::text::fits(pattern, name))
    }

    fn covers(&self, path: &[&str]) -> bool {
        self.names.len() <= path.len() && self.meets(path)
    }
}

/// A watch on one machine. Calls name real paths, so it also covers where its links lead.
pub struct Watcher<'w> {
    watch: &'w Watch,
    machine: &'w Machine,
    pub(super) before: &'w Listing,
    patterns: RefCell<Vec<Pattern>>,
    /// Which paths of the watch have been found to name something.
    used: RefCell<Vec<bool>>,
}

fn names(path: &str) -> Vec<&str> {
    path.split('/').collect()
}

impl<'w> Watcher<'w> {
    pub fn new(watch: &'w Watch, machine: &'w Machine, before: &'w Listing) -> Self {
        let pattern = |(entry, path): (usize, &String)| Pattern {
            entry,
            names: path.split('/').map(String::from).collect(),
        };
        let patterns = RefCell::new(watch.0.iter().enumerate().map(pattern).collect());
        let watcher =
            Self { watch, machine, before, patterns, used: vec![false; watch.0.len()].into() };
        let links: Vec<_> =
            before.0.iter().filter(|entry| matches!(entry.kind, FileKind::Link(_))).collect();
        // What one link leads to may hold another. The bound is for links that lead to their own parents.
        for _ in 0..8 {
            let count = watcher.patterns.borrow().len();
            for link in &links {
                watcher.follow(&machine.world.layout.home.join(&link.path));
            }
            if watcher.patterns.borrow().len() == count {
                break;
            }
        }
        for entry in &before.0 {
            watcher.mark(|pattern| pattern.covers(&names(&format!("~/{}", entry.path))));
        }
        watcher
    }

    fn layout(&self) -> &Layout {
        &self.machine.world.layout
    }

    /// If there is a link at this path, and it is watched or on the way, watches what it leads to.
    pub(super) fn follow(&self, link: &Path) {
        let named = self.layout().abbreviate(&link.to_string_lossy());
        let named = names(&named);
        let mut patterns = self.patterns.borrow_mut();
        let through: Vec<_> =
            patterns.iter().filter(|pattern| pattern.meets(&named)).cloned().collect();
        let info =
            if through.is_empty() { None } else { self.machine.world.inspect(link).ok().flatten() };
        let Some((target, real)) = info.and_then(|info| Some((info.link?, info.real_path))) else {
            return;
        };
        let real =
            real.unwrap_or_else(|| lexical(&link.with_file_name(target)).display().to_string());
        let real = self.layout().abbreviate(&real);
        for pattern in through {
            let rest = pattern.names.iter().skip(named.len()).cloned();
            let pattern = Pattern {
                names: real.split('/').map(String::from).chain(rest).collect(),
                ..pattern
            };
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
    }

    fn mark(&self, fits: impl Fn(&Pattern) -> bool) -> bool {
        let patterns = self.patterns.borrow();
        let fitting = patterns.iter().filter(|pattern| fits(pattern));
        fitting.map(|pattern| self.used.borrow_mut()[pattern.entry] = true).count() > 0
    }

    /// Renaming a folder moves all that is watched in it.
    pub(super) fn covers(&self, call: &SystemCall) -> bool {
        let paths: Vec<_> = call
            .from
            .iter()
            .chain([&call.path])
            .map(|path| self.layout().abbreviate(path))
            .collect();
        let paths: Vec<_> = paths.iter().map(|path| names(path)).collect();
        let moves_it = |pattern: &Pattern| paths.iter().any(|path| pattern.meets(path));
        self.mark(|pattern| paths.iter().any(|path| pattern.covers(path)))
            || (call.operation == Operation::Rename && self.patterns.borrow().iter().any(moves_it))
    }

    /// The paths that were not there, and that no call named. Such a slip would hide a fault.
    pub fn unused(&self) -> Vec<String> {
        let used = self.used.borrow();
        self.watch
            .0
            .iter()
            .zip(&*used)
            .filter(|(_, used)| !**used)
            .map(|(path, _)| path.clone())
            .collect()
    }
}

/// Where a link that leads to nothing yet would lead.
fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
