//! Snapshot files. Each is named for the first release that it holds for, and serves until the next.

use std::collections::BTreeMap;
use std::fs;

use crate::error::{Error, Result};
use crate::folder::{Folder, write_whole};
use crate::outcome::Release;

/// The snapshots of one scenario, case and host.
#[derive(Clone, Debug)]
pub struct Series {
    pub folder: Folder,
    pub scenario: String,
    /// `case.host`, or `host`.
    pub stem: String,
}

impl Series {
    pub fn name(&self, release: &Release) -> String {
        format!("{}@{release}", self.stem)
    }

    pub fn file(&self, release: &Release) -> String {
        format!("{}/{}.snap", self.scenario, self.name(release))
    }

    /// The snapshot that serves a release, and the release that it is named for.
    pub fn expected(&self, release: &Release) -> Result<Option<(Release, String)>> {
        let serving = Release::official()
            .into_iter()
            .rfind(|first| first <= release && self.folder.has(&self.file(first)));
        serving
            .map(|first| Ok((first.clone(), body(&self.folder.read_text(&self.file(&first))?))))
            .transpose()
    }

    fn text(&self, release: &Release) -> Result<Option<String>> {
        Ok(self.expected(release)?.map(|(_, text)| text))
    }

    /// Makes these the expectations of their releases, and leaves those of the others as they were.
    pub fn bless(&self, blessed: &BTreeMap<Release, String>) -> Result<()> {
        let root = self
            .folder
            .on_disk()
            .ok_or_else(|| Error::input("built-in snapshots cannot be blessed"))?;
        let unwritable =
            |error| Error::machine(format!("cannot write in {}: {error}", root.display()));
        fs::create_dir_all(root).map_err(unwritable)?;
        let lock = fs::File::open(root).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;

        let mut wanted: Vec<(Release, Option<String>)> = Vec::new();
        for release in Release::official() {
            let text = blessed.get(&release).cloned().or(self.text(&release)?);
            wanted.push((release, text));
        }
        // Newest first, and a file for each before any is removed: wherever we are killed, every
        // release has its old expectation or its new one.
        for (index, (release, text)) in wanted.iter().enumerate().rev() {
            let follows_blessed = index > 0
                && blessed.contains_key(&wanted[index - 1].0)
                && !self.folder.has(&self.file(release));
            let is_current = self.text(release)? == *text;
            if let Some(text) = text.as_ref().filter(|_| !is_current || follows_blessed) {
                let header = format!(
                    "---\nsource: {}\n---\n",
                    serde_json::json!(format!("scenarios/{}.toml", self.scenario))
                );
                write_whole(&root.join(self.file(release)), header + text)?;
            }
        }
        for pair in
            Release::official().windows(2).filter(|pair| self.folder.has(&self.file(&pair[1])))
        {
            if self.text(&pair[0])? == self.text(&pair[1])? {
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
