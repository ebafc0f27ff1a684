//! Full isolation: new namespaces around a tmpfs root.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::NixPath;
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{chdir, getgid, getuid, pivot_root, sethostname, setsid};

use super::files;
use crate::world::identity;
use crate::world::plan::{
    DISK_BYTES, HOSTNAME, Isolation, Layout, MAX_FILES, Plan, Shares, USER_ID,
};
use crate::world::refusal::{AtStage, Refusal, SetUpStage};

/// Where the real root is while the new one is built.
const OLD: &str = "/.old";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
/// When the caller is root, `sim` owns these, and could change the real kernel through them.
const KERNEL_CONTROLS: [&str; 6] = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi"];
const NONE: Option<&str> = None;

pub fn unshare_all() -> Result<Layout, Refusal> {
    let (uid, gid) = (getuid(), getgid());
    let namespaces = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWNET
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWIPC;
    unshare(namespaces).at(SetUpStage::Unshare)?;
    fs::write("/proc/self/setgroups", "deny").at(SetUpStage::IdMap)?;
    fs::write("/proc/self/uid_map", format!("{USER_ID} {uid} 1")).at(SetUpStage::IdMap)?;
    fs::write("/proc/self/gid_map", format!("{USER_ID} {gid} 1")).at(SetUpStage::IdMap)?;
    sethostname(HOSTNAME).at(SetUpStage::Loopback)?;
    bring_up_loopback().at(SetUpStage::Loopback)?;
    Ok(Layout::new(Isolation::Namespaces, Path::new("/")))
}

pub fn build(plan: &Plan, shares: &Shares, layout: &Layout) -> Result<(), Refusal> {
    setsid().at(SetUpStage::Start)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).at(SetUpStage::Tmpfs)?;
    mount_disk("/tmp").at(SetUpStage::Tmpfs)?;
    fs::create_dir("/tmp/.old").at(SetUpStage::Tmpfs)?;
    pivot_root("/tmp", "/tmp/.old").at(SetUpStage::PivotRoot)?;
    chdir("/").at(SetUpStage::PivotRoot)?;

    make_writable_folders(layout).at(SetUpStage::Bind)?;
    files::write_host(plan, layout, Path::new(OLD), USER_ID, USER_ID).at(SetUpStage::HostFiles)?;
    share(shares).at(SetUpStage::Bind)?;
    make_dev().at(SetUpStage::Bind)?;
    make_proc().at(SetUpStage::Procfs)?;
    cover_identity(plan, layout);

    umount2(OLD, MntFlags::MNT_DETACH).at(SetUpStage::PivotRoot)?;
    fs::remove_dir(OLD).at(SetUpStage::PivotRoot)?;
    read_only(Path::new("/"), 0).at(SetUpStage::Bind)
}

fn mount_disk(target: impl AsRef<Path>) -> io::Result<()> {
    let options = format!("mode=755,size={DISK_BYTES},nr_inodes={MAX_FILES}");
    mount_new("tmpfs", target, MsFlags::MS_NODEV, &options)
}

fn mount_new(
    kind: &str,
    target: impl AsRef<Path>,
    flags: MsFlags,
    options: &str,
) -> io::Result<()> {
    let target = target.as_ref();
    fs::create_dir_all(target)?;
    Ok(mount(Some(kind), target, Some(kind), flags | MsFlags::MS_NOSUID, Some(options))?)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        files::make_parents(target)?;
        fs::write(target, "")?;
    }
    Ok(mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
}

fn bind_read_only(source: &Path, target: &Path) -> io::Result<()> {
    bind(source, target)
        .and_then(|()| read_only(target, libc::AT_RECURSIVE))
        .map_err(|error| files::about(target, &error))
}

fn read_only(path: &Path, flags: i32) -> io::Result<()> {
    let attributes = [libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID, 0, 0, 0];
    let result = path.with_nix_path(|path| {
        let (path, size) = (path.as_ptr(), size_of_val(&attributes));
        // SAFETY: the path is NUL-terminated, and `attributes` has the layout of a mount_attr.
        unsafe {
            libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path, flags, &attributes, size)
        }
    })?;
    Ok(Errno::result(result).map(drop)?)
}

