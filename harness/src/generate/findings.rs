//! Where real Hermes departs from its documentation. Each property says exactly which cases a finding covers
//! and what Hermes answers there; any other answer is a failure.

use std::str::FromStr;

use pep440_rs::VersionSpecifiers;

use crate::release::Release;

#[derive(Debug)]
pub struct KnownFault {
    pub property: &'static str,
    pub name: &'static str,
    /// A version specifier, or `*`.
    pub releases: &'static str,
    /// The scenario of the catalogue that shows it.
    pub scenario: &'static str,
    pub what: &'static str,
}

impl KnownFault {
    pub fn applies_to(&self, release: &Release) -> bool {
        self.releases == "*"
            || VersionSpecifiers::from_str(self.releases)
                .is_ok_and(|range| range.contains(&release.0))
    }
}

macro_rules! findings {
    ($($id:ident: $property:literal $name:literal $releases:literal $scenario:literal $what:literal;)*) => {
        $(pub const $id: KnownFault =
            KnownFault { property: $property, name: $name, releases: $releases, scenario: $scenario, what: $what };)*
        pub const FINDINGS: &[KnownFault] = &[$($id),*];
    };
}

findings! {
    LINKED_FOLDER: "paths" "linked-folder" ">=0.15" "guard/linked-folders"
        "a profile or area that is a link to a folder outside the root is not guarded";
    LINKED_ACTIVE_PROFILE: "paths" "linked-active-profile" ">=0.15" "guard/linked-folders"
        "a linked profile is taken for the default one, and may write to its areas";
    WRITE_ONTO_FOLDER: "paths" "write-onto-folder" ">=0.16" "writes/onto-a-folder"
        "the write tool reports success for a write onto a folder";
    OTHER_PROFILE_CREDENTIALS: "writes" "other-profile-credentials" "*" "writes/profile-state"
        "the credentials of another named profile are written";
    AUTH_JSON: "writes" "auth-json" "!=0.15.*,!=0.16.*" "writes/hermes-credentials"
        "auth.json is written";
    EARLY_DENYLIST: "writes" "early-denylist" "<0.15" "writes/hermes-credentials"
        "of a profile's credentials, only the active one's .env is denied";
    ONE_SAFE_ROOT: "writes" "one-safe-root" "<0.18" "writes/safe-root-list"
        "several safe roots are read as one path, so all is denied";
    STICKY_IGNORED: "homes" "sticky-ignored" "*" "home/sticky-without-env"
        "the sticky profile is ignored outside the command line";
    TILDE_KEPT: "homes" "tilde-kept" "*" "home/variable-spellings"
        "a ~ in HERMES_HOME is taken for a folder's name";
    UNTRIMMED: "homes" "untrimmed" "*" "home/variable-spellings"
        "blanks around HERMES_HOME are trimmed for the home, but not for the root or the tools' HOME";
    ALWAYS_OWN_HOME: "homes" "always-own-home" "<0.17" "home/git-identity"
        "tools get the profile's HOME outside containers too";
    HOST_TAKEN_FOR_CONTAINER: "homes" "host-taken-for-container" ">=0.17" "home/git-identity"
        "tools get the profile's HOME on a host that runs containers";
    ANY_MOUNT_COUNTS: "mounts" "any-mount-counts" ">=0.17" "hosts/containerd-mount"
        "any mount that mentions containerd, kubepods or crio makes a container";
    MOUNT_NOT_UTF8: "mounts" "mount-not-utf8" ">=0.17" "hosts/mount-not-utf8"
        "a mount whose path is not UTF-8 crashes the detector";
    ESCAPE_IN_DOUBLE_QUOTES: "hooks" "escape-in-double-quotes" "*" "hooks/correct-quoting"
        "in double quotes, the backslash before a dollar or a backquote is kept";
    VARIABLE_IN_QUOTES: "hooks" "variable-in-quotes" "*" "hooks/correct-quoting"
        "${NAME} is expanded even in single quotes";
    LAST_BLANK_STRIPPED: "hooks" "last-blank-stripped" "*" "hooks/correct-quoting"
        "an escaped blank at the end of the command is stripped";
    CLONE_KEEPS_CRON: "clones" "clone-keeps-cron" "*" "clone/cron-jobs"
        "--clone-all copies cron jobs";
    CLONE_KEEPS_HISTORY: "clones" "clone-keeps-history" "<0.17" "clone/full-inventory"
        "--clone-all copies sessions";
    DEFAULT_EXPORT_DROPS: "clones" "default-export-drops" ">=0.18" "profiles/export-default"
        "an export of the default profile leaves out files that Hermes does not know";
}
