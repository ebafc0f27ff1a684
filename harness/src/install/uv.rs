//! uv, which reads locks and installs wheels: the user's own, or else a pinned one in the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use itertools::Itertools;

use super::cache::{self, build_once, cache_error, cache_folder, hex_digest};
use super::python::Python;
use super::venv::{FROM_A_LOCK, VenvTool};
use crate::error::{Error, Result};
use crate::programs;
use crate::text::indent;

const LOCK: &str = include_str!("../../locks/tools/uv.txt");

/// These would choose another project, Python or set of packages, or ask for a build.
/// The variables that name an index, a proxy or a cache stay.
const IGNORED: [&str; 15] = [
    "UV_COMPILE_BYTECODE",
    "UV_CONSTRAINT",
    "UV_DEV",
    "UV_EXCLUDE",
    "UV_LOCKED",
    "UV_NO_BINARY",
    "UV_NO_BINARY_PACKAGE",
    "UV_NO_VERIFY_HASHES",
    "UV_OVERRIDE",
    "UV_PROJECT",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_VENV_SEED",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
];

/// A setting of pip's, uv's variable for the same thing, and what separates its values there.
const PIP_SETTINGS: [(&str, &str, &str); 5] = [
    ("index-url", "UV_INDEX_URL", " "),
    ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
    ("find-links", "UV_FIND_LINKS", ","),
    ("trusted-host", "UV_INSECURE_HOST", " "),
    ("cert", "SSL_CERT_FILE", " "),
];

pub struct Uv {
    program: PathBuf,
    /// What pip's settings say about where packages come from.
    variables: Vec<(&'static str, String)>,
}

impl Uv {
    pub fn ensure() -> Result<Self> {
        if let Some(uv) = programs::find("uv") {
            let variables =
                [("PIP_INDEX_URL", "UV_INDEX_URL"), ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL")]
                    .into_iter()
                    .filter_map(|(of_pip, of_uv)| Some((of_uv, std::env::var(of_pip).ok()?)));
            let program = std::path::absolute(uv).map_err(Error::machine)?;
            return Ok(Self { program, variables: variables.collect() });
        }
        // Who has no uv has told pip where the index is.
        static LISTED: OnceLock<String> = OnceLock::new();
        let program = bootstrap()?;
        let listed = LISTED.get_or_init(|| {
            let mut pip = Command::new(program.with_file_name("python"));
            let output = pip.args(["-I", "-m", "pip", "config", "list"]).output();
            String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default()).into()
        });
        Ok(Self { program, variables: variables_for(listed) })
    }

    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.envs(
            self.variables.iter().filter(|(name, _)| std::env::var_os(name).is_none()).cloned(),
        );
        for name in IGNORED {
            command.env_remove(name);
        }
        command.current_dir(folder);
        command
    }

    /// Whether a marker is true here, for the Python that `option` names, such as `--python=PATH`.
    /// uv has no command for that, so it is asked for a package that cannot be had, under the marker.
    pub fn meets(&self, marker: &str, option: &str) -> Result<bool> {
        let scratch = tempfile::tempdir().map_err(Error::machine)?;
        let wanted = format!("hermes-sim-marker-is-true ; {marker}");
        fs::write(scratch.path().join("wanted.txt"), wanted).map_err(Error::machine)?;
        let mut compile = self.command(scratch.path());
        compile.args(["pip", "compile", "--no-index", "--no-config", "--offline", "wanted.txt"]);
        compile.env_remove("UV_FIND_LINKS").env("UV_NO_WRAP", "1");
        let output = compile.arg(option).output().map_err(Error::machine)?;
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(false),
            false if said.contains("No solution found") => Ok(true),
            false => Err(Error::machine(format!(
                "uv cannot read the marker `{marker}`:\n{}  fix: upgrade uv, or repair the marker",
                indent(&said, 4)
            ))),
        }
    }
}

/// `listed` is what `pip config list` prints.
fn variables_for(listed: &str) -> Vec<(&'static str, String)> {
    let variable = |(setting, variable, separator): (&str, _, &str)| {
        let value = [":env:", "install", "global"].into_iter().find_map(|section| {
            listed.lines().find_map(|line| line.strip_prefix(&format!("{section}.{setting}=")))
        })?;
        let value = value.trim_matches(['\'', '"']).replace("\\n", " ");
        // uv runs in another folder, and does not pass over a missing one as pip does.
        let locate = |item: &str| match setting {
            "find-links" | "cert" if !item.contains("://") => {
                Some(fs::canonicalize(item).ok()?.display().to_string())
            }
            _ => Some(item.to_owned()),
        };
        let value = value.split_whitespace().filter_map(locate).join(separator);
        (!value.is_empty()).then_some((variable, value))
    };
    PIP_SETTINGS.into_iter().filter_map(variable).collect()
}

fn bootstrap() -> Result<PathBuf> {
    let name = format!("uv-{}", hex_digest(LOCK.as_bytes(), 8));
    let venv = cache_folder()?.join("tools").join(name);
    build_once(&venv, "uv", cache::is_complete, |job| {
        let mut pip = VenvTool::Pip.make(job, Python::for_pip()?.path, &venv)?;
        let requirements = venv.join("requirements.txt");
        fs::write(&requirements, LOCK).map_err(|error| cache_error(&venv, &error))?;
        job.run("downloading its wheel", pip.args(FROM_A_LOCK).arg(&requirements))
    })?;
    Ok(venv.join("bin/uv"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_setting_that_pip_would_follow_is_passed_on() {
        let listed = "\
            :env:.find-links='/no/such/folder'\n\
            global.extra-index-url='\\nhttp://a.test\\nhttp://b.test'\n\
            global.index-url='http://global.test'\n\
            install.index-url='http://install.test'\n";
        let expected = [
            ("UV_INDEX_URL", "http://install.test".into()),
            ("UV_EXTRA_INDEX_URL", "http://a.test http://b.test".into()),
        ];
        assert_eq!(super::variables_for(listed), expected);
    }
}
