//! Terminal sizes, and joining the user's terminal to one of a world.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

use super::{Exit, Launch, Process, Streams, World};

pub(super) fn resize(terminal: BorrowedFd, rows: u16, columns: u16) -> io::Result<()> {
    let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCSWINSZ reads one winsize, which outlives the call.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) })?;
    Ok(())
}

fn own_size() -> (u16, u16) {
    let mut size = libc::winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: TIOCGWINSZ writes one winsize, which outlives the call.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    (size.ws_row, size.ws_col)
}

/// Runs a program on a terminal of the world, so that job control works and ours stays out of reach.
pub fn attach(world: &World, launch: Launch) -> io::Result<Exit> {
    let (rows, columns) = own_size();
    let process = world.spawn(launch, Streams::Terminal { rows, columns })?;
    let saved = tcgetattr(io::stdin())?;
    let mut raw = saved.clone();
    cfmakeraw(&mut raw);
    tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)?;
    let exit = relay(&process);
    tcsetattr(io::stdin(), SetArg::TCSANOW, &saved)?;
    exit
}

/// Waits for room in a terminal that does not block.
struct Keyboard(File);

impl Write for Keyboard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE)?;
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn relay(process: &Process) -> io::Result<Exit> {
    let keyboard = process.terminal()?.try_clone()?;
    std::thread::spawn(move || io::copy(&mut io::stdin(), &mut Keyboard(keyboard)));
    loop {
        let (rows, columns) = own_size();
        resize(process.terminal()?.as_fd(), rows, columns)?;
        let news = process.wait_for(Instant::now() + Duration::from_millis(250), |seen| {
            let changed = !seen.stdout.is_empty() || seen.exit.is_some();
            changed.then(|| (std::mem::take(&mut seen.stdout), seen.exit))
        })?;
        let (output, exit) = news.unwrap_or_default();
        io::stdout().write_all(&output)?;
        io::stdout().flush()?;
        if let Some(exit) = exit {
            return Ok(exit);
        }
    }
}
