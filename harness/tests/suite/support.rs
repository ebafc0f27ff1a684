use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hermes-sim");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// An empty folder to run the command in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name).components().collect()
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn script(&self, name: &str, contents: &str) -> &Self {
        self.write(name, contents);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn process(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(BINARY);
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn sim(&self, arguments: &[&str]) -> Command {
        Command::from_std(self.process(arguments))
    }

    /// Runs a script on the real machine, in this folder.
    pub fn sh(&self, script: &str) -> Assert {
        Command::new("bash")
            .args(["-ec", script])
            .env("SIM", BINARY)
            .current_dir(self.0.path())
            .assert()
    }

    /// The results of `run` or `check`.
    pub fn results(&self, arguments: &[&str]) -> Vec<Value> {
        results(self.sim(arguments))
    }

    /// Runs a lone scenario. It gets its title here.
    pub fn run(&self, scenario: &str) -> Assert {
        self.write("s.toml", format!("title = 't'\n{scenario}")).sim(&["run", "s.toml"]).assert()
    }

    /// Makes `hermes/` a checkout of the newest release. Its files may be hard links to the
    /// release's own, so remove one before you write it.
    pub fn checkout(&self) -> &Self {
        let script = format!(
            r#"[ -d hermes ] && exit; mkdir hermes; checkout=$PWD/hermes; cd '{}'
            tops=$(sed -E 's#^((\.\./)*[^/,]*).*#\1#' hermes_agent-*/RECORD | sort -u | grep -vE 'dist-info|/bin$|__pycache__')
            cp -al $tops __pycache__ "$checkout" 2>/dev/null || cp -a --remove-destination $tops __pycache__ "$checkout""#,
            site_packages().display()
        );
        self.sh(&script).success();
        self
    }

    /// The same, with one text replaced.
    pub fn plant(&self, file: &str, old: &str, new: &str) -> &Self {
        self.checkout();
        let (name, source) = (format!("hermes/{file}"), self.read(&format!("hermes/{file}")));
        assert!(source.contains(old), "{file} has no {old:?}");
        fs::remove_file(self.path(&name)).unwrap();
        self.write(&name, source.replacen(old, new, 1))
    }
}

pub fn results(mut command: Command) -> Vec<Value> {
    let output = command.args(["--format", "json"]).output().unwrap();
    let parsed: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    parsed["results"].as_array().unwrap().clone()
}

pub fn stdout(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stdout).into_owned()
}

/// Of the newest release, which this installs if need be.
pub fn site_packages() -> &'static Path {
    static FOUND: LazyLock<PathBuf> = LazyLock::new(|| {
        let ask = ["exec", "--", "python", "-c", "import site; print(site.getsitepackages()[0])"];
        stdout(&Scratch::new().sim(&ask).assert().success()).trim().into()
    });
    &FOUND
}

pub fn venv() -> &'static Path {
    site_packages().ancestors().nth(3).unwrap()
}

/// Namespaces only where this machine allows them.
pub fn isolations() -> &'static [&'static str] {
    static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
        Scratch::new()
            .sim(&["exec", "true"])
            .env("HERMES_SIM_ISOLATION", "namespaces")
            .output()
            .unwrap()
            .status
            .success()
    });
    if *ALLOWED { &["namespaces", "light"] } else { &["light"] }
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// For a test that needs an outside tool. CI installs them all, so there a missing one fails.
pub fn has_tool(name: &str) -> bool {
    let found = Command::new("sh")
        .args(["-c", &format!("command -v {name}")])
        .output()
        .unwrap()
        .status
        .success();
    assert!(found || std::env::var_os("HERMES_SIM_NO_SKIP").is_none(), "{name} is not installed");
    if !found {
        eprintln!("skipped: {name} is not installed");
    }
    found
}

pub fn host_names() -> Vec<String> {
    let listed = stdout(&Scratch::new().sim(&["list", "hosts"]).assert().success());
    listed.lines().map(|line| line.split(' ').next().unwrap().into()).collect()
}
