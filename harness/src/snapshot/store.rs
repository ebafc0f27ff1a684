//! Snapshot files. Each is named for the first release that it holds for, and serves until the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::{Format, format2};
use crate::error::{Error, Result};
use crate::folder::{Folder, write_whole};
use crate::release::Release;

const MAX_BYTES: usize = 64 << 20;

/// The snapshots of one scenario, case and host.
#[derive(Clone, Debug)]
pub struct Series {
    pub folder: Folder,
    pub scenario: String,
    /// `case.host`, or `host`.
    pub stem: String,
}

pub struct Stored {
    /// The release that its file is named for.
    pub first: Release,
    pub format: Format,
    pub text: String,
}

impl Series {
    pub fn name(&self, release: &Release) -> String {
        format!("{}@{release}", self.stem)
    }

    pub fn file(&self, release: &Release) -> String {
        format!("{}/{}.snap", self.scenario, self.name(release))
    }

    /// The releases that have a file of their own, oldest first.
    pub fn releases(&self) -> Result<BTreeSet<Release>> {
        let release = |file: &String| {
            let release =
                file.strip_prefix(&self.stem)?.strip_prefix('@')?.strip_suffix(".snap")?;
            release.parse().ok().filter(|parsed: &Release| parsed.to_string() == release)
        };
        Ok(self.folder.files(&self.scenario)?.iter().filter_map(release).collect())
    }

    /// The snapshot that serves a release.
    pub fn expected(&self, release: &Release) -> Result<Option<Stored>> {
        let Some(first) = self.releases()?.range(..=release).next_back().cloned() else {
            return Ok(None);
        };
        let text = body(&self.folder.read_text_up_to(&self.file(&first), MAX_BYTES)?);
        let format = match text.split_inclusive('\n').next().unwrap_or_default() {
            format2::FIRST_LINE => Format::Two,
            line if line.starts_with("format ") => {
                let file = self.folder.describe(&self.file(&first));
                return Err(Error::input(format!(
                    "{file} is of {}, which is newer than this hermes-sim; upgrade it",
                    line.trim()
                )));
            }
            _ => Format::One,
        };
        Ok(Some(Stored { first, format, text }))
    }

    fn text(&self, release: &Release) -> Result<Option<String>> {
        Ok(self.expected(release)?.map(|stored| stored.text))
    }

    /// The next release, with its expectation, if a new file for this one would change that.
    pub fn overshadowed_by(&self, release: &Release) -> Result<Option<(Release, String)>> {
        let own = self.releases()?;
        let next = Release::official()
            .into_iter()
            .chain(own.clone())
            .filter(|later| later > release)
            .min();
        let Some(next) = next.filter(|next| !own.contains(next)) else { return Ok(None) };
        Ok(self.text(&next)?.map(|text| (next, text)))
    }

    /// Whether insta has a change to this release's snapshot up for review.
    pub fn has_pending(&self, release: &Release) -> bool {
        self.folder.has(&format!("{}.new", self.file(release)))
    }

    /// Makes these the expectations of their releases, and leaves those of the others as they were.
    pub fn bless(&self, blessed: &BTreeMap<Release, String>) -> Result<()> {
        let root = self
            .folder
            .on_disk()
            .ok_or_else(|| Error::input("built-in snapshots cannot be blessed"))?;
        let header = format!(
            "---\nsource: {}\n---\n",
            serde_json::json!(format!("scenarios/{}.toml", self.scenario))
        );
        if blessed.values().any(|text| header.len() + text.len() > MAX_BYTES) {
            let (scenario, limit) = (&self.scenario, MAX_BYTES >> 20);
            return Err(Error::input(format!(
                "the snapshot of {scenario} is above the limit of {limit} MiB; split it, or set `snapshot = false`"
            )));
        }
        let unwritable =
            |error| Error::machine(format!("cannot write in {}: {error}", root.display()));
        fs::create_dir_all(root).map_err(unwritable)?;
        let lock = fs::File::open(root).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;

        // Newest first, and a file for each before any is removed: wherever we are killed, every
        // release has its old expectation or its new one.
        let write = |release: &Release, text: &str| {
            write_whole(&root.join(self.file(release)), header.clone() + text)
        };
        for (release, text) in blessed.iter().rev() {
            if let Some((next, kept)) = self.overshadowed_by(release)? {
                write(&next, &kept)?;
            }
            write(release, text)?;
        }
        for pair in Vec::from_iter(self.releases()?).windows(2) {
            if matches!((self.text(&pair[0]), self.text(&pair[1])), (Ok(earlier), Ok(later)) if earlier == later)
            {
                fs::remove_file(root.join(self.file(&pair[1]))).map_err(unwritable)?;
            }
        }
        Ok(())
    }
}

/// What follows insta's header.
fn body(file: &str) -> String {
    let below = file.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    format!("{}\n", below.map_or(file, |(_, body)| body).trim_end())
}
