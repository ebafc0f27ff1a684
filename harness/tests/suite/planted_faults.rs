//! A green run must mean something: each of these scenarios comes out the other way on a copy of
//! Hermes with one line changed.

use rstest::rstest;

use crate::support::Scratch;

const CONSTANTS: &str = "hermes_constants.py";
const MEMORY: &str = "tools/memory_tool.py";
const PROFILES: &str = "hermes_cli/profiles.py";
const ONE_MEMORY: (&str, &str, &str) =
    (MEMORY, "get_hermes_home() / \"memories\"", "Path.home() / \".hermes/memories\"");
const NO_LOCK: (&str, &str, &str) = (MEMORY, "fcntl.flock(fd, fcntl.LOCK_EX)", "pass");
const ALWAYS_CONTAINER: (&str, &str, &str) =
    (CONSTANTS, "_container_detected: bool | None = None", "_container_detected = True");
const ROOT_LINE_ONLY: (&str, &str, &str) =
    (CONSTANTS, "mountinfo = f.read()", "mountinfo = ''.join(l for l in f if l.split()[4] == '/')");

#[rstest]
#[case("home/resolution-order --case variable", (CONSTANTS, "val = os.environ.get(\"HERMES_HOME\", \"\")", "val = ''"), "broken")]
#[case("home/sticky-without-env --case set", ONE_MEMORY, "broken")]
#[case("home/git-identity --host linux", ALWAYS_CONTAINER, "broken")]
#[case("home/git-identity --host wsl2-docker-desktop", ROOT_LINE_ONLY, "holds")]
#[case("hosts/detection --host linux", ALWAYS_CONTAINER, "broken")]
#[case("hosts/detection --host linux-running-docker", ROOT_LINE_ONLY, "holds")]
#[case("guard/cross-profile-write", ("agent/file_safety.py", "AREAS = (\"skills\", ", "AREAS = ("), "broken")]
#[case("clone/success-line --case no-memory", (PROFILES, "_PROFILE_DIRS = [", "_PROFILE_DIRS = ['memories/x',"), "broken")]
#[case("clone/success-line --case with-memory", ("hermes_cli/main.py", "and skills from {source_label}", "skills and memory"), "holds")]
#[case("clone/config-inventory --case current-config", (PROFILES, "_CLONE_CONFIG_FILES = [", "_CLONE_CONFIG_FILES = ['notes.md',"), "broken")]
#[case("clone/full-inventory --case with-history", (PROFILES, "    \"state.db-wal\",\n", ""), "broken")]
#[case("memory/two-writers --case two-profiles", ONE_MEMORY, "broken")]
#[case("memory/concurrent-writes", NO_LOCK, "broken")]
#[case("races/memory", NO_LOCK, "broken")]
#[case("hooks/unquoted-path --case quoted", ("agent/shell_hooks.py", "argv = shlex.split(os.path", "argv = str.split(os.path"), "broken")]
#[ignore = "slow"]
fn comes_out_the_other_way(
    #[case] selection: &str,
    #[case] edit: (&str, &str, &str),
    #[case] verdict: &str,
) {
    let scratch = Scratch::new();
    let arguments: Vec<_> =
        ["run", "--hermes", "hermes"].into_iter().chain(selection.split(' ')).collect();
    let results = scratch.plant(edit.0, edit.1, edit.2).results(&arguments);
    let turned = |result: &serde_json::Value| {
        result["verdict"] == verdict && result["known"] != verdict && result["ok"] == false
    };
    assert!(results.iter().any(turned), "{results:#?}");
}
