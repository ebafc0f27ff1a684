//! The files that come and go, or change, with timing and the machine. Checks still see them.

use std::sync::LazyLock;

use regex::RegexSet;

fn set(patterns: &[&str]) -> RegexSet {
    RegexSet::new(patterns).expect("fixed patterns")
}

/// Not shown, wherever they are. A folder's path ends in a slash.
static ANYWHERE: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        r"(^|/)__pycache__/",
        // Of pip, uv and the like.
        r"^\.cache/",
        // SQLite's side files come and go with its connections.
        r"\.(db|sqlite3?)-(wal|shm|journal)$",
        // Git's object names hash the time, and its templates differ by version.
        r"(^|/)\.git/(objects/.|branches/|hooks/.*\.sample$)",
    ])
});

/// Not shown, by their path from a Hermes home.
static IN_HERMES_HOME: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        // Logs, and what a failed request dumps.
        r"^logs/|^sessions/request_dump_[^/]*$",
        r"^((cron|memories|sessions|skills|state|kanban|runtime)/)?[^/]*\.lock$",
        // Caches, and the stamps of background checks.
        r"^(home/)?\.?cache/|^[^/]*_cache\.(json|yaml)$",
        r"^(\.update_check|\.skills_prompt_snapshot\.json|\.tirith-install-failed|skills/\.curator_state)$",
        r"^((cron|state)/)?([^/]*heartbeat[^/]*|ticker_[^/]*)$",
        // A git repository.
        r"^checkpoints/store/.",
    ])
});

/// Shown without their contents, which hold the machine, the time or a process.
static UNSTABLE_ANYWHERE: LazyLock<RegexSet> =
    LazyLock::new(|| set(&[r"(^|/)\.git/(index|logs/.*|description|info/exclude)$"]));
static UNSTABLE_IN_HERMES_HOME: LazyLock<RegexSet> =
    LazyLock::new(|| set(&[r"^sessions/", r"^(gateway[^/]*|processes\.json)$"]));

/// Paths are from the home folder.
pub struct Noise<'a> {
    pub hermes_homes: &'a [String],
}

impl Noise<'_> {
    /// The path from each Hermes home that holds it.
    fn within<'p>(&self, path: &'p str) -> impl Iterator<Item = &'p str> {
        self.hermes_homes.iter().filter_map(move |home| path.strip_prefix(home.as_str()))
    }

    pub fn is_in_hermes_home(&self, path: &str) -> bool {
        self.within(path).next().is_some()
    }

    pub fn hides(&self, path: &str) -> bool {
        ANYWHERE.is_match(path) || self.within(path).any(|rest| IN_HERMES_HOME.is_match(rest))
    }

    pub fn hides_contents(&self, path: &str) -> bool {
        UNSTABLE_ANYWHERE.is_match(path)
            || self.within(path).any(|rest| UNSTABLE_IN_HERMES_HOME.is_match(rest))
    }

    /// Whether a write has reached one of Hermes's databases or is still in its log depends on timing.
    pub fn is_hermes_database(&self, path: &str) -> bool {
        self.within(path)
            .any(|rest| rest.ends_with(".db") && !rest.trim_start_matches("cron/").contains('/'))
    }
}
