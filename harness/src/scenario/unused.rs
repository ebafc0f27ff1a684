//! Finds the vars and `known` entries that nothing uses. Each is a slip that a run would not show.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use toml::de::DeTable;

use super::case::{Outline, table};
use super::shapes::At;
use crate::error::{Mistake, nearest};

/// Refuses a var that this table sets and that is not among `used`.
pub fn vars(owner: &DeTable, used: &BTreeSet<String>) -> Result<(), Mistake> {
    let Some(name) = first_unused(&table(owner, "vars"), "", used) else { return Ok(()) };
    let help = nearest(&name, used).map_or_else(
        || format!("use it as {{{{{}}}}}, or remove it", name.value),
        |meant| format!("did you mean `{meant}`? If not, remove it"),
    );
    Err(name.mistake(format!("nothing uses the var `{}`", name.value), help))
}

fn first_unused(vars: &DeTable, prefix: &str, used: &BTreeSet<String>) -> Option<At<String>> {
    vars.iter().find_map(|(key, value)| {
        let name = format!("{prefix}{}", key.get_ref());
        let is_used_in_part = used.iter().any(|used| used.starts_with(&format!("{name}.")));
        match value.get_ref().as_table() {
            _ if used.contains(&name) => None,
            Some(below) if is_used_in_part => first_unused(below, &format!("{name}."), used),
            _ => Some(At { value: name, span: key.span() }),
        }
    })
}

/// Refuses an entry that every case or row replaces, and a host that no case runs on.
pub fn known<'o, 'i: 'o>(
    owners: impl IntoIterator<Item = &'o DeTable<'i>>,
    outlines: impl IntoIterator<Item = &'o Outline>,
) -> Result<(), Mistake> {
    let mut places = HashMap::<Range<usize>, bool>::new();
    for outline in outlines {
        for (place, is_used) in
            outline.subjects.iter().flat_map(|subject| subject.known.places(&outline.hosts))
        {
            *places.entry(place).or_default() |= is_used;
        }
    }
    if let Some((host, _)) =
        places.iter().filter(|(_, is_used)| !**is_used).min_by_key(|(place, _)| place.start)
    {
        let help = "add it to `hosts` or `homes`, or remove it here";
        return Err(Mistake::new(
            host.clone(),
            "`known` names a host or home that this never runs on",
            help,
        ));
    }
    for known in owners.into_iter().map(|owner| table(owner, "known")) {
        let lists = ["broken", "absent"].into_iter().filter_map(|key| known.get(key));
        // A placeholder may stand for an empty list, which says that nothing is known.
        let mut entries = lists.filter(|list| {
            let (text, items) = (list.get_ref().as_str(), list.get_ref().as_array());
            !text.is_some_and(|text| text.contains("{{"))
                && !items.is_some_and(|items| items.is_empty())
        });
        if let Some(list) = entries.find(|list| !places.contains_key(&list.span())) {
            return Err(Mistake::new(
                list.span(),
                "every case or row replaces this, so nothing uses it",
                "remove it",
            ));
        }
    }
    Ok(())
}