fn real(path: &Path) -> PathBuf {
    Path::new(OLD).join(path.strip_prefix("/").unwrap_or(path))
}

/// Each is a mount of its own, so that it stays writable when the root becomes read-only.
fn make_writable_folders(layout: &Layout) -> io::Result<()> {
    for folder in layout.writable_folders() {
        if layout.mount_points.contains(&folder) {
            // A file system of its own has its own device number, with no help from the tap.
            mount_disk(folder)?;
        } else {
            fs::create_dir_all(&folder)?;
            bind(&folder, &folder)?;
        }
    }
    for folder in ["/run", "/sys", "/var"] {
        fs::create_dir_all(folder)?;
    }
    symlink("/tmp", "/var/tmp")
}

fn share(shares: &Shares) -> io::Result<()> {
    for (path, target) in &shares.links {
        files::make_parents(path)?;
        symlink(target, path).map_err(|error| files::about(path, &error))?;
    }
    for path in &shares.real {
        bind_read_only(&real(path), path)?;
    }
    // A real WSL keeps its drivers in /usr.
    if Path::new("/usr/lib/wsl").exists() {
        mount_new("tmpfs", "/usr/lib/wsl", MsFlags::MS_RDONLY, "")?;
    }
    Ok(())
}

fn make_dev() -> io::Result<()> {
    for device in DEVICES.map(|name| Path::new("/dev").join(name)) {
        if real(&device).exists() {
            bind_read_only(&real(&device), &device)?;
        }
    }
    mount_new("devpts", "/dev/pts", MsFlags::MS_NOEXEC, "newinstance,ptmxmode=666,mode=620")?;
    symlink("pts/ptmx", "/dev/ptmx")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    for (fd, name) in ["stdin", "stdout", "stderr"].iter().enumerate() {
        symlink(format!("/proc/self/fd/{fd}"), format!("/dev/{name}"))?;
    }
    symlink("/proc/self/mounts", "/etc/mtab").or(Ok(()))
}

fn make_proc() -> io::Result<()> {
    mount_new("proc", "/proc", MsFlags::MS_NOEXEC | MsFlags::MS_NODEV, "")?;
    for control in KERNEL_CONTROLS.map(|name| Path::new("/proc").join(name)) {
        if control.exists() {
            bind_read_only(&control, &control)?;
        }
    }
    Ok(())
}

/// Makes `stat` see the fake host's files. Where that fails, the tap answers instead.
fn cover_identity(plan: &Plan, layout: &Layout) {
    let formats = Path::new(identity::BINARY_FORMATS);
    let is_coverable =
        |path: &PathBuf| !path.starts_with("/proc/self") && !path.starts_with(formats);
    let paths: BTreeSet<_> = identity::paths(plan).filter(is_coverable).collect();
    for (number, path) in paths.iter().enumerate() {
        // A link, unlike a file, can also stand for one that the host lacks.
        let link = layout.tools.join(format!("cover-{number}"));
        let _ = symlink(layout.host_file(path), &link).and_then(|()| Ok(bind_link(&link, path)?));
    }
    if formats.exists() {
        let _ = bind_read_only(&layout.host_file(formats), formats);
    }
}

/// Mounts a symbolic link itself, which `mount` would follow.
fn bind_link(link: &Path, target: &Path) -> nix::Result<()> {
    const HERE: i32 = libc::AT_FDCWD;
    let flags = libc::OPEN_TREE_CLONE | libc::AT_SYMLINK_NOFOLLOW as u32;
    // SAFETY: the path is NUL-terminated.
    let tree = link.with_nix_path(|link| unsafe {
        libc::syscall(libc::SYS_open_tree, HERE, link.as_ptr(), flags)
    })?;
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    let tree = unsafe { OwnedFd::from_raw_fd(Errno::result(tree)? as i32) };
    let (from, flags) = (tree.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: both paths are NUL-terminated.
    let moved = target.with_nix_path(|target| unsafe {
        libc::syscall(libc::SYS_move_mount, from, c"".as_ptr(), HERE, target.as_ptr(), flags)
    })?;
    Errno::result(moved).map(drop)
}

fn bring_up_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: all zeroes is a valid ifreq, and SIOCSIFFLAGS only reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    Errno::result(result).map(drop)
}
