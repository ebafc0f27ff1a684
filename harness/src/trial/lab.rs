//! Makes the trials of one step: each from one checkpoint, at one time and with one seed.

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use regex::Regex;

use super::readings::{read_databases, read_settings};
use super::recorder::{Aliases, Looks, Recorder};
use super::{File, Perturbation, Played, Playthrough, Queue, Rewrite, Stage, State, Study, Trial};
use crate::hermes::layout;
use crate::machine::{
    Checkpoint, Command, Conclusion, Interference, Machine, Observation, Program, Recording,
    SpawnOptions, Via, Watch,
};
use crate::outcome::Halt;
use crate::tree::Listing;
use crate::world::{FileOp, Hold, Seeded};
use crate::yaml;

pub type Actors = [(String, Command)];

pub struct Lab<'m> {
    queue: Queue<'m>,
    checkpoint: Checkpoint,
    /// Where the clean run ended.
    ended: OnceLock<Checkpoint>,
    pub before: Arc<State>,
    listing: Listing,
    /// What the stubs had received before.
    earlier: Observation,
    timeout: Duration,
    /// The files at which the actions of a race take turns.
    pub watch: Watch,
}

/// A trial, and what else its run showed.
pub struct RecordedTrial {
    pub trial: Trial,
    pub log: Playthrough,
}

fn checkpoint(machine: &Machine) -> Result<Checkpoint, Halt> {
    let cause = "a process of an earlier step still runs, so there is no checkpoint";
    machine.checkpoint()?.ok_or(Halt::Error(cause.into()))
}

impl<'m> Lab<'m> {
    /// `title` names the step in the lines of progress.
    pub fn new(machine: &'m Machine, timeout: Duration, title: String) -> Result<Self, Halt> {
        let (checkpoint, mut earlier) = (checkpoint(machine)?, Observation::default());
        machine.observe_mocks(&mut earlier)?;
        Ok(Self {
            queue: Queue::new(machine, title),
            before: State::of(&checkpoint.files, &machine.world.layout, &State::default()).into(),
            checkpoint,
            ended: OnceLock::new(),
            listing: Listing::of(&machine.world)?,
            earlier,
            timeout,
            watch: Watch::everything(),
        })
    }

    /// Puts the machine back exactly as it was found.
    pub fn restore(&self) -> Result<(), Halt> {
        Ok(self.queue.machine.restore(&self.checkpoint)?)
    }

    /// The machine as it is now.
    pub fn capture(&self) -> Result<Arc<State>, Halt> {
        let world = &self.queue.machine.world;
        Ok(State::of(&*world.save()?, &world.layout, &self.before).into())
    }

    fn seeded(&self, how: &Perturbation) -> Seeded {
        let round = match how {
            Perturbation::Again { is_fresh: true } => 1,
            Perturbation::Variant | Perturbation::InTurn { is_fresh: true, .. } => 2,
            _ => 0,
        };
        let start = self.checkpoint.files.time.duration_since(UNIX_EPOCH).unwrap_or_default();
        // Each round differs in the minute, the second and the fraction, which is never 0.
        let later =
            Duration::new(start.as_secs() + 1 + 61 * round, 123_456_789 * (round as u32 + 1));
        Seeded { time: UNIX_EPOCH + later, seed: 100 * (round + 1) }
    }

    /// Puts the machine where the trial begins.
    fn prepare(&self, machine: &Machine, how: &Perturbation) -> Result<Arc<State>, Halt> {
        let (world, is_again) = (&machine.world, matches!(how, Perturbation::Again { .. }));
        machine.restore(self.ended.get().filter(|_| is_again).unwrap_or(&self.checkpoint))?;
        if let Perturbation::Rewrite(rewrite) = how {
            for (path, file) in &rewrite.files {
                let mode = |mode| FileOp::Mode(world.layout.place(path), mode);
                let unlock = self.before.files.contains_key(path).then(|| mode(0o600));
                let write =
                    [FileOp::File(world.layout.place(path), file.bytes().into()), mode(file.mode)];
                world.change(unlock.into_iter().chain(write).collect())?;
            }
        } else if !is_again {
            return Ok(Arc::clone(&self.before));
        }
        Ok(State::of(&*world.save()?, &world.layout, &self.before).into())
    }

