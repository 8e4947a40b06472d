//! The few `ptrace` requests that the tracer makes, and what differs between processors.
//!
//! They go through `libc`, since the safe wrappers cannot pass on real-time signals.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_void, user_regs_struct};

/// A thread that is traced and stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread(pub i32);

pub struct Registers(user_regs_struct);

/// What a thread stops with when it enters or leaves a system call.
pub const SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;

/// Where tracing is not allowed, the command runs all the same.
pub fn trace_from_start(command: &mut Command) {
    // SAFETY: between fork and exec it makes one system call, without pointers.
    unsafe {
        command.pre_exec(|| {
            libc::ptrace(libc::PTRACE_TRACEME, 0, 0_usize, 0_usize);
            Ok(())
        });
    }
}

impl Thread {
    /// Its descendants are traced too, and die with us: breakpoints would crash them later.
    pub fn follow_descendants(self) -> io::Result<()> {
        let options = libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACESYSGOOD
            | libc::PTRACE_O_EXITKILL;
        // SAFETY: the request reads no memory.
        check(unsafe { libc::ptrace(libc::PTRACE_SETOPTIONS, self.0, 0_usize, options as usize) })
    }

    /// Delivers `signal`, unless it is zero.
    pub fn resume(self, signal: i32, stops_at_system_calls: bool) -> io::Result<()> {
        let request = match stops_at_system_calls {
            true => libc::PTRACE_SYSCALL,
            false => libc::PTRACE_CONT,
        };
        // SAFETY: the request reads no memory.
        check(unsafe { libc::ptrace(request, self.0, 0_usize, signal as usize) })
    }

    pub fn registers(self) -> io::Result<Registers> {
        // SAFETY: they are plain integers.
        let mut registers = Registers(unsafe { std::mem::zeroed() });
        self.transfer(&mut registers, false)?;
        Ok(registers)
    }

    pub fn set_registers(self, mut registers: Registers) -> io::Result<()> {
        self.transfer(&mut registers, true)
    }

    fn transfer(self, registers: &mut Registers, is_to_thread: bool) -> io::Result<()> {
        let request = match is_to_thread {
            true => libc::PTRACE_SETREGSET,
            false => libc::PTRACE_GETREGSET,
        };
        let mut buffer = libc::iovec {
            iov_base: (&raw mut registers.0).cast::<c_void>(),
            iov_len: size_of::<user_regs_struct>(),
        };
        let set = libc::NT_PRSTATUS as usize;
        // SAFETY: the kernel keeps to the buffer's length, and the buffer outlives the call.
        check(unsafe { libc::ptrace(request, self.0, set, &raw mut buffer) })
    }
}

fn check(result: libc::c_long) -> io::Result<()> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// `int3`
#[cfg(target_arch = "x86_64")]
pub const BREAKPOINT: [u8; 1] = [0xcc];

/// `brk #0`
#[cfg(target_arch = "aarch64")]
pub const BREAKPOINT: [u8; 4] = 0xd420_0000_u32.to_le_bytes();

impl Registers {
    /// Goes back to the breakpoint that was just hit, and gives its address.
    pub fn rewind(&mut self) -> u64 {
        cfg_select! {
            target_arch = "x86_64" => {
                self.0.rip = self.0.rip.wrapping_sub(1);
                self.0.rip
            }
            _ => self.0.pc,
        }
    }

    /// At a system call that has mapped code, the address of the code.
    pub fn mapped_code(&self) -> Option<u64> {
        let (call, protection, result) = cfg_select! {
            target_arch = "x86_64" => (self.0.orig_rax, self.0.rdx, self.0.rax),
            _ => (self.0.regs[8], self.0.regs[2], self.0.regs[0]),
        };
        let maps_code = call == libc::SYS_mmap as u64 && protection & libc::PROT_EXEC as u64 != 0;
        (maps_code && result.cast_signed() > 0).then_some(result)
    }
}
