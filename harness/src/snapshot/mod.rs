//! Snapshots: normalise, render, compare and bless. All that counts as noise is named here.

mod changes;
mod format1;
mod format2;
mod noise;
mod normalise;
mod sections;
mod store;

use regex::Regex;

use crate::transcript::Transcript;
pub use format2::is_same_but_for_ids;
pub use normalise::Normaliser;
pub use sections::describe_search;
pub use store::Series;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    One,
    Two,
}

impl Format {
    pub const NEWEST: Self = Self::Two;
}

pub struct Renderer<'a> {
    pub transcript: &'a Transcript,
    /// The scenario's own text. What stands there is the same in every run, and so no noise.
    pub scenario: &'a str,
    pub masks: &'a [Regex],
}

impl Renderer<'_> {
    pub fn render(&self, format: Format) -> String {
        let normaliser = Normaliser::new(format, self);
        match format {
            Format::One => format1::render(self.transcript, &normaliser),
            Format::Two => format2::render(self.transcript, &normaliser),
        }
    }
}

#[cfg(test)]
mod tests;