    /// A study is given what only the clean run is asked for.
    fn record(
        &self,
        machine: &Machine,
        actors: &Actors,
        how: &Perturbation,
        study: Option<&mut Study>,
    ) -> Result<RecordedTrial, Halt> {
        let (before, layout) = (self.prepare(machine, how)?, &machine.world.layout);
        let rewrite = if let Perturbation::Rewrite(rewrite) = how { Some(rewrite) } else { None };
        let fault = if let Perturbation::Fault(fault) = how { Some(fault) } else { None };
        let glimpses = rewrite.is_some_and(Rewrite::has_padding)
            || matches!(how, Perturbation::None | Perturbation::Variant);
        let hold = match how {
            Perturbation::Order(_) => Hold::Everything,
            _ if glimpses || fault.is_some() => Hold::Changes,
            _ => Hold::Nothing,
        };
        let (timeout, seeded) = (self.timeout, Some(self.seeded(how)));
        let recording = Recording { access: true, ..Recording::default() };
        let options = SpawnOptions { timeout, recording, hold, seeded, ..SpawnOptions::default() };
        let stage = Stage { machine, watch: &self.watch, listing: &self.listing, options };
        let mut recorder =
            Recorder::new(&machine.world, &before, Looks { kills: study.is_some(), glimpses });
        let Played { conclusion, mut interference, log } = match how {
            Perturbation::Order(beginning) => stage.play_order(actors, beginning),
            Perturbation::InTurn { order, .. } => play_in_turn(&stage, actors, order)?,
            _ => {
                let mut command = actors[0].1.clone();
                command.env.extend(rewrite.into_iter().flat_map(|rewrite| rewrite.env.clone()));
                if let (Some(script), Perturbation::Mishap(mishap)) = (&mut command.script, how) {
                    script.mishap = Some(*mishap);
                }
                match stage.play_one(&command, fault, Some(&mut recorder)) {
                    Err(halt) => Played {
                        conclusion: Conclusion { halt: Some(halt), ..Conclusion::default() },
                        ..Played::default()
                    },
                    Ok(played) => played,
                }
            }
        };
        let mut observation = conclusion.observation;
        let is_mishap = matches!(how, Perturbation::Mishap(_));
        let has_timed_out = is_mishap && conclusion.halt.as_ref().is_some_and(Halt::is_timeout);
        conclusion.halt.filter(|_| !has_timed_out).map_or(Ok(()), Err)?;
        machine.world.end_processes()?;
        machine.observe_mocks(&mut observation)?;
        observation.forget_mocks(&self.earlier);
        let condition = match (how, &log.hit) {
            (Perturbation::Fault(fault), Some((_, call))) if fault.fills_disk => {
                format!("with the disk full at {call}")
            }
            (Perturbation::Fault(_), Some((_, call))) => format!("killed at {call}"),
            (Perturbation::Fault(fault), None) if !fault.at.may_be_missed() => {
                return Err(Halt::Error(
                    "it made other calls than its clean run, and the fault never fired".into(),
                ));
            }
            (Perturbation::Mishap(mishap), _) => mishap.to_string(),
            (Perturbation::Again { .. }, _) => "on the second run".into(),
            (Perturbation::Order(_), _) => format!("in the order \"{}\"", log.timeline.order()),
            _ => rewrite.map(|rewrite| rewrite.condition.clone()).unwrap_or_default(),
        };
        // An id that comes twice is as much our doing as a damaged file is.
        if rewrite.is_some_and(|one| one.may_be_refused)
            || is_mishap
            || *how == (Perturbation::Again { is_fresh: false })
        {
            interference = Interference::Fault;
        }
        let end = checkpoint(machine)?;
        let after = State::of(&end.files, layout, &before).into();
        let mut aliases = Aliases::of(&before);
        let calls = log
            .calls
            .iter()
            .enumerate()
            .flat_map(|(actor, calls)| calls.iter().map(move |call| (actor, call)));
        let calls = calls.map(|(actor, call)| aliases.note(call, actor, layout)).collect();
        let Recorder { points, kills, glimpses, .. } = recorder;
        if let Some(study) = study {
            (study.points, study.kills, _) = (points, kills, self.ended.set(end));
        }
        let (has_waited, is_deadlocked, perturbation) =
            (log.has_waited, log.is_deadlocked, how.clone());
        let trial = Trial {
            perturbation,
            condition,
            interference,
            before,
            after,
            observation,
            calls,
            glimpses,
            has_waited,
            is_deadlocked,
            has_timed_out,
        };
        Ok(RecordedTrial { trial, log })
    }

