//! Runs commands from one checkpoint, and keeps what each did.

use std::cell::{Cell, Ref, RefCell};
use std::time::{Duration, SystemTime};

use super::noise::Noise;
use super::state::{State, Store};
use crate::machine::{
    Checkpoint, Command, Machine, Observation, Recording, SpawnOptions, Watch, Watcher,
};
use crate::outcome::Halt;
use crate::tree::Listing;
use crate::world::{Call, Decision, FileOp};

/// One run. Its paths begin with `~`.
#[derive(Clone, Default)]
pub struct Trial {
    pub state: State,
    pub observation: Observation,
    /// Those on the home's files that succeeded.
    pub calls: Vec<Call>,
    /// What was done to it, such as `killed at write ~/.hermes/.env`.
    pub condition: String,
    /// The state that it is held against, where that is not the checkpoint's.
    pub baseline: Option<State>,
}

impl Trial {
    pub fn has_succeeded(&self) -> bool {
        self.observation.exit == Some(0)
    }

    pub fn has_read(&self, path: &str) -> bool {
        self.calls.iter().any(|call| call.reads && call.path == path)
    }
}

pub struct Lab<'m> {
    pub machine: &'m Machine,
    checkpoint: Checkpoint<'m>,
    pub(super) options: SpawnOptions,
    pub(super) listing: Listing,
    pub(super) before: State,
    store: Store,
    noise: RefCell<Noise>,
    /// How much later than the checkpoint a branch starts, by the world's own clock.
    delay: Cell<Duration>,
}

/// Is given the call that has just succeeded, if one has, and the call that is held.
pub type Decider<'d> = &'d mut dyn FnMut(Option<&Call>, &Call) -> Result<Decision, Halt>;

impl<'m> Lab<'m> {
    pub fn new(machine: &'m Machine, timeout: Duration) -> Result<Self, Halt> {
        let unsaved = || {
            Halt::Error("a process of an earlier step still runs, so there is no checkpoint".into())
        };
        let (checkpoint, store) = (machine.checkpoint()?.ok_or_else(unsaved)?, Store::default());
        let recording = Recording { access: true, ..Recording::default() };
        Ok(Self {
            machine,
            checkpoint,
            options: SpawnOptions { timeout, recording, ..SpawnOptions::default() },
            listing: Listing::of(&machine.world)?,
            before: store.capture(machine)?,
            store,
            noise: RefCell::default(),
            delay: Cell::default(),
        })
    }

    pub fn restore(&self) -> Result<(), Halt> {
        self.checkpoint.restore()?;
        if self.machine.has_own_clock {
            self.machine.world.advance_clock(self.delay.get())?;
        }
        Ok(())
    }

    /// Two runs within one second would give the same time, which would then pass for stable.
    pub(super) fn let_time_pass(&self) {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now);
        self.delay.set(self.delay.get() + Duration::from_secs(2));
    }

    /// Puts the machine back exactly as it was found.
    pub fn close(self) -> Result<(), Halt> {
        Ok(self.checkpoint.restore()?)
    }

    pub(super) fn capture(&self) -> Result<State, Halt> {
        self.store.capture(self.machine)
    }

    pub(super) fn noise(&self) -> Ref<'_, Noise> {
        self.noise.borrow()
    }

    /// From two runs of the same thing.
    pub(super) fn learn(&self, a: &Trial, b: &Trial) {
        self.noise.borrow_mut().learn(&self.before, a, b);
    }

    /// Keeps the mode of a file that is there, even one that forbids writing.
    pub(super) fn write(&self, path: &str, bytes: Vec<u8>, new_mode: u32) -> Result<(), Halt> {
        let (world, place) = (&self.machine.world, self.machine.world.layout.expand(path));
        let mode = world.inspect(&place)?.and_then(|info| info.mode);
        let unlock = mode.map(|mode| FileOp::Mode(place.clone(), mode | 0o200));
        let write =
            [FileOp::File(place.clone(), bytes), FileOp::Mode(place, mode.unwrap_or(new_mode))];
        Ok(world.change(unlock.into_iter().chain(write).collect())?)
    }

    /// From where the machine is now.
    pub(super) fn run(&self, command: &Command) -> Result<Trial, Halt> {
        self.run_with(command, &mut |_, _| Ok(Decision::Proceed))
    }

    pub(super) fn run_with(&self, command: &Command, decide: Decider) -> Result<Trial, Halt> {
        let (everything, layout) = (Watch(vec!["~".into()]), &self.machine.world.layout);
        let watcher = Watcher::new(&everything, self.machine, &self.listing);
        let mut held = self.machine.spawn_held(command, &watcher, &self.options)?;
        let (mut calls, mut has_succeeded) = (Vec::new(), false);
        while let Some(call) = held.pending() {
            let from = call.from.as_ref().map(|path| layout.abbreviate(path));
            let call = Call { path: layout.abbreviate(&call.path), from, ..call.clone() };
            has_succeeded =
                held.go(decide(calls.last().filter(|_| has_succeeded), &call)?)?.is_none();
            calls.extend(has_succeeded.then_some(call));
        }
        let mut conclusion = held.conclude(true);
        conclusion.halt.map_or(Ok(()), Err)?;
        self.machine.observe_mocks(&mut conclusion.observation)?;
        Ok(Trial {
            state: self.capture()?,
            observation: conclusion.observation,
            calls,
            ..Trial::default()
        })
    }
}
