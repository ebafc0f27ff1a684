//! Installs the official releases into the cache, each from its hashed lock.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use super::tools;
use crate::error::{Error, Result};
use crate::outcome::Release;
use crate::text::{indent, unix_bytes};

/// Written last. A virtualenv holds its own path, so it cannot be built aside and renamed.
pub const COMPLETE: &str = ".complete";
pub const FROM_A_LOCK: [&str; 5] =
    ["--require-hashes", "--only-binary", ":all:", "--no-deps", "-r"];
/// Hard links would share files between installs, and between an install and uv's cache.
pub const UV_INSTALL: [&str; 5] = ["pip", "install", "--link-mode", "copy", "--python"];
const CACHE_FIX: &str = "make room there, or set HERMES_SIM_CACHE to a writable folder";

pub fn cache_folder() -> Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("HERMES_SIM_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("hermes-sim")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/hermes-sim")))
        .and_then(|path| std::path::absolute(path).ok())
        .ok_or_else(|| Error::machine("found no cache folder\n  fix: set HOME or HERMES_SIM_CACHE"))
}

pub fn hex_digest(bytes: &[u8], digits: usize) -> String {
    Sha256::digest(bytes).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}

fn lock_of(release: &Release) -> Vec<u8> {
    unix_bytes(release.lock().unwrap_or_default())
}

/// A changed lock gives a new folder, so versions of hermes-sim can share one cache.
fn folder_of(release: &Release) -> Result<PathBuf> {
    let start = format!("{release}-");
    let name = env!("RELEASE_FOLDERS").split(' ').find(|name| name.starts_with(&start));
    let name = name.ok_or_else(|| Error::input(format!("Hermes {release} has no wheel")))?;
    Ok(cache_folder()?.join("releases").join(name))
}

/// False too once the interpreter that it was made with has been removed.
pub fn is_whole(venv: &Path) -> bool {
    venv.join(COMPLETE).exists() && venv.join("bin/python").exists()
}

pub fn is_installed(release: &Release) -> bool {
    folder_of(release).is_ok_and(|venv| is_whole(&venv))
}

pub fn ensure(release: &Release) -> Result<PathBuf> {
    let venv = folder_of(release)?;
    build_once(&venv, &format!("Hermes {release}"), is_whole, |job| {
        let requirements = venv.join("requirements.txt");
        let python = venv.join("bin/python");
        let uv = tools::find("uv");
        let mut install = if let Some(uv) = &uv {
            let chosen = match tools::python(false) {
                Err(_) if std::env::var_os("HERMES_SIM_PYTHON").is_none() => ">=3.11,<3.14".into(),
                found => found?,
            };
            job.run(
                "making a virtualenv",
                Command::new(uv).args(["venv", "--no-project", "--python"]).arg(chosen).arg(&venv),
            )?;
            uv_install(uv, &python)
        } else {
            job.run(
                "making a virtualenv",
                Command::new(tools::python(true)?).args(["-I", "-m", "venv"]).arg(&venv),
            )?;
            pip_install(&python)
        };
        fs::write(&requirements, lock_of(release)).map_err(|error| cache_error(&venv, &error))?;
        job.run("downloading wheels", install.args(FROM_A_LOCK).arg(&requirements))?;
        job.byte_compile(&venv, &[venv.join("lib")])
    })?;
    Ok(venv)
}

pub fn uv_install(uv: &Path, python: &Path) -> Command {
    let mut command = Command::new(uv);
    command.args(UV_INSTALL).arg(python);
    command
}

pub fn pip_install(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args([
        "-I",
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--no-input",
        "--disable-pip-version-check",
    ]);
    command
}

pub fn cache_error(path: &Path, error: &std::io::Error) -> Error {
    Error::machine(format!(
        "cannot write the cache at {}: {error}\n  fix: {CACHE_FIX}",
        path.display()
    ))
}

