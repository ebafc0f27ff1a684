//! In TOML, a top-level key that is written below a `[table]` belongs to that table.

use toml::de::DeTable;

use crate::error::Mistake;

/// Whether it is one of the keys that stand above the first table, and so can slip under one.
pub fn is_top_level(key: &str) -> bool {
    let schema = schemars::schema_for!(super::format::ScenarioFile).to_value();
    let field = &schema["properties"][key];
    !field.is_null() && field["type"] != "object" && !["step", "case", "known"].contains(&key)
}

pub fn help(key: &str) -> String {
    format!(
        "`{key}` is a top-level key that has slipped under a table; move it above the first [table]"
    )
}

/// These tables take keys of any name, so a slipped one would pass unnoticed.
pub fn refuse(document: &DeTable) -> Result<(), Mistake> {
    let profiles = document.get("profiles").and_then(|profiles| profiles.get_ref().as_table());
    let below = profiles.into_iter().flat_map(|profiles| profiles.values());
    let below = below.flat_map(|profile| ["config", "files"].map(|key| profile.get_ref().get(key)));
    let open =
        ["env", "files", "vars"].map(|key| document.get(key)).into_iter().chain(below).flatten();
    let mut keys =
        open.filter_map(|table| table.get_ref().as_table()).flat_map(|table| table.keys());
    let slipped = |key: &str| {
        let is_distinctive = ["hosts", "sticky", "title", "needs", "known"].contains(&key);
        is_distinctive && !document.contains_key(key)
    };
    match keys.find(|key| slipped(key.get_ref())) {
        Some(key) => Err(Mistake::new(
            key.span(),
            format!("`{}` has no effect here", key.get_ref()),
            help(key.get_ref()),
        )),
        None => Ok(()),
    }
}
