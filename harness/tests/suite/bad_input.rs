use predicates::str::contains;
use rstest::rstest;

use crate::support::Scratch;

const STEP: &str = "[[step]]\nsh = 'true'\nexpect.exit = 0";

/// The title is line 1. An unusable cache shows that nothing was installed or run.
#[rstest]
#[case::key("[[step]]\nsh = 'true'\nexpcet.exit = 0", 4, "did you mean `expect`?")]
#[case::top_level_key("hots = ['linux']\nSTEP", 2, "did you mean `hosts`?")]
#[case::slipped_key("[profiles.work]\nsticky = 'work'\nSTEP", 3, "has slipped under a table")]
#[case::slipped_into_config(
    "[profiles.work.config]\nhosts = ['docker']\nSTEP",
    3,
    "has slipped under a table"
)]
#[case::host("hosts = ['wls2']\nSTEP", 2, "did you mean `wsl2`?")]
#[case::known_host("known.broken = [{ hosts = ['dcoker'] }]\nSTEP", 2, "did you mean `docker`?")]
#[case::probe("[[step]]\nprobe = 'memory_ad'\nexpect.exit = 0", 3, "did you mean `memory_add`?")]
#[case::argument(
    "[[step]]\nprobe = 'memory_add'\nargs.not = 'x'\nexpect.exit = 0",
    4,
    "did you mean `note`?"
)]
#[case::argument_of_another_type(
    "[[step]]\nprobe = 'memory_add'\nargs.note = 5",
    4,
    "write a string"
)]
#[case::item_of_another_type(
    "[[step]]\nprobe = 'safe_urls'\nargs.urls = [\n'a',\n1]",
    6,
    "write a string"
)]
#[case::key_inside_an_argument(
    "[[step]]\nprobe = 'manage_profiles'\nargs.files.a.mod = '600'",
    4,
    "did you mean `mode`?"
)]
#[case::removed_probe("[[step]]\nprobe = 'in_fresh_home'\nexpect.exit = 0", 3, "CHANGELOG.md")]
#[case::empty_list("[[step]]\nprobe = 'safe_urls'\nargs.urls = []", 4, "give an item")]
#[case::one_of_two_tables(
    "[[step]]\nprobe = 'file_tools'\nargs.calls = [{ tool = 'patch', pth = 'a' }]",
    4,
    "did you mean `path`?"
)]
#[case::missing_argument("[[step]]\nprobe = 'memory_add'\nexpect.exit = 0", 3, "add args.note")]
#[case::placeholder(
    "[[step]]\nsh = '''\ntrue\nls {{hmoe}}'''\nexpect.exit = 0",
    5,
    "did you mean `home`?"
)]
#[case::open_placeholder("env.A = '{{home'\nSTEP", 2, "end it with }}")]
#[case::circular_var("vars.a = 'x{{a}}'\nSTEP", 2, "refers to itself")]
#[case::absolute_path("files.'/etc/passwd' = ''\nSTEP", 2, "such as \"~/passwd\"")]
#[case::climbing_path("files.'~/a/../../x' = ''\nSTEP", 2, "leaves the world's home")]
#[case::profile_path("profiles.a.files.'../../../../x' = ''\nSTEP", 2, "leaves the profile")]
#[case::profile_name("profiles.'../a' = {}\nSTEP", 2, "use a plain name")]
#[case::behind_a_link(
    "files.'~/l'.link = '/etc'\nfiles.'~/l/x' = ''\nSTEP",
    3,
    "could lead out of the world"
)]
#[case::checked_path("STEP\nexpect.files.'/etc/x'.exists = true", 5, "leaves the world's home")]
#[case::cwd("STEP\ncwd = '~/..'", 5, "leaves the world's home")]
#[case::copy_from_outside("files.'~/x'.copy = '/etc/passwd'\nSTEP", 2, "outside the project")]
#[case::two_contents("files.'~/x' = { text = '', dir = true }\nSTEP", 2, "exactly one kind")]
#[case::mode("files.'~/x' = { text = '', mode = '999' }\nSTEP", 2, "in octal")]
#[case::no_expect("[[step]]\nsh = 'true'\nexpect.exit = 'any'", 2, "has no `expect`")]
#[case::two_actions("STEP\npython = 'x'", 5, "put [[step]] above `python`")]
#[case::misplaced_key("STEP\nsignal = 'INT'", 5, "has no place in a `sh` step")]
#[case::field("STEP\nexpect.stdot = ''", 5, "did you mean `stdout`?")]
#[case::operator("STEP\nexpect.stdout.contain = 'x'", 5, "did you mean `contains`?")]
#[case::empty_check("STEP\nexpect.stdout.contains = []", 5, "tests nothing")]
#[case::regex("STEP\nexpect.stdout.matches = '('", 5, "not a regular expression")]
#[case::case_name("STEP\ncases = ['onee']\n[[case]]\nname = 'one'", 5, "did you mean `one`?")]
#[case::specifier("known.broken = '0.19'\nSTEP", 2, "not a version specifier")]
#[case::known_check("known.broken = [{ checks = ['exi'] }]\nSTEP", 2, "did you mean `exit`?")]
#[case::background("[[step]]\nstop = 'x'\nexpect.exit = 0", 3, "unknown running background step")]
#[case::later_format("format = 2\nSTEP", 2, "upgrade hermes-sim")]
#[case::syntax("STEP\nenv = {", 5, "valid TOML")]
fn a_mistake_is_shown_with_its_line_and_a_fix(
    #[case] text: &str,
    #[case] line: usize,
    #[case] help: &str,
) {
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("title = 't'\n{}", text.replace("STEP", STEP)));
    let refused = scratch.sim(&["run", "s.toml"]).env("HERMES_SIM_CACHE", "/proc/none").assert();
    refused.code(2).stdout("").stderr(contains(format!("s.toml:{line}:"))).stderr(contains(help));
}

