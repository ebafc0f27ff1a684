//! Applies checks to an observation.

mod subject;

use predicates::prelude::{Predicate, predicate};
use serde_json::Value;

use crate::outcome::{Miss, Observation};
use crate::scenario::check::{Check, Quantity, Test};
use crate::text::cut;
use crate::tree::Files;
use subject::Subject;

pub struct Judge<'a> {
    pub step: String,
    pub files: &'a dyn Files,
}

/// What was seen in place of the expected, and the text in which it was sought.
struct Seen(String, Option<String>);

impl From<String> for Seen {
    fn from(seen: String) -> Self {
        Self(seen, None)
    }
}

impl Judge<'_> {
    pub fn misses(&self, checks: &[Check], observation: &Observation) -> Vec<Miss> {
        let miss = |check: &Check| {
            let Seen(seen, text) = self.apply(check, Subject::Fields(observation)).err()?;
            let expected = expectation(&check.test);
            Some(Miss {
                step: self.step.clone(),
                check: check.name.clone(),
                line: check.line,
                expected,
                seen,
                text,
            })
        };
        checks.iter().filter_map(miss).collect()
    }

    fn all(&self, checks: &[Check], subject: &Subject) -> Result<(), Seen> {
        checks.iter().try_for_each(|check| {
            self.apply(check, subject.clone()).map_err(|Seen(seen, text)| {
                Seen(format!("{} {seen}", check.name).trim().into(), text)
            })
        })
    }

    fn apply(&self, check: &Check, from: Subject) -> Result<(), Seen> {
        let subject = check
            .path
            .iter()
            .try_fold(from, |subject, segment| subject.follow(segment, self.files))?;
        let holds_if =
            |holds: bool, seen: String| if holds { Ok(()) } else { Err(Seen::from(seen)) };
        let described = |error: std::io::Error| error.to_string();
        match (&check.test, &subject) {
            (Test::Exists(wanted), _) => {
                let exists = subject.exists(self.files)?;
                holds_if(exists == *wanted, exists.to_string())
            }
            (Test::Any(alternatives), _) => {
                let results: Option<Vec<Seen>> =
                    alternatives.iter().map(|checks| self.all(checks, &subject).err()).collect();
                results.map_or(Ok(()), |all| {
                    Err(all.into_iter().map(|seen| seen.0).collect::<Vec<_>>().join("; ").into())
                })
            }
            (Test::Unchanged(wanted), Subject::File(path)) => {
                let unchanged = self.files.is_unchanged(path).map_err(described)?;
                holds_if(unchanged == *wanted, unchanged.to_string())
            }
            (Test::SameAs(other), Subject::File(path)) => holds_if(
                self.files.are_same(path, other).map_err(described)?,
                "other contents".into(),
            ),
            (Test::Only(wanted), Subject::File(path)) => {
                let children =
                    self.files.inspect(path).map_err(described)?.and_then(|info| info.children);
                let children = children.ok_or_else(|| "no folder".to_owned())?;
                let mut wanted = wanted.clone();
                wanted.sort();
                holds_if(
                    predicate::eq(&wanted).eval(&children),
                    Value::from(children.clone()).to_string(),
                )
            }
            (test, _) => self.test_value(test, &*subject.value(self.files)?),
        }
    }

    fn test_value(&self, test: &Test, value: &Value) -> Result<(), Seen> {
        let within = || Some(value.as_str().map_or_else(|| format!("{value:#}"), String::from));
        match (test, value) {
            (Test::Is(wanted), _) if predicate::eq(wanted).eval(value) => Ok(()),
            (Test::Not(unwanted), _) if predicate::ne(unwanted).eval(value) => Ok(()),
            (Test::Matches(pattern), Value::String(text)) if pattern.is_match(text) => Ok(()),
            (Test::Matches(_), Value::String(_)) => Err(Seen("no match".into(), within())),
            (Test::Contains(needles), _) => match select(needles, value, false)?[..] {
                [] => Ok(()),
                ref missing => Err(Seen(format!("no {}", list(missing.iter().copied())), within())),
            },
            (Test::Lacks(needles), _) => match select(needles, value, true)?[..] {
                [] => Ok(()),
                ref found => Err(Seen(list(found.iter().copied()), within())),
            },
            (Test::Items(quantity, checks), Value::Array(items)) => {
                let fits = |item: &&Value| self.all(checks, &Subject::of(item)).is_ok();
                let offenders: Vec<_> = match quantity {
                    Quantity::Some if items.iter().any(|item| fits(&item)) => return Ok(()),
                    Quantity::Some => return Err(Seen("no such item".into(), within())),
                    // Else a typo in what fills the list would pass for ever.
                    Quantity::Each if items.is_empty() => return Err("no items".to_owned().into()),
                    Quantity::Each => items.iter().filter(|item| !fits(item)).collect(),
                    Quantity::None => items.iter().filter(fits).collect(),
                };
                if offenders.is_empty() {
                    Ok(())
                } else {
                    Err(cut(offenders.iter().map(|item| item.to_string()), 3).join(", ").into())
                }
            }
            _ => Err(value.to_string().into()),
        }
    }
}

/// The needles that are, or are not, in a text, a list or the keys of a table.
fn select<'n>(
    needles: &'n [Value],
    value: &Value,
    present: bool,
) -> Result<Vec<&'n Value>, String> {
    let mut selected = Vec::new();
    for needle in needles {
        let is_in = match (value, needle) {
            (Value::String(text), Value::String(part)) => predicate::str::contains(part).eval(text),
            (Value::Array(items), _) => predicate::in_iter(items.clone()).eval(needle),
            (Value::Object(table), Value::String(key)) => table.contains_key(key),
            _ => return Err(format!("{value}, which cannot hold {needle}")),
        };
        selected.extend((is_in == present).then_some(needle));
    }
    Ok(selected)
}

fn list<'v>(values: impl IntoIterator<Item = &'v Value>) -> String {
    values.into_iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

fn expectation(test: &Test) -> String {
    let group = |checks: &[Check]| {
        let one = |check: &Check| {
            format!("{} {}", check.name, expectation(&check.test)).trim().to_owned()
        };
        format!("{{ {} }}", checks.iter().map(one).collect::<Vec<_>>().join(", "))
    };
    match test {
        Test::Is(value) => value.to_string(),
        Test::Not(value) => format!("not {value}"),
        Test::Contains(needles) => list(needles),
        Test::Lacks(needles) => format!("no {}", list(needles)),
        Test::Matches(pattern) => format!("/{pattern}/"),
        Test::Exists(flag) | Test::Unchanged(flag) => flag.to_string(),
        Test::SameAs(path) => format!("the contents of {path}"),
        Test::Only(names) => Value::from(names.clone()).to_string(),
        Test::Any(alternatives) => {
            alternatives.iter().map(|checks| group(checks)).collect::<Vec<_>>().join(" or ")
        }
        Test::Items(Quantity::Each, checks) => format!("only items like {}", group(checks)),
        Test::Items(Quantity::Some, checks) => format!("an item like {}", group(checks)),
        Test::Items(Quantity::None, checks) => format!("no item like {}", group(checks)),
    }
}
