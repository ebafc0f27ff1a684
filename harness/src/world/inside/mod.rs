//! The two processes that make and serve a world. The keeper stays outside and cleans up after
//! its child, the world's first process, which answers the harness and is the tap.

mod files;
mod launch;
mod light;
mod namespaces;
mod saved;
mod serve;
mod walk;

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, fstat, umask};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};

use super::plan::{DISK_BYTES, Isolation, Layout, Plan};
use super::refusal::{AtStage, Refusal, SetUpStage};
use super::tap::{Clock, Tap, View};
use super::wire::{self, SiteRequest};

const MARKER: &str = "HERMES_SIM_WORLD_KEEPER";

/// Runs before `main` in any program that links this crate, a user's test binary included.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = before_main;

/// The variable that turns a new copy of this program into a keeper.
pub fn marker() -> &'static OsStr {
    // Naming the constructor here keeps the linker from dropping it.
    std::hint::black_box(&BEFORE_MAIN);
    OsStr::new(MARKER)
}

extern "C" fn before_main() {
    // A caller that ignores SIGCHLD passes that on. Then no stop would wake the tap, and the
    // harness could not wait for an installer.
    // SAFETY: all zeroes is a valid sigaction, which outlives the call. No handler is installed.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut current);
        if current.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
    become_keeper_if_asked();
}

fn become_keeper_if_asked() {
    if std::env::var_os(MARKER).is_none() {
        return;
    }
    // SAFETY: the harness made stdin a socket for this process alone, and nothing in this new
    // process owns the descriptors above 2 that the harness's own caller left open.
    let socket = unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        UnixStream::from_raw_fd(0)
    };
    if let Ok(((isolation, scratch, home), _)) = wire::receive::<(_, PathBuf, String)>(&socket) {
        let _ = keep(&socket, isolation, &scratch, &home);
    }
    exit(0)
}

fn exit(code: i32) -> ! {
    // SAFETY: ends the process at once; the exit handlers of a program that never began must not run.
    unsafe { libc::_exit(code) }
}

fn keep(socket: &UnixStream, isolation: Isolation, scratch: &Path, home: &str) -> io::Result<()> {
    umask(Mode::from_bits_truncate(0o022));
    let site = match isolation {
        Isolation::Namespaces => namespaces::unshare_all(),
        Isolation::Light => light::make_folder(scratch),
    };
    let site = site.map(|layout| Layout { home: layout.home.with_file_name(home), ..layout });
    let told = wire::send(socket, &site, &[]);
    let Ok(layout) = site else { return told };
    let served = told.and_then(|()| serve_site(socket, &layout));
    if isolation == Isolation::Light {
        files::remove(&layout.root);
    }
    served
}

/// Hands out listeners until the plan comes, and then waits for the world to end.
fn serve_site(socket: &UnixStream, layout: &Layout) -> io::Result<()> {
    let mut listeners = Vec::new();
    let plan = loop {
        match wire::receive(socket)?.0 {
            SiteRequest::Build(plan) => break plan,
            SiteRequest::Listen(port) => {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(OwnedFd::from);
                if let Ok(listener) = &listener {
                    listeners.push(fstat(listener)?.st_ino);
                }
                wire::send_fds(socket, listener.map(|listener| vec![listener]))?;
            }
        }
    };
    let mount_points = plan.host_mounts.iter().map(|mount| mount.path.clone()).collect();
    let layout = &Layout { mount_points, ..layout.clone() };
    // SAFETY: this process has one thread.
    match unsafe { fork() }.at(SetUpStage::Start) {
        Ok(ForkResult::Child) => {
            let tap = enter(&plan, layout, listeners);
            if let (Ok(()), Ok(tap)) = (wire::send(socket, &tap.as_ref().map(drop), &[]), tap) {
                serve::until_closed(socket, layout, tap);
            }
            exit(0)
        }
        Ok(ForkResult::Parent { child }) => {
            Ok(wire::uninterrupted(|| waitpid(child, None)).map(drop)?)
        }
        Err(refusal) => wire::send(socket, &Err::<(), _>(refusal), &[]),
    }
}

/// `listeners` are the inodes of the harness's sockets.
fn enter(plan: &Plan, layout: &Layout, listeners: Vec<u64>) -> Result<Tap, Refusal> {
    prctl::set_pdeathsig(Signal::SIGKILL).at(SetUpStage::Start)?;
    prctl::set_name(c"init").at(SetUpStage::Start)?;
    let shares = plan.shares();
    // Before the world's first file is made.
    let clock = plan.clock.map(Clock::starting_at);
    match layout.isolation {
        Isolation::Namespaces => namespaces::build(plan, &shares, layout)?,
        Isolation::Light => light::confine(plan, &shares, layout)?,
    }
    give_up_rights().at(SetUpStage::Start)?;
    let tap = Tap::new(View::new(plan, shares, layout.clone()), clock, listeners);
    launch::try_tracing()?;
    Ok(tap)
}

/// Without capabilities, mode 000 denies even where the caller is root.
fn give_up_rights() -> nix::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let (header, none) = ([CAPABILITY_VERSION_3, 0], [0u32; 6]);
    prctl::set_no_new_privs()?;
    // SAFETY: capset reads a header and two sets of three words, which outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &none) })?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let largest_file = getrlimit(Resource::RLIMIT_FSIZE)?.1.min(DISK_BYTES);
    setrlimit(Resource::RLIMIT_FSIZE, largest_file, largest_file)?;
    // The world's processes share our user id; this keeps them out of our memory.
    prctl::set_dumpable(false)
}
