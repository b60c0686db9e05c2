//! Says what a slow build is doing. Cargo shows a script's output only once it has ended, so this writes to cargo's
//! terminal. A log gets nothing.

use choir_cargo::Cargo;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(3);

/// Does `work`, and says `Compiling {what}` if that takes long.
pub(super) fn compiling<T>(cargo: Option<&Cargo>, what: &str, work: impl FnOnce() -> T) -> T {
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            if done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
                && let Some(mut terminal) = cargo.and_then(Cargo::terminal)
            {
                // It takes the place of cargo's progress bar, which cargo then draws below it.
                let _ = terminal.write_all(format!("\r\x1b[K   Compiling {what}\n").as_bytes());
            }
        });
        let _working = working;
        work()
    })
}

pub(super) fn for_targets(targets: &[choir_abi::Target]) -> String {
    format!("for {} targets (CHOIR_TARGETS can name fewer)", targets.len())
}
