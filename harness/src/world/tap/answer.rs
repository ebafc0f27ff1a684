//! What the tap makes of a call.

use std::net::IpAddr;

use nix::errno::Errno;

use super::status::Described;

/// `Err` for a call that must not run.
pub type CallAnswer = Result<Changes, Return>;

/// What a call returns without running.
#[derive(Clone, Copy)]
pub struct Return(pub i64);

impl From<Errno> for Return {
    fn from(errno: Errno) -> Self {
        Self(-(errno as i64))
    }
}

/// How a call that does run differs from what the program asked for.
#[derive(Default)]
pub struct Changes {
    /// Each argument's index, and its new value.
    pub arguments: Vec<(usize, u64)>,
    pub on_success: Option<FollowUp>,
    pub amendment: Option<Amendment>,
}

/// What the clock and the mounts need after a call has succeeded.
#[derive(Clone, Copy)]
pub enum Amendment {
    /// Correct what the call said of a file.
    Status(Described),
    /// Remember which clock the new timer runs on.
    NewTimer,
    /// Remove the file that was opened in the place of a random device.
    DeviceCopy,
}

/// What the network needs after a call has succeeded.
#[derive(Clone, Copy)]
pub enum FollowUp {
    /// Remember that this socket is bound, and to which address the program believes.
    Bound { socket: u64, ip: Option<IpAddr> },
    /// Change the address that the call wrote to the one that the program expects.
    Rename { ip: Option<IpAddr>, room: usize },
    /// Remember that the new socket stands in for a netlink one.
    Netlink,
}

impl Changes {
    pub fn then(self, follow_up: FollowUp) -> Self {
        Self { on_success: Some(follow_up), ..self }
    }
}

pub fn allow_if(allowed: bool, errno: Errno) -> CallAnswer {
    if allowed { Ok(Changes::default()) } else { Err(errno.into()) }
}
