//! What an examination says: findings, notes, and what it could not check.

use serde::{Serialize, Serializer};

use super::document::Document;
use crate::machine::observer::SourceLine;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ExamCheck {
    Loads,
    Secrets,
    Hooks,
    OwnProfile,
    Tools,
    Kill,
    FullDisk,
    DamagedInput,
    Settings,
    Homes,
    Declared,
    Exits,
    Repeatable,
    Uninstall,
}

impl ExamCheck {
    pub const ALL: [(Self, &str); 14] = [
        (Self::Loads, "loads"),
        (Self::Secrets, "secrets"),
        (Self::Hooks, "hooks"),
        (Self::OwnProfile, "own-profile"),
        (Self::Tools, "tools"),
        (Self::Kill, "kill"),
        (Self::FullDisk, "full-disk"),
        (Self::DamagedInput, "damaged-input"),
        (Self::Settings, "settings"),
        (Self::Homes, "homes"),
        (Self::Declared, "declared"),
        (Self::Exits, "exits"),
        (Self::Repeatable, "repeatable"),
        (Self::Uninstall, "uninstall"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// A fixed path fails two checks, and so does a write in place.
    pub fn family(self) -> Self {
        match self {
            Self::Homes => Self::OwnProfile,
            Self::FullDisk => Self::Kill,
            other => other,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|one| one.1 == name).map(|one| one.0)
    }

    /// `subject` tells it from the component's other findings of this check. `guard` is a scenario
    /// that fails until it is mended.
    pub fn finding(self, subject: &str, message: impl Into<String>, guard: Document) -> Remark {
        Remark { level: Level::Finding, guard: Some(guard), ..self.note(subject, message) }
    }

    pub fn note(self, subject: &str, message: impl Into<String>) -> Remark {
        let (id, component, hermes, at, effect, fix, replay, known, guard) = Default::default();
        let (level, subject, message) = (Level::Note, subject.into(), message.into());
        Remark {
            level,
            id,
            check: self,
            subject,
            component,
            hermes,
            message,
            at,
            effect,
            fix,
            replay,
            known,
            guard,
        }
    }

    /// `fix` is the set-up that would reach it.
    pub fn unchecked(
        self,
        subject: &str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Remark {
        Remark { level: Level::Unchecked, ..self.note(subject, message).fix(fix) }
    }
}

impl Serialize for ExamCheck {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Finding,
    Note,
    Unchecked,
}

/// Its JSON is part of the interface.
#[derive(Clone, Serialize)]
pub struct Remark {
    #[serde(skip)]
    pub level: Level,
    /// `component:check:subject`, the same in every run.
    pub id: String,
    pub check: ExamCheck,
    #[serde(skip)]
    pub subject: String,
    pub component: String,
    pub hermes: String,
    pub message: String,
    /// As the world names it, and in the end as the project does.
    #[serde(flatten)]
    pub at: SourceLine,
    /// What Hermes did about it.
    pub effect: Option<String>,
    pub fix: Option<String>,
    pub replay: String,
    /// Whether `[examine]` lists its id.
    pub known: bool,
    #[serde(skip)]
    pub guard: Option<Document>,
}

impl Remark {
    pub fn at(self, at: &SourceLine) -> Self {
        Self { at: at.clone(), ..self }
    }

    pub fn effect(self, effect: impl Into<String>) -> Self {
        Self { effect: Some(effect.into()), ..self }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// For what would be a finding, if `doubt` did not make it a matter of dispute.
    pub fn doubted(self, doubt: Option<&str>) -> Self {
        let Some(doubt) = doubt else { return self };
        let message = format!("{} {doubt}", self.message);
        Self { level: Level::Note, guard: None, effect: None, fix: None, message, ..self }
    }

    pub fn is_finding(&self) -> bool {
        self.level == Level::Finding
    }

    pub fn place(&self) -> Option<String> {
        let file = self.at.file.as_ref()?;
        Some(self.at.line.map_or(file.clone(), |line| format!("{file}:{line}")))
    }
}
