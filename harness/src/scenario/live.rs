//! Reads a scenario whose steps come one at a time, as a test in another language sends them.
//! Both parts go through the same loader as a file, so a mistake gets the same words.

use std::sync::Arc;

use serde_json::{Map, Value};
use toml::de::DeTable;

use super::step_table::WrittenStep;
use super::{Case, Facts, Known, Source, Step, Surroundings, Template, case};
use crate::error::{Error, Mistake, Result};

/// The keys that make a file into many runs, or judge it as a whole.
const NOT_FOR_ONE_WORLD: [&str; 4] = ["step", "case", "known", "snapshot"];

/// A scenario's keys, without its steps. They must describe exactly one world.
pub fn read_keys(
    mut keys: Map<String, Value>,
    surroundings: Surroundings,
    host_names: &[String],
) -> Result<Template> {
    if let Some(key) = NOT_FOR_ONE_WORLD.iter().find(|key| keys.contains_key(**key)) {
        return Err(Error::input(format!(
            "`{key}` has no place in a world\nhelp: call the world's methods, and assert on what they give"
        )));
    }
    keys.entry("title").or_insert("".into());
    let (file, text) = ("the world".into(), to_toml(keys.into())?);
    let source = Arc::new(Source {
        file,
        text,
        surroundings: Some(surroundings),
        host_names: host_names.into(),
    });
    let read = || {
        let document = DeTable::parse(&source.text)?.into_inner();
        let facts = Facts::stand_in(&case::names(&document, "stubs"));
        let homes = case::read(&source, &document, None, &facts)?.homes;
        let outline = case::read(&source, &document, homes.first().copied(), &facts)?.outline;
        if homes.len() > 1 || outline.hosts.len() > 1 {
            return Err(Mistake::new(
                0..0,
                "a world has one host and one kind of home",
                "name one, and parametrize the test over the others",
            ));
        }
        Ok((homes.first().copied(), outline))
    };
    let (home_kind, outline) = read().map_err(in_words)?;
    Ok(Template { source: Arc::clone(&source), index: 0, name: None, home_kind, outline })
}

impl Template {
    /// The step that follows `earlier`, on the machine of this case.
    pub fn read_step(
        &self,
        keys: Value,
        facts: &Facts,
        bound: &Case,
        earlier: &[Step],
    ) -> Result<Step> {
        let text = to_toml(serde_json::json!({ "step": keys }))?;
        let read = || {
            let (top, document) = (
                DeTable::parse(&self.source.text)?.into_inner(),
                DeTable::parse(&text)?.into_inner(),
            );
            let (expanded, mut context, _) =
                case::expand(&self.source, &top, document, self.home_kind, facts)?;
            context.set_up = bound.spec.files.iter().map(|file| file.path.clone()).collect();
            let step = expanded
                .get("step")
                .ok_or_else(|| Mistake::new(0..0, "this step is empty", "give it an action"))?;
            Step::read(&WrittenStep::read(step)?, earlier, &Known::default(), &context)
        };
        read().map_err(in_words)
    }
}

/// The text that it points into is ours, and would mean nothing to the caller.
fn in_words(mistake: Mistake) -> Error {
    Error::input(format!("{}\nhelp: {}", mistake.message, mistake.help))
}

fn to_toml(keys: Value) -> Result<String> {
    toml::to_string(&keys).map_err(|error| Error::input(format!("a scenario cannot hold this: {error}\nhelp: leave out None, or write False to unset a variable")))
}
