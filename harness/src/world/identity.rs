//! The files of /proc that tell one host from another. The real ones never show.
//!
//! The tap redirects every open of them. To stop at every `stat` too would double the time that
//! Python takes to start, so a world with namespaces covers them with mounts where it can.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::plan::{Layout, Plan};

pub const BINARY_FORMATS: &str = "/proc/sys/fs/binfmt_misc";

/// Absent from a world if its host has none.
pub const FILES: [&str; 12] = [
    "/proc/self/mountinfo",
    "/proc/self/mounts",
    "/proc/self/mountstats",
    "/proc/self/cgroup",
    "/proc/self/cpuset",
    "/proc/1/environ",
    "/proc/version",
    "/proc/version_signature",
    "/proc/cmdline",
    "/proc/sys/kernel/osrelease",
    "/proc/sys/kernel/version",
    BINARY_FORMATS,
];

/// No mount can hide these, and few hosts have them. So where the kernel has them, they are blank.
pub const BLANK_FILES: [&str; 2] = ["/proc/self/mountstats", "/proc/self/cpuset"];

/// Every path of /proc for which the fake host answers.
pub fn paths(plan: &Plan) -> impl Iterator<Item = PathBuf> {
    let own = plan.host_files.keys().map(|name| Path::new("/").join(name));
    own.filter(|path| path.starts_with("/proc")).chain(FILES.map(PathBuf::from))
}

/// Whether the kernel's own `stat` says of each file what the tap would.
pub fn kernel_agrees(plan: &Plan, layout: &Layout) -> bool {
    let readable = |path: &Path| fs::metadata(path).ok().map(|found| found.mode() & 0o400 != 0);
    paths(plan).all(|path| readable(&path) == readable(&layout.host_file(&path)))
}
