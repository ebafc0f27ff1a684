//! Prints each figure of docs/performance.md, as a ratio of two things timed in this one run.
//! `cargo bench -- NAME...` runs only some. Needs bubblewrap.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_hermes-sim");
const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios");

type Benchmark = fn(&Bench);

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let benchmarks: [(&str, Benchmark); 6] = [
        ("world", empty_world),
        ("step", one_step),
        ("ten", ten_scenarios),
        ("growth", growth),
        ("paths", paths),
        ("memory", memory),
    ];
    for (_, benchmark) in benchmarks
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        benchmark(&Bench::new());
    }
}

struct Bench {
    folder: TempDir,
    venv: PathBuf,
    /// A world's own environment, as bwrap's arguments.
    env: Vec<String>,
}

impl Bench {
    fn new() -> Self {
        let mut bench =
            Self { folder: tempfile::tempdir().unwrap(), venv: PathBuf::new(), env: Vec::new() };
        bench.venv = output(bench.sim("exec -- python -c").arg("import sys; print(sys.prefix)"))
            .trim()
            .into();
        let env = output(&mut bench.sim("exec -- env"));
        let variables = env.lines().filter_map(|line| line.split_once('='));
        bench.env = variables
            .flat_map(|(name, value)| ["--setenv", name, value])
            .map(String::from)
            .collect();
        bench
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn sim(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command
    }

    /// With no network, and `home` or else an empty one.
    fn bwrap(&self, home: Option<&Path>) -> Command {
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

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn time(command: &mut Command) -> f64 {
    let started = Instant::now();
    output(command);
    started.elapsed().as_secs_f64()
}

/// Takes turns, so that a busy moment hits both, and compares the medians.
fn compare(
    name: &str,
    target: &str,
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut base: impl FnMut() -> f64,
) {
    let (mut our_times, mut base_times): (Vec<_>, Vec<_>) =
        (0..rounds).map(|_| (ours(), base())).unzip();
    let [ours, base] = [&mut our_times, &mut base_times].map(|times| {
        times.sort_by(f64::total_cmp);
        times[rounds / 2]
    });
    println!(
        "{name:42} {:5.2}x  ({:.1} ms / {:.1} ms; target {target})",
        ours / base,
        ours * 1e3,
        base * 1e3
    );
}

fn empty_world(bench: &Bench) {
    compare(
        "an empty world / bwrap",
        "2x",
        201,
        || time(&mut bench.sim("exec -- true")),
        || time(bench.bwrap(None).arg("true")),
    );
}

fn one_step(bench: &Bench) {
    bench.write(
        "scenarios/s.toml",
        "title = 't'\n[[step]]\nhermes = ['profile', 'list']\nexpect.exit = 0",
    );
    output(&mut bench.sim("run --bless"));
    let bare =
        || time(bench.bwrap(None).arg(bench.venv.join("bin/hermes")).args(["profile", "list"]));
    compare("a hermes step / bwrap", "1.15x", 31, || time(&mut bench.sim("run")), bare);
}

/// The first ten whose steps are plain `hermes` and shell commands, which bwrap can run as they are.
fn plain_scenarios(bench: &Bench) -> Vec<String> {
    let is_plain = |name: &&str| {
        let file: toml::Table =
            fs::read_to_string(format!("{SCENARIOS}/{name}.toml")).unwrap().parse().unwrap();
        let keys = ["hermes", "sh", "name", "cases", "expect", "require", "absent_if"];
        let steps = file["step"].as_array().unwrap().iter().map(|step| step.as_table().unwrap());
        let cases = file.get("case").and_then(|cases| cases.as_array()).into_iter().flatten();
        let mut tables = cases.filter_map(|case| case.as_table()).chain([&file]);
        tables.all(|table| !table.contains_key("stubs") && !table.contains_key("env"))
            && steps.flat_map(toml::Table::keys).all(|key| keys.contains(&key.as_str()))
    };
    let listed = output(&mut bench.sim("list"));
    listed
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(is_plain)
        .take(10)
        .map(String::from)
        .collect()
}

fn ten_scenarios(bench: &Bench) {
    let names = plain_scenarios(bench);
    assert_eq!(names.len(), 10);
    let results: serde_json::Value =
        serde_json::from_str(&output(bench.sim("run --format json").args(&names))).unwrap();
    let mut runs = Vec::new();
    for result in results["results"].as_array().unwrap() {
        let scenario = result["scenario"].as_str().unwrap();
        let case = result["case"].as_str().map_or(String::new(), |case| format!(" --case {case}"));
        let tree = bench
            .sim(&format!("exec --scenario {scenario}{case} -- tar c ."))
            .output()
            .unwrap()
            .stdout;
        let raw = output(&mut bench.sim(&format!("run {scenario}{case} --raw")));
        let steps = raw.lines().filter(|line| line.trim().starts_with("step "));
        let commands = steps.filter_map(|line| line.split_once(": "));
        let script: String = commands
            .map(|(_, command)| format!("{}\n", command.trim_start_matches("sh: ")))
            .collect();
        runs.push((tree, format!("PATH={}/bin:$PATH\n{script}true", bench.venv.display())));
    }
    let one_after_another = || {
        let one = |(tree, script): &(Vec<u8>, String)| {
            let home = tempfile::tempdir().unwrap();
            tar::Archive::new(&tree[..]).unpack(&home).unwrap();
            time(bench.bwrap(Some(home.path())).args(["bash", "-c", script]))
        };
        runs.iter().map(one).sum()
    };
    compare(
        "ten scenarios / their commands in bwrap",
        "0.6x",
        3,
        || time(bench.sim("run --jobs 2").args(&names)),
        one_after_another,
    );
}

fn growth(bench: &Bench) {
    const STEP: &str = "[[step]]\nsh = 'touch x'\nexpect.files.'~/x'.exists = true";
    for scale in [1, 10] {
        for number in 0..200 * scale {
            bench.write(
                &format!("scenarios{scale}/s{number}.toml"),
                &format!("title = 't'\n{STEP}"),
            );
        }
        let profiles: String =
            (0..10 * scale).map(|number| format!("profiles.p{number}.config.a = 1\n")).collect();
        bench.write(&format!("profiles{scale}/s.toml"), &format!("title = 't'\n{profiles}{STEP}"));
        for number in 0..2000 * scale {
            bench.write(
                &format!("files{scale}/tree/{}/{number}", number / 100),
                &number.to_string(),
            );
        }
        bench.write(
            &format!("files{scale}/s.toml"),
            &format!("title = 't'\nfiles.'~/tree'.copy = 'tree'\n{STEP}"),
        );
    }
    for (kind, name) in [
        ("scenarios", "2,000 scenarios / 200"),
        ("profiles", "100 profiles / 10"),
        ("files", "20,000 files / 2,000"),
    ] {
        let run = |scale| time(&mut bench.sim(&format!("run ./{kind}{scale}")));
        compare(name, "12x", 3, || run(10), || run(1));
    }
}

fn paths(bench: &Bench) {
    const CHECK: &str = "check paths --cases 100000";
    output(&mut bench.sim(&format!("{CHECK} --log-inputs inputs")));
    let bare_loop = || {
        let mut command = bench.bwrap(None);
        command.arg(bench.venv.join("bin/python")).args(["-c", include_str!("bare_loop.py")]);
        output(command.stdin(fs::File::open(bench.folder.path().join("inputs")).unwrap()))
            .trim()
            .parse()
            .unwrap()
    };
    // A rate is the inverse of a time.
    compare("rate of `check paths` / a bare loop", "at least 0.7x", 3, bare_loop, || {
        time(&mut bench.sim(CHECK))
    });
}

fn memory(bench: &Bench) {
    for (name, arguments) in
        [("check paths --cases 100000", "check paths --cases 100000"), ("the catalogue", "run")]
    {
        let mut harness =
            bench.sim(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut peak_kib = 0.0;
        while harness.try_wait().unwrap().is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", harness.id())).unwrap_or_default();
            let peak = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
            });
            peak_kib = peak.unwrap_or(peak_kib);
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(harness.wait().unwrap().success(), "{name} failed");
        println!(
            "{:42} {:5.0} MB (target 100 MB)",
            format!("peak memory on {name}"),
            peak_kib / 1024.0
        );
    }
}
