//! Lists a fault at each change that a command makes to the watched files.

use super::search::check_watch;
use super::{Exploration, Fault, FaultKind, Perturbation, Playthrough, Search};
use crate::outcome::{Halt, Miss};
use crate::world::Operation;

const MAX_POINTS: usize = 300;

/// A change that the clean run made, and what missed with a fault there.
#[derive(Clone, Debug)]
pub struct SweptPoint {
    nth: usize,
    operation: Operation,
    pub call: String,
    pub misses: Vec<Miss>,
}

/// Its first branch has no fault: that finds the points, and is the control.
pub struct Sweep {
    kind: FaultKind,
    points: Vec<SweptPoint>,
    unused: Vec<String>,
    /// How many branches have been judged, the control included.
    judged: usize,
}

impl Sweep {
    pub fn new(kind: FaultKind) -> Self {
        Self { kind, points: Vec::new(), unused: Vec::new(), judged: 0 }
    }
}

impl Search for Sweep {
    fn next_wave(&mut self) -> Vec<Perturbation> {
        let Some(swept) = self.judged.checked_sub(1) else { return vec![Perturbation::None] };
        let faults = self.points[swept..].iter().map(|at| Fault::watched(self.kind, None, at.nth));
        faults.map(Perturbation::Fault).collect()
    }

    fn stops_at_a_miss(&self) -> bool {
        false
    }

    fn note(&mut self, log: Playthrough) -> (String, Result<(), Halt>) {
        let Some(point) = self.judged.checked_sub(1).map(|index| &self.points[index]) else {
            let point =
                |(nth, operation, call)| SweptPoint { nth, operation, call, misses: vec![] };
            (self.points, self.unused) = (log.changes.into_iter().map(point).collect(), log.unused);
            return ("in the run without a fault".into(), Ok(()));
        };
        let is_met = log.hit.as_ref().is_some_and(|(operation, _)| *operation == point.operation);
        (
            format!("with {} at point {}, {}", self.kind, self.judged, point.call),
            if is_met { Ok(()) } else { Err(log.never_fired()) },
        )
    }

    fn learn(&mut self, misses: &[Miss]) -> Result<bool, Halt> {
        match self.judged.checked_sub(1) {
            Some(index) => self.points[index].misses = misses.into(),
            None if misses.is_empty() => self.check_complete()?,
            None => return Err(Halt::Error("the checks miss even without a fault".into())),
        }
        self.judged += 1;
        Ok(self.judged == 1)
    }

    fn check_complete(&self) -> Result<(), Halt> {
        Err(Halt::Error(match self.points.len() {
            0 => "it changed no watched file, so the sweep is empty; check `watch`".into(),
            1..=MAX_POINTS => return check_watch(&self.unused),
            many => {
                format!("it made {many} changes, and a sweep takes {MAX_POINTS}; watch fewer files")
            }
        }))
    }

    fn exploration(&self) -> Exploration {
        let points = self.points[..self.judged.saturating_sub(1)].into();
        Exploration::Points {
            kind: self.kind,
            points,
            is_complete: self.judged > self.points.len(),
        }
    }
}
