//! Work on one folder of the cache: it holds the folder's lock, runs the tools, and shows progress.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::cache::{CACHE_FIX, cache_error, lock_path};
use crate::error::{Error, Result};
use crate::text::{indent, last_lines};

pub struct CacheJob {
    what: String,
    lock: File,
    spinner: ProgressBar,
}

impl CacheJob {
    /// Waits for any other job on `folder`.
    pub fn start(folder: &Path, what: &str) -> Result<Self> {
        let unwritable = |error| cache_error(folder, &error);
        fs::create_dir_all(folder.parent().unwrap_or(folder)).map_err(unwritable)?;
        let lock = File::options().read(true).append(true).create(true).open(lock_path(folder));
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.map_err(Error::machine)?)
            .with_finish(indicatif::ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(100));
        let job = Self { what: what.into(), lock: lock.map_err(unwritable)?, spinner };
        if job.lock.try_lock().is_err() {
            job.say("waiting for another install of it");
            job.lock.lock().map_err(unwritable)?;
        }
        Ok(job)
    }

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
        let output =
            output_unless_we_die(command.stdin(lock)).map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(());
        }
        Err(last_lines(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), 12))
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

/// A guard leads the command's process group, and kills all of it once our end of a pipe closes.
fn output_unless_we_die(command: &mut Command) -> io::Result<Output> {
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", "read -r line; kill -s KILL 0"]).process_group(0);
    let mut guard =
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let output = command.process_group(guard.id().cast_signed()).output();
    guard.kill()?;
    guard.wait()?;
    output
}
