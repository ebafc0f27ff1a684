use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

#[rstest]
#[case("paths", "1500")]
#[case("writes", "1200")]
#[case("homes", "200")]
#[case("mounts", "100")]
#[case("hooks", "100")]
#[case("clones", "8")]
fn a_quick_share_holds(#[case] property: &str, #[case] cases: &str) {
    let summary = format!("ok   {property} on Hermes 0.19.0: holds, {cases} cases");
    Scratch::new()
        .sim(&["check", property, "--cases", cases])
        .assert()
        .success()
        .stdout(contains(summary));
}

#[test]
#[ignore = "slow"]
fn one_seed_gives_the_same_cases() {
    let classes = |seed| {
        Scratch::new().results(&["check", "writes", "--cases", "300", "--seed", seed]).remove(0)["classes"].clone()
    };
    assert_eq!(classes("7"), classes("7"));
    assert_ne!(classes("7"), classes("8"));
}

#[test]
fn with_nothing_recorded_the_containerd_fault_is_found_and_shrunk_to_one_line() {
    let scratch = Scratch::new();
    scratch
        .sim(&["check", "mounts", "--strict"])
        .assert()
        .code(1)
        .stdout(contains("seed 1"))
        .stdout(contains("replay: hermes-sim run "));
    let file = "hermes-sim-failures/mounts-0.19.0-1.toml";
    let scenario = scratch.read(file);
    assert_eq!(scenario.matches(" rw,relatime - ").count(), 2, "{scenario}");
    assert!(scenario.contains("containerd"), "{scenario}");
    assert_eq!(scratch.results(&["run", file])[0]["verdict"], "broken");
}

const SAFETY: &str = "agent/file_safety.py";
const CONSTANTS: &str = "hermes_constants.py";

fn is_caught(property: &str, file: &str, old: &str, new: &str) {
    let scratch = Scratch::new();
    let result =
        scratch.plant(file, old, new).results(&["check", property, "--hermes", "hermes"]).remove(0);
    let scenario = result["scenario"].as_str().unwrap_or_else(|| panic!("not caught: {result:#}"));
    let verdict = |hermes| {
        scratch.results(&["run", scenario, "--hermes", hermes]).remove(0)["verdict"].clone()
    };
    assert_eq!(
        [verdict("hermes"), verdict("0.19.0")],
        ["broken", "holds"],
        "{}",
        scratch.read(scenario)
    );
}

#[rstest]
#[case::links_not_followed(
    "paths",
    SAFETY,
    "target = Path(os.path.expanduser(str(path))).resolve()",
    "target = Path(os.path.abspath(os.path.expanduser(str(path))))"
)]
#[case::folder_taken_as_a_prefix(
    "writes",
    SAFETY,
    "os.path.realpath(p) + os.sep",
    "os.path.realpath(p)"
)]
#[case::override_ignored(
    "homes",
    CONSTANTS,
    "    if override:\n        return Path(override)",
    "    if False:\n        pass"
)]
fn a_planted_fault_is_caught(
    #[case] property: &str,
    #[case] file: &str,
    #[case] old: &str,
    #[case] new: &str,
) {
    is_caught(property, file, old, new);
}

#[rstest]
#[case::area_dropped("paths", SAFETY, "\"plugins\", \"cron\", ", "\"plugins\", ")]
#[case::profile_taken_as_a_prefix(
    "paths",
    SAFETY,
    "if target_profile == active_profile:",
    "if target_profile.startswith(active_profile):"
)]
#[case::off_by_one("paths", SAFETY, "len(parts) >= 3", "len(parts) >= 4")]
#[case::case_ignored("paths", SAFETY, "if parts[0] in PROFILE", "if parts[0].lower() in PROFILE")]
#[case::tilde_kept(
    "paths",
    SAFETY,
    "target = Path(os.path.expanduser(str(path)))",
    "target = Path(str(path))"
)]
#[case::root_not_resolved(
    "paths",
    SAFETY,
    "(str(path))).resolve()\n        root_real = _hermes_root_path().resolve()",
    "(str(path))).resolve()\n        root_real = _hermes_root_path()"
)]
#[case::tool_skips_the_guard(
    "paths",
    "tools/file_tools.py",
    "warning = get_cross_profile_warning(resolved)",
    "warning = None"
)]
#[case::credential_dropped("writes", SAFETY, "os.path.join(home, \".aws\"),", "")]
#[case::denylist_by_spelling(
    "writes",
    SAFETY,
    "resolved = os.path.realpath(os.path.expanduser(str(path)))",
    "resolved = os.path.abspath(os.path.expanduser(str(path)))"
)]
#[case::safe_root_taken_as_a_prefix(
    "writes",
    SAFETY,
    "startswith(safe_root + os.sep)",
    "startswith(safe_root)"
)]
#[case::root_env_dropped("writes", SAFETY, "str(hermes_root / \".env\"),", "")]
#[case::variable_not_trimmed(
    "homes",
    CONSTANTS,
    "val = os.environ.get(\"HERMES_HOME\", \"\").strip()",
    "val = os.environ.get(\"HERMES_HOME\", \"\")"
)]
#[case::custom_root_missed(
    "homes",
    CONSTANTS,
    "env_path.parent.name == \"profiles\"",
    "env_path.name == \"profiles\""
)]
#[case::real_mode_ignored("homes", CONSTANTS, "if mode == \"real\":", "if False:")]
#[case::missing_folder_used("homes", CONSTANTS, "if os.path.isdir(profile_home):", "if True:")]
#[case::hook_split_at_spaces(
    "hooks",
    "agent/shell_hooks.py",
    "argv = shlex.split(os.path",
    "argv = str.split(os.path"
)]
#[case::clone_takes_more(
    "clones",
    "hermes_cli/profiles.py",
    "_CLONE_CONFIG_FILES = [",
    "_CLONE_CONFIG_FILES = ['auth.json',"
)]
#[ignore = "slow"]
fn more_planted_faults_are_caught(
    #[case] property: &str,
    #[case] file: &str,
    #[case] old: &str,
    #[case] new: &str,
) {
    is_caught(property, file, old, new);
}

#[test]
#[ignore = "slow"]
fn a_feature_that_vanishes_from_an_official_version_fails() {
    let scratch = Scratch::new();
    scratch.plant(SAFETY, "def classify_cross_profile_target", "def renamed");
    scratch
        .sim(&["check", "paths", "--hermes", "hermes"])
        .assert()
        .code(1)
        .stdout(contains("absent"));
    scratch
        .sim(&["check", "paths", "--hermes", "hermes", "--as", "0.13.0"])
        .assert()
        .success()
        .stdout(contains("absent"));
}
