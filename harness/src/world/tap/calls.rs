//! The system calls that the tap knows.

use libc::*;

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
    /// The flags are in the argument after the path, except for `creat`.
    Open(Target),
    /// `openat2`, whose flags are behind a pointer.
    OpenHow,
    Uname,
    Random,
    /// `prctl`, when it gets or sets the flag that would lock the tap out of a process.
    Dumpable,
    /// A way round the tap, or to the caller's keyring.
    Unavailable,
    Stat(Target, Follow),
    /// Names a file, but neither reads nor changes it.
    Visit(Target, Follow),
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
    MakeNode(Target),
    /// The old name, unless the link is symbolic, and the new one.
    Link(Option<Target>, Target),
    Map,
    Flock,
    Fcntl,
    Exec(Target),
    Socket,
    Bind,
    Listen,
    Connect,
    SendTo,
    SendMessage,
    ReceiveMessage,
    OwnName,
    PeerName,
    /// `setsockopt`, for that option.
    SetIpv6Only,
    /// Acts on the process or group in this argument.
    Process(usize),
    /// Gets or sets the cores of the process in the first argument.
    Affinity,
    /// Acts on a process, a group or a user: the first argument says which, and the second whom.
    Priority,
    SignalByDescriptor,
    /// `ioctl`, when it says who is sent a descriptor's signals.
    SetOwner,
    Time(TimeCall),
}

#[derive(Clone, Copy, Debug)]
pub enum TimeCall {
    /// `time`.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    Seconds,
    /// `gettimeofday`.
    Microseconds,
    /// `clock_gettime`.
    Nanoseconds,
    /// Waits until the time that this argument points to.
    Wait(usize, Deadline),
    CreateTimer,
    SetTimer,
    SetTimerDescriptor,
}

/// How to tell whether a wait's time is a moment on a wall clock.
#[derive(Clone, Copy, Debug)]
pub enum Deadline {
    Always,
    /// This argument names the clock.
    ByClock(usize),
    OfSleep,
    OfFutex,
}

/// The structure that a call fills in about a file.
#[derive(Clone, Copy, Debug)]
pub enum StatLayout {
    Stat,
    Statx,
    FileSystem,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum Unit {
    Seconds,
    Microseconds,
    Nanoseconds,
}

use Follow::{ByFlag, No, Yes};
use Meaning::*;
use Target::{At, Fd, Path};

const SYS_FCHMODAT2: c_long = 452;
const SYS_FUTEX_WAITV: c_long = 449;
const SYS_FUTEX_WAIT: c_long = 455;
const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;
pub const SYS_CREAT: c_long = if cfg!(target_arch = "x86_64") { 85 } else { -1 };
// The libc crate lacks this number on aarch64.
const SYS_SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };

