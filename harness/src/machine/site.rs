//! Makes a machine in two stages, since what it holds can name its home and its stubs' addresses.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::{HomeKind, Install, Machine, Spec, command, coverage};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::install::Hermes;
use crate::mock::command::{ALWAYS, StubCommand, log};
use crate::mock::model::Model;
use crate::mock::stub::Stub;
use crate::mock::tls;
use crate::programs;
use crate::tree::TreeBuilder;
use crate::world::{self, Isolation, Layout, NamedHost, Plan, World};

/// Every command's environment begins as this, with HOME, PATH and TMPDIR.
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

/// A machine whose paths and addresses are known, and which holds nothing yet.
pub struct Site {
    model: Model,
    stubs: BTreeMap<String, Stub>,
    world: world::Ground,
}

impl Site {
    pub fn open<'n>(
        home_kind: HomeKind,
        stubs: impl IntoIterator<Item = &'n String>,
    ) -> Result<Self> {
        Self::open_with(World::isolation().map_err(Error::machine)?, home_kind, stubs)
    }

    pub(super) fn open_with<'n>(
        isolation: Isolation,
        home_kind: HomeKind,
        stubs: impl IntoIterator<Item = &'n String>,
    ) -> Result<Self> {
        Self::open_at(isolation, home_kind, 0, stubs.into_iter().map(|name| (name, 0)))
    }

    /// With the port of the model and of each stub, where 0 is any.
    fn open_at<'n>(
        isolation: Isolation,
        home_kind: HomeKind,
        model: u16,
        stubs: impl Iterator<Item = (&'n String, u16)>,
    ) -> Result<Self> {
        let world =
            world::Ground::open(isolation, home_kind.user_folder()).map_err(Error::machine)?;
        let unserved = |error| Error::machine(format!("cannot start a stub: {error}"));
        let model = world.listen(model).and_then(Model::start).map_err(unserved)?;
        let start = |(name, port): (&String, u16)| {
            Ok((name.clone(), world.listen(port).and_then(Stub::start).map_err(unserved)?))
        };
        Ok(Self { model, stubs: stubs.map(start).collect::<Result<_>>()?, world })
    }

    pub fn layout(&self) -> &Layout {
        &self.world.layout
    }

    pub fn model_url(&self) -> String {
        self.model.url()
    }

    pub fn stub_urls(&self) -> BTreeMap<String, String> {
        let url =
            |(name, stub): (&String, &Stub)| (name.clone(), format!("http://{}", stub.address()));
        self.stubs.iter().map(url).collect()
    }

    fn named_hosts(&self, spec: &Spec) -> Vec<NamedHost> {
        let named = |(number, (name, stub)): (usize, (&String, &String))| {
            Some(NamedHost::new(number, name.clone(), port(self.stubs.get(stub)?.address())?))
        };
        spec.named_hosts.iter().enumerate().filter_map(named).collect()
    }

    /// An error of input means that the spec's own files could not be made.
    pub fn build(self, hermes: &Hermes, host: &Host, spec: &Spec) -> Result<Machine> {
        let mut plan = Plan {
            host_files: host.shown_files(&spec.host_files, &spec.mounts),
            clock: spec.clock,
            mounts: spec.mounts.clone(),
            unreadable: host.unreadable.clone(),
            host_mounts: host.mounts.clone(),
            named_hosts: self.named_hosts(spec),
            ..Plan::default()
        };
        let (layout, mut tools) = (self.world.layout.clone(), TreeBuilder::default());
        let mut installs = vec![Install { hermes: hermes.clone(), bin: layout.bin() }];
        for release in &spec.releases {
            if installs.iter().all(|install| install.hermes.choice != *release) {
                let bin = layout.tools.join(format!("release-{}/bin", installs.len()));
                let other = match &hermes.coverage {
                    Some(coverage) => release.open()?.measured(coverage)?,
                    None => release.open()?,
                };
                installs.push(Install { hermes: other, bin });
            }
        }
        for Install { hermes, bin } in &mut installs {
            *hermes = hermes.with_packages(&spec.packages)?;
            plan.shared.extend(hermes.shared.clone());
            plan.hidden.extend(hermes.hidden.clone());
            for (name, script) in hermes.launchers(bin) {
                if !spec.programs.iter().any(|program| program == name) {
                    tools.program(bin.join(name), script);
                }
            }
        }
        if !plan.named_hosts.is_empty() {
            tools.file(layout.trusted(), tls::bundle().map_err(Error::machine)?);
        }
        coverage::set_up(&installs, &layout, &mut plan, &mut tools)?;
        let mut commands = BTreeMap::from(ALWAYS.map(|name| (name.into(), StubCommand::failing())));
        commands.extend(spec.commands.clone());
        for (name, command) in &commands {
            tools.program(layout.bin().join(name), command.script(&layout, name));
            tools.file(log(&layout, name), "");
        }
        for name in &spec.programs {
            tools.link(layout.bin().join(name), share_program(name, &mut plan)?);
        }
        let world = self.world.build(&plan).map_err(Error::machine)?;
        let unprepared = |error| Error::machine(format!("cannot prepare a world: {error}"));
        let launchers = tools.finish();
        world.change(launchers.clone()).map_err(unprepared)?;
        let tree = spec.tree(&layout).and_then(|tree| world.change(tree));
        tree.map_err(|error| Error::input(format!("the set-up failed: {error}")))?;
        for (name, stub) in &self.stubs {
            stub.answer_with(spec.stubs.get(name).cloned().unwrap_or_default());
        }
        Ok(Machine {
            model: self.model,
            stubs: self.stubs,
            world,
            installs,
            home_kind: spec.home_kind,
            plan,
            launchers,
            env: environment(&layout, host, spec),
            commands: commands.into_keys().collect(),
            session: Default::default(),
            has_bridge: Default::default(),
        })
    }
}

