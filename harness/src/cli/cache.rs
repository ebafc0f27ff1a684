use std::time::Duration;

use indicatif::HumanBytes;

use super::print;
use crate::error::Result;
use crate::install::cache::{CachedFolder, cache_folder};
use crate::text::plural;

#[derive(clap::Args)]
pub struct Args {
    /// Delete the releases, checkouts and packages that nothing has used for this many days
    #[arg(long, value_name = "DAYS", num_args = 0..=1, default_missing_value = "30")]
    // With 0, it would take installs from under the commands that are running.
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    prune: Option<u32>,
}

pub fn main(args: &Args) -> Result<u8> {
    let limit = args.prune.map(|days| Duration::from_secs(86_400) * days);
    let is_stale = |entry: &CachedFolder| limit.is_some_and(|limit| entry.idle >= limit);
    let (stale, kept): (Vec<_>, _) = CachedFolder::all()?.into_iter().partition(is_stale);
    if limit.is_some() {
        let deleted = describe(&stale);
        stale.iter().try_for_each(CachedFolder::remove)?;
        print(&format!("deleted {deleted}\n"))?;
    }
    print(&format!("{} holds {}\n", cache_folder()?.display(), describe(&kept))).map(|()| 0)
}

fn describe(entries: &[CachedFolder]) -> String {
    let bytes = HumanBytes(entries.iter().map(CachedFolder::bytes).sum());
    format!("{} ({bytes})", plural(entries.len(), "folder"))
}
