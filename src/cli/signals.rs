//! The command's calls on signals, and all of its `unsafe`.
//!
//! There are no handlers. Signals are blocked and then taken one at a time, which also works for
//! PID 1, to which the kernel delivers none that has the default action.
#![allow(unsafe_code, reason = "calls to libc")]

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{self, DumpableBehavior, Pid, Signal};

use crate::os::set_of;

/// These stop and resume the launcher itself, so that a shell sees its job do so.
const JOB_CONTROL: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, so only a constructor can see what the process was given.
#[used]
// SAFETY: the loader calls each entry of this section as a C function, which this one is.
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note
};

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes the old one, and zeroes are a valid one.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: neither action runs any code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Returns the mask as it was.
fn change_mask(how: c_int, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of([]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(how, signals, &mut old) };
    old
}

/// A signal that reached the launcher.
pub struct Received {
    /// Which.
    pub signal: c_int,
    /// No process sent it. A terminal's signals come so.
    pub is_from_kernel: bool,
}

/// The signals that are held for [`Inbox::next`].
pub struct Inbox(libc::sigset_t);

impl Inbox {
    /// Holds signals for the rest of this process, which must have one thread. `command` will
    /// start with the signal state that this process was given, and will be killed if it dies.
    pub fn open(command: &mut Command) -> Self {
        let held = set_of((1..=libc::SIGRTMAX()).filter(|signal| !JOB_CONTROL.contains(signal)));
        let given_mask = change_mask(libc::SIG_BLOCK, &held);
        // While SIGCHLD is ignored, the kernel discards a child's exit status.
        let child_was_ignored = is_ignored(libc::SIGCHLD);
        set_ignored(libc::SIGCHLD, false);

        let launcher = process::getpid();
        let prepare = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // The launcher may have died before that took effect.
            if process::getppid().is_some_and(|parent| parent != launcher) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            set_ignored(libc::SIGCHLD, child_was_ignored);
            set_ignored(libc::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed));
            change_mask(libc::SIG_SETMASK, &given_mask);
            Ok(())
        };
        // SAFETY: between fork and exec, `prepare` makes only system calls and allocates nothing.
        unsafe { command.pre_exec(prepare) };
        Self(held)
    }

    /// Waits for a signal. `None` if a stop or a debugger ended the wait.
    pub fn next(&self) -> Option<Received> {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the set is initialised, and `info` is valid for writing and valid as zeroes.
        let (signal, info) =
            unsafe { (libc::sigwaitinfo(&self.0, info.as_mut_ptr()), info.assume_init()) };
        (signal > 0).then_some(Received { signal, is_from_kernel: info.si_code == libc::SI_KERNEL })
    }
}

/// The signals that ask a command to end, held so that it can first undo what it has begun.
pub struct Interrupts(libc::sigset_t);

impl Interrupts {
    /// Holds those that this process, which must have one thread, was not told to ignore.
    pub fn hold() -> Self {
        let asking = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        let held = set_of(asking.into_iter().filter(|&signal| !is_ignored(signal)));
        change_mask(libc::SIG_BLOCK, &held);
        Self(held)
    }

    /// Sleeps for less than a second, unless one comes. Any further one then ends the process.
    pub fn sleep(&self, time: Duration) -> Option<c_int> {
        let signal = self.take(time)?;
        change_mask(libc::SIG_UNBLOCK, &self.0);
        Some(signal)
    }

    /// The same, but further ones are held too.
    pub fn take(&self, time: Duration) -> Option<c_int> {
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos().into() };
        // SAFETY: the set and the timeout are initialised, and the info may be null.
        let signal = unsafe { libc::sigtimedwait(&self.0, ptr::null_mut(), &timeout) };
        (signal > 0).then_some(signal)
    }
}

/// Has `command` get SIGTERM if this process dies first. It holds no signal, though this process may.
pub fn end_with_us(command: &mut Command) {
    let prepare = || {
        // A shell has its background jobs ignore Ctrl-C, which is how we stop this one.
        set_ignored(libc::SIGINT, false);
        change_mask(libc::SIG_SETMASK, &set_of([]));
        Ok(process::set_parent_process_death_signal(Some(Signal::TERM))?)
    };
    // SAFETY: between fork and exec, `prepare` makes only system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// Sends any signal, real-time ones included.
pub fn send(pid: Pid, signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid.as_raw_pid(), signal) };
}

/// Whether a signal to this process's group reaches `pid` too.
pub fn shares_our_group(pid: Pid) -> bool {
    // A group that began outside a container has the number 0 inside it, which `Pid` cannot hold.
    // SAFETY: the calls take no pointer.
    unsafe { libc::getpgid(pid.as_raw_pid()) == libc::getpgrp() }
}

/// Dies by `signal`. It returns in PID 1, which cannot.
pub fn die_by(signal: c_int) {
    // A core file of ours would replace the command's.
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    set_ignored(signal, false);
    change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    send(process::getpid(), signal);
}