const COMMON: &[(c_long, Meaning)] = &[
    (SYS_openat, Open(At(0))),
    (SYS_newfstatat, Stat(At(0), ByFlag(3))),
    (SYS_fstat, Stat(Fd(0), Yes)),
    (SYS_write, Write),
    (SYS_fcntl, Fcntl),
    (SYS_openat2, OpenHow),
    (SYS_uname, Uname),
    (SYS_getrandom, Random),
    (SYS_io_uring_setup, Unavailable),
    (SYS_keyctl, Unavailable),
    (SYS_add_key, Unavailable),
    (SYS_request_key, Unavailable),
    (SYS_statx, Stat(At(0), ByFlag(2))),
    (SYS_faccessat, Stat(At(0), Yes)),
    (SYS_faccessat2, Stat(At(0), ByFlag(3))),
    (SYS_readlinkat, Stat(At(0), No)),
    (SYS_chdir, Visit(Path(0), Yes)),
    (SYS_statfs, Visit(Path(0), Yes)),
    (SYS_fstatfs, Visit(Fd(0), Yes)),
    (SYS_getxattr, Visit(Path(0), Yes)),
    (SYS_lgetxattr, Visit(Path(0), No)),
    (SYS_listxattr, Visit(Path(0), Yes)),
    (SYS_llistxattr, Visit(Path(0), No)),
    (SYS_inotify_add_watch, Visit(Path(1), Yes)),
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
    (SYS_FILE_SETATTR, Attribute(At(0), ByFlag(4))),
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
    (SYS_linkat, Link(Some(At(0)), At(2))),
    (SYS_symlinkat, Link(None, At(1))),
    (SYS_mknodat, MakeNode(At(0))),
    (SYS_mmap, Map),
    (SYS_prctl, Dumpable),
    (SYS_flock, Flock),
    (SYS_execve, Exec(Path(0))),
    (SYS_execveat, Exec(At(0))),
    (SYS_socket, Socket),
    (SYS_bind, Bind),
    (SYS_listen, Listen),
    (SYS_connect, Connect),
    (SYS_sendto, SendTo),
    (SYS_sendmsg, SendMessage),
    (SYS_sendmmsg, SendMessage),
    (SYS_recvmsg, ReceiveMessage),
    (SYS_getsockname, OwnName),
    (SYS_getpeername, PeerName),
    (SYS_setsockopt, SetIpv6Only),
    (SYS_kill, Process(0)),
    (SYS_tkill, Process(0)),
    (SYS_tgkill, Process(0)),
    (SYS_rt_sigqueueinfo, Process(0)),
    (SYS_rt_tgsigqueueinfo, Process(0)),
    (SYS_pidfd_open, Process(0)),
    (SYS_prlimit64, Process(0)),
    (SYS_sched_getaffinity, Affinity),
    (SYS_sched_setaffinity, Affinity),
    (SYS_sched_setscheduler, Process(0)),
    (SYS_sched_setparam, Process(0)),
    (SYS_sched_setattr, Process(0)),
    (SYS_migrate_pages, Process(0)),
    (SYS_move_pages, Process(0)),
    (SYS_process_vm_readv, Process(0)),
    (SYS_process_vm_writev, Process(0)),
    (SYS_ptrace, Process(1)),
    (SYS_perf_event_open, Process(1)),
    (SYS_setpriority, Priority),
    (SYS_ioprio_set, Priority),
    (SYS_pidfd_send_signal, SignalByDescriptor),
    (SYS_ioctl, SetOwner),
    (SYS_clock_gettime, Time(TimeCall::Nanoseconds)),
    (SYS_gettimeofday, Time(TimeCall::Microseconds)),
    (SYS_clock_nanosleep, Time(TimeCall::Wait(2, Deadline::OfSleep))),
    (SYS_futex, Time(TimeCall::Wait(3, Deadline::OfFutex))),
    (SYS_FUTEX_WAITV, Time(TimeCall::Wait(3, Deadline::ByClock(4)))),
    (SYS_FUTEX_WAIT, Time(TimeCall::Wait(4, Deadline::ByClock(5)))),
    (SYS_mq_timedsend, Time(TimeCall::Wait(4, Deadline::Always))),
    (SYS_mq_timedreceive, Time(TimeCall::Wait(4, Deadline::Always))),
    (SYS_timer_create, Time(TimeCall::CreateTimer)),
    (SYS_timer_settime, Time(TimeCall::SetTimer)),
    (SYS_timerfd_settime, Time(TimeCall::SetTimerDescriptor)),
];

#[cfg(target_arch = "x86_64")]
const OLDER: &[(c_long, Meaning)] = &[
    (SYS_open, Open(Path(0))),
    (SYS_CREAT, Open(Path(0))),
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
    (SYS_mknod, MakeNode(Path(0))),
    (SYS_link, Link(Some(Path(0)), Path(1))),
    (SYS_symlink, Link(None, Path(1))),
    (SYS_time, Time(TimeCall::Seconds)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[(c_long, Meaning)] = &[];

pub fn all() -> impl Iterator<Item = (c_long, Meaning)> {
    COMMON.iter().chain(OLDER).copied()
}

pub fn meaning(number: c_long) -> Option<Meaning> {
    all().find(|call| call.0 == number).map(|call| call.1)
}

/// What a call fills in about a file, and the argument that points there.
#[allow(non_upper_case_globals)]
pub fn status(number: c_long) -> Option<(StatLayout, usize)> {
    match number {
        #[cfg(target_arch = "x86_64")]
        SYS_stat | SYS_lstat => Some((StatLayout::Stat, 1)),
        SYS_fstat => Some((StatLayout::Stat, 1)),
        SYS_newfstatat => Some((StatLayout::Stat, 2)),
        SYS_statx => Some((StatLayout::Statx, 4)),
        SYS_statfs | SYS_fstatfs => Some((StatLayout::FileSystem, 1)),
        _ => None,
    }
}

/// For `access` and its kin, whose mode follows the path.
#[allow(non_upper_case_globals)]
pub fn is_access(number: c_long) -> bool {
    match number {
        #[cfg(target_arch = "x86_64")]
        SYS_access => true,
        _ => number == SYS_faccessat || number == SYS_faccessat2,
    }
}

/// For a call that gives times to a file. They follow its path.
#[allow(non_upper_case_globals)]
pub fn unit_of_file_times(number: c_long) -> Option<Unit> {
    match number {
        #[cfg(target_arch = "x86_64")]
        SYS_utime => Some(Unit::Seconds),
        #[cfg(target_arch = "x86_64")]
        SYS_utimes | SYS_futimesat => Some(Unit::Microseconds),
        SYS_utimensat => Some(Unit::Nanoseconds),
        _ => None,
    }
}

impl Meaning {
    pub fn is_of_sockets(self) -> bool {
        matches!(self, Socket | Bind | Listen | Connect | SetIpv6Only | OwnName | PeerName)
            || matches!(self, SendTo | SendMessage | ReceiveMessage)
    }
}

impl Target {
    pub fn path_argument(self) -> Option<usize> {
        match self {
            Path(index) => Some(index),
            At(index) => Some(index + 1),
            Fd(_) => None,
        }
    }
}
