//! Reads the tree that a scenario starts from.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use super::context::{Context, file_name, tidy};
use super::format::{FileTable, Latin1, ScenarioFile};
use super::shapes::{At, PlainOr};
use crate::error::Mistake;
use crate::hermes::layout::{CONFIG, ENV, STICKY, profile_home};
use crate::host;
use crate::machine::{FileContent, FileSpec};
use crate::yaml;

/// The profiles that get their folders. Under `homes` the user has a root and a home in any case.
pub(super) fn profiles(file: &ScenarioFile, context: &Context) -> Result<Vec<String>, Mistake> {
    let mut names: Vec<_> = file.profiles.0.iter().map(|(name, _)| name.value.clone()).collect();
    let (Some(kind), Some(homes)) = (context.home_kind, &file.homes) else { return Ok(names) };
    let own = kind.profile();
    if let Some((name, _)) =
        file.profiles.0.iter().find(|(name, _)| name.value == own && own != "default")
    {
        let message = format!(
            "`{own}` is where `homes` lays [profiles.default] for the kind `{}`",
            kind.name()
        );
        return Err(name.mistake(message, "give this profile another name"));
    } else if file.sticky.is_some()
        || file.env.0.iter().any(|(name, _)| name.value == "HERMES_HOME")
    {
        return Err(homes.mistake(
            "`homes` chooses the home itself",
            "remove `sticky` and HERMES_HOME, or remove `homes`",
        ));
    }
    names.extend(["default".into(), own.into()]);
    Ok(names)
}

pub(super) fn read_files(file: &ScenarioFile, context: &Context) -> Result<Vec<FileSpec>, Mistake> {
    let (mut files, kind) = (Vec::new(), context.home_kind.unwrap_or_default());
    let generated = |path, span, text: String| At {
        value: FileSpec { path, content: FileContent::Bytes(text.into()), mode: None },
        span,
    };
    for (name, profile) in &file.profiles.0 {
        let folder = match file_name(name, "profile")?.as_str() {
            "default" => kind.hermes_home(),
            name => profile_home(kind.root(), name),
        };
        if let Some(config) = &profile.config {
            let text = yaml::write_toml(config).map_err(|error| {
                config.mistake(format!("this cannot be written as YAML: {error}"), "simplify it")
            })?;
            files.push(generated(format!("{folder}/config.yaml"), config.span.clone(), text));
        }
        for (path, entry) in &profile.files.0 {
            let inside = tidy(path).filter(|_| !path.starts_with(['/', '~'])).ok_or_else(|| {
                let help = "give a path from the profile, such as \"memories/MEMORY.md\", or move it to [files]";
                path.mistake(format!("`{}` leaves the profile", path.value), help)
            })?;
            let value = format!("{folder}/{inside}").trim_end_matches('/').to_owned();
            files.extend(read_file(At { value, span: path.span.clone() }, entry, context)?);
        }
    }
    if let Some(sticky) = file.sticky.as_deref().or(kind.sticky_profile()) {
        files.push(generated(format!("{}/{STICKY}", kind.root()), 0..0, format!("{sticky}\n")));
    }
    for (path, entry) in &file.files.0 {
        let path = At { value: context.home_path(path)?, span: path.span.clone() };
        files.extend(read_file(path, entry, context)?);
    }
    // Later releases take a folder for a profile only if it has such a file.
    let marks = [CONFIG, ENV].map(|name| format!("{}/{name}", kind.hermes_home()));
    if kind.profile() != "default" && files.iter().all(|file| !marks.contains(&file.path)) {
        files.push(generated(marks[1].clone(), 0..0, String::new()));
    }
    check_overlaps(&files)?;
    Ok(files.into_iter().map(|file| file.value).collect())
}

fn check_overlaps(files: &[At<FileSpec>]) -> Result<(), Mistake> {
    let mut made = HashMap::new();
    for file in files.iter().filter(|file| !matches!(file.content, FileContent::Kept)) {
        if made.insert(Path::new(&file.path), &file.content).is_some() {
            return Err(
                file.mistake(format!("`{}` is made twice", file.path), "remove one of the two")
            );
        }
    }
    for file in files {
        for above in Path::new(&file.path).ancestors().skip(1) {
            let cause = match made.get(above) {
                Some(FileContent::Bytes(_)) => "a file",
                Some(FileContent::Link(_)) => "a link, which could lead out of the world",
                _ => continue,
            };
            let message = format!("`{}` is {cause}", above.display());
            return Err(file.mistake(message, "give the path where this file really is"));
        }
    }
    Ok(())
}

/// `None` for `false`, by which a case takes a file away.
fn read_file(
    path: At<String>,
    entry: &At<PlainOr<FileTable>>,
    context: &Context,
) -> Result<Option<At<FileSpec>>, Mistake> {
    const HELP: &str =
        "give a string, or a table with one of `text`, `link`, `dir = true` and `copy`";
    let table = match &entry.value {
        PlainOr::Plain(Value::Bool(false)) => return Ok(None),
        PlainOr::Plain(Value::String(text)) => {
            FileTable { text: Some(text.clone()), ..FileTable::default() }
        }
        PlainOr::Plain(_) => return Err(entry.mistake("this is no file", HELP)),
        PlainOr::Other(table) => table.clone(),
    };
    let content = match (table.text, table.link, table.dir, &table.copy) {
        (Some(text), None, None, None) => FileContent::Bytes(text.into()),
        (None, Some(target), None, None) if table.mode.is_none() => FileContent::Link(target),
        (None, Some(_), None, None) => {
            return Err(path.mistake("a link has no mode", "set the mode of its target"));
        }
        (None, None, Some(true), None) => FileContent::Dir,
        (None, None, None, Some(source)) => FileContent::Copy(context.project_path(source)?),
        (None, None, None, None) if table.mode.is_some() => FileContent::Kept,
        _ => return Err(path.mistake("a file needs exactly one kind of content", HELP)),
    };
    let mode = table.mode.as_ref().map(parse_mode).transpose()?;
    Ok(Some(At { value: FileSpec { path: path.value, content, mode }, span: path.span }))
}

pub(super) fn parse_mode(mode: &At<String>) -> Result<u32, Mistake> {
    let parsed = u32::from_str_radix(mode, 8).ok().filter(|&bits| bits <= 0o7777);
    parsed.ok_or_else(|| {
        mode.mistake("this is not a mode", "write it in octal, in quotes, such as \"755\"")
    })
}

pub(super) fn read_host_files(file: &ScenarioFile) -> Result<Vec<(String, Vec<u8>)>, Mistake> {
    let read = |(path, entry): &(At<String>, At<PlainOr<Latin1>>)| {
        let name = host::file_name(path)
            .ok_or_else(|| path.mistake("a host cannot have this file", host::FILE_HELP))?;
        let bytes = match &entry.value {
            PlainOr::Plain(text) => text.as_str().map(Vec::from),
            PlainOr::Other(Latin1 { latin1 }) => {
                latin1.chars().map(|c| u8::try_from(c).ok()).collect()
            }
        };
        Ok((
            name,
            bytes.ok_or_else(|| {
                entry.mistake(
                    "this is not a file's contents",
                    "give a string, or { latin1 = \"...\" }",
                )
            })?,
        ))
    };
    file.host_files.0.iter().map(read).collect()
}
