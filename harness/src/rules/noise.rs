//! What differs between two runs of the same thing. No file is noise by its name.

use std::collections::{HashMap, HashSet};

use super::lab::Trial;
use super::patterns::Patterns;
use super::state::{File, State};
use crate::tree::archive;
use crate::world::{Call, Operation};

#[derive(Default)]
pub struct Noise {
    paths: Patterns,
    /// Of the files that a run makes, which may be gone by its end.
    temporary_paths: Patterns,
    /// The rest is by masked path.
    lines: HashMap<String, Patterns>,
    /// Binary files whose bytes differ.
    opaque: HashSet<String>,
    /// Files that are only added to, mostly with lines that differ.
    logs: HashSet<String>,
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

impl Noise {
    /// Both runs began at `before`.
    pub fn learn(&mut self, before: &State, a: &Trial, b: &Trial) {
        let [paths_a, paths_b] =
            [a, b].map(|trial| Vec::from_iter(trial.state.files.keys().map(String::as_str)));
        self.paths.learn(&paths_a, &paths_b);
        let [made_a, made_b] = [a, b].map(|trial| {
            let made = trial
                .calls
                .iter()
                .filter(|call| matches!(call.operation, Operation::Create | Operation::MakeDir));
            Vec::from_iter(made.map(|call| call.path.as_str()))
        });
        self.temporary_paths.learn(&made_a, &made_b);
        for path in before.changed(&a.state) {
            let Some(file) = a.state.files.get(path) else { continue };
            let renamed = || {
                b.state.files.iter().find(|(other, _)| {
                    !a.state.files.contains_key(*other) && self.paths.are_alike(path, other)
                })
            };
            let other = b.state.files.get(path).or_else(|| Some(renamed()?.1));
            let Some(other) = other.filter(|other| other.content != file.content) else { continue };
            let name = self.mask(path);
            let (Some(text), Some(other_text)) = (file.text(), other.text()) else {
                self.opaque.insert(name);
                continue;
            };
            let patterns = self.lines.entry(name.clone()).or_default();
            patterns.learn(&lines(&text), &lines(&other_text));
            let old = before.files.get(path).and_then(File::text).unwrap_or_default();
            let mut added = lines(text.strip_prefix(&*old).unwrap_or_default());
            added.retain(|line| !line.trim().is_empty());
            let noisy = added.iter().filter(|line| patterns.is_noisy(line)).count();
            let is_rewritten = a.calls.iter().any(|call| {
                call.path == *path
                    && (call.reads
                        || matches!(call.operation, Operation::Truncate | Operation::Rename))
            });
            if 2 * noisy > added.len() && !is_rewritten && !file.is_database() {
                self.logs.insert(name);
            }
        }
    }

    /// With a `*` for each part that differs.
    pub fn mask(&self, path: &str) -> String {
        self.paths.mask(path)
    }

    /// Such as `write ~/.hermes/.config_*.tmp`.
    pub fn name_call(&self, call: &Call) -> String {
        format!("{} {}", call.operation.name(), self.temporary_paths.mask(&call.path))
    }

    pub fn has_random_name(&self, path: &str) -> bool {
        self.paths.is_noisy(path)
    }

    pub fn is_log(&self, path: &str) -> bool {
        self.logs.contains(&self.mask(path))
    }

    pub fn is_opaque(&self, path: &str) -> bool {
        self.opaque.contains(&self.mask(path))
    }

    pub fn is_noisy_line(&self, path: &str, line: &str) -> bool {
        self.lines.get(&self.mask(path)).is_some_and(|patterns| patterns.is_noisy(line))
    }

    /// The text with a `*` for each part that differs.
    pub fn mask_text(&self, path: &str, text: &str) -> String {
        let Some(patterns) = self.lines.get(&self.mask(path)) else { return text.into() };
        lines(text).iter().map(|line| patterns.mask(line)).collect()
    }

    /// Whether the file holds times and ids, and no word besides.
    pub fn is_all_noise(&self, path: &str, file: &File) -> bool {
        let text = file.text().filter(|_| self.lines.contains_key(&self.mask(path)));
        text.is_some_and(|text| !self.mask_text(path, &text).contains(char::is_alphanumeric))
    }

    /// Whether they could be the same file after two clean runs. Modes are not compared.
    pub fn are_alike(&self, path: &str, a: Option<&File>, b: Option<&File>) -> bool {
        let (Some(a), Some(b)) = (a, b) else { return a.is_none() && b.is_none() };
        if a.content == b.content {
            return true;
        } else if self.is_opaque(path) {
            let extent = |file: &File| {
                (
                    file.bytes().is_empty(),
                    archive::members(file.bytes()).map_or(0, |members| members.len()),
                )
            };
            return extent(a) == extent(b);
        }
        let (Some(patterns), Some(a), Some(b)) =
            (self.lines.get(&self.mask(path)), a.text(), b.text())
        else {
            return false;
        };
        let (a, b) = (lines(&a), lines(&b));
        // A line that fits no pattern is new in each run, so it can only be counted.
        let is_alike = |(a, b): (&&str, &&str)| {
            patterns.are_alike(a, b) || patterns.is_passing(a) || patterns.is_passing(b)
        };
        let [stable_a, stable_b] =
            [&a, &b].map(|lines| lines.iter().filter(|line| !patterns.is_noisy(line)));
        (a.len() == b.len() && a.iter().zip(&b).all(is_alike))
            || (patterns.has_passing() && stable_a.eq(stable_b))
    }

    /// The files of `wanted` that nothing in `seen` is like. Logs are left out.
    pub fn unmatched<'s>(&self, wanted: &'s State, seen: &State) -> Vec<&'s String> {
        let mut spare: Vec<_> =
            seen.files.iter().filter(|(path, _)| !wanted.files.contains_key(*path)).collect();
        let mut is_matched = |path: &String, file: &File| {
            if let Some(other) = seen.files.get(path) {
                return self.are_alike(path, Some(file), Some(other));
            }
            let twin = spare.iter().position(|(name, other)| {
                self.paths.are_alike(path, name) && self.are_alike(path, Some(file), Some(other))
            });
            twin.map(|index| spare.swap_remove(index)).is_some() || self.paths.is_passing(path)
        };
        let unmatched = wanted
            .files
            .iter()
            .filter(|(path, file)| !is_matched(path, file) && !self.is_log(path));
        unmatched.map(|(path, _)| path).collect()
    }
}