    /// As far as the first that gives nothing to judge.
    pub fn run(
        &self,
        actors: &Actors,
        branches: &[Perturbation],
    ) -> Vec<Result<RecordedTrial, Halt>> {
        self.queue.run(
            branches,
            |machine, how| self.record(machine, actors, how, None),
            Result::is_err,
        )
    }

    /// Runs to compare others with, with their databases read. They share one machine, so that no
    /// two have the same process ids, and a name that holds one is seen to differ.
    pub fn controls(&self, actors: &Actors, all: &[Perturbation]) -> Result<Vec<Trial>, Halt> {
        let trial = |how| Ok(self.record(self.queue.machine, actors, how, None)?.trial);
        let trials = all.iter().map(trial).collect::<Result<Vec<_>, Halt>>()?;
        self.read_databases(trials.iter()).map(|()| trials)
    }

    pub fn read_databases<'t>(&self, trials: impl Iterator<Item = &'t Trial>) -> Result<(), Halt> {
        read_databases(self.queue.machine, trials)
    }

    /// For the files of settings that the clean run changes, as they are in it and after these.
    pub fn read_settings(&self, study: &mut Study, others: &[Arc<State>]) -> Result<(), Halt> {
        let (files, clean) = (study.changed_settings(&study.clean), study.clean.clone());
        let states: Vec<_> =
            [&clean.before, &clean.after].into_iter().chain(others).map(|one| &**one).collect();
        read_settings(self.queue.machine, study, &files, &states)
    }

    /// What is known of a command before it runs.
    pub fn outline(&self, command: &Command) -> Result<Study, Halt> {
        let (machine, own_homes) = (self.queue.machine, self.own_homes(command)?);
        let arguments =
            if let Program::Hermes(words) = &command.program { words.clone() } else { vec![] };
        let (homes, env) = (self.before.homes(&own_homes), machine.environment_of(command)?);
        Ok(Study {
            own_homes,
            homes,
            arguments,
            env,
            is_conversation: command.via() != Via::Cli,
            ..Study::default()
        })
    }

    /// Makes the clean run, and if Hermes starts in it, a run without the thing under test.
    pub fn study(&self, actors: &Actors) -> Result<Study, Halt> {
        let (machine, command) = (self.queue.machine, &actors[0].1);
        let mut study = self.outline(command)?;
        study.clean = self.record(machine, actors, &Perturbation::None, Some(&mut study))?.trial;
        let (clean, is_chat) = (&study.clean, matches!(command.program, Program::Chat { .. }));
        let is_new = |path: &&String| !clean.before.files.contains_key(*path);
        let adds_to_a_home = study.changed_data(clean).iter().any(is_new);
        if is_chat
            || (adds_to_a_home && clean.calls.iter().any(|call| layout::shows_a_start(&call.path)))
        {
            let bare = [(String::new(), self.bare(command)?)];
            let how = Perturbation::Rewrite(self.without_extensions(&study));
            // A Hermes that cannot start without the thing has written nothing by itself.
            let control =
                self.record(machine, &bare, &how, None).map(|one| one.trial).unwrap_or_default();
            let is_alike = |path: &&String| {
                is_chat || clean.after.files.get(*path) == control.after.files.get(*path)
            };
            let own = control.before.changed(&control.after).into_iter().filter(is_alike).cloned();
            study.of_hermes = own.collect();
        }
        Ok(study)
    }

    /// What is left of a command without the thing under test: a turn with no tool, or a start.
    pub fn bare(&self, command: &Command) -> Result<Command, Halt> {
        if matches!(command.program, Program::Chat { .. }) {
            return Ok(Command { script: Some(Default::default()), ..command.clone() });
        }
        let home = self.queue.machine.world.layout.place(&self.own_homes(command)?[0]);
        let env = vec![("HERMES_HOME".into(), Some(home.display().to_string()))];
        let start = Program::Hermes(["config", "show"].map(String::from).into());
        Ok(Command { env, release: command.release.clone(), ..Command::new(start) })
    }

    fn without_extensions(&self, study: &Study) -> Rewrite {
        let strip = |home: &String| {
            let path = self.before.resolve(&format!("{home}/{}", layout::CONFIG));
            let file = self.before.files.get(&path)?;
            let mut config = File::mapping(Some(file))?;
            config.retain(|key, _| !layout::EXTENSIONS.contains(&key.as_str()));
            Some((path, File::new(yaml::write(&config.into()).ok()?, file.mode)))
        };
        Rewrite { files: study.homes.iter().filter_map(strip).collect(), ..Rewrite::default() }
    }

    /// By Hermes's documented order: `-p`, then a profile in HERMES_HOME, then the sticky profile.
    /// A script is meant for the profile of each `hermes` that it spells out.
    fn own_homes(&self, command: &Command) -> Result<Vec<String>, Halt> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            let flag = r#"[^;&|\n]*?\s(?:-p\s+|--profile[\s=]+)["']?([\w-]+)"#;
            Regex::new(&format!(r"(?:^|[\s;&|(`])hermes(?:{flag}|\s)")).expect("a fixed pattern")
        });
        let machine = self.queue.machine;
        let variable = machine.hermes_home_variable(command)?;
        let home = variable.map_or(layout::DEFAULT_HOME.into(), |path| {
            machine.world.layout.abbreviate(&path.to_string_lossy())
        });
        let line = match &command.program {
            Program::Hermes(words) | Program::Chat { args: words, .. } => {
                format!("hermes {}", words.join(" "))
            }
            Program::Sh(script) => script.clone(),
            _ => String::new(),
        };
        let sticky = self.before.open(&format!("{home}/{}", layout::STICKY)).and_then(File::text);
        let default =
            command.profile.as_deref().or(sticky.map(str::trim)).filter(|name| !name.is_empty());
        let mut names: Vec<_> =
            CALL.captures_iter(&line).map(|call| call.get(1).map(|name| name.as_str())).collect();
        names.resize(names.len().max(1), None);
        let home_of = |name: Option<&str>| {
            name.or(default).map_or(home.clone(), |name| layout::profile_home(&home, name))
        };
        Ok(names.into_iter().map(home_of).collect())
    }
}

fn play_in_turn(stage: &Stage, actors: &Actors, order: &[usize]) -> Result<Played, Halt> {
    let mut whole = Played::default();
    whole.log.calls.resize(actors.len(), Vec::new());
    for &number in order {
        let (stage, (name, command)) =
            (Stage { options: stage.options_of(number), ..*stage }, &actors[number]);
        let mut played = stage.play_one(command, None, None)?;
        played.conclusion.halt.map_or(Ok(()), Err)?;
        whole.conclusion.observation.add_actor(name, played.conclusion.observation);
        whole.log.calls[number] = played.log.calls.remove(0);
    }
    Ok(whole)
}
