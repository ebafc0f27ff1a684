//! Versions of Hermes, and what `releases.toml` and the locks say of them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

static LOCKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/harness/locks");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    last_measured: Release,
    stand_ins: Vec<Release>,
    tags: BTreeMap<Release, String>,
}

static DATA: LazyLock<Data> = LazyLock::new(|| {
    toml::from_str(include_str!("../releases.toml")).expect("the built-in releases.toml is valid")
});

static WHEELS: LazyLock<Vec<Release>> = LazyLock::new(|| {
    let names = LOCKS.files().filter_map(|lock| lock.path().to_str()?.strip_suffix(".txt"));
    let mut releases: Vec<_> = names.filter_map(|name| name.parse().ok()).collect();
    releases.sort();
    releases
});

/// A version of Hermes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Release(pub Version);

impl Release {
    /// The releases that have a wheel, oldest first.
    pub fn official() -> Vec<Self> {
        WHEELS.clone()
    }

    /// The later releases whose tags are on record, oldest first.
    pub fn tagged() -> Vec<Self> {
        DATA.tags.keys().filter(|release| !release.has_wheel()).cloned().collect()
    }

    /// The releases that the catalogue's record covers, oldest first.
    pub fn measured() -> Vec<Self> {
        let last = Self::last_measured();
        let mut releases = [Self::official(), Self::tagged()].concat();
        releases.retain(|release| *release < last);
        releases.sort();
        releases.push(last);
        releases
    }

    /// The same, and then those that were measured on a stand-in.
    pub fn on_record() -> Vec<Self> {
        [Self::measured(), DATA.stand_ins.clone()].concat()
    }

    pub fn newest_on_record() -> Self {
        DATA.stand_ins.last().unwrap_or(&DATA.last_measured).clone()
    }

    /// The latest release on record that is not after this one.
    pub fn baseline(&self) -> Self {
        Self::on_record().into_iter().rfind(|other| other <= self).unwrap_or_else(Self::oldest)
    }

    /// With a word on how it was measured, if not on the release itself.
    pub fn as_measured(&self) -> String {
        if DATA.stand_ins.contains(self) { format!("{self} (stand-in)") } else { self.to_string() }
    }

    pub fn oldest() -> Self {
        WHEELS[0].clone()
    }

    /// The newest with a wheel, which is the default.
    pub fn newest() -> Self {
        WHEELS[WHEELS.len() - 1].clone()
    }

    /// The last that the catalogue was measured on itself, and has snapshots for.
    pub fn last_measured() -> Self {
        DATA.last_measured.clone()
    }

    pub fn has_wheel(&self) -> bool {
        WHEELS.contains(self)
    }

    /// The latest release with a wheel that is not after this one, or else the oldest.
    pub fn nearest_wheel(&self) -> Self {
        WHEELS.iter().rfind(|wheel| *wheel <= self).cloned().unwrap_or_else(Self::oldest)
    }

    /// The hashed requirements of its wheel.
    pub fn lock(&self) -> Option<&'static [u8]> {
        LOCKS.get_file(format!("{self}.txt")).map(|file| file.contents())
    }

    /// The tags to look for it under, in order. Upstream has renamed some dated ones.
    pub fn tags(&self) -> Vec<String> {
        DATA.tags.get(self).cloned().into_iter().chain([format!("v{self}")]).collect()
    }

    /// The release that a tag names. A dated tag that is not on record names none.
    pub fn of_tag(tag: &str) -> Option<Self> {
        let listed = DATA.tags.iter().find(|(_, listed)| *listed == tag);
        listed
            .map(|(release, _)| release.clone())
            .or_else(|| Self::spelt_by(tag).filter(|release| !release.is_date()))
    }

    pub fn is_dated_tag(tag: &str) -> bool {
        Self::spelt_by(tag).is_some_and(|release| release.is_date())
    }

    fn spelt_by(tag: &str) -> Option<Self> {
        let release: Self = tag.strip_prefix('v')?.parse().ok()?;
        // A tag such as v0.22.0+canary marks a build between releases.
        (release.0.release().len() >= 3 && !release.0.is_local()).then_some(release)
    }

    fn is_date(&self) -> bool {
        self.0.release()[0] >= 2000
    }

    /// Whether this is 0.`minor` or later.
    pub fn is_from(&self, minor: u64) -> bool {
        self.0 >= Version::new([0, minor])
    }

    /// `0.17` for 0.17.0.
    pub fn short(&self) -> String {
        self.0.release().iter().take(2).map(u64::to_string).collect::<Vec<_>>().join(".")
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Version::from_str(text)
            .map(Self)
            .map_err(|_| format!("`{text}` is not a version such as {}", Self::newest()))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_listed_release_is_found_again_by_its_tags() {
        assert!(Release::oldest() < Release::last_measured());
        for release in [Release::official(), Release::tagged()].concat() {
            for tag in release.tags() {
                assert_eq!(Release::of_tag(&tag).as_ref(), Some(&release));
            }
        }
    }

    #[test]
    fn other_tags_name_no_release() {
        for tag in ["v2031.1.1", "v1", "0.30.0", "v0.30.0+canary.1", "nightly"] {
            assert_eq!(Release::of_tag(tag), None, "{tag}");
        }
    }
}
