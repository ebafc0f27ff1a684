//! The only code that knows the processor: changing a stopped thread's system call.

use nix::sys::ptrace::{getregs, setregs};
use nix::unistd::Pid;

use arch::{INSTRUCTION_BYTES, argument, cancel, result, step_back};

pub fn set_argument(thread: Pid, index: usize, value: u64) -> nix::Result<()> {
    let mut registers = getregs(thread)?;
    *argument(&mut registers, index) = value;
    setregs(thread, registers)
}

/// At the end of a call, puts an argument back, unless its register now holds the result.
pub fn restore_argument(thread: Pid, index: usize, value: u64) -> nix::Result<()> {
    let mut registers = getregs(thread)?;
    let returned = *result(&mut registers);
    *argument(&mut registers, index) = value;
    *result(&mut registers) = returned;
    setregs(thread, registers)
}

/// Makes the call return `value` without running it.
pub fn skip(thread: Pid, value: i64) -> nix::Result<()> {
    let mut registers = getregs(thread)?;
    cancel(thread, &mut registers)?;
    *result(&mut registers) = value as u64;
    setregs(thread, registers)
}

/// At the end of a call, makes the thread issue it again.
pub fn repeat(thread: Pid, number: i64, first_argument: u64) -> nix::Result<()> {
    let mut registers = getregs(thread)?;
    step_back(&mut registers, number, INSTRUCTION_BYTES);
    *argument(&mut registers, 0) = first_argument;
    setregs(thread, registers)
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use libc::user_regs_struct as Registers;

    pub const INSTRUCTION_BYTES: u64 = 2;

    pub fn argument(registers: &mut Registers, index: usize) -> &mut u64 {
        match index {
            0 => &mut registers.rdi,
            1 => &mut registers.rsi,
            2 => &mut registers.rdx,
            3 => &mut registers.r10,
            4 => &mut registers.r8,
            _ => &mut registers.r9,
        }
    }

    pub fn result(registers: &mut Registers) -> &mut u64 {
        &mut registers.rax
    }

    pub fn cancel(_: super::Pid, registers: &mut Registers) -> nix::Result<()> {
        registers.orig_rax = u64::MAX;
        Ok(())
    }

    pub fn step_back(registers: &mut Registers, number: i64, bytes: u64) {
        registers.rax = number as u64;
        registers.rip -= bytes;
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use libc::user_regs_struct as Registers;

    pub const INSTRUCTION_BYTES: u64 = 4;

    pub fn argument(registers: &mut Registers, index: usize) -> &mut u64 {
        &mut registers.regs[index]
    }

    pub fn result(registers: &mut Registers) -> &mut u64 {
        &mut registers.regs[0]
    }

    pub fn cancel(thread: super::Pid, _: &mut Registers) -> nix::Result<()> {
        const NT_ARM_SYSTEM_CALL: usize = 0x404;
        let mut number: libc::c_int = -1;
        let data =
            libc::iovec { iov_base: (&raw mut number).cast(), iov_len: size_of_val(&number) };
        // SAFETY: the kernel reads one int through `data`, and both outlive the call.
        let result = unsafe {
            libc::ptrace(libc::PTRACE_SETREGSET, thread.as_raw(), NT_ARM_SYSTEM_CALL, &data)
        };
        nix::errno::Errno::result(result).map(drop)
    }

    pub fn step_back(registers: &mut Registers, number: i64, bytes: u64) {
        registers.regs[8] = number as u64;
        registers.pc -= bytes;
    }
}
