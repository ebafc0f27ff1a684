use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::print;
use crate::error::{Error, Result};
use crate::folder::{Folder, write_whole};
use crate::hermes::Reference;
use crate::project::PROJECT_FILE;
use crate::scenario::{json_schema, placeholder};

const EXAMPLE_HOOK: &str = "hooks/example.sh";

/// With none of these, it looks for a plugin, an installer and a hook, and else writes an example hook.
#[derive(clap::Args)]
pub struct Args {
    /// Your shell hook's script
    #[arg(long, value_name = "FILE", group = "subject")]
    hook: Option<PathBuf>,
    /// Your plugin's folder, with a plugin.yaml or a pyproject.toml
    #[arg(long, value_name = "DIR", group = "subject")]
    plugin: Option<PathBuf>,
    /// Your installer's script
    #[arg(long, value_name = "FILE", group = "subject")]
    installer: Option<PathBuf>,
    /// The release or git reference to pin [default: the newest]
    #[arg(long, value_name = "V")]
    hermes: Option<String>,
}

enum Subject {
    Hook(PathBuf),
    /// Its folder, its name, and whether it is a Python package.
    Plugin(PathBuf, String, bool),
    Installer(PathBuf),
}

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/init/", $name)).replace("\r\n", "\n")
    };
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
    let mut files = Vec::new();
    let subject = named(args)?.or_else(detect).unwrap_or_else(|| {
        files.push((EXAMPLE_HOOK, template!("example.sh")));
        Subject::Hook(EXAMPLE_HOOK.into())
    });
    let (Subject::Hook(path) | Subject::Plugin(path, ..) | Subject::Installer(path)) = &subject;
    if path.to_str().is_none() {
        return Err(Error::input(format!(
            "the name of {} is not UTF-8, so a scenario cannot hold it; rename it",
            path.display()
        )));
    }
    files.extend([
        (PROJECT_FILE, template!("project.toml").replace("\"@RELEASE@\"", &pin)),
        scenario(&subject),
        ("hermes-sim.schema.json", json_schema()),
        (".github/workflows/hermes-sim.yml", template!("workflow.yml")),
    ]);
    for (name, text) in files {
        let is_there = Path::new(name).symlink_metadata().is_ok();
        if !is_there {
            write_whole(Path::new(name), text)?;
        }
        print(&format!("{} {name}\n", if is_there { "kept " } else { "wrote" }))?;
    }
    print(
        "\nNext: `hermes-sim run --bless` runs the scenario and records its snapshot. Read that, and commit both.\n",
    )?;
    Ok(0)
}

fn named(args: &Args) -> Result<Option<Subject>> {
    let inside = |path: &PathBuf| {
        let relative = path.canonicalize().ok().zip(std::env::current_dir().ok());
        let relative =
            relative.and_then(|(real, here)| Some(real.strip_prefix(here).ok()?.to_owned()));
        relative.ok_or_else(|| {
            Error::input(format!(
                "there is no {} in this folder; run `init` at the top of your project",
                path.display()
            ))
        })
    };
    Ok(match (&args.hook, &args.installer, &args.plugin) {
        (Some(script), ..) => Some(Subject::Hook(inside(script)?)),
        (_, Some(script), _) => Some(Subject::Installer(inside(script)?)),
        (.., Some(folder)) => Some(plugin(&inside(folder)?).ok_or_else(|| {
            Error::input(format!("{} has no plugin.yaml, and no pyproject.toml with a hermes_agent.plugins entry point", folder.display()))
        })?),
        _ => None,
    })
}

fn plugin(folder: &Path) -> Option<Subject> {
    let first = |file: &str, pattern: &str| {
        let text = Folder::Disk(folder.into()).read_text(file).ok()?;
        Some(Regex::new(pattern).ok()?.captures(&text)?[1].to_owned())
    };
    let packaged = first("pyproject.toml", r#"hermes_agent\.plugins["']\]\s*["']?([\w.-]+)"#)
        .map(|name| (name, true));
    let (name, is_package) = packaged
        .or_else(|| Some((first("plugin.yaml", r#"(?m)^name:\s*["']?([\w.-]+)"#)?, false)))?;
    Some(Subject::Plugin(folder.into(), name, is_package))
}

fn detect() -> Option<Subject> {
    let list = |folder: &str| {
        let mut paths: Vec<_> = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths.into_iter().map(|path| path.strip_prefix(".").unwrap_or(&path).to_owned())
    };
    let is_script = |path: &PathBuf| {
        path.is_file() && fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"#!"))
    };
    let scripts = |word: &'static str| {
        list(".").filter(move |path| path.to_string_lossy().contains(word)).filter(is_script)
    };
    let folders = [PathBuf::new()].into_iter().chain(list(".")).chain(list("plugins"));
    (folders.into_iter().find_map(|folder| plugin(&folder)))
        .or_else(|| scripts("install").next().map(Subject::Installer))
        .or_else(|| {
            list("hooks").filter(is_script).chain(scripts("hook")).next().map(Subject::Hook)
        })
}

fn scenario(subject: &Subject) -> (&'static str, String) {
    // Inside a TOML string, as text.
    let text = |path: &Path| {
        let escaped = |c: char| match c {
            '"' | '\\' => format!("\\{c}"),
            _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
            _ => c.into(),
        };
        placeholder::escape(&path.to_string_lossy()).chars().map(escaped).collect::<String>()
    };
    match subject {
        Subject::Hook(script) => {
            let extension = script
                .extension()
                .and_then(|extension| extension.to_str())
                .filter(|text| text.chars().all(char::is_alphanumeric));
            let uses_node = fs::read_to_string(script).is_ok_and(|source| {
                source.lines().next().is_some_and(|first| first.ends_with("node"))
            });
            let written = template!("hook.toml").replace(
                "@EXTENSION@",
                &extension.map_or(String::new(), |extension| format!(".{extension}")),
            );
            let written =
                if uses_node { written.replace("# programs =", "programs =") } else { written };
            ("scenarios/hook-fires.toml", written.replace("@PATH@", &text(script)))
        }
        Subject::Installer(script) => (
            "scenarios/installer-works.toml",
            template!("installer.toml").replace("@PATH@", &text(script)),
        ),
        Subject::Plugin(folder, name, is_package) => {
            let source = match is_package {
                true => "packages = [\"../@PATH@\"]",
                false => "files.\"~/.hermes/plugins/@NAME@\".copy = \"../@PATH@\"",
            };
            let written =
                template!("plugin.toml").replace("@SOURCE@", source).replace("@NAME@", name);
            ("scenarios/plugin-loads.toml", written.replace("@PATH@", &text(folder)))
        }
    }
}
