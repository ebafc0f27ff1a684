//! Applies checks to an observation.

use std::rc::Rc;

use itertools::Itertools;
use predicates::prelude::{Predicate, predicate};
use serde_json::Value;

use super::check::{Check, Quantity, Segment, Test, list};
use super::fields::Text;
use super::near_miss::{
    holds_loosely, is_meant_for, other_spelling, refuse_misspelt_key, refuse_unfit_name,
};
use super::operand::{Absence, Mismatch, Operand};
use super::vacuity::unexpanded;
use super::values::{are_equal, holds, is_other_type, lines_with};
use crate::outcome::Miss;
use crate::text::{cut, diff, shorten};
use crate::tree::Files;

#[derive(Clone)]
pub struct Judge<'a> {
    /// The step's name or number.
    pub step: String,
    /// As JSON, so that a check's path can be followed through it.
    pub observation: Rc<Value>,
    pub files: &'a dyn Files,
    /// All that a terminal ever showed, which `screen.lacks` is about.
    pub scrollback: Option<&'a str>,
    /// Under `none`, where a check that misses by a hair would pass.
    pub is_negated: bool,
    /// Under `access`, whose paths have their links resolved.
    pub has_real_paths: bool,
}

impl<'a> Judge<'a> {
    pub fn new(step: String, observation: Value, files: &'a dyn Files) -> Self {
        let observation = observation.into();
        Self {
            step,
            observation,
            files,
            scrollback: None,
            is_negated: false,
            has_real_paths: false,
        }
    }

    pub fn misses(&self, checks: &[Check]) -> Vec<Miss> {
        let miss = |check: &Check| {
            let failure = self.apply(check, Operand::of(&self.observation)).err()?;
            Some(Miss {
                step: self.step.clone(),
                check: check.name.clone(),
                id: None,
                line: check.line,
                expected: check.test.expectation(),
                seen: failure.seen,
                text: failure.evidence,
                matched: failure.matched,
                replay: None,
                is_undecided: failure.is_undecided,
            })
        };
        checks.iter().filter_map(miss).collect()
    }

    /// A check that cannot be decided counts only if no other one plainly misses.
    fn all(&self, checks: &[Check], operand: &Operand) -> Result<(), Mismatch> {
        let failures = checks.iter().filter_map(|check| {
            let failure = self.apply(check, operand.clone()).err()?;
            Some(Mismatch {
                seen: format!("{} {}", check.name, failure.seen).trim().into(),
                ..failure
            })
        });
        failures.min_by_key(|failure| failure.is_undecided).map_or(Ok(()), Err)
    }

