//! Starts the program with the signal state that the command got, and stands in for it.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, mem, ptr};

use libc::{
    SIG_DFL, SIG_IGN, SIGCHLD, SIGCONT, SIGKILL, SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, c_int,
};

/// Whether the command was started with `SIGPIPE` ignored. Rust ignores it before `main`, and sets it
/// to the default in a new program.
static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        // SAFETY: no other thread runs yet, and Rust is about to make the same call.
        SIGPIPE_WAS_IGNORED.store(unsafe { libc::signal(SIGPIPE, SIG_IGN) } == SIG_IGN, Relaxed);
    }
    note_sigpipe
};

/// A command whose program inherits the command's own original action for `SIGPIPE`.
pub(super) fn command(program: &OsStr) -> Command {
    let action = if SIGPIPE_WAS_IGNORED.load(Relaxed) { SIG_IGN } else { SIG_DFL };
    let mut command = Command::new(program);
    // SAFETY: `signal` may be called after a fork, and neither action is a handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(SIGPIPE, action);
            Ok(())
        })
    };
    command
}

/// Runs the program to its end, and passes it the signals that other processes send to the command.
/// Those signals stay blocked afterwards.
///
/// A terminal signals the whole process group, so its signals need no passing on. Job control acts
/// on the group too, and stops the command along with the program.
pub(super) fn supervise(command: &mut Command) -> io::Result<ExitStatus> {
    let mut awaited = signal_set(libc::sigfillset);
    let mut original = signal_set(libc::sigemptyset);
    let parent = process::id().cast_signed();
    // SAFETY: both sets are initialised. The closure makes only calls that may follow a fork, and the
    // action that it restores is no handler, since the command installs none for `SIGCHLD`.
    unsafe {
        for signal in [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT] {
            libc::sigdelset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut original);
        // If it stayed ignored, the kernel would discard the program's status.
        let on_child = libc::signal(SIGCHLD, SIG_DFL);
        command.pre_exec(move || {
            // The command cannot pass `SIGKILL` on, so the kernel does.
            libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL as libc::c_ulong);
            if libc::getppid() != parent {
                libc::raise(SIGKILL);
            }
            libc::signal(SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    let pid = child.id().cast_signed();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: zeros are a valid `siginfo_t`, and it has a sender if its code is not positive. The
        // child has not been reaped, so the number is still its own.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            let is_from_another = info.si_code <= 0 && info.si_pid() != pid;
            // When a terminal hangs up, the kernel tells only the leader of its session.
            let is_hang_up =
                signal == libc::SIGHUP && info.si_code > 0 && libc::getsid(0) == parent;
            if signal > 0 && (is_from_another || is_hang_up) {
                libc::kill(pid, signal);
            }
        }
    }
}

/// Dies of the signal that killed the program, or else returns its exit code.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    let mut only = signal_set(libc::sigemptyset);
    // SAFETY: the set is initialised, and nothing is left to clean up.
    unsafe {
        // A core of the command would overwrite the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, SIG_DFL);
        libc::sigaddset(&mut only, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
    }
    // A container's first process survives its own signals. This is the code that a shell would give.
    ExitCode::from(128 + signal as u8)
}

fn signal_set(initialise: unsafe extern "C" fn(*mut libc::sigset_t) -> c_int) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: the set is writable, and zeros are valid for any part that the function leaves alone.
    unsafe {
        initialise(set.as_mut_ptr());
        set.assume_init()
    }
}
