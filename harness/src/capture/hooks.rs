//! A hook's command, without its arguments.

use std::path::{Path, PathBuf};

use super::scrub::Scrubber;

const INTERPRETERS: [&str; 14] = [
    "sh", "bash", "dash", "zsh", "env", "node", "deno", "bun", "python", "uv", "perl", "ruby",
    "php", "pwsh",
];
/// What an interpreter may be given before its script.
const OPTIONS: [&str; 8] = ["-c", "-lc", "-e", "-eu", "-u", "-x", "-I", "run"];
const MAX_WORDS_IN_PATH: usize = 8;
const REMOVED: &str = "REMOVED";

/// Keeps interpreters, and the script as it is spelt, since the spelling is often the fault.
/// Gives the script too. All that follows the program is an argument, even if it names a file.
pub fn scrub(command: &str, scrubber: &mut Scrubber) -> (String, Option<PathBuf>) {
    let words: Vec<_> = command.split(' ').collect();
    let (mut kept, mut script, mut rest) = (Vec::new(), None, &words[..]);
    while let [first, after @ ..] = rest {
        let named = (1..=rest.len().min(MAX_WORDS_IN_PATH))
            .find_map(|count| Some((count, file_named(&rest[..count].join(" "), scrubber)?)));
        if let Some((count, file)) = named {
            let spelt = rest[..count].join(" ");
            rest = &rest[count..];
            if !file.starts_with("/usr") && !file.starts_with("/bin") {
                kept.push(spelling(&spelt, &file, scrubber));
                script = Some(file);
                break;
            }
            kept.push(scrubber.names(&spelt));
            if !is_interpreter(&file.file_name().unwrap_or_default().to_string_lossy()) {
                break;
            }
            continue;
        }
        let is_assignment =
            first.contains('=') && !first.contains(['"', '\'']) && !first.starts_with('-');
        if is_interpreter(first) || OPTIONS.contains(first) {
            kept.push(first.to_string());
        } else if is_assignment {
            kept.push(REMOVED.into());
        } else if !first.is_empty() {
            break;
        }
        rest = after;
    }
    kept.extend((!rest.is_empty()).then(|| REMOVED.into()));
    kept.dedup();
    (kept.join(" "), script)
}

/// With or without a version, as in `python3.12`.
fn is_interpreter(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.contains(&stem) && name.len() - stem.len() <= 4
}

fn spelling(spelt: &str, script: &Path, scrubber: &mut Scrubber) -> String {
    match script.starts_with(&scrubber.home) {
        true => scrubber.names(spelt),
        false if spelt.starts_with(['"', '\'']) => format!("\"{}\"", scrubber.place(script)),
        false => scrubber.place(script),
    }
}

/// The file that a person meant by this text, whether or not Hermes would find it.
fn file_named(spelt: &str, scrubber: &Scrubber) -> Option<PathBuf> {
    let unquoted = spelt.trim_matches(['"', '\'']).replace("\\ ", " ");
    let in_home =
        ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| unquoted.strip_prefix(prefix));
    let path = in_home.map_or_else(|| PathBuf::from(&unquoted), |rest| scrubber.home.join(rest));
    (path.is_absolute() && !unquoted.contains("..") && path.is_file()).then_some(path)
}
