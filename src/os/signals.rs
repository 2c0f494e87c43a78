//! Keeps the host's signals off our threads, and our I/O from raising any that would kill it.

use std::io;
use std::mem::MaybeUninit;
use std::ptr;
use std::thread::JoinHandle;

/// Restores the thread's signal mask when dropped.
struct Blocked(libc::sigset_t);

/// A set of these signals.
pub fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set. `sigaddset` refuses what is no signal.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

impl Blocked {
    fn new(signals: &libc::sigset_t) -> Self {
        let mut old = set_of([]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut old) };
        Self(old)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Starts a thread that takes no signal but its own faults, and wakes from short sleeps on time.
pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
    let _inherited =
        Blocked::new(&set_of((1..=libc::SIGRTMAX()).filter(|signal| !faults.contains(signal))));
    std::thread::Builder::new().name(name).spawn(|| {
        // SAFETY: this only changes the calling thread's timers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 5_000 as libc::c_ulong) };
        body();
    })
}

/// Runs `write` so that a closed pipe or a file size limit gives an error and no signal.
pub fn without_io_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _blocked = Blocked::new(&set_of([libc::SIGPIPE, libc::SIGXFSZ]));
    write().inspect_err(|error| {
        let raised = match error.raw_os_error() {
            Some(libc::EPIPE) => libc::SIGPIPE,
            Some(libc::EFBIG) => libc::SIGXFSZ,
            _ => return,
        };
        // SAFETY: the set and the timeout are initialised, and the info may be null.
        unsafe {
            libc::sigtimedwait(
                &set_of([raised]),
                ptr::null_mut(),
                &libc::timespec { tv_sec: 0, tv_nsec: 0 },
            )
        };
    })
}

/// Writes a line to standard error, unless it is a pipe that stays full. It takes no lock.
pub fn write_to_stderr(line: &str) {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // A pipe with any room takes this much at once.
    let len = line.len().min(libc::PIPE_BUF);
    let _ = without_io_signals(|| {
        // SAFETY: `stderr` is one valid entry, and `line` has `len` bytes.
        let failed = unsafe {
            libc::poll(&mut stderr, 1, 100) == 1
                && libc::write(stderr.fd, line.as_ptr().cast(), len) < 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    });
}
