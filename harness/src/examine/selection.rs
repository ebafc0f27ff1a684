//! `--only`: which components and checks to examine.

use super::remark::{ExamCheck, Remark};
use crate::error::{Error, Result, suggest};
use crate::text::fits;

/// Each is an id, or its first parts. `*` stands for any text.
#[derive(Clone, Default)]
pub struct IdFilter(Vec<Vec<String>>);

impl IdFilter {
    pub fn new(ids: &[String], components: &[&str]) -> Result<Self> {
        let checks = ExamCheck::ALL.map(|(_, name)| name);
        let all: Vec<Vec<_>> =
            ids.iter().map(|id| id.splitn(3, ':').map(String::from).collect()).collect();
        for parts in &all {
            for (part, (kind, known)) in
                parts.iter().zip([("component", components), ("check", &checks)])
            {
                if !known.iter().any(|name| fits(part, name)) {
                    return Err(Error::input(format!(
                        "--only names the unknown {kind} `{part}`; {}",
                        suggest(part, known)
                    )));
                }
            }
        }
        Ok(Self(all))
    }

    /// Whether anything whose id begins with these parts is wanted.
    pub fn has(&self, parts: &[&str]) -> bool {
        let agrees =
            |wanted: &Vec<String>| wanted.iter().zip(parts).all(|(one, part)| fits(one, part));
        self.0.is_empty() || self.0.iter().any(agrees)
    }

    /// What keeps a component from loading keeps every check from being made.
    pub fn shows(&self, remark: &Remark, has_run: bool) -> bool {
        !has_run || self.has(&[&remark.component, remark.check.name(), &remark.subject])
    }
}
