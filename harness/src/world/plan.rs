//! What a world is made of, and where things are in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::mount::Mount;
use super::refusal::{Refusal, SetUpStage};

pub const DISK_BYTES: u64 = 1 << 30;
pub const MAX_FILES: usize = 200_000;
pub const MAX_THREADS: usize = 1024;
pub const HOSTNAME: &str = "sim";
pub const USER_NAME: &str = "sim";
pub const USER_ID: u32 = 1000;
/// Names that resolve to 127.0.0.1. No others resolve, but for a plan's named hosts.
pub const LOOPBACK_NAMES: &str = "localhost sim app.test sub.app.test other.test";

/// Nothing listens here. The tap reads the names that the C library asks it for.
pub const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 53, 53, 53);

/// The parts of the real machine that programs need in order to start.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/pki/ca-trust",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    Namespaces,
    /// A temp folder, Landlock and the tap, for machines that refuse user namespaces.
    Light,
}

impl Isolation {
    pub(super) fn forced() -> Result<Option<Self>, Refusal> {
        match std::env::var("HERMES_SIM_ISOLATION").as_deref() {
            Ok("namespaces") => Ok(Some(Self::Namespaces)),
            Ok("light") => Ok(Some(Self::Light)),
            Ok("") | Err(_) => Ok(None),
            Ok(other) => Err(Refusal::new(SetUpStage::Choice, format!("`{other}` is unknown"))),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Real files and folders to show read-only at their own paths, besides the system's.
    pub shared: Vec<PathBuf>,
    /// Direct children of shared folders to leave out.
    pub hidden: Vec<PathBuf>,
    /// The fake host's files, by path from the root: `proc/version`, `.dockerenv`.
    pub host_files: BTreeMap<String, Vec<u8>>,
    /// Host files that exist but refuse to open.
    pub unreadable: BTreeSet<String>,
    /// Where the wall clock starts, in 1970 or later. Without one, the world has the real time.
    pub clock: Option<SystemTime>,
    /// Mounts in the home. They bind the world's processes, but not the harness, which makes them.
    pub mounts: Vec<Mount>,
    /// Folders outside the home, none within another. The world makes them.
    pub host_mounts: Vec<Mount>,
    /// Names that lead, by any port, to a listener on loopback. With any, each file of trusted
    /// certificates that the world shares is read as [`Layout::trusted`].
    pub named_hosts: Vec<NamedHost>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedHost {
    pub name: String,
    pub address: Ipv4Addr,
    /// For a name such as `localhost:8080`: the one port of loopback that it stands for.
    pub fixed_port: Option<u16>,
    pub port: u16,
}

impl NamedHost {
    /// Each `number` gives an address of its own, by which the tap tells the names apart.
    pub fn new(number: usize, name: String, port: u16) -> Self {
        let first = Ipv4Addr::new(127, 80, 0, 1).to_bits();
        let address = Ipv4Addr::from_bits(first + number as u32);
        Self { fixed_port: Self::fixed_port(&name), name, address, port }
    }

    pub fn fixed_port(name: &str) -> Option<u16> {
        let (host, port) = name.rsplit_once(':')?;
        port.parse().ok().filter(|_| ["localhost", "127.0.0.1"].contains(&host))
    }

    pub(super) fn is_at(&self, asked: SocketAddr) -> bool {
        let ip = asked.ip().to_canonical();
        let is_localhost = ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST;
        ip == self.address || (is_localhost && self.fixed_port == Some(asked.port()))
    }
}

/// Shared paths with their links taken apart, so that a world can show each link and its target.
#[derive(Debug, Default)]
pub struct Shares {
    pub links: BTreeMap<PathBuf, PathBuf>,
    pub real: BTreeSet<PathBuf>,
    /// Folders that are shown entry by entry, because something in them is hidden.
    pub split: BTreeSet<PathBuf>,
}

impl Plan {
    pub(super) fn shares(&self) -> Shares {
        let mut shares = Shares::default();
        let system = SYSTEM.iter().map(Path::new);
        for path in system.chain(self.shared.iter().map(PathBuf::as_path)).unique() {
            let Some(real) = follow(path, &mut shares.links, 0) else {
                continue;
            };
            if !self.hidden.iter().any(|hidden| hidden.parent() == Some(&real)) {
                shares.real.insert(real);
                continue;
            }
            for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
                let path = entry.path();
                match fs::read_link(&path) {
                    _ if self.hidden.contains(&path) => {}
                    Ok(target) => drop(shares.links.insert(path, target)),
                    Err(_) => drop(shares.real.insert(path)),
                }
            }
            shares.split.insert(real);
        }
        let all = shares.real.clone();
        let covered = |path: &Path| path.ancestors().skip(1).any(|above| all.contains(above));
        shares.real.retain(|path| !covered(path));
        shares.links.retain(|path, _| !covered(path));
        shares
    }

    /// The host's files, over the few that every machine has.
    pub(super) fn files(&self, home: &Path, uid: u32, gid: u32) -> BTreeMap<String, Vec<u8>> {
        let home = home.display();
        let passwd =
            format!("sim:x:{uid}:{gid}:sim:{home}:/bin/bash\nroot:x:0:0:root:/root:/bin/sh\n");
        // `files` again, so that a name is "not known" though the server failed.
        let has_own_server = self.host_files.contains_key("etc/resolv.conf");
        let hosts = if has_own_server { "files" } else { "files dns files" };
        let standard = [
            ("etc/passwd", passwd),
            ("etc/group", format!("sim:x:{gid}:\nroot:x:0:\n")),
            ("etc/hostname", format!("{HOSTNAME}\n")),
            ("etc/hosts", format!("127.0.0.1 {LOOPBACK_NAMES}\n")),
            ("etc/nsswitch.conf", format!("passwd: files\ngroup: files\nhosts: {hosts}\n")),
            ("etc/resolv.conf", format!("nameserver {NAME_SERVER}\noptions use-vc attempts:1\n")),
            ("proc/sys/kernel/hostname", format!("{HOSTNAME}\n")),
        ];
        let standard = standard.map(|(path, text)| (path.to_owned(), text.into_bytes()));
        let mut files: BTreeMap<_, _> =
            standard.into_iter().chain(self.host_files.clone()).collect();
        let lines = self
            .named_hosts
            .iter()
            .filter(|host| host.fixed_port.is_none())
            .map(|host| format!("\n{} {}\n", host.address, host.name));
        files.entry("etc/hosts".into()).or_default().extend(lines.flat_map(String::into_bytes));
        files
    }
}

/// Resolves `path`, noting each link on the way. `None` if it does not exist.
fn follow(path: &Path, links: &mut BTreeMap<PathBuf, PathBuf>, depth: u8) -> Option<PathBuf> {
    let mut real = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => {
                let next = real.join(name);
                real = if fs::symlink_metadata(&next).ok()?.is_symlink() && depth < 40 {
                    let target = fs::read_link(&next).ok()?;
                    links.insert(next, target.clone());
                    follow(&real.join(target), links, depth + 1)?
                } else {
                    next
                };
            }
            _ => {}
        }
    }
    Some(real)
}

