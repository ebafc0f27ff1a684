//! The system calls that the tap knows, and the seccomp filter that stops a thread at them.

use std::io;

use libc::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::world::plan::Isolation;
use crate::world::wire::Trace;

/// Which arguments name a call's file.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Path(usize),
    /// A folder's descriptor, and the path in the next argument.
    At(usize),
    Fd(usize),
}

/// Whether a call follows a link at the end of its path.
#[derive(Clone, Copy, Debug)]
pub enum Follow {
    Yes,
    No,
    /// Unless this argument has AT_SYMLINK_NOFOLLOW.
    ByFlag(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// The flags are in the argument after the path.
    Open(Target),
    /// `openat2`, whose flags are behind a pointer.
    OpenHow,
    Uname,
    /// A way round the tap, or to the caller's keyring.
    Unavailable,
    Stat(Target, Follow),
    Chmod(Target),
    /// Changes an owner, a time or an extended attribute.
    Attribute(Target, Follow),
    Truncate(Target),
    /// The descriptor's argument, for calls that take their bytes from elsewhere.
    Copy(usize),
    Write,
    Rename(Target, Target),
    Unlink(Target),
    MakeDir(Target),
    Link(Target),
    Flock,
    Fcntl,
    Exec,
    Socket,
    Bind,
    Listen,
    Connect,
    SendTo,
    SendMessage,
    /// Acts on the process or group in this argument.
    Process(usize),
}

use Follow::{ByFlag, No, Yes};
use Meaning::*;
use Target::{At, Fd, Path};

const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
// The libc crate lacks this number on aarch64.
const SYS_SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };

const COMMON: &[(c_long, Meaning)] = &[
    (SYS_openat, Open(At(0))),
    (SYS_newfstatat, Stat(At(0), ByFlag(3))),
    (SYS_write, Write),
    (SYS_fcntl, Fcntl),
    (SYS_openat2, OpenHow),
    (SYS_uname, Uname),
    (SYS_io_uring_setup, Unavailable),
    (SYS_keyctl, Unavailable),
    (SYS_add_key, Unavailable),
    (SYS_request_key, Unavailable),
    (SYS_statx, Stat(At(0), ByFlag(2))),
    (SYS_faccessat, Stat(At(0), Yes)),
    (SYS_faccessat2, Stat(At(0), ByFlag(3))),
    (SYS_readlinkat, Stat(At(0), No)),
    (SYS_fchmod, Chmod(Fd(0))),
    (SYS_fchmodat, Chmod(At(0))),
    (SYS_FCHMODAT2, Chmod(At(0))),
    (SYS_fchown, Attribute(Fd(0), Yes)),
    (SYS_fchownat, Attribute(At(0), ByFlag(4))),
    (SYS_utimensat, Attribute(At(0), ByFlag(3))),
    (SYS_setxattr, Attribute(Path(0), Yes)),
    (SYS_lsetxattr, Attribute(Path(0), No)),
    (SYS_fsetxattr, Attribute(Fd(0), Yes)),
    (SYS_SETXATTRAT, Attribute(At(0), ByFlag(2))),
    (SYS_removexattr, Attribute(Path(0), Yes)),
    (SYS_lremovexattr, Attribute(Path(0), No)),
    (SYS_fremovexattr, Attribute(Fd(0), Yes)),
    (SYS_REMOVEXATTRAT, Attribute(At(0), ByFlag(2))),
    (SYS_truncate, Truncate(Path(0))),
    (SYS_ftruncate, Truncate(Fd(0))),
    (SYS_pwrite64, Copy(0)),
    (SYS_writev, Copy(0)),
    (SYS_pwritev, Copy(0)),
    (SYS_pwritev2, Copy(0)),
    (SYS_fallocate, Copy(0)),
    (SYS_SENDFILE, Copy(0)),
    (SYS_copy_file_range, Copy(2)),
    (SYS_splice, Copy(2)),
    (SYS_renameat, Rename(At(0), At(2))),
    (SYS_renameat2, Rename(At(0), At(2))),
    (SYS_unlinkat, Unlink(At(0))),
    (SYS_mkdirat, MakeDir(At(0))),
    (SYS_linkat, Link(At(2))),
    (SYS_symlinkat, Link(At(1))),
    (SYS_flock, Flock),
    (SYS_execve, Exec),
    (SYS_socket, Socket),
    (SYS_bind, Bind),
    (SYS_listen, Listen),
    (SYS_connect, Connect),
    (SYS_sendto, SendTo),
    (SYS_sendmsg, SendMessage),
    (SYS_sendmmsg, SendMessage),
    (SYS_kill, Process(0)),
    (SYS_tkill, Process(0)),
    (SYS_tgkill, Process(0)),
    (SYS_rt_sigqueueinfo, Process(0)),
    (SYS_rt_tgsigqueueinfo, Process(0)),
    (SYS_pidfd_open, Process(0)),
    (SYS_prlimit64, Process(0)),
];

#[cfg(target_arch = "x86_64")]
const OLDER: &[(c_long, Meaning)] = &[
    (SYS_open, Open(Path(0))),
    (SYS_creat, Truncate(Path(0))),
    (SYS_stat, Stat(Path(0), Yes)),
    (SYS_lstat, Stat(Path(0), No)),
    (SYS_access, Stat(Path(0), Yes)),
    (SYS_readlink, Stat(Path(0), No)),
    (SYS_chmod, Chmod(Path(0))),
    (SYS_chown, Attribute(Path(0), Yes)),
    (SYS_lchown, Attribute(Path(0), No)),
    (SYS_utime, Attribute(Path(0), Yes)),
    (SYS_utimes, Attribute(Path(0), Yes)),
    (SYS_futimesat, Attribute(At(0), Yes)),
    (SYS_rename, Rename(Path(0), Path(1))),
    (SYS_unlink, Unlink(Path(0))),
    (SYS_rmdir, Unlink(Path(0))),
    (SYS_mkdir, MakeDir(Path(0))),
    (SYS_link, Link(Path(1))),
    (SYS_symlink, Link(Path(1))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[(c_long, Meaning)] = &[];

pub fn meaning(number: c_long) -> Option<Meaning> {
    COMMON.iter().chain(OLDER).find(|call| call.0 == number).map(|call| call.1)
}

/// Traps only what this process needs, since every stop costs time.
pub fn filter(isolation: Isolation, trace: Trace) -> io::Result<BpfProgram> {
    let light = isolation == Isolation::Light;
    let trapped = |meaning: Meaning| match meaning {
        Open(_) | OpenHow | Uname | Unavailable => true,
        Stat(..) | Attribute(..) | Socket | Bind | Listen | SendMessage | Process(_) => light,
        Chmod(_) | Truncate(_) | Connect | SendTo => light || trace.calls,
        Copy(_) | Rename(..) | Unlink(_) | MakeDir(_) | Link(_) | Flock | Fcntl => trace.calls,
        Write => trace.calls || trace.programs,
        Exec => trace.programs,
    };
    let calls = COMMON.iter().chain(OLDER).filter(|call| trapped(call.1));
    let rules = calls.map(|call| (call.0, Vec::new())).collect();
    let arch = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), arch)
        .and_then(BpfProgram::try_from)
        .map_err(io::Error::other)
}
