//! `init`: finds what a project gives Hermes, and writes a first scenario for it.

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/init/", $name)).replace("\r\n", "\n")
    };
}

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::print;
use crate::error::{Error, Result};
use crate::examine::discover::{self, Component, Sources, scripts};
use crate::examine::{Examiner, first};
use crate::folder::write_whole;
use crate::install::Reference;
use crate::project::{PROJECT_FILE, Project};
use crate::scenario::json_schema;
use crate::text::{printable, shell_word};

const EXAMPLE_HOOK: &str = "hooks/example.sh";

/// With none of these, it takes the first component that `examine` finds, or else writes an example hook.
#[derive(clap::Args)]
pub struct Args {
    /// Your shell hook's script
    #[arg(long, value_name = "FILE", group = "component")]
    hook: Option<PathBuf>,
    /// Your plugin's folder, with a plugin.yaml or a pyproject.toml; memory providers and context engines too
    #[arg(long, value_name = "DIR", group = "component")]
    plugin: Option<PathBuf>,
    /// Your installer's script
    #[arg(long, value_name = "FILE", group = "component")]
    installer: Option<PathBuf>,
    /// The release or git reference to pin [default: the newest]
    #[arg(long, value_name = "V")]
    hermes: Option<String>,
}

pub fn main(args: &Args) -> Result<u8> {
    let release = match args.hermes.as_deref().map(Reference::parse).transpose()? {
        Some(Reference::Path(..)) => {
            return Err(Error::input(
                "a project pins a release, not a path; see `hermes-sim list releases`",
            ));
        }
        named => named.unwrap_or_default(),
    };
    let pin = toml::Value::from(release.to_string()).to_string();
    let mut sources = Sources::open(Path::new("."))?;
    let mut components = discover::components(&sources);
    let component = match named(args, &sources, &components)?.or(components.first().cloned()) {
        Some(component) => component,
        None => {
            write_new(EXAMPLE_HOOK, &template!("example.sh"))?;
            sources = Sources::open(Path::new("."))?;
            scripts::hook(&sources, EXAMPLE_HOOK)
        }
    };
    write_new(PROJECT_FILE, &template!("project.toml").replace("\"@RELEASE@\"", &pin))?;
    write_new("hermes-sim.schema.json", &json_schema())?;
    write_new(".github/workflows/hermes-sim.yml", &workflow(env!("CARGO_PKG_REPOSITORY")))?;
    write_scenario(&sources, &components, &component)?;
    components.retain(|other| other.path != component.path);
    if !components.is_empty() {
        let names = printable(&components.iter().map(|other| &other.name).join(", "));
        print(&format!(
            "\nThe scenario leaves out {names}. `hermes-sim examine` checks them all.\n"
        ))?;
    }
    print("\nNext: `pytest` or `hermes-sim run` runs the scenario.\n")?;
    Ok(0)
}

/// The project is run in a world, to learn its tools and to find a call that works.
fn write_scenario(sources: &Sources, all: &[Component], component: &Component) -> Result<()> {
    let file = format!("scenarios/{}.toml", first::name(component));
    if Path::new(&file).symlink_metadata().is_ok() {
        return print(&format!("kept  {file}\n"));
    }
    let project = Project::here()?;
    let hermes = project.hermes[0].open()?;
    let first = first::scenario(&Examiner::new(sources, all, &hermes, &project)?, component);
    let text = format!("#:schema ../hermes-sim.schema.json\n{}", first.document.to_toml(".."));
    write_new(&format!("scenarios/{}.toml", first.name), &text)?;
    first.remarks.iter().try_for_each(|remark| print(&format!("\n{}\n", printable(remark))))
}

/// Whether it was written, which it is not over anything else.
fn write_new(name: &str, text: &str) -> Result<bool> {
    let is_new = Path::new(name).symlink_metadata().is_err();
    if is_new {
        write_whole(Path::new(name), text)?;
    }
    print(&format!("{} {name}\n", if is_new { "wrote" } else { "kept " }))?;
    Ok(is_new)
}

fn workflow(repository: &str) -> String {
    let source = match repository {
        // By its bare name, a job would install whatever an index has under it.
        "" => ".github/hermes_sim-*.whl".into(),
        url => shell_word(&format!("git+{url}")),
    };
    template!("workflow.yml").replace("@SOURCE@", &source)
}

fn named(args: &Args, sources: &Sources, all: &[Component]) -> Result<Option<Component>> {
    Ok(match (&args.hook, &args.installer, &args.plugin) {
        (Some(script), ..) => Some(scripts::hook(sources, &inside(script)?)),
        (_, Some(script), _) => Some(scripts::installer(sources, &inside(script)?)),
        (.., Some(folder)) => {
            let path = inside(folder)?;
            let found = all.iter().find(|one| one.plugin().is_some() && one.path == path).cloned();
            Some(found.or_else(|| discover::plugin::at(sources, &path)).ok_or_else(|| {
                Error::input(format!("{} has no plugin.yaml, and no pyproject.toml with a hermes_agent.plugins entry point", folder.display()))
            })?)
        }
        _ => None,
    })
}

/// The path from the top of the project.
fn inside(path: &Path) -> Result<String> {
    let relative = path.canonicalize().ok().zip(std::env::current_dir().ok());
    let relative = relative.and_then(|(real, here)| Some(real.strip_prefix(here).ok()?.to_owned()));
    let relative = relative.ok_or_else(|| {
        Error::input(format!(
            "there is no {} in this folder; run `init` at the top of your project",
            path.display()
        ))
    })?;
    relative.into_os_string().into_string().map_err(|name| {
        Error::input(format!(
            "the name of {} is not UTF-8, so a scenario cannot hold it; rename it",
            name.display()
        ))
    })
}
