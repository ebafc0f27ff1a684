//! Answers the pytest plugin, with one line of JSON for each line of JSON. Every rule stays here,
//! so that the plugin is only a client. The two are shipped together, and this is no interface.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::install::Reference;
use crate::machine::Machine;
use crate::outcome::Verdict;
use crate::project::{FoundScenario, Project, scenario_files};
use crate::report::failure;
use crate::run::{self, Live, Options, Run, RunResult, lookup};
use crate::scenario::{self, Scenario, Step, Surroundings};
use crate::text::printable;
use crate::trial::pool::Job;
use crate::world::FileOp;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PytestRequest {
    /// Each Hermes that a folder's tests run on.
    Releases {
        folder: PathBuf,
        hermes: Vec<String>,
    },
    /// The scenario files below a folder.
    List(PathBuf),
    Collect {
        file: PathBuf,
        hermes: Vec<String>,
    },
    Run {
        file: PathBuf,
        index: usize,
        hermes: String,
        bless: bool,
        strict: bool,
    },
    /// The requests below follow this one, and are about its world.
    World {
        folder: PathBuf,
        root: PathBuf,
        hermes: String,
        keys: Map<String, Value>,
    },
    Step(Value),
    Read(String),
    Exists(String),
    Write(String, String),
    /// Judges the background steps that have ended, and if it is the last, the others too.
    End {
        is_last: bool,
    },
}

/// A run of a file, on one Hermes, with a test for each of its rows.
#[derive(Serialize)]
struct Collected {
    index: usize,
    hermes: String,
    names: Vec<String>,
}

/// Set from a request until its answer.
static IS_BUSY: AtomicBool = AtomicBool::new(false);

pub fn main() -> Result<u8> {
    let (_job, (sender, requests)) = (Job::take(), mpsc::channel());
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().lines().map_while(std::io::Result::ok) {
            IS_BUSY.store(true, Ordering::SeqCst);
            let _ = sender.send(serde_json::from_str(&line).map_err(Error::input));
        }
        // Nobody waits for the answer any more. A world ends with the process that made it.
        if IS_BUSY.load(Ordering::SeqCst) {
            std::process::exit(1);
        }
    });
    for request in &requests {
        match request {
            Ok(PytestRequest::World { folder, root, hermes, keys }) => {
                let surroundings = Surroundings { scenario_folder: folder, project: root };
                if let Err(error) = serve_world(surroundings, &hermes, keys, &requests) {
                    reply(Err(error))?;
                }
            }
            other => reply(other.and_then(answer))?,
        }
    }
    Ok(0)
}

fn reply(answer: Result<Value>) -> Result<()> {
    let answer = answer.map_or_else(
        |error| json!({ "error": printable(&error.to_string()) }),
        |value| json!({ "ok": value }),
    );
    IS_BUSY.store(false, Ordering::SeqCst);
    super::print(&format!("{answer}\n"))
}

fn answer(request: PytestRequest) -> Result<Value> {
    match request {
        PytestRequest::Releases { folder, hermes } => {
            Ok(references(&*Project::around(&folder)?, &hermes)?
                .iter()
                .map(|one| json!({ "spelling": one.spelling(), "label": one.to_string() }))
                .collect())
        }
        PytestRequest::List(folder) => Ok(scenario_files(&Folder::Disk(folder))?.into()),
        PytestRequest::Collect { file, hermes } => collect(&file, &hermes),
        PytestRequest::Run { file, index, hermes, bless, strict } => {
            let run = runs(&file)?
                .into_iter()
                .nth(index)
                .ok_or_else(|| Error::input("the scenario has changed since it was collected"))?;
            let hermes = Reference::parse(&hermes)?.open()?;
            let mut results = [run.execute(&hermes, Options { strict, ..Options::default() })];
            if bless {
                super::run::bless(&[(&run, &hermes)], &mut results).1?;
            }
            Ok(results[0].iter().map(describe).collect())
        }
        _ => Err(Error::input("there is no world")),
    }
}

fn references(project: &Project, named: &[String]) -> Result<Vec<Reference>> {
    if named.is_empty() { Ok(project.hermes.clone()) } else { Reference::parse_many(named) }
}

fn runs(file: &Path) -> Result<Vec<Run>> {
    run::expand(&Project::built_in()?.load_path(file)?, &[], &[])
}

