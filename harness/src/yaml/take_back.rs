//! Takes lent keys out of a text that may have been edited, or written anew, since.

use super::document::{Mapping, NodeKind, Pair, YamlDocument};
use super::lend::{Added, Addition, FormerText, Loan};
use super::read::Reader;
use super::splice::{self, Splice, line_start, next_line};

impl Loan {
    /// `now` without the lent entries. One whose value was changed is no longer lent, and stays.
    pub fn take_back(&self, now: &str) -> String {
        if let Some(appended) = now.strip_prefix(&self.text) {
            return format!("{}{appended}", self.original);
        }
        let Ok(document) = YamlDocument::parse(now) else { return self.without_pieces(now) };
        let Some(NodeKind::Mapping(root)) = document.nodes.first().map(|root| &root.kind) else {
            return now.into();
        };
        let Removal { mut splices, leaves_nothing } = remove(&document, root, &self.additions);
        if leaves_nothing && self.pieces.iter().all(|(new, _)| now.contains(new)) {
            return self.without_pieces(now);
        } else if leaves_nothing && !root.is_flow {
            splices = vec![Splice { range: document.nodes[0].range.clone(), text: "{}".into() }];
        }
        let result = splice::apply(now, splices);
        // The step may have put an anchor on a lent value.
        if YamlDocument::parse(&result).is_ok() { result } else { now.into() }
    }

    /// Goes by the text alone, where its structure is of no help.
    fn without_pieces(&self, now: &str) -> String {
        self.pieces.iter().fold(now.into(), |text, (new, old)| text.replacen(new, old, 1))
    }
}

struct Removal {
    splices: Vec<Splice>,
    leaves_nothing: bool,
}

fn remove(document: &YamlDocument, mapping: &Mapping, additions: &[Addition]) -> Removal {
    let (mut splices, mut dropped) = (Vec::new(), Vec::new());
    for addition in additions {
        // A program that writes the file anew leaves one entry for a repeated key.
        let named = document.entries_named(&mapping.entries, &addition.key);
        let Some(&entry) = named.get(addition.occurrence).or(named.last()) else { continue };
        let range = document.after_key(entry);
        let is_untouched = addition.written.as_deref() == Some(&document.text[range.clone()]);
        let is_all_lent = match (&addition.content, &document.nodes[entry.value].kind) {
            _ if is_untouched => true,
            (Added::Value(lent), _) => {
                Reader::new(document).value(entry.value, 0).as_ref() == Ok(lent)
            }
            (Added::Section(inner), NodeKind::Mapping(section)) => {
                let removal = remove(document, section, inner);
                let keeps_braces =
                    section.is_flow && matches!(addition.origin, FormerText::Present);
                let is_all_lent = removal.leaves_nothing && !keeps_braces;
                if !is_all_lent {
                    splices.extend(removal.splices);
                }
                is_all_lent
            }
            _ => false,
        };
        match &addition.origin {
            _ if !is_all_lent => {}
            FormerText::Absent => dropped.push(entry.key),
            // A program that writes the file anew keeps no anchors.
            FormerText::Replaced(old) if is_untouched || !old.contains('*') => {
                splices.push(Splice { range, text: old.clone() });
            }
            _ => splices.push(Splice { range, text: ": {}".into() }),
        }
    }
    let is_dropped = |entry: &Pair| dropped.contains(&entry.key);
    let last_kept = mapping.entries.iter().rposition(|entry| !is_dropped(entry));
    let start = |index: usize| document.nodes[mapping.entries[index].key].range.start;
    let end = |index: usize| document.after_key(mapping.entries[index]).end;
    for index in (0..mapping.entries.len()).filter(|&index| is_dropped(&mapping.entries[index])) {
        // An entry of a flow mapping takes one comma with it.
        let range = match last_kept {
            _ if !mapping.is_flow => {
                line_start(document.text, start(index))..next_line(document.text, end(index))
            }
            Some(kept) if index < kept => start(index)..start(index + 1),
            Some(kept) => end(kept)..end(index),
            None => start(0)..end(index),
        };
        splices.push(Splice { range, text: String::new() });
    }
    Removal { splices, leaves_nothing: last_kept.is_none() && !dropped.is_empty() }
}
