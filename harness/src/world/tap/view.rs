//! The fake host: decides which file a path really opens, and what `uname` says.

use std::collections::HashSet;
use std::fs;
use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};

use super::stop::Stop;
use crate::world::plan::{HOSTNAME, Isolation, Layout, Plan, Shares};

/// These tell one host from another, so the real ones never show, even if the fake host has none.
const IDENTITY: [&str; 12] = [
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
    "/proc/sys/fs/binfmt_misc",
];

pub enum Lookup {
    Real,
    Instead(PathBuf),
    Refuse(Errno),
}

pub struct View {
    pub layout: Layout,
    shares: Shares,
    /// The folders and links that lead to what a light world may see.
    ways: HashSet<PathBuf>,
    host_files: HashSet<PathBuf>,
    uname: Vec<u8>,
}

impl View {
    pub fn new(plan: &Plan, shares: Shares, layout: Layout) -> Self {
        let ends = shares.real.iter().chain(shares.links.keys()).chain([&layout.root]);
        let ways = ends.flat_map(|end| end.ancestors()).map(Path::to_owned).collect();
        let names = plan.host_files.keys().map(String::as_str).chain(["proc/sys/kernel/hostname"]);
        let host_files = names.map(|name| Path::new("/").join(name)).collect();
        Self { layout, shares, ways, host_files, uname: uname(plan) }
    }

    pub fn answer_uname(&self, stop: &Stop) -> nix::Result<()> {
        let remote = [RemoteIoVec { base: stop.args[0] as usize, len: self.uname.len() }];
        process_vm_writev(stop.thread, &[IoSlice::new(&self.uname)], &remote).map(drop)
    }

    pub fn is_shared(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        self.shares.real.iter().any(|share| {
            let rest = bytes.strip_prefix(share.as_os_str().as_encoded_bytes());
            rest.is_some_and(|rest| rest.first().is_none_or(|&next| next == b'/'))
        })
    }

    /// With namespaces all that can be named belongs to the world. Without, the rest is masked.
    fn is_real(&self, path: &Path) -> bool {
        path.starts_with(&self.layout.root)
            || path.starts_with("/proc")
            || path.starts_with("/dev")
            || self.ways.contains(path)
            || self.is_shared(path)
    }

    /// `stopped` tells whether a signal has stopped a process, and is `None` if it is not the world's.
    pub fn look_up(
        &self,
        stop: &Stop,
        path: &Path,
        follow: bool,
        stopped: impl Fn(i32) -> Option<bool>,
    ) -> Lookup {
        let goes_up = path.as_os_str().as_encoded_bytes().windows(3).any(|part| part == b"/..");
        // Nearly all opens are Python's imports, and end here.
        if self.is_shared(path) && !goes_up {
            return Lookup::Real;
        }
        let path = stop.resolve(path, follow, |path| self.is_real(path));
        let light = self.layout.isolation == Isolation::Light;
        let Some((pid, file)) = process_file(&path) else {
            let is_fake = path.starts_with("/proc") && self.is_fake(&path);
            return if is_fake || !self.is_real(&path) { self.stored(&path) } else { Lookup::Real };
        };
        let (of_init, of_any) =
            (Path::new("/proc/1").join(file), Path::new("/proc/self").join(file));
        if pid == 1 && (self.host_files.contains(&of_init) || file == Path::new("environ")) {
            self.stored(&of_init)
        } else if light && pid != 1 && stopped(pid).is_none() {
            Lookup::Refuse(Errno::ENOENT)
        } else if let Some(stopped) = stopped(pid).filter(|_| file == Path::new("status")) {
            self.untraced_status(stop, &path, stopped).map_or(Lookup::Real, Lookup::Instead)
        } else if self.is_fake(&of_any) {
            self.stored(&of_any)
        } else if light && pid == 1 && !file.as_os_str().is_empty() {
            Lookup::Refuse(Errno::EACCES)
        } else {
            Lookup::Real
        }
    }

    /// A copy of a status file without the marks of the tap. Programs take a lock whose holder
    /// is in a tracing stop for a stale one.
    fn untraced_status(&self, stop: &Stop, path: &Path, stopped: bool) -> io::Result<PathBuf> {
        let status = fs::read_to_string(path)?;
        let lines = status.split_inclusive('\n').map(|line| match line {
            _ if line.starts_with("TracerPid:") => "TracerPid:\t0\n",
            _ if line.starts_with("State:\tt") && stopped => "State:\tT (stopped)\n",
            _ if line.starts_with("State:\tt") => "State:\tS (sleeping)\n",
            _ => line,
        });
        let copy = self.layout.host_files().join(format!("proc/status-for-{}", stop.thread));
        let _ = fs::remove_file(&copy);
        fs::write(&copy, lines.collect::<String>())?;
        Ok(copy)
    }

    fn is_fake(&self, path: &Path) -> bool {
        self.host_files.contains(path) || IDENTITY.iter().any(|identity| path.starts_with(identity))
    }

    fn stored(&self, path: &Path) -> Lookup {
        let stored = self.layout.host_files().join(path.strip_prefix("/").unwrap_or(path));
        if stored.exists() { Lookup::Instead(stored) } else { Lookup::Refuse(Errno::ENOENT) }
    }
}

/// Splits `/proc/7/cgroup` or `/proc/7/task/9/cgroup` into the process and the file.
fn process_file(path: &Path) -> Option<(i32, &Path)> {
    let mut parts = path.strip_prefix("/proc").ok()?.components();
    let pid = parts.next()?.as_os_str().to_str()?.parse().ok()?;
    if parts.as_path().starts_with("task") && parts.clone().count() > 2 {
        parts.nth(1);
    }
    Some((pid, parts.as_path()))
}

/// The bytes of a `struct utsname`: six fields of 65 bytes.
fn uname(plan: &Plan) -> Vec<u8> {
    let kernel = |name: &str| {
        let file = plan.host_files.get(&format!("proc/sys/kernel/{name}"));
        file.map(|bytes| bytes.trim_ascii())
    };
    let fields = [
        b"Linux",
        HOSTNAME.as_bytes(),
        kernel("osrelease").unwrap_or(b"6.1.0"),
        kernel("version").unwrap_or(b"#1 SMP"),
        std::env::consts::ARCH.as_bytes(),
        b"(none)",
    ];
    let padded = |field: &[u8]| -> Vec<u8> {
        field.iter().copied().take(64).chain(std::iter::repeat(0)).take(65).collect()
    };
    fields.into_iter().flat_map(padded).collect()
}
