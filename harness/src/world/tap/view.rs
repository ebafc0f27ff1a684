//! The fake host: decides which file a path really opens, and what `uname` says.

use std::collections::HashSet;
use std::fs;
use std::io::{self};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::mounts::Mounts;
use super::resolve::{Place, StandIn};
use super::stop::Stop;
use crate::world::identity;
use crate::world::plan::{HOSTNAME, Isolation, Layout, NamedHost, Plan, Shares};

const TRUST_STORES: [&str; 5] = [
    "certifi/cacert.pem",
    "ssl/cert.pem",
    "ssl/cacert.pem",
    "certs/ca-certificates.crt",
    "pem/tls-ca-bundle.pem",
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
    pub uname: Vec<u8>,
    /// Whether a `stat` that follows links is right without the tap.
    pub kernel_can_stat: bool,
    pub has_clock: bool,
    pub mounts: Mounts,
    pub stand_ins: Vec<StandIn>,
    pub named_hosts: Vec<NamedHost>,
}

impl View {
    pub fn new(plan: &Plan, shares: Shares, layout: Layout) -> Self {
        let ends = shares.real.iter().chain(shares.links.keys()).chain([&layout.root]);
        let ways = ends.flat_map(|end| end.ancestors()).map(Path::to_owned).collect();
        let names = plan.host_files.keys().map(String::as_str).chain(["proc/sys/kernel/hostname"]);
        let host_files = names.map(|name| Path::new("/").join(name)).collect();
        let kernel_can_stat =
            layout.isolation == Isolation::Namespaces && identity::kernel_agrees(plan, &layout);
        Self {
            has_clock: plan.clock.is_some(),
            mounts: Mounts::new(plan, &layout, shares.real.iter()),
            stand_ins: StandIn::all(&layout),
            named_hosts: plan.named_hosts.clone(),
            layout,
            shares,
            ways,
            host_files,
            uname: uname(plan),
            kernel_can_stat,
        }
    }

    pub fn named_host(&self, address: SocketAddr) -> Option<&NamedHost> {
        self.named_hosts.iter().find(|host| host.is_at(address))
    }

    /// A program that clears its environment, or asks certifi, still trusts the named hosts.
    fn is_trust_store(&self, path: &Path) -> bool {
        !self.named_hosts.is_empty() && TRUST_STORES.iter().any(|end| path.ends_with(end))
    }

    pub fn is_way(&self, path: &Path) -> bool {
        self.ways.contains(path)
    }

    fn is_shared(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        self.shares.real.iter().any(|share| {
            let rest = bytes.strip_prefix(share.as_os_str().as_encoded_bytes());
            rest.is_some_and(|rest| rest.first().is_none_or(|&next| next == b'/'))
        })
    }

    /// Known without following the path.
    pub fn is_plainly_shared(&self, path: &Path) -> bool {
        let mut parts = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'/');
        self.is_shared(path) && !parts.any(|part| part == b"..")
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
        // Nearly all opens are Python's imports, and end here.
        if self.is_plainly_shared(path) {
            let is_replaced = follow && self.is_trust_store(path);
            return if is_replaced { Lookup::Instead(self.layout.trusted()) } else { Lookup::Real };
        }
        let Place { path, moved } =
            self.resolve_while(stop, path, follow, |path| self.is_real(path));
        let light = self.layout.isolation == Isolation::Light;
        let Some((pid, file)) = process_file(&path) else {
            let is_fake = path.starts_with("/proc") && self.is_fake(&path);
            return match () {
                () if is_fake || !self.is_real(&path) => self.stored(&path),
                () if moved => Lookup::Instead(path),
                () => Lookup::Real,
            };
        };
        let (of_init, of_any) =
            (Path::new("/proc/1").join(file), Path::new("/proc/self").join(file));
        if pid == 1 && (self.host_files.contains(&of_init) || file == Path::new("environ")) {
            self.stored(&of_init)
        } else if light && pid != 1 && stopped(pid).is_none() {
            Lookup::Refuse(Errno::ENOENT)
        } else if let Some(stopped) = stopped(pid).filter(|_| file == Path::new("status")) {
            let copy = self.untraced_status(stop, &path, stopped);
            let errno =
                |error: io::Error| Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO));
            copy.map_or_else(|error| Lookup::Refuse(errno(error)), Lookup::Instead)
        } else if self.is_fake(&of_any) {
            self.stored(&of_any)
        } else if light && pid == 1 && !file.as_os_str().is_empty() {
            Lookup::Refuse(Errno::EACCES)
        } else if moved {
            Lookup::Instead(path)
        } else {
            Lookup::Real
        }
    }

    /// For a call that may change the file, which therefore never gets one of the fake host's.
    pub fn look_up_to_change(&self, stop: &Stop, path: &Path, follow: bool) -> Lookup {
        if self.layout.isolation == Isolation::Namespaces {
            return Lookup::Real;
        }
        match self.resolve(stop, path, follow) {
            Place { path, moved: true } => Lookup::Instead(path),
            _ => Lookup::Real,
        }
    }

    /// A copy of a status file without the marks of the tap. Programs take a lock whose holder
    /// is in a tracing stop for a stale one.
    fn untraced_status(&self, stop: &Stop, path: &Path, stopped: bool) -> io::Result<PathBuf> {
        let status = fs::read(path)?;
        let status = String::from_utf8_lossy(&status);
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
        self.host_files.contains(path) || identity::FILES.iter().any(|file| path.starts_with(file))
    }

    fn stored(&self, path: &Path) -> Lookup {
        let stored = self.layout.host_file(path);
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
