//! Turns a commit's lock, or failing that its declared dependencies, into a requirements file.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use super::manifest::ProjectTable;
use crate::credentials::without_credentials;
use crate::error::{Error, Mistake, Result};
use crate::install::cache::cache_error;
use crate::install::extras::{SDKS, normalised};
use crate::install::job::CacheJob;
use crate::install::python::Python;
use crate::install::uv::Uv;
use crate::text::pattern;

/// With hashes. uv sees only copies in `scratch`, so the commit's own settings for it do not apply.
pub fn locked(
    job: &CacheJob,
    uv: &Uv,
    python: &Python,
    lock: &str,
    shown: &str,
    scratch: &Path,
) -> Result<String> {
    let mut table: Table =
        toml::from_str(lock).map_err(|error| Mistake::from(error).in_file(shown, lock))?;
    let root = root_of(&mut table).ok_or_else(|| {
        Error::input(format!(
            "{shown} does not list the project itself\n  fix: run `uv lock` there and commit it"
        ))
    })?;
    let extras = keep_sdks(root);
    let mut project = toml::toml! { version = "0" };
    project.extend(root.get("name").map(|name| ("name".into(), name.clone())));
    let declared = extras.iter().map(|extra| (extra.clone(), Value::Array(Vec::new())));
    project.insert("optional-dependencies".into(), Value::Table(declared.collect()));
    let pyproject = Table::from_iter([("project".into(), project.into())]);

    let unwritable = |error| cache_error(scratch, &error);
    fs::write(scratch.join("pyproject.toml"), pyproject.to_string()).map_err(unwritable)?;
    fs::write(scratch.join("uv.lock"), table.to_string()).map_err(unwritable)?;
    let mut export = uv.command(scratch);
    export.args(["export", "--frozen", "--no-config", "--offline", "--no-build", "--quiet"]);
    export.args(["--no-emit-project", "--no-dev", "--no-header", "--output-file", "locked.txt"]);
    export.arg("--python").arg(&python.path);
    export.args(extras.iter().map(|extra| format!("--extra={extra}")));
    job.attempt("reading its lock", &mut export).map_err(|cause| {
        Error::machine(format!(
            "uv cannot read {shown}:\n{}  fix: upgrade uv, or repair the lock",
            crate::text::indent(&cause, 4)
        ))
    })?;
    fs::read_to_string(scratch.join("locked.txt")).map_err(unwritable)
}

fn root_of(lock: &mut Table) -> Option<&mut Table> {
    let is_root = |package: &&mut Table| {
        let source = package.get("source").and_then(Value::as_table);
        source.is_some_and(|source| source.values().any(|place| place.as_str() == Some(".")))
    };
    let packages = lock.get_mut("package")?.as_array_mut()?;
    packages.iter_mut().filter_map(Value::as_table_mut).find(is_root)
}

/// The extras that give the SDKs. An extra that is not an SDK's own is cut down to the SDKs:
/// Telegram's is in `messaging`, with those of other services, which no wheel's lock has either.
fn keep_sdks(root: &mut Table) -> Vec<String> {
    let Some(extras) = root.get_mut("optional-dependencies").and_then(Value::as_table_mut) else {
        return Vec::new();
    };
    let is = |item: &Value, package| item.get("name").and_then(Value::as_str) == Some(package);
    let mut chosen = Vec::new();
    for sdk in &SDKS {
        let giving = extras.iter_mut().filter_map(|(name, items)| {
            let items = items.as_array_mut()?;
            items.iter().any(|item| is(item, sdk.package)).then_some((name, items))
        });
        let best = giving.min_by_key(|(name, items)| (*name != sdk.name, items.len()));
        if let Some((name, items)) = best {
            if SDKS.iter().all(|sdk| sdk.name != name) {
                items.retain(|item| SDKS.iter().any(|sdk| is(item, sdk.package)));
            }
            chosen.push(name.clone());
        }
    }
    chosen
}

/// For a commit with no lock: its dependencies, and each SDK as its extras first name it.
pub fn declared(project: &ProjectTable) -> String {
    let package = |requirement: &str| {
        let mut parts =
            requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        normalised(parts.next().unwrap_or_default())
    };
    let sdks = SDKS.iter().filter_map(|sdk| {
        let own = project.optional_dependencies.get(sdk.name).into_iter();
        let mut all = own.chain(project.optional_dependencies.values()).flatten();
        all.find(|requirement| package(requirement) == sdk.package)
    });
    let lines = project.dependencies.iter().flatten().chain(sdks);
    // Else a stranger's package of that name would come from the index.
    let spell = |line: &String| match package(line) {
        name if project.elsewhere.contains(&name) => {
            format!("{name} @ tool.uv.sources{}\n", line.find(';').map_or("", |at| &line[at..]))
        }
        _ => format!("{}\n", line.trim()),
    };
    lines.map(spell).collect()
}

/// uv would build a folder or a repository even when told to take only wheels. So each such
/// requirement is refused, or left out if it is for another platform or Python.
pub fn only_from_an_index(uv: &Uv, python: &Python, all: &str, shown: &str) -> Result<String> {
    let by_name =
        pattern(r"^[A-Za-z0-9][\w.-]*\s*(\[[\w\s,.-]*\])?\s*([<>=!~(][^@]*|@ https://\S+\.whl)?$");
    let mut kept = String::new();
    let joined = all.replace("\\\n", " ");
    for line in
        joined.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let requirement = line.split(" --hash=").next().unwrap_or_default();
        let (source, marker) = requirement.rsplit_once(';').unwrap_or((requirement, ""));
        let (source, option) = (source.trim(), format!("--python={}", python.path.display()));
        let is_archive = [".zip", ".tar.gz", ".tgz"].iter().any(|end| source.ends_with(end));
        if by_name.is_match(source) && !is_archive {
            kept += &format!("{line}\n");
        } else if marker.is_empty() || uv.meets(marker, &option)? {
            let source = without_credentials(source);
            return Err(unbuildable(&format!(
                "{shown} needs `{source}`, which would have to be built\n"
            )));
        }
    }
    Ok(kept)
}

pub fn unbuildable(cause: &str) -> Error {
    Error::input(format!(
        "{cause}  fix: only wheels are installed, so install that commit yourself, and give its \
         folder as --hermes PATH"
    ))
}
