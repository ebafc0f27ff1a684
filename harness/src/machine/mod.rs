//! A world with Hermes and the mocks in it, and the one owner of a run's state. It runs commands
//! and says what was observed, and knows nothing of scenarios.

mod checkpoint;
mod command;
mod config_patch;
mod coverage;
mod dialogue;
mod files;
mod handle;
mod held;
mod home_kind;
mod observation;
pub mod observer;
mod profiles;
mod recording;
mod session;
mod site;
mod spec;
mod tail;
mod tracebacks;
mod via;
mod warnings;
mod watch;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::install::Hermes;
use crate::mock;
use crate::mock::model::Model;
use crate::mock::stub::Stub;

use crate::world::{FileOp, Isolation, Launch, Plan, World};
pub use checkpoint::Checkpoint;
pub use command::{Command, DEFAULT_TIMEOUT, Env, Program};
pub use dialogue::Dialogue;
pub use files::TreeAfter;
pub use handle::{Conclusion, Handle, SpawnOptions};
pub use held::Held;
pub use home_kind::HomeKind;
pub use observation::{BackgroundState, Interference, Observation};
pub use recording::Recording;
pub use session::Session;
pub use site::Site;
pub use spec::{FileContent, FileSpec, Spec};
pub use tail::Tail;
pub use tracebacks::{Fate, Provenance, Traceback};
pub use via::{Part, Passage, Via};
pub use watch::{Watch, Watcher};

pub struct Machine {
    // Fields are dropped in order: the servers go before the world that they listen in.
    model: Model,
    stubs: BTreeMap<String, Stub>,
    pub world: World,
    /// The run's own Hermes, and then those that single commands ask for.
    installs: Vec<Install>,
    home_kind: HomeKind,
    /// What its world was made of, and the programs that it was given. A twin gets the same.
    plan: Plan,
    launchers: Vec<FileOp>,
    env: BTreeMap<String, String>,
    /// The names of the stub commands.
    commands: Vec<String>,
    /// The session of the last chat.
    session: Mutex<Option<String>>,
    has_bridge: Mutex<bool>,
}

#[derive(Clone)]
struct Install {
    hermes: Hermes,
    /// Where its `hermes` and `python` are.
    bin: PathBuf,
}

impl Machine {
    pub fn hermes(&self) -> &Hermes {
        &self.installs[0].hermes
    }

    /// For a spec that needs to know nothing of its machine. One that does begins with a [`Site`].
    pub fn start(hermes: &Hermes, host: &Host, spec: &Spec) -> Result<Self> {
        let start = |isolation| {
            Site::open_with(isolation, spec.home_kind, spec.stubs.keys())?.build(hermes, host, spec)
        };
        World::with_isolation(start).map_err(Error::machine)?
    }

    /// For a program that is about to exit, and need not wait while the kernel takes the
    /// namespaces apart. No process outlives this call.
    pub fn abandon(self) {
        if self.world.layout.isolation == Isolation::Namespaces
            && self.world.end_processes().is_ok()
        {
            std::mem::forget(self);
        }
    }

    /// A command in the home folder, with the machine's environment.
    pub fn launch(&self, argv: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> Launch {
        Launch::new(argv, self.env.clone(), &self.world.layout.home)
    }

    /// Adds what the stubs and the stub commands have received since the run began.
    pub fn observe_mocks(&self, observation: &mut Observation) -> io::Result<()> {
        for (name, stub) in &self.stubs {
            observation.stubs.insert(name.clone(), stub.record()?);
        }
        for name in &self.commands {
            observation.commands.insert(name.clone(), mock::command::record(&self.world, name)?);
        }
        Ok(())
    }

    /// Text that differs from one world or machine to the next, and what stands for it.
    pub fn aliases(&self) -> Vec<(String, String)> {
        let text = |path: &Path| path.display().to_string();
        let places = self.installs.iter().flat_map(|install| install.hermes.places());
        let mut aliases: Vec<_> = places.map(|(path, alias)| (text(&path), alias.into())).collect();
        aliases.push((self.model.address().into(), "[model]".into()));
        aliases.extend(
            self.stubs.iter().map(|(name, stub)| (stub.address().into(), format!("[{name}]"))),
        );
        if self.world.layout.isolation == Isolation::Light {
            aliases.push((text(&self.world.layout.root), String::new()));
        }
        aliases
    }

    fn session(&self) -> MutexGuard<'_, Option<String>> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
