//! Functions that only the emulator has, for tests.

use super::{Array, Text};
use crate::driver::lock;
use crate::memory::Kind;
use crate::settings::{Injection, SETTINGS};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub static SKIP_LAUNCHES: LazyLock<AtomicBool> = LazyLock::new(|| SETTINGS.skip_launches.into());

#[unsafe(no_mangle)]
extern "C" fn choir_emulator_skip_launches(on: i32) {
    SKIP_LAUNCHES.store(on != 0, Ordering::Relaxed);
}

/// Makes the `nth` next call of `name`, or of anything for `*`, give `code` and do nothing. An `nth` of 0 cancels.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_fail(name: Text, nth: u64, code: u32) {
    lock().injection = name.get().ok().filter(|_| nth > 0).map(|name| Injection { name: name.into(), nth, code });
}

/// Copies the text of the latest failure, and returns its length.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_last_failure(buffer: Array<u8>, capacity: usize) -> usize {
    // SAFETY: the caller passed the buffer's size.
    unsafe { buffer.write_text(capacity, &lock().last_failure) }
}

/// A counter, or -1 if there is none of that name. Memory whose free is waiting in a stream counts as freed.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_count(what: Text) -> i64 {
    let driver = lock();
    let live =
        |kinds: &'static [Kind]| driver.memory.all().filter(move |found| kinds.contains(&found.kind) && !found.doomed);
    let count = match what.get().unwrap_or_default() {
        "allocations" => {
            live(&[Kind::Device, Kind::Pooled, Kind::Managed, Kind::Mapped]).count() + driver.shareables.0.len()
        }
        "bytes" => live(&[Kind::Device, Kind::Pooled, Kind::Managed]).map(|allocation| allocation.len as usize).sum(),
        "pinned" => live(&[Kind::Pinned, Kind::Registered]).count(),
        "streams" => driver.streams.0.values().filter(|stream| !stream.destroyed).count() - driver.contexts.0.len(),
        "events" => driver.events.0.len(),
        "modules" => driver.modules.0.len(),
        "graphs" => driver.graphs.0.len(),
        "contexts" => driver.contexts.0.len(),
        "calls" => driver.counts.iter().filter(|(name, _)| name.starts_with("cu")).map(|(_, &n)| n as usize).sum(),
        name if name.starts_with("cu") || matches!(name, "violations" | "injected" | "abandoned") => {
            driver.counts.get(name).map_or(0, |&count| count as usize)
        }
        _ => return -1,
    };
    count as i64
}
