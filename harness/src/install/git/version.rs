//! The version that a commit is judged as.

use super::resolve::Resolved;
use crate::install::Standing;
use crate::release::Release;

pub struct Judgement {
    pub release: Release,
    pub standing: Standing,
    /// Ends the sentence "... is judged as Hermes V, ".
    pub reason: &'static str,
}

/// `named` is the release whose tag was asked for, and `own` the version in the sources.
pub fn judge(
    resolved: &Resolved,
    named: Option<Release>,
    own: Option<Release>,
    judged_as: Option<&Release>,
) -> Judgement {
    let of_tag = |tag: &String| {
        Release::of_tag(tag).or_else(|| own.clone().filter(|_| Release::is_dated_tag(tag)))
    };
    let tagged = named.or_else(|| resolved.tags.iter().filter_map(of_tag).max());
    let (release, standing, reason) = match (judged_as.cloned(), tagged, own) {
        (Some(asked), Some(tagged), _) if asked == tagged => (asked, Standing::Pinned, "as asked"),
        (Some(asked), Some(_), _) => (asked, Standing::Claimed, "as asked"),
        (Some(asked), None, _) => (asked, Standing::Untagged, "as asked"),
        (None, Some(tagged), _) => (tagged, Standing::Pinned, "by its tag"),
        (None, None, Some(own)) => (own, Standing::Untagged, "its own version"),
        (None, None, None) => match resolved.newest.clone() {
            Some(newest) => (
                newest,
                Standing::Unversioned,
                "the repository's newest release, as it has no version of its own \
                 (change that with --as)",
            ),
            None => (
                Release::newest(),
                Standing::Unversioned,
                "as it has no version and the repository no release (change that with --as)",
            ),
        },
    };
    Judgement { release, standing, reason }
}
