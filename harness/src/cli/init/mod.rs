//! `init`: finds what a project gives Hermes, and writes a first scenario for it.

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../templates/init/", $name)).replace("\r\n", "\n")
    };
}

mod component;
mod detect;
mod mcp;
mod plugin;
mod python;
mod scenario;
mod survey;

use std::path::{Path, PathBuf};

use super::print;
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::hermes::Reference;
use crate::project::PROJECT_FILE;
use crate::scenario::json_schema;
use crate::text::{indent, shell_word};
use component::{Component, Installer};

const EXAMPLE_HOOK: &str = "hooks/example.sh";

/// With none of these, it looks for a plugin, an MCP server, an installer and a hook, and else writes an example hook.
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
    let named = named(args)?;
    let is_named = named.is_some();
    let component = match named.or_else(detect::component) {
        Some(component) => component,
        None => {
            write_new(EXAMPLE_HOOK, &template!("example.sh"))?;
            Component::Hook(EXAMPLE_HOOK.into())
        }
    };
    write_new(PROJECT_FILE, &template!("project.toml").replace("\"@RELEASE@\"", &pin))?;
    write_new("hermes-sim.schema.json", &json_schema())?;
    write_new(".github/workflows/hermes-sim.yml", &workflow(env!("CARGO_PKG_REPOSITORY")))?;
    let file = scenario::file_name(&component);
    if write_new(file, &scenario::write(&component, None, &[]))? {
        complete(&component, file)?;
    }
    let is_other = !is_named && !matches!(component, Component::Installer(_));
    if let Some(script) = detect::installer_script().filter(|_| is_other) {
        let script = shell_word(&script);
        print(&format!("\nTo test your installer too: `hermes-sim init --installer {script}`\n"))?;
    }
    print("\nNext: `pytest` or `hermes-sim run` runs the scenario.\n")?;
    Ok(0)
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

/// Adds to the new scenario what only running the project can tell, such as its tools' names.
fn complete(component: &Component, file: &str) -> Result<()> {
    if matches!(component, Component::Hook(_)) {
        return Ok(());
    }
    print("\nLoading the project in a world, to see what it gives Hermes.\n")?;
    let survey = match survey::take(component, file) {
        Ok(survey) => survey,
        Err(cause) => {
            return print(&format!(
                "That failed, so the scenario has only the basic checks:\n{}\
                 Fix that, delete {file}, and run `init` again for the rest.\n",
                indent(&cause, 4)
            ));
        }
    };
    write_whole(Path::new(file), scenario::write(component, Some(&survey), &[]))?;
    if matches!(component, Component::Installer(_)) {
        let missed = survey::missed_homes(file);
        if !missed.is_empty() {
            write_whole(Path::new(file), scenario::write(component, Some(&survey), &missed))?;
            print(&format!(
                "The installer fails in these kinds of Hermes home: {}.\n\
                 The scenario has that as a known fault. `hermes-sim run --strict` shows it.\n",
                missed.join(", ")
            ))?;
        }
    }
    Ok(())
}

fn workflow(repository: &str) -> String {
    let source = match repository {
        // By its bare name, a job would install whatever an index has under it.
        "" => ".github/hermes_sim-*.whl".into(),
        url => shell_word(&format!("git+{url}")),
    };
    template!("workflow.yml").replace("@SOURCE@", &source)
}

fn named(args: &Args) -> Result<Option<Component>> {
    Ok(match (&args.hook, &args.installer, &args.plugin) {
        (Some(script), ..) => Some(Component::Hook(inside(script)?)),
        (_, Some(script), _) => Some(Component::Installer(Installer::Script(inside(script)?))),
        (.., Some(folder)) => Some(Component::Plugin(plugin::at(&inside(folder)?).ok_or_else(|| {
            Error::input(format!("{} has no plugin.yaml, and no pyproject.toml with a hermes_agent.plugins entry point", folder.display()))
        })?)),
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