pub struct Job {
    what: String,
    lock: File,
    spinner: ProgressBar,
}

impl Job {
    fn say(&self, stage: &str) {
        let message = format!("installing {}: {stage}", self.what);
        if std::io::stderr().is_terminal() {
            self.spinner.set_message(message)
        } else {
            crate::text::notice(message)
        }
    }

    pub fn run(&self, stage: &str, command: &mut Command) -> Result<()> {
        self.attempt(stage, command).map_err(|cause| self.failure(stage, &cause))
    }

    /// The error is the end of what the command printed.
    pub fn attempt(&self, stage: &str, command: &mut Command) -> Result<(), String> {
        self.say(stage);
        // The child holds the lock too, so if we are killed nobody builds here until it has ended.
        let lock = self.lock.as_fd().try_clone_to_owned().map_err(|error| error.to_string())?;
        let output = command.stdin(lock).output().map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(());
        }
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let lines: Vec<_> = printed.lines().collect();
        Err(lines[lines.len().saturating_sub(12)..].join("\n"))
    }

    pub fn failure(&self, stage: &str, cause: &str) -> Error {
        let fix = if is_of_disk(cause) {
            CACHE_FIX
        } else {
            "if the cause above is the network, check that pip or uv can reach your package index"
        };
        Error::machine(format!(
            "cannot install {} ({stage}):\n{}  fix: {fix}",
            self.what,
            indent(cause, 4)
        ))
    }

    /// A world sees an install read-only, and would compile it anew in every process.
    pub fn byte_compile(&self, venv: &Path, paths: &[PathBuf]) -> Result<()> {
        // A file that does not compile is for a run to find, so the result is ignored.
        let compile = "import compileall; compileall.main()";
        // Without -I and -S, Python would import from the working directory and run .pth files.
        let options = ["-I", "-S", "-c", compile, "-qq", "-j0", "--"];
        self.run("byte-compiling", Command::new(venv.join("bin/python")).args(options).args(paths))
    }
}

pub fn is_of_disk(cause: &str) -> bool {
    ["No space left", "Read-only file system", "Disk quota"].iter().any(|sign| cause.contains(sign))
}

pub fn is_complete(folder: &Path) -> bool {
    folder.join(COMPLETE).exists()
}

/// Builds `folder` unless it is ready, one process at a time, and marks it complete last.
pub fn build_once(
    folder: &Path,
    what: &str,
    is_ready: fn(&Path) -> bool,
    build: impl FnOnce(&Job) -> Result<()>,
) -> Result<()> {
    if is_ready(folder) {
        return Ok(());
    }
    let unwritable = |error| cache_error(folder, &error);
    fs::create_dir_all(folder.parent().unwrap_or(folder)).map_err(unwritable)?;
    let mut options = File::options();
    let lock =
        options.read(true).append(true).create(true).open(format!("{}.lock", folder.display()));
    let spinner = ProgressBar::new_spinner()
        .with_style(
            ProgressStyle::with_template("{spinner} {msg} ({elapsed})").map_err(Error::machine)?,
        )
        .with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let job = Job { what: what.into(), lock: lock.map_err(unwritable)?, spinner };
    if job.lock.try_lock().is_err() {
        job.say("waiting for another install of it");
        job.lock.lock().map_err(unwritable)?;
    }
    if is_ready(folder) {
        return Ok(());
    }
    let _ = fs::remove_file(folder.join(COMPLETE));
    let _ = fs::remove_dir_all(folder);
    let built =
        build(&job).and_then(|()| fs::write(folder.join(COMPLETE), what).map_err(unwritable));
    if built.is_err() {
        let _ = fs::remove_dir_all(folder);
    }
    built
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_a_release_is_named_after_its_lock() {
        for release in Release::official() {
            let name = format!("{release}-{}", hex_digest(&lock_of(&release), 8));
            assert!(folder_of(&release).unwrap().ends_with(name), "{release}");
        }
    }
}
