//! Makes one document for each case: the top level, with the case's keys laid over it.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::format::CaseTable;
use super::shapes::At;
use crate::error::{Mistake, suggest};

const CONTENT_KEYS: [&str; 4] = ["text", "link", "dir", "copy"];

pub struct Overlay<'i> {
    pub name: At<String>,
    pub keys: DeTable<'i>,
}

/// Takes the `[[case]]` tables out of a document.
pub fn take_cases<'i>(document: &mut DeTable<'i>) -> Result<Vec<Overlay<'i>>, Mistake> {
    let Some(cases) = document.remove("case") else {
        return Ok(Vec::new());
    };
    let wrong_shape =
        |span| Mistake::new(span, "cases are a list of tables", "begin each with [[case]]");
    let list = cases.get_ref().as_array().ok_or_else(|| wrong_shape(cases.span()))?;
    let mut overlays = Vec::new();
    for case in list {
        let mut keys = case.get_ref().as_table().ok_or_else(|| wrong_shape(case.span()))?.clone();
        let name = CaseTable::deserialize(ValueDeserializer::from(case.clone()))?.name;
        keys.remove("name");
        overlays.push(Overlay { name, keys });
    }
    check_names(overlays.iter().map(|overlay| &overlay.name))?;
    Ok(overlays)
}

/// The names of cases and rows end up in file names and on command lines.
pub fn check_names<'n>(names: impl IntoIterator<Item = &'n At<String>>) -> Result<(), Mistake> {
    let mut taken = std::collections::HashSet::new();
    for name in names {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_. +".contains(c));
        if !is_plain || name.is_empty() || name.len() > 80 || name.starts_with(['.', '-']) {
            return Err(
                name.mistake("this cannot be a name", "use up to 80 letters, digits, `-` and `_`")
            );
        } else if !taken.insert(&name.value) {
            return Err(
                name.mistake(format!("`{}` is taken", name.value), "give each a name of its own")
            );
        }
    }
    Ok(())
}

/// Also drops the steps that are for other cases.
pub fn apply<'i>(
    document: &DeTable<'i>,
    case: Option<&Overlay<'i>>,
    all: &[Overlay<'i>],
) -> Result<DeTable<'i>, Mistake> {
    let mut document = document.clone();
    if let Some(case) = case {
        let own = case.keys.get("step").and_then(|steps| steps.get_ref().as_array());
        if let Some(cases) = own.into_iter().flatten().find_map(|step| step.get_ref().get("cases"))
        {
            return Err(Mistake::new(
                cases.span(),
                "a case's own step runs only in that case",
                "remove `cases`",
            ));
        }
        merge(&mut document, &case.keys, &mut Vec::new())?;
    }
    if let Some(DeValue::Array(steps)) = document.get_mut("step").map(Spanned::get_mut) {
        let mut kept = Vec::new();
        for step in steps.iter() {
            if runs_in(step.get_ref(), case, all)? {
                kept.push(step.clone());
            }
        }
        *steps = kept.into_iter().collect();
    }
    Ok(document)
}

fn runs_in(step: &DeValue, case: Option<&Overlay>, all: &[Overlay]) -> Result<bool, Mistake> {
    let Some(cases) = step.get("cases") else {
        return Ok(true);
    };
    let names = Vec::<At<String>>::deserialize(ValueDeserializer::from(cases.clone()))?;
    let known = || all.iter().map(|overlay| &overlay.name.value);
    if let Some(name) = names.iter().find(|name| !known().any(|known| *known == name.value)) {
        return Err(name.unknown("case", known()));
    } else if names.is_empty() {
        return Err(Mistake::new(
            cases.span(),
            "this step would never run",
            "name a case, or remove `cases`",
        ));
    }
    Ok(case.is_some_and(|case| names.iter().any(|name| name.value == case.name.value)))
}

fn merge<'i>(
    base: &mut DeTable<'i>,
    over: &DeTable<'i>,
    path: &mut Vec<String>,
) -> Result<(), Mistake> {
    let path_is = |pattern: &[&str]| {
        path.len() == pattern.len()
            && path.iter().zip(pattern).all(|(key, wanted)| *wanted == "*" || key == wanted)
    };
    let is_file = path_is(&["files", "*"]) || path_is(&["profiles", "*", "files", "*"]);
    let replaces_whole = path_is(&["vars"]);
    if is_file && CONTENT_KEYS.iter().any(|key| over.contains_key(*key)) {
        for key in CONTENT_KEYS {
            base.remove(key);
        }
    }
    let has_files = path_is(&["files"]) || path_is(&["profiles", "*", "files"]);
    for (key, value) in over {
        if has_files
            && value.get_ref().as_bool() == Some(false)
            && !base.contains_key(key.get_ref().as_ref())
        {
            let help = format!(
                "spell it as the top level does; {}",
                suggest(key.get_ref(), base.keys().map(Spanned::get_ref))
            );
            return Err(Mistake::new(
                key.span(),
                "the top level has no such file to leave out",
                help,
            ));
        } else if value.get_ref().is_table()
            && !replaces_whole
            && !base.contains_key(key.get_ref().as_ref())
        {
            base.insert(
                key.clone(),
                Spanned::new(value.span(), DeValue::Table(DeTable::default())),
            );
        }
        match (base.get_mut(key.get_ref().as_ref()).map(Spanned::get_mut), value.get_ref()) {
            (Some(DeValue::Table(below)), DeValue::Table(above)) if !replaces_whole => {
                path.push(key.get_ref().to_string());
                merge(below, above, path)?;
                path.pop();
            }
            (Some(DeValue::Array(common)), DeValue::Array(own))
                if path.is_empty() && key.get_ref() == "step" =>
            {
                own.iter().for_each(|step| common.push(step.clone()));
            }
            _ => {
                base.remove(key.get_ref().as_ref());
                base.insert(key.clone(), value.clone());
            }
        }
    }
    Ok(())
}
