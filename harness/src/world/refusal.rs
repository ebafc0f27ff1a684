//! Why a world could not be made, and what the machine's owner can do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetUpStage {
    Choice,
    Start,
    Unshare,
    IdMap,
    Tmpfs,
    Bind,
    Procfs,
    PivotRoot,
    Loopback,
    TempFolder,
    Landlock,
    HostFiles,
    Tap,
    Memory,
}

const USER_NAMESPACES: &str = "allow unprivileged user namespaces. In Docker: `--security-opt \
    seccomp=unconfined --security-opt apparmor=unconfined`. On a host: `sudo sysctl -w \
    user.max_user_namespaces=10000` (older Debian: `kernel.unprivileged_userns_clone=1`)";
const APPARMOR: &str = "AppArmor takes a new namespace's rights away on Ubuntu 24.04 and in \
    Docker. Run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`, or give Docker \
    `--security-opt apparmor=unconfined`";

impl SetUpStage {
    /// The stages of a world with namespaces, in the order in which they are tried.
    pub const OF_NAMESPACES: [Self; 7] = [
        Self::Unshare,
        Self::IdMap,
        Self::Loopback,
        Self::Tmpfs,
        Self::Bind,
        Self::Procfs,
        Self::PivotRoot,
    ];

    pub fn task(self) -> &'static str {
        match self {
            Self::Choice => "read HERMES_SIM_ISOLATION",
            Self::Start => "start the world's first process",
            Self::Unshare => "create namespaces",
            Self::IdMap => "map the user id",
            Self::Tmpfs => "mount a tmpfs",
            Self::Bind => "bind folders read-only",
            Self::Procfs => "mount /proc",
            Self::PivotRoot => "change the root",
            Self::Loopback => "bring up loopback",
            Self::TempFolder => "make a temp folder",
            Self::Landlock => "apply Landlock",
            Self::HostFiles => "write the fake host's files",
            Self::Tap => "trace processes",
            Self::Memory => "read and write a traced process's memory",
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::Choice => "set it to `namespaces` or `light`, or unset it",
            Self::Start => "mount /proc, and check `ulimit -u` and `ulimit -n`",
            Self::Unshare => USER_NAMESPACES,
            Self::IdMap | Self::Tmpfs | Self::Loopback => APPARMOR,
            Self::Bind => "use Linux 5.13 or later",
            Self::Procfs => {
                "unmask /proc. Docker: `--security-opt systempaths=unconfined`. \
                 Podman: `--security-opt unmask=ALL`"
            }
            Self::PivotRoot => {
                "run outside a chroot, with a seccomp profile that allows pivot_root"
            }
            Self::TempFolder => "point TMPDIR at a folder that is writable and has room",
            Self::Landlock => "use Linux 5.19 or later with `landlock` in the `lsm=` boot option",
            Self::HostFiles => {
                "check that TMPDIR has room, and that no path in the host's root/ is both a file and a folder"
            }
            Self::Memory => {
                "use a seccomp profile that allows process_vm_readv and process_vm_writev, \
                 and a kernel with CONFIG_CROSS_MEMORY_ATTACH"
            }
            Self::Tap => {
                "run without a debugger or `strace -f`, with `kernel.yama.ptrace_scope` at 0 or 1 \
                 and a seccomp profile that allows ptrace"
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub stage: SetUpStage,
    pub cause: String,
    earlier: Option<Box<Refusal>>,
}

impl Refusal {
    pub(super) fn new(stage: SetUpStage, cause: impl fmt::Display) -> Self {
        Self { stage, cause: cause.to_string(), earlier: None }
    }

    pub(super) fn after(self, earlier: &Self) -> Self {
        Self { earlier: Some(Box::new(earlier.clone())), ..self }
    }

    pub(super) fn is_of_namespaces(&self) -> bool {
        SetUpStage::OF_NAMESPACES.contains(&self.stage)
    }

    pub(super) fn fallback_notice(&self) -> String {
        format!(
            "note: cannot {} here, so worlds use light isolation: it shares this machine's user \
             id, process ids and loopback, and stops accidents but not hostile code \
             (see `hermes-sim doctor`)",
            self.stage.task()
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(earlier) = &self.earlier {
            write!(f, "{earlier}\nand for light isolation: ")?;
        }
        write!(f, "cannot {}: {}\n  fix: {}", self.stage.task(), self.cause, self.stage.fix())
    }
}

/// Names the stage at which a call failed.
pub(super) trait AtStage<T> {
    fn at(self, stage: SetUpStage) -> Result<T, Refusal>;
}

impl<T, E: fmt::Display> AtStage<T> for Result<T, E> {
    fn at(self, stage: SetUpStage) -> Result<T, Refusal> {
        self.map_err(|error| Refusal::new(stage, error))
    }
}
