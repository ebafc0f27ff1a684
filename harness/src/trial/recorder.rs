//! Follows a rule's run from call to call.
//!
//! While a call is held, the files are as a kill there would leave them. So the clean run shows
//! every point of `kill`, at the cost of a look at the files that have just changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::fault::{Among, Point};
use super::state::{SQLITE_SIDES, main_file};
use super::{Fault, FaultKind, Perturbation, State, Trial};
use crate::hermes::layout::{is_cache, is_log};
use crate::machine::Interference;
use crate::outcome::Halt;
use crate::world::{Layout, Operation, SystemCall, World};

/// Of a longer row of writes to one file, only every power of two is looked at.
const WRITES_IN_A_ROW: usize = 8;

#[derive(Clone, Debug)]
pub struct FileCall {
    /// Which command of a race made it.
    pub actor: usize,
    pub operation: Operation,
    pub path: String,
    /// What a rename moves.
    pub from: Option<String>,
    pub reads: bool,
    /// The other names of its file.
    pub aliases: Vec<String>,
}

impl FileCall {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(&self.aliases)
    }
}

/// The other names of each file that has several, as calls add and remove them.
pub(super) struct Aliases(HashMap<String, Vec<String>>);

impl Aliases {
    pub fn of(state: &State) -> Self {
        let mut aliases = Self(HashMap::new());
        state.hard_links.iter().for_each(|[old, new]| aliases.link(old, new));
        aliases
    }

    fn link(&mut self, old: &str, new: &str) {
        let names = [self.0.get(old).cloned().unwrap_or_default(), vec![old.into()]].concat();
        names.iter().for_each(|name| self.0.entry(name.clone()).or_default().push(new.into()));
        self.0.insert(new.into(), names);
    }

    /// Takes in a call that has succeeded.
    pub fn note(&mut self, call: &SystemCall, actor: usize, layout: &Layout) -> FileCall {
        let [from, linked] = [&call.from, &call.linked]
            .map(|path| path.as_ref().map(|path| layout.abbreviate(path)));
        let (operation, path) = (call.operation, layout.abbreviate(&call.path));
        // These act on a name, and not on the file behind it.
        let is_of_name =
            matches!(operation, Operation::Link | Operation::Rename | Operation::Unlink);
        if is_of_name {
            self.0.remove(&path);
            self.0.values_mut().for_each(|names| names.retain(|name| *name != path));
        }
        let aliases = self.0.get(&path).cloned().unwrap_or_default();
        if let Some(old) = linked.as_ref().or(from.as_ref().filter(|old| self.0.contains_key(*old)))
        {
            self.link(old, &path);
        }
        FileCall { actor, operation, path, from, reads: call.reads, aliases }
    }
}

pub(super) struct Recorder<'r> {
    world: &'r World,
    before: &'r State,
    wanted: Looks,
    aliases: Aliases,
    /// The old files and folders that have changed since the last look.
    changed: BTreeSet<String>,
    /// The file of the last change, and how many writes in a row it has had.
    writes: (String, usize),
    /// The files that were written, and have had no glimpse since.
    written: HashSet<String>,
    /// The new files, numbered by their first writes.
    new_files: HashMap<String, usize>,
    pub points: Vec<(Point, FileCall)>,
    /// What a kill would leave of the old files that had just changed.
    pub kills: Vec<Trial>,
    pub glimpses: Vec<State>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Looks {
    pub kills: bool,
    pub glimpses: bool,
}

impl<'r> Recorder<'r> {
    pub fn new(world: &'r World, before: &'r State, wanted: Looks) -> Self {
        let (changed, writes, written, new_files, points, kills, glimpses) = Default::default();
        let aliases = Aliases::of(before);
        Self {
            world,
            before,
            wanted,
            aliases,
            changed,
            writes,
            written,
            new_files,
            points,
            kills,
            glimpses,
        }
    }

    /// How much is logged may differ from run to run, so those calls are no points.
    pub fn among(&mut self, call: &SystemCall) -> Option<Among> {
        let path = self.world.layout.abbreviate(&call.path);
        match () {
            () if is_log(&path) || is_cache(&path) => None,
            () if self.before.files.contains_key(main_file(&path)) => Some(Among::File(path)),
            () if call.operation == Operation::Write => {
                let next = self.new_files.len();
                Some(Among::NewFile(*self.new_files.entry(path).or_insert(next)))
            }
            () => Some(Among::NewFiles),
        }
    }

    fn old_names<'n>(&self, names: impl Iterator<Item = &'n String>) -> Vec<String> {
        let names = names.map(|name| main_file(name));
        names.filter(|name| self.before.below(name).next().is_some()).map(String::from).collect()
    }

    fn look(&self, roots: &BTreeSet<String>) -> Result<State, Halt> {
        let sides =
            |root| [""].into_iter().chain(SQLITE_SIDES).map(move |end| format!("{root}{end}"));
        let places = roots.iter().flat_map(sides).map(|path| self.world.layout.place(&path));
        Ok(State::of(&self.world.save_only(places.collect())?, &self.world.layout, self.before))
    }

    pub fn before(
        &mut self,
        call: &SystemCall,
        point: Option<&Point>,
        name: impl Fn() -> String,
    ) -> Result<(), Halt> {
        let layout = &self.world.layout;
        let (path, from) = (layout.abbreviate(&call.path), call.from.as_ref());
        let source = from.map_or(path.clone(), |from| layout.abbreviate(from));
        use Operation::{Chmod, Rename, Truncate, Unlink};
        if matches!(call.operation, Chmod | Rename | Truncate | Unlink)
            && self.written.remove(&source)
        {
            let glimpse = self.look(&[source.clone()].into())?;
            self.glimpses.extend(glimpse.others_may_read(&source).then_some(glimpse));
        }
        let Some(point) = point.filter(|_| self.wanted.kills) else { return Ok(()) };
        if self.kills.is_empty() && call.operation != Operation::MakeDir {
            self.changed.extend(self.old_names([&path, &source].into_iter()));
        }
        let (last, count) = &self.writes;
        let goes_on = call.operation == Operation::Write && *last == path;
        if self.changed.is_empty()
            || (goes_on && *count > WRITES_IN_A_ROW && !count.is_power_of_two())
        {
            return Ok(());
        }
        let roots = std::mem::take(&mut self.changed);
        let old = roots.iter().flat_map(|root| self.before.below(root));
        let files = old.map(|(path, file)| (path.clone(), file.clone())).collect();
        let fault = Fault { kind: FaultKind::Kill, at: point.clone(), fills_disk: false };
        self.kills.push(Trial {
            perturbation: Perturbation::Fault(fault),
            condition: format!("killed at {}", name()),
            interference: Interference::Fault,
            before: State { files, ..State::default() }.into(),
            after: self.look(&roots)?.into(),
            ..Trial::default()
        });
        Ok(())
    }

    /// Once the call has succeeded.
    pub fn after(&mut self, call: &SystemCall, point: Option<Point>) {
        let call = self.aliases.note(call, 0, &self.world.layout);
        let is_write = call.operation == Operation::Write;
        if is_write && self.wanted.glimpses {
            self.written.insert(call.path.clone());
        }
        let Some(point) = point else { return };
        self.changed.extend(self.old_names(call.names().chain(&call.from)));
        let count = if is_write && self.writes.0 == call.path { self.writes.1 + 1 } else { 1 };
        self.writes = (call.path.clone(), count);
        self.points.push((point, call));
    }
}