fn collect(file: &Path, named: &[String]) -> Result<Value> {
    let mut collected = Vec::new();
    for (index, run) in runs(file)?.iter().enumerate() {
        for hermes in references(&run.entry.project, named)? {
            let name = |subject: &scenario::Subject| {
                let case = run.reported_case(subject.row.as_deref());
                let parts = case.into_iter().chain([run.host.name.clone(), hermes.to_string()]);
                // `-k` takes no space, and pytest splits an id at a double colon.
                parts.collect::<Vec<_>>().join("-").replace([' ', '/'], "-").replace("::", ":")
            };
            collected.push(Collected {
                index,
                hermes: hermes.spelling(),
                names: run.outline().subjects.iter().map(name).collect(),
            });
        }
    }
    Ok(json!(collected))
}

/// What pytest should make of a result, and why.
fn describe(result: &RunResult) -> Value {
    let (outcome, text) = match result.verdict {
        _ if !result.problems.is_empty() => ("failed", failure::explain(result)),
        Verdict::Skipped => ("skipped", result.reason.clone().unwrap_or_default()),
        Verdict::Holds => ("passed", String::new()),
        _ => ("xfailed", failure::known_reason(result)),
    };
    json!({ "outcome": outcome, "text": text })
}

fn serve_world(
    surroundings: Surroundings,
    hermes: &str,
    keys: Map<String, Value>,
    requests: &mpsc::Receiver<Result<PytestRequest>>,
) -> Result<()> {
    let project = Project::around(&surroundings.scenario_folder)?;
    let template = scenario::read_keys(keys, surroundings, &project.hosts.names()?)?;
    let host = Arc::new(project.hosts.load(&template.outline.hosts[0])?);
    let scenario = Scenario { name: String::new(), file: String::new(), cases: vec![template] };
    let run =
        Run { entry: Arc::new(FoundScenario { scenario, project, is_lone: true }), case: 0, host };
    let hermes = Reference::parse(hermes)?.open()?;
    if let Some(reason) = run.skip_reason(Some(&hermes))? {
        return reply(Ok(json!({ "skip": reason })));
    }
    let (site, mut facts) = run.open_site(&hermes)?;
    // Any later step may ask for it.
    facts.config_version = hermes.config_version();
    let case = run.template().bind(&facts)?;
    let machine = site.build(&hermes, &run.host, &case.spec)?;
    let (mut live, mut steps) = (Live::new(&machine).map_err(Error::machine)?, Vec::<Step>::new());
    let hermes_home = machine.world.layout.expand(&case.spec.home_kind.hermes_home());
    reply(Ok(
        json!({ "home": facts.home, "hermes_home": hermes_home, "version": facts.release, "stubs": facts.stub_urls }),
    ))?;
    for request in requests {
        reply(request.and_then(|request| match request {
            PytestRequest::Step(keys) => {
                let step = run.template().read_step(keys, &facts, &case, &steps)?;
                if let Some(reason) = step.via().extra().and_then(|sdk| hermes.lacks_extra(sdk)) {
                    return Ok(json!({ "skip": reason }));
                }
                if live.has_branched
                    && (step.checks.all().next().is_some() || step.rules.checks().next().is_some())
                {
                    return Err(Error::input(Live::ONE_BRANCH));
                }
                steps.push(step);
                Ok(json!(live.step(&steps[steps.len() - 1]).map_err(Error::machine)?))
            }
            PytestRequest::End { is_last } => Ok(json!(live.end(is_last))),
            PytestRequest::Read(_) | PytestRequest::Exists(_) if live.has_branched => {
                Err(Error::input(Live::ONE_BRANCH))
            }
            other => answer_of_files(&machine, other),
        }))?;
    }
    Ok(())
}

fn answer_of_files(machine: &Machine, request: PytestRequest) -> Result<Value> {
    let world = &machine.world;
    match request {
        PytestRequest::Write(path, text) => {
            let written = world.change(vec![FileOp::File(world.layout.expand(&path), text.into())]);
            written
                .map(|()| Value::Null)
                .map_err(|error| Error::input(format!("cannot use {path}: {error}")))
        }
        PytestRequest::Exists(path) => Ok(lookup::find(world, &path)?.is_some().into()),
        PytestRequest::Read(path) => Ok(lookup::read(world, &path)?.into()),
        _ => Err(Error::input("this connection has a world already")),
    }
}
