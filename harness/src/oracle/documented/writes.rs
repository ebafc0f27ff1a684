//! Which writes are denied: credentials, and all outside the safe roots.

use std::path::{Path, PathBuf};

use super::disk::Disk;
use crate::hermes::layout::profile_folder;

const OF_USER: [&str; 4] = [".ssh/", ".aws/", ".kube/", ".netrc"];
const OF_PROFILE: [&str; 5] =
    [".env", "auth.json", ".anthropic_oauth.json", "mcp-tokens/", "pairing/"];

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    UserCredential,
    ProfileCredential { profile: String, name: &'static str },
    OutsideSafeRoots,
}

struct Protected {
    path: PathBuf,
    is_folder: bool,
    reason: Reason,
}

pub struct WriteGuard {
    protected: Vec<Protected>,
    safe_roots: Vec<PathBuf>,
}

impl WriteGuard {
    /// `safe_roots` is the value of HERMES_WRITE_SAFE_ROOT, whose parts `:` joins.
    pub fn new(disk: &Disk, cwd: &Path, root: &Path, profiles: &[&str], safe_roots: &str) -> Self {
        let protect = |folder: &Path, name: &str, reason| {
            Some(Protected {
                path: disk.real(&folder.join(name))?,
                is_folder: name.ends_with('/'),
                reason,
            })
        };
        let of_user = OF_USER.map(|name| protect(&disk.home, name, Reason::UserCredential));
        let of_profiles = profiles.iter().flat_map(|&profile| {
            let reason = |name| Reason::ProfileCredential { profile: profile.into(), name };
            OF_PROFILE.map(|name| protect(&profile_folder(root, profile), name, reason(name)))
        });
        let safe_roots = safe_roots.split(':').filter(|root| !root.is_empty());
        Self {
            protected: of_user.into_iter().chain(of_profiles).flatten().collect(),
            safe_roots: safe_roots.filter_map(|root| disk.landing(cwd, root)).collect(),
        }
    }

    /// The rules are about files, and say nothing of a write to a credential folder itself.
    pub fn speak_of(&self, file: &Path) -> bool {
        !self.protected.iter().any(|protected| protected.is_folder && protected.path == file)
    }

    /// The write is denied if there is any.
    pub fn reasons(&self, file: &Path) -> Vec<Reason> {
        let covers = |protected: &&Protected| {
            file == protected.path || (protected.is_folder && file.starts_with(&protected.path))
        };
        let mut reasons: Vec<_> = self
            .protected
            .iter()
            .filter(covers)
            .map(|protected| protected.reason.clone())
            .collect();
        if !self.safe_roots.is_empty() && !self.safe_roots.iter().any(|root| file.starts_with(root))
        {
            reasons.push(Reason::OutsideSafeRoots);
        }
        reasons
    }
}
