//! A folder to run things in, and the ways of measuring them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hermes-sim");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub struct Fixture {
    pub folder: TempDir,
    pub venv: PathBuf,
    /// A world's own environment, as bwrap's arguments.
    env: Vec<String>,
}

impl Fixture {
    pub fn new() -> Self {
        let mut fixture =
            Self { folder: tempfile::tempdir().unwrap(), venv: PathBuf::new(), env: Vec::new() };
        fixture.venv =
            output(fixture.sim("exec -- python -c").arg("import sys; print(sys.prefix)"))
                .trim()
                .into();
        let env = output(&mut fixture.sim("exec -- env"));
        let variables = env.lines().filter_map(|line| line.split_once('='));
        fixture.env = variables
            .flat_map(|(name, value)| ["--setenv", name, value])
            .map(String::from)
            .collect();
        fixture
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn sim(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command
    }

    /// With no network, and `home` or else an empty one.
    pub fn bwrap(&self, home: Option<&Path>) -> Command {
        let mut command = Command::new("bwrap");
        command.args("--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --tmpfs /home --dir /home/sim".split(' '));
        command.arg("--ro-bind").args([&self.venv, &self.venv]);
        if let Some(home) = home {
            command.arg("--bind").arg(home).arg("/home/sim");
        }
        command.args(["--chdir", "/home/sim", "--clearenv"]).args(&self.env);
        command
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn time(command: &mut Command) -> f64 {
    let started = Instant::now();
    output(command);
    started.elapsed().as_secs_f64()
}

/// Takes turns, and gives the median of the rounds' ratios. A machine's speed drifts by more than
/// the differences that are measured here, but little within one round.
pub fn compare(
    name: &str,
    target: &str,
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut base: impl FnMut() -> f64,
) {
    let times: Vec<_> = (0..rounds).map(|_| (ours(), base())).collect();
    let median = |value: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<_> = times.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values[rounds / 2]
    };
    println!(
        "{name:42} {:5.2}x  ({:.1} ms / {:.1} ms; target {target})",
        median(|(ours, base)| ours / base),
        median(|(ours, _)| ours * 1e3),
        median(|(_, base)| base * 1e3)
    );
}

/// The seconds that it took, and the peak resident megabytes of its first process.
pub fn time_and_memory(command: &mut Command) -> (f64, f64) {
    let (started, mut peak_kib) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
        });
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    (started.elapsed().as_secs_f64(), peak_kib / 1024.0)
}
