//! Linux's notification of system calls, as `seccomp_unotify(2)` describes it.

#![expect(unsafe_code, reason = "no crate wraps these three calls without a C library")]

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
    SECCOMP_RET_USER_NOTIF, c_long, sock_filter,
};
use rustix::io::Errno;

/// The `AUDIT_ARCH_*` of this build. The calls of another kind of program have other numbers.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// Where a filter finds these in `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;

/// A system call that waits for its [`Reply`].
pub(super) struct Notification {
    id: u64,
    /// The calling thread.
    pub thread: u32,
    /// None if the caller is of another architecture.
    pub number: Option<c_long>,
    pub arguments: [u64; 6],
}

pub(super) enum Reply {
    /// The kernel carries the call out.
    Proceed,
    Value(i64),
    Error(Errno),
}

/// Where the held calls of a thread and its children arrive. Without it, they fail.
pub(super) struct Listener(OwnedFd);

impl Listener {
    /// From now on the `held` calls of this thread wait for a reply, and the `refused` ones fail as
    /// if the kernel lacked them.
    pub fn filter_this_thread(held: &[c_long], refused: &[c_long]) -> io::Result<Self> {
        let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
        let give = |action| instruction(BPF_RET | BPF_K, action, 0, 0);
        let jump =
            |value, equal, other| instruction(BPF_JMP | BPF_JEQ | BPF_K, value, equal, other);
        let mut program = vec![
            load(ARCHITECTURE_OFFSET),
            jump(ARCHITECTURE, 1, 0),
            give(SECCOMP_RET_USER_NOTIF),
            load(NUMBER_OFFSET),
        ];
        let lacking = SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned();
        for (numbers, action) in [(held, SECCOMP_RET_USER_NOTIF), (refused, lacking)] {
            program.extend(numbers.iter().flat_map(|&it| [jump(it as u32, 0, 1), give(action)]));
        }
        program.push(give(SECCOMP_RET_ALLOW));

        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
        // A signal must not restart a call that we have begun to answer.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` describes a vector that outlives the call.
        let listener = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just opened this descriptor for us alone.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }))
    }

    /// Fails if the caller has died meanwhile.
    pub fn receive(&self) -> io::Result<Notification> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0
        {
            return Err(io::Error::last_os_error());
        }
        let number = (call.data.arch == ARCHITECTURE).then_some(call.data.nr.into());
        Ok(Notification { id: call.id, thread: call.pid, number, arguments: call.data.args })
    }

    /// Lets the caller go on, if it still lives.
    pub fn reply(&self, to: &Notification, reply: Reply) {
        let mut response = libc::seccomp_notif_resp { id: to.id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Value(value) => response.val = value,
            Reply::Error(errno) => response.error = -errno.raw_os_error(),
        }
        // SAFETY: the request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}
