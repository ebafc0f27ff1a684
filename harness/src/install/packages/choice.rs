//! Keeps the versions that were chosen for a project's packages, and says when to choose again.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use regex::Regex;

use super::resolve::Resolution;
use crate::error::{Error, Result};
use crate::folder::write_whole;
use crate::install::cache::{cache_folder, hex_digest};
use crate::install::job::CacheJob;
use crate::text::{notice, pattern};

/// A requirement that can mean something else tomorrow is looked up by each command, once.
/// `request` is all that the choice depends on here.
pub fn current(
    request: &str,
    requirements: &[String],
    resolve: impl FnOnce(&CacheJob) -> Result<Resolution>,
) -> Result<Resolution> {
    type Slot = Arc<OnceLock<Result<Resolution>>>;
    static CHOSEN: LazyLock<Mutex<HashMap<String, Slot>>> = LazyLock::new(Mutex::default);
    let key = hex_digest(request.as_bytes(), 16);
    let mut chosen = CHOSEN.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = Arc::clone(chosen.entry(key.clone()).or_default());
    drop(chosen);
    slot.get_or_init(|| choose(&key, requirements.iter().all(|one| is_fixed(one)), resolve)).clone()
}

fn choose(
    key: &str,
    is_fixed: bool,
    resolve: impl FnOnce(&CacheJob) -> Result<Resolution>,
) -> Result<Resolution> {
    let file = cache_folder()?.join("packages").join(format!("{key}.json"));
    let last =
        fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Resolution>(&bytes).ok());
    let last = last.filter(|last| last.wheels.iter().all(|wheel| wheel.exists()));
    if let Some(last) = last.clone().filter(|_| is_fixed) {
        return Ok(last);
    }
    match (CacheJob::start(&file, "the project's packages").and_then(|job| resolve(&job)), last) {
        (Ok(chosen), _) => {
            let bytes = serde_json::to_vec(&chosen).map_err(Error::machine)?;
            write_whole(&file, &bytes).map_err(Error::machine).map(|()| chosen)
        }
        (Err(error), Some(last)) if error.is_of_machine() => {
            notice(format!("warning: the packages stay as they were last installed; {error}"));
            Ok(last)
        }
        (Err(error), _) => Err(error),
    }
}

/// By an exact version, the hash of an archive, or a commit.
fn is_fixed(requirement: &str) -> bool {
    static FIXED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[^;@]*==[^*;]*(;|$)|[#&]sha256=|@[0-9a-f]{40}\b"));
    FIXED.is_match(requirement)
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("a==1.2 ; os_name == 'posix'", true)]
    #[case("a @ https://app.test/a.zip#sha256=00", true)]
    #[case("git+https://app.test/a@0123456789012345678901234567890123456789", true)]
    #[case("a ; os_name == 'posix'", false)]
    #[case("a==1.*", false)]
    #[case("a>=1", false)]
    #[case("git+https://app.test/a@main", false)]
    fn only_what_cannot_move_is_fixed(#[case] requirement: &str, #[case] is_fixed: bool) {
        assert_eq!(super::is_fixed(requirement), is_fixed);
    }
}
