//! Runs actions in a world that has Hermes and the mocks in it, and says what was observed.

mod config_patch;
mod dialogue;
mod files;
mod handle;
mod held;
mod recording;
mod session;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::hermes::{Hermes, bridge, packages, tools};
use crate::host::{Host, Truth};
use crate::mock::command::{self, StubCommand};
use crate::mock::model::Model;
use crate::mock::stub::Stub;
use crate::scenario::{Env, Scenario, Script, Setting};
use crate::tree::Builder;
use crate::world::{Isolation, Launch, Plan, World};
pub use dialogue::Dialogue;
pub use files::TreeAfter;
pub use handle::{Concluded, Handle, Recording};
pub use held::Held;
pub use session::Session;

/// Every step's environment begins as this, with HOME, PATH and TMPDIR.
const BASE_ENV: [(&str, &str); 12] = [
    ("USER", "sim"),
    ("LOGNAME", "sim"),
    ("SHELL", "/bin/bash"),
    ("LANG", "C.UTF-8"),
    ("TZ", "UTC"),
    ("TERM", "dumb"),
    ("COLUMNS", "200"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // A crash may not come again, so it must say where it was.
    ("PYTHONFAULTHANDLER", "1"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("HERMES_DISABLE_LAZY_INSTALLS", "1"),
];

pub struct Machine {
    listeners: Vec<std::net::TcpListener>,
    pub saved: std::cell::Cell<Option<crate::world::SavedFiles>>,
    // Fields are dropped in order: the servers go before the world that they listen in.
    model: Option<Model>,
    stubs: BTreeMap<String, Stub>,
    pub world: World,
    pub hermes: Hermes,
    truth: Truth,
    env: BTreeMap<String, String>,
    commands: Vec<String>,
}

impl Machine {
    /// An empty home, with Hermes on the PATH, and what `outline` needs of this machine.
    pub fn start(hermes: &Hermes, host: &Host, outline: Option<&Script>) -> Result<Self> {
        let mut plan = Plan {
            shared: hermes.shared.clone(),
            hidden: hermes.hidden.clone(),
            host_files: host.shown_files(outline.map_or(&[], |outline| &outline.host_files)),
            unreadable: host.unreadable.clone(),
        };
        let wanted = outline.map(|outline| &outline.packages).filter(|wanted| !wanted.is_empty());
        let packages = wanted.map(|wanted| packages::ensure(hermes, wanted)).transpose()?;
        plan.shared.extend(packages.clone());
        let programs = outline.iter().flat_map(|outline| &outline.programs);
        let programs: Vec<_> = programs
            .map(|name| Ok((name, share_program(name, &mut plan)?)))
            .collect::<Result<_>>()?;
        let site = crate::world::Site::open().map_err(Error::machine)?;
        let listeners =
            (0..=outline.map_or(0, |outline| outline.stubs.len())).map(|_| site.listen());
        let listeners = listeners.collect::<io::Result<_>>().map_err(Error::machine)?;
        let world = site.build(&plan).map_err(Error::machine)?;

        let (layout, bin) = (&world.layout, world.layout.bin());
        let mut tree = Builder::default();
        for (name, script) in hermes.launchers(&bin, packages.as_deref()) {
            tree.program(bin.join(name), script);
        }
        for (name, source) in bridge::files() {
            tree.file(layout.tools.join(name), source);
        }
        for name in command::ALWAYS {
            tree.program(bin.join(name), StubCommand::failing().script(layout, name));
        }
        for (name, path) in programs {
            tree.link(bin.join(name), path);
        }
        world
            .change(tree.finish())
            .map_err(|error| Error::machine(format!("cannot prepare a world: {error}")))?;

        let mut env =
            BTreeMap::from(BASE_ENV.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.insert("HOME".into(), layout.home.display().to_string());
        env.insert("TMPDIR".into(), layout.tmp.display().to_string());
        env.insert("PATH".into(), format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display()));
        env.extend(host.env.clone());
        Ok(Self {
            listeners,
            saved: Default::default(),
            model: None,
            stubs: BTreeMap::new(),
            world,
            hermes: hermes.clone(),
            truth: host.truth,
            env,
            commands: Vec::new(),
        })
    }

    /// Starts a case's mocks and builds its tree. Gives its script, read for this world.
    pub fn set_up(&mut self, scenario: &Scenario, case: usize) -> io::Result<Script> {
        let outline = &scenario.cases[case].outline;
        let uses_model = outline
            .steps
            .iter()
            .any(|step| step.command().is_some_and(|command| command.model.is_some()));
        if uses_model || scenario.mentions("model.url") {
            self.model = Some(Model::start(self.listeners.remove(0))?);
        }
        for (name, _) in &outline.stubs {
            self.stubs.insert(name.clone(), Stub::start(self.listeners.remove(0))?);
        }
        let layout = &self.world.layout;
        let setting = Setting {
            home: layout.home.display().to_string(),
            bin: layout.bin().display().to_string(),
            truth: self.truth,
            version: self.hermes.release.to_string(),
            config_version: scenario
                .mentions("hermes.config_version")
                .then(|| self.hermes.config_version())
                .flatten(),
            model_url: self.model.as_ref().map(Model::url).unwrap_or_default(),
            stub_url: &|name| format!("http://{}", self.stubs.get(name).map_or("", Stub::address)),
        };
        let script = scenario.script(case, &setting).map_err(io::Error::other)?;
        for (name, replies) in &script.stubs {
            self.stubs.get(name).inspect(|stub| stub.answer_with(replies.clone()));
        }
        let mut commands = Builder::default();
        for (name, command) in &script.commands {
            commands.program(layout.bin().join(name), command.script(layout, name));
        }
        self.world.change([commands.finish(), script.setup.operations(layout)?].concat())?;
        self.commands = script.commands.keys().cloned().collect();
        apply(&mut self.env, &script.env);
        Ok(script)
    }

    /// A command in the home folder, with the scenario's environment.
    pub fn launch(&self, argv: impl IntoIterator<Item = impl Into<std::ffi::OsString>>) -> Launch {
        Launch::new(argv, self.env.clone(), &self.world.layout.home)
    }

    /// What the stubs and the stub commands have received since the run began.
    pub fn observe_mocks(&self, field: &str) -> io::Result<Value> {
        let seen: io::Result<Map<_, _>> = match field {
            "stubs" => self
                .stubs
                .iter()
                .map(|(name, stub)| Ok((name.clone(), stub.observation()?)))
                .collect(),
            _ => Ok(self
                .commands
                .iter()
                .map(|name| (name.clone(), command::observation(&self.world, name)))
                .collect()),
        };
        seen.map(Value::Object)
    }

    /// Text that differs from one world or machine to the next, and what stands for it.
    pub fn aliases(&self) -> Vec<(String, String)> {
        let text = |path: &Path| path.display().to_string();
        let mut aliases: Vec<_> = self
            .hermes
            .places()
            .into_iter()
            .map(|(path, alias)| (text(&path), alias.into()))
            .collect();
        aliases.extend(self.model.iter().map(|model| (model.address().into(), "[model]".into())));
        aliases.extend(
            self.stubs.iter().map(|(name, stub)| (stub.address().into(), format!("[{name}]"))),
        );
        if self.world.layout.isolation == Isolation::Light {
            aliases.push((text(&self.world.layout.root), String::new()));
        }
        aliases
    }
}

fn apply(env: &mut BTreeMap<String, String>, changes: &Env) {
    for (name, value) in changes {
        match value {
            Some(value) => env.insert(name.clone(), value.clone()),
            None => env.remove(name),
        };
    }
}

/// Shows the program and the libraries beside it, and nothing else of where it is installed.
fn share_program(name: &str, plan: &mut Plan) -> Result<PathBuf> {
    let found = tools::find(name)
        .and_then(|path| Some([path.canonicalize().ok()?, std::path::absolute(path).ok()?]));
    let [real, on_path] = found.ok_or_else(|| {
        Error::machine(format!(
            "a scenario's `programs` has `{name}`, which is not on PATH\n  fix: install it"
        ))
    })?;
    for bin in [&real, &on_path]
        .into_iter()
        .filter_map(|path| path.parent())
        .filter(|bin| bin.ends_with("bin"))
    {
        plan.shared.extend(["lib", "lib64", "libexec"].map(|folder| bin.with_file_name(folder)));
    }
    plan.shared.push(real.clone());
    Ok(real)
}