/// Where light worlds are made. The path ends up unquoted in scripts, so it must be plain.
pub(super) fn scratch_parent() -> PathBuf {
    let plain = |text: &str| {
        text.len() < 60 && text.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.".contains(c))
    };
    fs::canonicalize(std::env::temp_dir())
        .ok()
        .filter(|path| path.to_str().is_some_and(plain))
        .unwrap_or_else(|| "/tmp".into())
}

/// Paths as the world's processes see them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub isolation: Isolation,
    /// `/` with namespaces, the temp folder with light isolation.
    pub root: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
    pub shm: PathBuf,
    /// The harness's own files, away from the home that is compared.
    pub tools: PathBuf,
    /// Where the host's mounts are, from the root. Known once the world is built.
    pub(super) mount_points: Vec<PathBuf>,
}

impl Layout {
    pub(super) fn new(isolation: Isolation, root: &Path) -> Self {
        Self {
            isolation,
            root: root.into(),
            home: root.join("home").join(USER_NAME),
            tmp: root.join("tmp"),
            shm: root.join("dev/shm"),
            tools: root.join(".sim"),
            mount_points: Vec::new(),
        }
    }

    pub(super) fn host_files(&self) -> PathBuf {
        self.tools.join("host")
    }

    /// Where the fake host's version of a path is kept.
    pub(super) fn host_file(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.host_files().join(path.strip_prefix("/").unwrap_or(path))
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        self.writable_folders().any(|folder| path.starts_with(folder))
    }

    pub(super) fn writable_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.own_folders().chain([self.tools.clone()])
    }

    /// The folders that hold what the world's processes make.
    pub(super) fn own_folders(&self) -> impl Iterator<Item = PathBuf> {
        let mounts = self.mount_points.iter().map(|point| self.below_root(point));
        [&self.home, &self.tmp, &self.shm].into_iter().cloned().chain(mounts)
    }

    /// Those, and the folder on the PATH, where an installer may put a program.
    pub(super) fn saved_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.own_folders().chain([self.bin()])
    }

    pub(super) fn is_saved(&self, path: &Path) -> bool {
        self.saved_folders().any(|folder| path.starts_with(folder))
    }

    /// Where the harness finds a path that [`Layout::abbreviate`] gave.
    pub fn place(&self, path: &str) -> PathBuf {
        if path.starts_with('/') { self.below_root(path.as_ref()) } else { self.expand(path) }
    }

    pub(super) fn below_root(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Where a path in one of the host's mounts is kept. `None` for any other path.
    pub(super) fn in_host_mount(&self, path: &Path) -> Option<PathBuf> {
        let is_mounted = self.mount_points.iter().any(|point| path.starts_with(point));
        // A light world may itself lie below a mount point.
        let is_located = self.isolation == Isolation::Light && path.starts_with(&self.root);
        (is_mounted && !is_located).then(|| self.below_root(path))
    }

    /// The certificates that a world with named hosts trusts.
    pub fn trusted(&self) -> PathBuf {
        self.tools.join("trusted.pem")
    }

    pub fn bin(&self) -> PathBuf {
        self.tools.join("bin")
    }

    /// Expands a leading `~`. Other relative paths are taken from the home too.
    pub fn expand(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest.trim_start_matches('/')),
            None if path == "~" => self.home.clone(),
            None => self.home.join(path),
        }
    }

    /// The reverse of [`Layout::expand`], and the same under both kinds of isolation.
    pub fn abbreviate(&self, path: &str) -> String {
        let below = |folder: &Path| Path::new(path).strip_prefix(folder).ok();
        match (below(&self.home), below(&self.root)) {
            (Some(rest), _) if rest.as_os_str().is_empty() => "~".into(),
            (Some(rest), _) => format!("~/{}", rest.display()),
            (_, Some(rest)) => format!("/{}", rest.display()),
            _ => path.into(),
        }
    }
}