impl Machine {
    /// Files hold a world's paths and ports, and only with namespaces can two worlds have the same.
    /// The lines that a twin reached would be missing from the coverage.
    pub fn can_have_twins(&self) -> bool {
        self.world.layout.isolation == Isolation::Namespaces && self.hermes().coverage.is_none()
    }

    /// Another machine with the same paths and ports. It is empty until a checkpoint is restored.
    pub fn twin(&self) -> Option<Self> {
        let ports = self.stubs.iter().map(|(name, stub)| Some((name, port(stub.address())?)));
        let ports = ports.collect::<Option<Vec<_>>>()?.into_iter();
        let model = port(self.model.address())?;
        let Site { model, stubs, world } =
            Site::open_at(Isolation::Namespaces, self.home_kind, model, ports).ok()?;
        let world = world.build(&self.plan).ok()?;
        world.change(self.launchers.clone()).ok()?;
        Some(Self {
            model,
            stubs,
            world,
            installs: self.installs.clone(),
            home_kind: self.home_kind,
            plan: self.plan.clone(),
            launchers: self.launchers.clone(),
            env: self.env.clone(),
            commands: self.commands.clone(),
            session: Default::default(),
            has_bridge: Default::default(),
        })
    }
}

fn port(address: &str) -> Option<u16> {
    Some(address.parse::<SocketAddr>().ok()?.port())
}

fn environment(layout: &Layout, host: &Host, spec: &Spec) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from(BASE_ENV.map(|(name, value)| (name.to_owned(), value.to_owned())));
    env.insert("HOME".into(), layout.home.display().to_string());
    env.insert("TMPDIR".into(), layout.tmp.display().to_string());
    env.insert("PATH".into(), format!("{}:/usr/local/bin:/usr/bin:/bin", layout.bin().display()));
    // For the programs that have their certificates built in.
    for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]
        .into_iter()
        .filter(|_| !spec.named_hosts.is_empty())
    {
        env.insert(name.into(), layout.trusted().display().to_string());
    }
    env.extend(host.env.clone());
    if let Some(home) = spec.home_kind.variable() {
        env.insert("HERMES_HOME".into(), layout.expand(&home).display().to_string());
    }
    command::apply(&mut env, &spec.env);
    env
}

/// Shows the program and the libraries beside it, and nothing else of where it is installed.
fn share_program(name: &str, plan: &mut Plan) -> Result<PathBuf> {
    let found = programs::find(name)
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
