//! Reads a probe's `args`, and holds them against the types that the probe declares.

use serde_json::{Map, Value};

use super::context::Context;
use super::shapes::{At, Node, Table};
use crate::error::{Mistake, nearest};
use crate::hermes::annotation::{Annotation, Parameter};
use crate::hermes::bridge;
use crate::oracle::{Check, Checks, Leaf, Segment, Test};

const WHERE_TO_LOOK: &str =
    "`hermes-sim list probes` shows what there is, and CHANGELOG.md what replaces a removed one";

/// Lays each table of arguments over the one before. If they must be `complete`, a missing one is
/// reported there.
pub(super) fn probe_args(
    name: &At<String>,
    layers: &[Option<&At<Node>>],
    complete: Option<&At<String>>,
) -> Result<Value, Mistake> {
    let probe = bridge::find(name).ok_or_else(|| {
        let near = nearest(name, bridge::probes().iter().map(|probe| &probe.name));
        let guess = near.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
        let help = guess + WHERE_TO_LOOK;
        name.mistake(format!("unknown probe `{}`", name.value), help)
    })?;
    let mut args = Map::new();
    for layer in layers.iter().flatten() {
        let Node::Table(table) = &layer.value else {
            return Err(layer.mistake("a probe's `args` are a table", "write args.NAME = ..."));
        };
        check_keys(table, &probe.parameters)?;
        args.extend(table.0.iter().map(|(key, value)| (key.value.clone(), value.to_json())));
    }
    let missing =
        probe.parameters.iter().find(|one| one.is_required && !args.contains_key(&one.name));
    match (missing, complete) {
        (Some(missing), Some(place)) => Err(place.mistake(
            format!("the probe `{}` needs `{}`", probe.name, missing.name),
            format!("add args.{} = ...", missing.name),
        )),
        _ => Ok(args.into()),
    }
}

fn check_keys(table: &Table<At<Node>>, parameters: &[Parameter]) -> Result<(), Mistake> {
    table.0.iter().try_for_each(|(key, value)| {
        match parameters.iter().find(|one| one.name == key.value) {
            Some(parameter) if parameter.is_required && is_empty_list(value) => {
                Err(value
                    .mistake("with an empty list, the probe would try nothing", "give an item"))
            }
            Some(parameter) => check(value, &parameter.annotation),
            None => Err(key.unknown("argument", parameters.iter().map(|one| &one.name))),
        }
    })
}

fn is_empty_list(node: &Node) -> bool {
    matches!(node, Node::List(items) if items.is_empty())
}

fn check(node: &At<Node>, wanted: &Annotation) -> Result<(), Mistake> {
    let options = match wanted {
        Annotation::Either(options) => options.as_slice(),
        one => std::slice::from_ref(one),
    };
    let outcomes = options.iter().filter_map(|option| check_one(node, option));
    // Of several kinds of table, the one that fitted longest is the one that was meant.
    let progress = |outcome: &Result<(), Mistake>| {
        outcome.as_ref().map_or_else(|mistake| mistake.span.start, |()| usize::MAX)
    };
    outcomes.rev().max_by_key(progress).unwrap_or_else(|| {
        Err(node.mistake("the probe does not take this value", format!("write {wanted}")))
    })
}

/// `None` if the value is of another kind altogether.
fn check_one(node: &At<Node>, wanted: &Annotation) -> Option<Result<(), Mistake>> {
    Some(match (wanted, &node.value) {
        (Annotation::Any, _)
        | (Annotation::Flag, Node::Plain(Value::Bool(_)))
        | (Annotation::Number, Node::Plain(Value::Number(_)))
        | (Annotation::Text, Node::Plain(Value::String(_))) => Ok(()),
        (Annotation::Integer, Node::Plain(value)) if value.is_i64() => Ok(()),
        (Annotation::Word(word), Node::Plain(value)) if value == word => Ok(()),
        (Annotation::List(kind), Node::List(items)) => {
            items.iter().try_for_each(|item| check(item, kind))
        }
        (Annotation::Table(kind), Node::Table(table)) => {
            table.0.iter().try_for_each(|(_, item)| check(item, kind))
        }
        (Annotation::Record(keys), Node::Table(table)) => check_keys(table, keys),
        _ => return None,
    })
}

/// An exception is no answer, so a probe that hands one over must raise none unless a check asks.
pub(super) fn require_no_exception(checks: &mut Checks, probe: &At<String>, context: &Context) {
    let [value, raised] = ["value", "raised"];
    let can_raise = bridge::find(probe)
        .is_some_and(|probe| probe.fields.iter().any(|(name, _)| name == raised));
    let is_asked =
        Leaf::all(checks.all()).iter().find_map(|leaf| leaf.below(value)?.below(raised)).is_some();
    if can_raise && !is_asked {
        checks.require.push(Check {
            name: format!("{value}.{raised}"),
            line: context.line(&probe.span),
            path: [value, raised].map(|key| Segment::Key(key.into())).into(),
            test: Test::Is("".into()),
        });
    }
}
