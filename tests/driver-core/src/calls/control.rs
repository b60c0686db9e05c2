//! What tests can ask of a stand-in.

use crate::driver::lock;
use crate::memory::Kind;
use crate::settings::Injection;

/// Makes the `nth` next call of `name`, or of anything for `*`, give `code` and do nothing. An `nth` of 0 cancels.
pub fn fail(name: &str, nth: u64, code: u32) {
    lock().injection = (nth > 0).then(|| Injection { name: name.into(), nth, code });
}

/// A counter, or -1 if there is none of that name. Memory whose free is waiting in a stream counts as freed. The names
/// of the driver's functions start with `prefix`.
pub fn count(what: &str, prefix: &str) -> i64 {
    let driver = lock();
    let live =
        |kinds: &'static [Kind]| driver.memory.all().filter(move |found| kinds.contains(&found.kind) && !found.doomed);
    let count = match what {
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
        "calls" => driver.counts.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, &n)| n as usize).sum(),
        name if name.starts_with(prefix)
            || matches!(name, "violations" | "injected" | "abandoned" | "spinning_waits") =>
        {
            driver.counts.get(name).map_or(0, |&count| count as usize)
        }
        _ => return -1,
    };
    count as i64
}
