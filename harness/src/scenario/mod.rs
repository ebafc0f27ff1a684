//! A file becomes a checked [`Scenario`], which has a [`Template`] for each case. Starts no process.
//!
//! A template is read once on loading, with stand-in facts, so that every mistake shows before
//! anything runs. Only its outline is kept. Bound to a machine's own facts it becomes a [`Case`].

mod case;
mod checks;
mod clock;
mod command;
mod context;
mod dialogue;
mod facts;
mod format;
mod interference;
mod kept;
mod known;
mod literal;
mod live;
mod misplaced_keys;
mod mounts;
mod overlay;
pub mod placeholder;
mod probe_args;
mod rules;
mod running;
mod schema;
mod setup;
mod shapes;
mod step;
mod step_table;
mod unused;
pub mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use toml::de::DeTable;

use crate::error::{Error, Mistake, Result};
use crate::machine::HomeKind;
pub use case::{Case, Outline, Subject};
pub use context::Surroundings;
pub use dialogue::DialogueTurn;
pub use facts::Facts;
pub use format::ExamineTable;
pub use known::{BrokenKind, Cause, Known};
pub use live::read_keys;
use overlay::Overlay;
pub use schema::{json_schema, schema};
pub use step::{Action, Row, Step};
pub use step_table::is_action;

const MAX_CASES: usize = 500;
/// Of a case's title, sources and tags, which stay in memory for every case.
const MAX_LABEL_BYTES: usize = 64 << 10;

#[derive(Debug)]
struct Source {
    /// For messages.
    file: String,
    text: String,
    surroundings: Option<Surroundings>,
    host_names: Vec<String>,
}

/// One case of a scenario, with its placeholders still in it.
#[derive(Clone, Debug)]
pub struct Template {
    source: Arc<Source>,
    index: usize,
    pub name: Option<String>,
    /// `None` if the scenario has no `homes`.
    pub home_kind: Option<HomeKind>,
    pub outline: Outline,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    /// For messages.
    pub file: String,
    pub cases: Vec<Template>,
}

impl Scenario {
    pub fn parse(
        name: String,
        file: String,
        text: String,
        surroundings: Option<Surroundings>,
        host_names: &[String],
    ) -> Result<Self> {
        let source = Arc::new(Source {
            file: file.clone(),
            text,
            surroundings,
            host_names: host_names.into(),
        });
        let cases = templates(&source).map_err(|mistake| source.locate(mistake))?;
        Ok(Self { name, file, cases })
    }

    pub fn title(&self) -> &str {
        self.cases.first().map_or("", |case| &case.outline.title)
    }

    /// Those of all its cases and rows.
    pub fn sources(&self) -> Vec<&String> {
        let outlines = self.cases.iter().map(|case| &case.outline);
        let of_rows = outlines
            .clone()
            .flat_map(|outline| &outline.subjects)
            .flat_map(|subject| &subject.sources);
        outlines.flat_map(|outline| &outline.sources).chain(of_rows).collect()
    }
}

impl Template {
    /// The whole file, as it is written.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    pub fn bind(&self, facts: &Facts) -> Result<Case> {
        let read = || {
            let (top, overlays) = self.source.split()?;
            let overlay = overlays.get(self.index);
            let document = overlay::apply(&top, overlay, &overlays)?;
            let reading = case::read(&self.source, &document, self.home_kind, facts)?;
            facts.release.iter().try_for_each(|release| reading.check_covers(release))?;
            Ok(reading)
        };
        read().map(|reading| reading.case).map_err(|mistake| self.source.locate(mistake))
    }
}

fn templates(source: &Arc<Source>) -> Result<Vec<Template>, Mistake> {
    let (top, overlays) = source.split()?;
    let cases: Vec<_> =
        if overlays.is_empty() { vec![None] } else { overlays.iter().map(Some).collect() };
    let (mut templates, mut used_vars) = (Vec::new(), BTreeSet::new());
    for (index, overlay) in cases.into_iter().enumerate() {
        let document = overlay::apply(&top, overlay, &overlays)?;
        let facts = Facts::stand_in(&case::names(&document, "stubs"));
        let has_homes = document.contains_key("homes");
        let homes =
            if has_homes { case::read(source, &document, None, &facts)?.homes } else { Vec::new() };
        let kinds =
            if homes.is_empty() { vec![None] } else { homes.into_iter().map(Some).collect() };
        for home_kind in kinds {
            let reading = case::read(source, &document, home_kind, &facts)?;
            let place = overlay.map(|overlay| overlay.name.span.clone());
            reading.check_expectations(source, place.clone())?;
            check_labels(&reading.outline, place)?;
            used_vars.extend(reading.used_vars);
            let name = overlay.map(|overlay| overlay.name.value.clone());
            templates.push(Template {
                source: Arc::clone(source),
                index,
                name,
                home_kind,
                outline: reading.outline,
            });
        }
    }
    let owners = overlays.iter().map(|overlay| &overlay.keys).chain([&top]);
    owners.clone().try_for_each(|owner| unused::vars(owner, &used_vars))?;
    unused::known(owners, templates.iter().map(|template| &template.outline))?;
    Ok(templates)
}

fn check_labels(outline: &Outline, place: Option<std::ops::Range<usize>>) -> Result<(), Mistake> {
    let labels = outline.sources.iter().chain(&outline.tags).chain([&outline.title]);
    if labels.map(String::len).sum::<usize>() > MAX_LABEL_BYTES {
        let message =
            format!("the title, sources and tags are longer than {} KiB", MAX_LABEL_BYTES >> 10);
        return Err(Mistake::new(place.unwrap_or_default(), message, "move the text to `about`"));
    }
    Ok(())
}

impl Source {
    /// The top level, and the cases.
    fn split(&self) -> Result<(DeTable<'_>, Vec<Overlay<'_>>), Mistake> {
        let mut top = DeTable::parse(&self.text)?.into_inner();
        let overlays = overlay::take_cases(&mut top)?;
        if let Some(extra) = overlays.get(MAX_CASES) {
            let message = format!("a scenario can have at most {MAX_CASES} cases");
            return Err(extra.name.mistake(message, "split it, or use a table of rows"));
        }
        Ok((top, overlays))
    }

    fn locate(&self, mut mistake: Mistake) -> Error {
        let key = self.text.get(mistake.span.clone()).unwrap_or_default();
        match mistake.unknown.as_deref() {
            Some((kind, _)) if kind == "key" && misplaced_keys::is_top_level(key) => {
                mistake.help = misplaced_keys::help(key)
            }
            // Point at the placeholder itself, which may be many lines into its string.
            Some((kind, name)) if kind == "placeholder" => {
                mistake.span.start += key.find(&format!("{{{{{name}")).unwrap_or(0)
            }
            _ => {}
        }
        mistake.in_file(&self.file, &self.text)
    }
}

#[cfg(test)]
mod tests;
