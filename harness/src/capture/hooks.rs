//! A hook's command, without its arguments.

use std::path::PathBuf;

use super::scrub::Scrubber;

const INTERPRETERS: [&str; 9] =
    ["sh", "bash", "zsh", "env", "node", "python", "python3", "uv", "-c"];
const MAX_WORDS_IN_PATH: usize = 8;

/// Keeps interpreters, and each script as it is spelt, since the spelling is often the fault.
/// Gives the scripts too.
pub fn scrub(command: &str, scrubber: &mut Scrubber) -> (String, Vec<PathBuf>) {
    let words: Vec<_> = command.split(' ').collect();
    let (mut kept, mut scripts, mut rest) = (Vec::new(), Vec::new(), &words[..]);
    while let [first, ..] = rest {
        let named = (1..=rest.len().min(MAX_WORDS_IN_PATH))
            .find_map(|count| Some((count, file_named(&rest[..count].join(" "), scrubber)?)));
        // What follows the script is an argument, even if it names a file.
        let (count, text) = match named.filter(|_| scripts.is_empty()) {
            Some((count, file)) if file.starts_with("/usr") || file.starts_with("/bin") => {
                (count, scrubber.names(&rest[..count].join(" ")))
            }
            Some((count, file)) => {
                let spelt = rest[..count].join(" ");
                let text = match file.starts_with(&scrubber.home) {
                    true => scrubber.names(&spelt),
                    false if spelt.starts_with(['"', '\'']) => {
                        format!("\"{}\"", scrubber.place(&file))
                    }
                    false => scrubber.place(&file),
                };
                scripts.push(file);
                (count, text)
            }
            None if scripts.is_empty() && INTERPRETERS.contains(first) => (1, first.to_string()),
            None => (1, "REMOVED".into()),
        };
        kept.push(text);
        rest = &rest[count..];
    }
    kept.dedup();
    (kept.join(" "), scripts)
}

/// The file that a person meant by this text, whether or not Hermes would find it.
fn file_named(spelt: &str, scrubber: &Scrubber) -> Option<PathBuf> {
    let unquoted = spelt.trim_matches(['"', '\'']).replace("\\ ", " ");
    let in_home =
        ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| unquoted.strip_prefix(prefix));
    let path = in_home.map_or_else(|| PathBuf::from(&unquoted), |rest| scrubber.home.join(rest));
    (path.is_absolute() && !unquoted.contains("..") && path.is_file()).then_some(path)
}
