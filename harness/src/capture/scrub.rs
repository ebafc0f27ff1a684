//! Replaces every word that could be a name or a secret.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// What stands for the user's home.
pub const HOME: &str = "/home/sim";

/// Detectors look for these anywhere in a word, so a replaced word keeps them.
pub const CLUES: [&str; 8] =
    ["containerd", "kubepods", "crio", "docker", "podman", "lxc", "microsoft", "Microsoft"];
/// Hermes finds its files by these, so they stay even for a user or machine called `hermes`.
const LAYOUT_WORDS: &str = "hermes profiles active_profile config yaml home usr bin memories memory \
    user sessions skills skins logs plans workspace cron plugins hooks mcp tokens pairing checkpoints \
    env auth json soul md no bundled";
const COMMON_WORDS: &str = include_str!("common-words.txt");

/// IPv4, with dots or as in a host name, and the longer forms of IPv6 and hardware addresses.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d{1,3}([.-]\d{1,3}){3}|(?i)\b[0-9a-f]{1,4}(::?[0-9a-f]{1,4}){3,}\b")
        .expect("a fixed pattern")
});

#[derive(Clone, Copy)]
enum Numbers {
    KeepSmall,
    Replace,
}

pub struct Scrubber {
    pub home: PathBuf,
    /// The user's and the machine's.
    names: Vec<String>,
    stand_ins: HashMap<String, usize>,
}

impl Scrubber {
    pub fn of_this_machine() -> Self {
        let home = std::env::home_dir().unwrap_or_else(|| HOME.into());
        let account =
            nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
        let machine =
            nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned());
        let short = machine.iter().filter_map(|name| name.split('.').next().map(String::from));
        let folder = home.file_name().map(|name| name.to_string_lossy().into_owned());
        let mut names: Vec<_> = short
            .chain(machine.clone())
            .chain(account)
            .chain(folder)
            .chain(std::env::var("USER"))
            .collect();
        names.retain(|name| name.len() > 1 && name != "root");
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self { home, names, stand_ins: HashMap::new() }
    }

    fn with_plain_home(&self, text: &str) -> String {
        if self.home == Path::new("/") {
            text.into()
        } else {
            text.replace(&*self.home.to_string_lossy(), HOME)
        }
    }

    /// Keeps punctuation, common words, and small numbers that are no part of an address.
    pub fn words(&mut self, text: &str) -> String {
        let (text, mut scrubbed, mut done) = (self.with_plain_home(text), String::new(), 0);
        for address in ADDRESS.find_iter(&text) {
            scrubbed += &self.scrub(&text[done..address.start()], Numbers::KeepSmall);
            scrubbed += &self.stand_in(address.as_str());
            done = address.end();
        }
        scrubbed + &self.scrub(&text[done..], Numbers::KeepSmall)
    }

    /// For a kernel's version, which can look like an address.
    pub fn version(&mut self, text: &str) -> String {
        self.scrub(&self.with_plain_home(text), Numbers::KeepSmall)
    }

    /// For what a person typed, where short pieces can add up to a card number or a password.
    pub fn setting(&mut self, text: &str) -> String {
        self.scrub(&self.with_plain_home(text), Numbers::Replace)
    }

    fn scrub(&mut self, text: &str, numbers: Numbers) -> String {
        let characters: Vec<char> = text.chars().collect();
        let runs = characters.chunk_by(|a, b| a.is_alphanumeric() == b.is_alphanumeric());
        runs.map(|run| {
            let word = String::from_iter(run);
            let is_kept = !run[0].is_alphanumeric() || self.is_harmless(&word, numbers);
            if is_kept { word } else { self.stand_in(&word) }
        })
        .collect()
    }

    fn is_harmless(&self, word: &str, numbers: Numbers) -> bool {
        let lower = word.to_lowercase();
        let stem = lower.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_listed = |word| COMMON_WORDS.split_whitespace().any(|common| common == word);
        let is_common = match numbers {
            Numbers::KeepSmall => {
                lower.len() - stem.len() <= 4 && (stem.len() <= 1 || is_listed(stem))
            }
            Numbers::Replace => is_listed(&lower),
        };
        let is_name = self.names.iter().any(|name| name.eq_ignore_ascii_case(word));
        word == "sim" || (is_common && (CLUES.contains(&word) || !is_name))
    }

    /// One word always gets one stand-in.
    fn stand_in(&mut self, word: &str) -> String {
        let lower = word.to_lowercase();
        let next = self.stand_ins.len() + 1;
        let number = *self.stand_ins.entry(word.into()).or_insert(next);
        let clues = CLUES.iter().filter(|clue| {
            word.contains(**clue) || (**clue == "microsoft" && lower.contains(**clue))
        });
        clues.fold(format!("x{number}"), |stand_in, clue| format!("{stand_in}-{clue}"))
    }

    /// For the names of profiles and scripts, which a report is about: only ours are replaced.
    pub fn names(&self, text: &str) -> String {
        let patterns: Vec<_> = self.names.iter().filter_map(|name| pattern_of(name)).collect();
        let text = self.with_plain_home(text);
        match Regex::new(&format!("(?i){}", patterns.join("|"))) {
            Ok(pattern) if !patterns.is_empty() => text
                .split(HOME)
                .map(|part| pattern.replace_all(part, "sim"))
                .collect::<Vec<_>>()
                .join(HOME),
            _ => text,
        }
    }

    /// Where a real path goes in a world, which has nothing outside its home.
    pub fn place(&mut self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(rest) => format!("{HOME}/{}", self.names(&rest.to_string_lossy())),
            Err(_) => format!("{HOME}/outside{}", self.words(&path.to_string_lossy())),
        }
    }
}

/// A name is replaced inside longer words too, unless that would hit ordinary ones.
fn pattern_of(name: &str) -> Option<String> {
    let (lower, escaped) = (name.to_lowercase(), regex::escape(name));
    if LAYOUT_WORDS.split(' ').any(|word| word == lower) {
        None
    } else if lower.len() < 3 || LAYOUT_WORDS.contains(&lower) {
        Some(format!(r"\b{escaped}\b"))
    } else {
        Some(escaped)
    }
}