#[rstest]
#[case::cut_utf16(b"\xff\xfet\0\n\0i".to_vec(), "s.toml:2: this line is not UTF-16LE; save")]
#[case::latin1(b"title = 't'\nabout = 'caf\xe9'".to_vec(), "s.toml:2: this line is not UTF-8")]
#[case::old_mac(b"title = 't'\rabout = ''".to_vec(), "lone carriage return")]
#[case::no_break_space("title =\u{a0}'t'".into(), "has a no-break space")]
#[case::curly_quotes("title = \u{201c}t\u{201d}".into(), "has curly quotes")]
#[case::fence("```toml\ntitle = 't'\n```".into(), "remove the Markdown fence")]
#[case::too_large(vec![b'#'; 2 << 20], "larger than the limit of 1 MiB")]
#[case::too_deep(format!("title = 't'\nvars.a = {}{}", "[".repeat(40), "]".repeat(40)).into(), "nested more than 32 deep")]
#[case::far_too_deep(format!("title = 't'\nvars.a = {}", "[".repeat(100_000)).into(), "s.toml:2")]
#[case::too_many_cases(format!("title = 't'\n{STEP}{}", (0..501).map(|n| format!("\n[[case]]\nname = 'c{n}'")).collect::<String>()).into(), "at most 500 cases")]
fn a_file_that_cannot_be_read_names_the_cause(#[case] bytes: Vec<u8>, #[case] cause: &str) {
    Scratch::new()
        .write("s.toml", bytes)
        .sim(&["run", "s.toml"])
        .assert()
        .code(2)
        .stderr(contains(cause));
}

#[rstest]
#[case(&["run", "hooks/unqoted-path"], "did you mean `hooks/unquoted-path`?")]
#[case(&["run", "missing.toml"], "there is no file missing.toml")]
#[case(&["run", "hosts/detection", "--host", "podmna"], "did you mean `podman`?")]
#[case(&["run", "hosts/detection", "--hermes", "0.12.0"], "give one of 0.13.0")]
#[case(&["run", "hosts/detection", "--hermes", "."], "has neither pyvenv.cfg nor hermes_cli")]
#[case(&["run", "hooks/unquoted-path", "--case", "quotd"], "did you mean `quoted`?")]
#[case(&["run", "--shard", "3/2"], "like 2/5")]
#[case(&["run", "hosts/detection", "--bless"], "cannot be blessed")]
#[case(&["check", "path"], "did you mean `paths`?")]
fn bad_usage_exits_2(#[case] arguments: &[&str], #[case] help: &str) {
    Scratch::new().sim(arguments).assert().code(2).stderr(contains(help));
}