    fn apply<'o>(&self, check: &'o Check, from: Operand<'o>) -> Result<(), Mismatch> {
        let step = |(operand, above): (Operand<'o>, Option<&Segment>), segment| {
            let is_unset = matches!((&operand, above), (Operand::Missing(Absence::Plain), Some(Segment::Key(key))) if key == "value")
                && matches!(&from, Operand::Value(top) if std::ptr::eq(&**top, &*self.observation));
            let next = match is_unset {
                true => Operand::Missing(Absence::NearMiss(
                    "no `value` at all; set `result`, or check `value.exists`".into(),
                )),
                false => operand.follow(segment, self.files)?,
            };
            Ok::<_, Mismatch>((next, Some(segment)))
        };
        let follow = |path: &'o [Segment]| {
            Ok::<_, Mismatch>(path.iter().try_fold((from.clone(), None), step)?.0)
        };
        let has_real_paths =
            self.has_real_paths || check.path.contains(&Segment::Key("access".into()));
        let judge = Self { has_real_paths, ..self.clone() };
        let mut result = follow(&check.path).and_then(|operand| judge.test(&check.test, &operand));
        if let (Err(failure), Some(Segment::File(path))) = (&mut result, check.path.first())
            && let Some(part) = unexpanded(path)
            && self.files.inspect(path)?.is_none()
        {
            *failure =
                Mismatch::undecided(format!("no such file; `{part}` is not expanded in a path"));
        }
        // What a process printed is what explains how it ended.
        if let (Err(failure), [process @ .., Segment::Key(key)]) = (&mut result, &check.path[..])
            && (key == "exit" || key == "signal")
            && let Ok(Operand::Value(process)) = follow(process)
        {
            failure.evidence = printed(&process);
        }
        // The same goes for the error of a probe that raised one.
        if let (Err(failure), [value @ .., Segment::Key(key)]) = (&mut result, &check.path[..])
            && key == "raised"
            && let Ok(Operand::Value(value)) = follow(value)
        {
            failure.evidence =
                value["error"].as_str().filter(|error| !error.is_empty()).map(String::from);
        }
        result
    }

    fn test(&self, test: &Test, operand: &Operand) -> Result<(), Mismatch> {
        let holds_if = |holds: bool, failure: Mismatch| if holds { Ok(()) } else { Err(failure) };
        match (test, operand) {
            (_, Operand::Missing(Absence::NearMiss(fix)))
                if self.is_negated || matches!(test, Test::Exists(false)) =>
            {
                Err(Mismatch::undecided(fix))
            }
            (Test::Exists(wanted), _) => {
                let exists = operand.exists(self.files)?;
                holds_if(exists == *wanted, Mismatch::seen(exists))
            }
            (Test::Any(alternatives), _) => {
                let failures: Option<Vec<Mismatch>> =
                    alternatives.iter().map(|checks| self.all(checks, operand).err()).collect();
                failures.map_or(Ok(()), |failures| Err(Mismatch::join(failures)))
            }
            (Test::Unchanged(wanted), Operand::File(path)) => {
                let changes = self.files.changes(path)?;
                let unchanged = changes.is_empty();
                let failure = Mismatch::seen(unchanged).with(cut(changes, 20).join("\n"));
                holds_if(unchanged == *wanted, failure)
            }
            (Test::SameAs(other), Operand::File(path)) => {
                match self.files.difference(other, path)? {
                    Some(difference) => Err(Mismatch::seen("other contents").with(difference)),
                    None => Ok(()),
                }
            }
            (Test::Only(wanted), Operand::File(path)) => {
                let children = self.files.inspect(path)?.and_then(|info| info.children);
                let children = children.ok_or_else(|| Mismatch::seen("no folder"))?;
                let mut wanted = wanted.clone();
                wanted.sort();
                let holds = predicate::eq(&wanted).eval(&children);
                holds_if(holds, Mismatch::seen(Value::from(children)))
            }
            (test, _) => {
                let value = operand.value(self.files)?;
                if let (Operand::File(_), Value::Array(names)) = (operand, &*value) {
                    refuse_unfit_name(test, names)?;
                }
                self.test_value(test, &value)?;
                let is_screen = std::ptr::eq(&*value, &self.observation["screen"]);
                match self.scrollback.filter(|_| is_screen && matches!(test, Test::Lacks(..))) {
                    Some(shown) => self.test_value(test, &shown.into()),
                    None => Ok(()),
                }
            }
        }
    }

    /// Whether a check against them would miss only by a near miss, such as a last line end.
    fn are_alike(&self, written: &Value, seen: &Value) -> bool {
        let Some((text, other)) = written.as_str().zip(seen.as_str()) else {
            return are_equal(written, seen);
        };
        text.trim_end_matches(['\r', '\n']) == other.trim_end_matches(['\r', '\n'])
            || (self.has_real_paths && self.files.real_name(text) == other)
            || (self.is_negated && is_meant_for(text, other))
    }

    /// The needles that are, or are not, in a text, a list or the keys of a table.
    fn select<'n>(
        &self,
        needles: &'n [Value],
        value: &Value,
        kind: Text,
        present: bool,
    ) -> Result<Vec<&'n Value>, Mismatch> {
        let mut selected = Vec::new();
        for needle in needles {
            let real = needle.as_str().filter(|path| {
                self.has_real_paths && value.is_array() && path.starts_with(['~', '/'])
            });
            let is_in = holds(value, needle, kind)?
                || real.map_or(Ok(false), |path| {
                    holds(value, &self.files.real_name(path).into(), kind)
                })?;
            // It is `lacks` that would pass, or `contains` under `none`.
            let unwanted = needle.as_str().filter(|_| !is_in && present != self.is_negated);
            let is_in = is_in || unwanted.is_some_and(|needle| holds_loosely(value, needle, kind));
            if let Some(fix) = unwanted.and_then(|key| other_spelling(value, key)) {
                return Err(Mismatch::undecided(fix));
            }
            selected.extend((is_in == present).then_some(needle));
        }
        Ok(selected)
    }

    fn test_value(&self, test: &Test, value: &Value) -> Result<(), Mismatch> {
        let within = || value.as_str().map_or_else(|| format!("{value:#}"), String::from);
        match (test, value) {
            (Test::Is(wanted), _) if are_equal(wanted, value) => Ok(()),
            (Test::Is(wanted), _) if self.is_negated && self.are_alike(wanted, value) => Ok(()),
            (Test::Is(Value::String(wanted)), Value::String(text))
                if text.trim().contains('\n') =>
            {
                Err(Mismatch::seen(value).with(diff(wanted, text, ["expected", "seen"])))
            }
            (Test::Not(unwanted), _) if is_other_type(unwanted, value) => {
                Err(Mismatch::undecided(format!("{value}, which could never equal {unwanted}")))
            }
            (Test::Not(unwanted), _) if !self.are_alike(unwanted, value) => Ok(()),
            (Test::Is(_) | Test::Not(_), _) => Err(Mismatch::seen(value)),
            (Test::Matches(pattern), Value::String(text)) if pattern.is_match(text) => Ok(()),
            (Test::Matches(_), Value::String(_)) => Err(Mismatch::seen("no match").with(within())),
            (Test::Contains(needles, kind), _) => {
                // A folder that was read is not a file in it that was.
                let kind = if *kind == Text::Path { Text::Name } else { *kind };
                match self.select(needles, value, kind, false)?[..] {
                    [] => Ok(()),
                    ref missing => {
                        let seen = format!("no {}", list(missing.iter().copied()));
                        Err(Mismatch::seen(seen).with(within()))
                    }
                }
            }
            (Test::Lacks(needles, kind), _) => {
                match self.select(needles, value, *kind, true)?[..] {
                    [] => Ok(()),
                    ref found => {
                        let lines = lines_with(found, value);
                        let evidence = if lines.is_empty() {
                            within()
                        } else {
                            cut(lines.clone(), 10).join("\n")
                        };
                        let failure = Mismatch::seen(list(found.iter().copied())).with(evidence);
                        Err(Mismatch { matched: lines.into_iter().next(), ..failure })
                    }
                }
            }
            (Test::Items(quantity, checks), Value::Array(items)) => {
                let is_negated = self.is_negated != (*quantity == Quantity::None);
                Self { is_negated, ..self.clone() }.test_items(*quantity, checks, items)
            }
            (Test::Items(..), _) => Err(Mismatch::wrong_type(value, "a list")),
            _ => Err(Mismatch::wrong_type(value, "a text")),
        }
    }

    fn test_items(
        &self,
        quantity: Quantity,
        checks: &[Check],
        items: &[Value],
    ) -> Result<(), Mismatch> {
        let results: Vec<_> =
            items.iter().map(|item| self.all(checks, &Operand::of(item))).collect();
        if quantity == Quantity::Some && results.iter().any(Result::is_ok) {
            return Ok(());
        }
        let numbered = || results.iter().enumerate();
        let undecided = numbered().find_map(|(index, result)| {
            Some((index, result.as_ref().err().filter(|failure| failure.is_undecided)?))
        });
        if let Some((index, failure)) = undecided {
            return Err(Mismatch::undecided(format!("in item {index}, {}", failure.seen)));
        }
        let offenders: Vec<_> = match quantity {
            Quantity::Some => {
                let distance = |item: &&Value| {
                    checks
                        .iter()
                        .filter(|check| self.apply(check, Operand::of(item)).is_err())
                        .count()
                };
                // The nearest come first, since a long list is cut.
                let nearest = items
                    .iter()
                    .sorted_by_cached_key(distance)
                    .map(|item| shorten(&item.to_string(), 600));
                return Err(Mismatch::seen("no such item").with(cut(nearest, 20).join("\n")));
            }
            // Else a typo in what fills the list would pass for ever.
            Quantity::Each if items.is_empty() => return Err(Mismatch::seen("no items")),
            Quantity::Each => numbered().filter(|(_, result)| result.is_err()).collect(),
            Quantity::None => numbered().filter(|(_, result)| result.is_ok()).collect(),
        };
        if offenders.is_empty() {
            let items = Vec::from_iter(items);
            return checks.iter().try_for_each(|check| refuse_misspelt_key(check, &items));
        }
        let explain = |(index, result): &(usize, &Result<(), Mismatch>)| match result {
            Ok(()) => format!("item {index} is like that"),
            Err(failure) => format!("item {index}: {}", shorten(&failure.seen, 300)),
        };
        let seen = cut(offenders.iter().map(|(index, _)| items[*index].to_string()), 3).join(", ");
        Err(Mismatch::seen(seen).with(cut(offenders.iter().map(explain), 10).join("\n")))
    }
}

/// What a process printed, or else what the actions of a race did.
fn printed(process: &Value) -> Option<String> {
    let own = ["stderr", "stdout", "screen"].into_iter().find_map(|field| {
        let text = process[field].as_str().filter(|text| !text.trim().is_empty())?;
        Some(format!("{field}: {text}"))
    });
    let mut actors = process["actors"].as_object().into_iter().flatten();
    own.or_else(|| {
        let (name, actor) = actors.find(|(_, actor)| actor["exit"] != 0)?;
        Some(format!("{name}.{}", printed(actor)?))
    })
}
