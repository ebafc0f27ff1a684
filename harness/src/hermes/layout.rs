//! Where Hermes keeps what. Paths are spelt as reports spell them, with `~` for the home folder.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// The default home, from the user's.
pub const DOT_HERMES: &str = ".hermes";
pub const DEFAULT_HOME: &str = "~/.hermes";
/// The folder of a root that holds its named profiles.
pub const PROFILES: &str = "profiles";
/// The file of a root that names its sticky profile.
pub const STICKY: &str = "active_profile";
/// What every profile has. A named one also has `home`.
pub const FOLDERS: [&str; 8] =
    ["memories", "sessions", "skills", "skins", "logs", "plans", "workspace", "cron"];
/// What Hermes makes in any home when it starts.
pub const MADE_AT_START: [&str; 2] = ["SOUL.md", "logs/agent.log"];
pub const CONFIG: &str = "config.yaml";
pub const ENV: &str = ".env";
pub const AUTH: &str = "auth.json";
/// The files of a home that Hermes takes secrets from.
pub const SECRET_FILES: [&str; 3] = [ENV, AUTH, CONFIG];
/// The sections of a config that bring in other people's code.
pub const EXTENSIONS: [&str; 5] = ["plugins", "hooks", "mcp_servers", "memory", "context"];
/// What a profile keeps to itself.
pub const PRIVATE: [&str; 3] = [ENV, AUTH, "memories"];

/// The default profile is the root itself.
pub fn profile_folder(root: &Path, name: &str) -> PathBuf {
    if name == "default" { root.into() } else { root.join(PROFILES).join(name) }
}

/// The root of a named profile's home, and `None` for any other home.
pub fn root_above(home: &Path) -> Option<&Path> {
    home.parent().filter(|parent| parent.ends_with(PROFILES))?.parent()
}

/// The root of a named profile's home, and any other home itself.
pub fn root(home: &str) -> &str {
    root_above(Path::new(home)).and_then(Path::to_str).unwrap_or(home)
}

/// The home of a profile, given any home of the same root.
pub fn profile_home(home: &str, name: &str) -> String {
    profile_folder(Path::new(root(home)), name).display().to_string()
}

/// Whether its place alone makes a folder a home: the default one, or a profile of that.
pub fn is_usual_home(folder: &str) -> bool {
    Path::new(root(folder)).ends_with(DOT_HERMES)
}

/// `has` says whether the folder holds a file of some name.
pub fn is_home(folder: &str, has: impl Fn(&str) -> bool) -> bool {
    Path::new(folder).ends_with(DOT_HERMES) || (has(CONFIG) && (has(ENV) || has("SOUL.md")))
}

/// Whether a call on this path shows that Hermes has started, which makes files of its own.
pub fn shows_a_start(path: &str) -> bool {
    MADE_AT_START.iter().any(|name| Path::new(path).ends_with(name))
}

/// A plugin or a profile may itself be called `logs` or `cache`.
fn without_component(path: &str) -> Cow<'_, str> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("/(plugins|skills|profiles)/(logs|cache)").expect("a fixed pattern")
    });
    NAMED.replace(path, "")
}

pub fn is_log(path: &str) -> bool {
    static LOG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"/logs(/|$)|\.log(\.\d+)?$").expect("a fixed pattern"));
    LOG.is_match(&without_component(path))
}

/// What can be made again from other files, and so cannot be lost.
pub fn is_cache(path: &str) -> bool {
    static CACHE: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = [
            r"/(\.?cache|__pycache__)(/|$)",
            r"_cache\.(json|yaml)$",
            r"/(\.update_check|\.skills_prompt_snapshot\.json)$",
            r"/\.git/(index|COMMIT_EDITMSG|FETCH_HEAD|ORIG_HEAD)$",
        ];
        RegexSet::new(patterns).expect("fixed patterns")
    });
    CACHE.is_match(&without_component(path))
}

/// A package manager's lock has such a name too, but is longer than a process's id.
pub fn is_lock(path: &str, bytes: &[u8]) -> bool {
    (path.ends_with(".lock") || path.ends_with(".pid")) && bytes.len() <= 32
}

/// Where Hermes keeps its conversations, with each attempt and error.
pub fn is_history(path: &str) -> bool {
    path.ends_with("/state.db") || path.contains("/sessions/")
}
