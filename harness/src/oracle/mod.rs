//! Judges observations and trials. Pure: it is told all that it needs, and starts nothing.

mod check;
pub mod documented;
mod evaluate;
pub mod fields;
mod near_miss;
mod operand;
pub mod policy;
pub mod rules;
pub mod schema;
pub mod vacuity;
mod values;

pub use check::{Check, Leaf, OPERATORS, Operator, OperatorEntry, Segment, Test};
pub use evaluate::Judge;

/// A step's three sets of checks, in the order in which they are judged.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    pub absent_if: Vec<Check>,
    pub require: Vec<Check>,
    pub expect: Vec<Check>,
    /// Whether it says `exit = "any"`.
    pub any_exit: bool,
}

impl Checks {
    pub fn all(&self) -> impl Iterator<Item = &Check> {
        self.absent_if.iter().chain(&self.require).chain(&self.expect)
    }

    /// Adds those of `base` that have no namesake here.
    pub fn over(mut self, base: &Self) -> Self {
        for (own, base) in [
            (&mut self.absent_if, &base.absent_if),
            (&mut self.require, &base.require),
            (&mut self.expect, &base.expect),
        ] {
            let is_new = |check: &&Check| own.iter().all(|own| own.name != check.name);
            let inherited: Vec<_> = base.iter().filter(is_new).cloned().collect();
            own.extend(inherited);
        }
        self.any_exit |= base.any_exit;
        self
    }
}
