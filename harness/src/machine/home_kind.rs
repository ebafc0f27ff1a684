//! The places where users keep their Hermes home, and what leads Hermes there.

use crate::hermes::layout::{DEFAULT_HOME, profile_home};
use crate::world::USER_NAME;

/// The profile of the kinds that have one.
const PROFILE: &str = "work";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HomeKind {
    #[default]
    Default,
    /// A named profile, chosen by HERMES_HOME.
    Profile,
    /// The same, chosen by `active_profile` alone.
    Sticky,
    /// A root of its own, chosen by HERMES_HOME.
    Custom,
    /// The default, below a HOME with a space and an accent in it.
    Space,
}

impl HomeKind {
    pub const ALL: [Self; 5] =
        [Self::Default, Self::Profile, Self::Sticky, Self::Custom, Self::Space];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Profile => "profile",
            Self::Sticky => "sticky",
            Self::Custom => "custom",
            Self::Space => "space",
        }
    }

    /// The last part of HOME.
    pub fn user_folder(self) -> &'static str {
        if self == Self::Space { "Zo\u{eb} Sim" } else { USER_NAME }
    }

    /// The default profile, which holds the others.
    pub fn root(self) -> &'static str {
        if self == Self::Custom { "~/data/hermes" } else { DEFAULT_HOME }
    }

    /// The profile that the user works in.
    pub fn profile(self) -> &'static str {
        if matches!(self, Self::Profile | Self::Sticky) { PROFILE } else { "default" }
    }

    /// With `~`.
    pub fn hermes_home(self) -> String {
        profile_home(self.root(), self.profile())
    }

    pub fn sticky_profile(self) -> Option<&'static str> {
        (self == Self::Sticky).then_some(PROFILE)
    }

    /// What the user has in HERMES_HOME, with `~`.
    pub fn variable(self) -> Option<String> {
        matches!(self, Self::Profile | Self::Custom).then(|| self.hermes_home())
    }
}
