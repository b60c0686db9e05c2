//! All the stamps of one cell. Those that do not fit its planes are kept in a table.

use crate::host::lock;
use choir_abi::check::{Object, SPILLED, kind};
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

const SHARDS: usize = 64;
/// Each later access may have to look at all of a kind.
const MOST_OF_A_KIND: usize = 1024;
/// What the table spends on a cell, beside its stamps.
const BYTES_FOR_EACH_CELL: usize = 128;

#[derive(Default)]
pub(super) struct History {
    /// The last plain write or copy.
    pub write: u64,
    /// The accesses since then that may matter, in the order of their kinds.
    pub others: Vec<u64>,
}

impl History {
    pub fn of_kind(&self, wanted: u32) -> &[u64] {
        let end_of = |last: u32| self.others.partition_point(|&stamp| kind::of(stamp) < last);
        &self.others[end_of(wanted)..end_of(wanted + 1)]
    }

    pub fn add(&mut self, stamp: u64) {
        self.others.insert(self.others.partition_point(|&other| kind::of(other) <= kind::of(stamp)), stamp);
    }

    /// Keeps two stamps of this kind: the first, and the one that is furthest from it.
    pub fn thin_out(&mut self, thinned: u32, distance: impl Fn(u64, u64) -> u32) {
        let all = self.of_kind(thinned);
        if let [first, _, _, ..] = *all {
            let furthest = all.iter().copied().max_by_key(|&other| distance(first, other));
            self.others.retain(|&stamp| kind::of(stamp) != thinned || stamp == first || Some(stamp) == furthest);
        }
    }

    fn bytes(&self) -> usize {
        BYTES_FOR_EACH_CELL + self.others.capacity() * size_of::<u64>()
    }
}

/// The cells that have [`SPILLED`], by their addresses.
pub(super) struct Spills {
    shards: [Mutex<HashMap<usize, History>>; SHARDS],
    bytes: AtomicUsize,
    budget: usize,
}

impl Spills {
    pub fn new(budget: usize) -> Self {
        Self { shards: std::array::from_fn(|_| Mutex::default()), bytes: AtomicUsize::new(0), budget }
    }

    /// Whether a cell may keep so many stamps of one kind.
    pub fn has_room_for(&self, stamps: usize) -> bool {
        stamps <= MOST_OF_A_KIND && self.bytes.load(Ordering::Relaxed) < self.budget
    }

    fn shard(&self, cell: usize) -> &Mutex<HashMap<usize, History>> {
        &self.shards[cell % SHARDS]
    }

    /// # Safety
    /// The object is tracked and has the cell, and the caller owns that until it has [put](Self::put) it back.
    pub unsafe fn take(&self, object: &Object, cell: usize) -> History {
        // SAFETY: the caller's promise.
        let get = |plane| unsafe { object.get(plane, cell) };
        if get(0) == SPILLED {
            let found = lock(self.shard(cell)).remove(&(cell << object.shift));
            return found.inspect(|it| _ = self.bytes.fetch_sub(it.bytes(), Ordering::Relaxed)).unwrap_or_default();
        }
        let mut history = History { write: get(0), others: Vec::new() };
        for plane in (1..3).take_while(|&plane| object.is_read && get(plane) != 0) {
            history.add(get(plane));
        }
        history
    }

    /// # Safety
    /// As for [`Self::take`].
    pub unsafe fn put(&self, object: &Object, cell: usize, history: History) {
        let planes = if object.is_read { 3 } else { 1 };
        let fits = history.others.len() < planes;
        for plane in 0..planes {
            let stamp = match plane {
                0 if fits => history.write,
                0 => SPILLED,
                _ => history.others.get(plane - 1).copied().filter(|_| fits).unwrap_or(0),
            };
            // SAFETY: the caller's promise. A page that is only read takes no memory.
            unsafe {
                if object.get(plane, cell) != stamp {
                    object.set(plane, cell, stamp);
                }
            }
        }
        if !fits {
            self.bytes.fetch_add(history.bytes(), Ordering::Relaxed);
            // An earlier block's shared memory may have had this address.
            let stale = lock(self.shard(cell)).insert(cell << object.shift, history);
            stale.inspect(|it| _ = self.bytes.fetch_sub(it.bytes(), Ordering::Relaxed));
        }
    }
}
