//! Makes a crash an ordinary failure. Users' code runs in this process and checks no bounds, and upstream's passes
//! trap on some input that the verifier accepts.

use crate::run::flush_c_output;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

static USER_CODE_RUNS: AtomicBool = AtomicBool::new(false);

/// From now on, a crash ends the command with a message and status 1.
pub fn report_from_now() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGFPE, libc::SIGABRT] {
        // SAFETY: zeros are a valid action with an empty mask, and the handler has the signature for these flags.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = report as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

pub fn blame_user_code() {
    USER_CODE_RUNS.store(true, Ordering::Relaxed);
}

extern "C" fn report(signal: c_int) {
    let message = match signal {
        _ if !USER_CODE_RUNS.load(Ordering::Relaxed) => {
            "error: internal error: the compiler crashed on this input\n\
             help: please report it, with the input and the command line\n"
        }
        libc::SIGFPE => "error: the MLIR code divided an integer by zero\n",
        libc::SIGABRT => "error: the MLIR code, or a library that it called, aborted\n",
        libc::SIGILL | libc::SIGTRAP => "error: the MLIR code reached a trap, or an operation with no defined result\n",
        _ => {
            "error: the MLIR code accessed memory that it does not have, or overflowed its stack\n\
             help: MLIR checks no bounds; compare the indices, the grid and the block with the memrefs' sizes\n\
             help: on a GPU, the host cannot use memory from `gpu.alloc` unless it is `host_shared`\n"
        }
    };
    // What the program printed shows how far it came. C's locks are recursive, so this thread cannot block itself.
    flush_c_output();
    // SAFETY: the message is valid for its length, and both calls are allowed in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1)
    }
}
