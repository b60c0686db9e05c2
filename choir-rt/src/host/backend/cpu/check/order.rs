//! How fences, atomics and barriers hand knowledge from thread to thread.
//!
//! A release fence notes what its thread knows. An atomic write then leaves that at its address, an atomic read picks up
//! what is there, and an acquire fence makes it known. Each step has one version for the block and one for the device.
//!
//! A barrier pools all of these. So one thread can raise the flag for fences that others made, as CUDA programs do.

use super::knowledge::{Knowledge, Whom};
use super::stamps::Act;
use crate::host::lock;
use choir_abi::check::{Access, Watch, event, flag, kind};
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

const BLOCK: usize = 0;
const DEVICE: usize = 1;

/// What releases have left at each address.
pub(super) type Flags = HashMap<usize, Knowledge>;

/// What a thread has, or all those of a block.
#[derive(Clone, Default)]
struct News {
    known: Knowledge,
    /// By scope: what was read but not yet acquired, and what was released.
    seen: [Knowledge; 2],
    released: [Knowledge; 2],
}

impl News {
    fn learn(&mut self, other: &Self) {
        self.known.learn(&other.known);
        for scope in [BLOCK, DEVICE] {
            self.seen[scope].learn(&other.seen[scope]);
            self.released[scope].learn(&other.released[scope]);
        }
    }
}

/// The times that a fence has released. They go into a trie only if a flag follows.
#[derive(Clone, Copy, Default)]
struct Release {
    floor: u64,
    synced: u64,
    own: u64,
}

#[derive(Clone, Default)]
struct Thread {
    news: News,
    releases: [Release; 2],
    /// When it arrived at its cluster's barrier, or zero.
    arrived: u64,
}

/// The order among one block's threads and others, beyond what its [`Watch`] has.
#[derive(Default)]
pub(super) struct Order {
    pub block: u64,
    common: News,
    /// It is empty until one of them has something.
    threads: Vec<Thread>,
    flags: Flags,
    /// The addresses at which a thread has picked something up, and used what it read.
    observed: HashSet<usize>,
}

impl Order {
    pub fn start(&mut self, block: u64) {
        self.block = block;
        self.common = News::default();
        self.threads.clear();
        self.flags.clear();
        self.observed.clear();
    }

    fn thread(&mut self, watch: &mut Watch, thread: u32) -> &mut Thread {
        watch.has_news = true;
        self.threads.resize_with(watch.threads as usize, Thread::default);
        &mut self.threads[thread as usize]
    }

    /// Whether `thread` knows of the access at `address` that left `stamp`.
    pub fn knows(&self, watch: &Watch, thread: u32, stamp: u64, act: Act, address: usize) -> bool {
        let own = self.threads.get(thread as usize).map(|thread| &thread.news.known);
        // The write that raises a flag follows the fence, but whoever has read the flag has seen it.
        let is_observed = kind::is_atomic(act.kind) && kind::writes(act.kind) && self.observed.contains(&address);
        own.into_iter().chain([&self.common.known]).any(|known| {
            let whom = [Whom::Block, Whom::Thread(act.thread), Whom::Warp(act.thread / watch.warp_size)];
            whom.into_iter()
                .map(|whom| known.time_of(act.block, whom))
                .any(|time| stamp < time || (is_observed && time > 0))
        })
    }

    /// Moves a thread's time on, and gives the new one.
    fn advance(watch: &mut Watch, thread: u32) -> u64 {
        // SAFETY: the kernel names only its own threads.
        let lane = unsafe { watch.lane(thread) };
        lane.time = watch.after(watch.time(lane));
        lane.time
    }

    pub fn fence(&mut self, watch: &mut Watch, thread: u32, bits: u64) {
        let scopes = BLOCK..=if bits & event::SPANS_BLOCKS != 0 { DEVICE } else { BLOCK };
        self.thread(watch, thread);
        let (common, own) = (&self.common, &mut self.threads[thread as usize]);
        if bits & event::ACQUIRES != 0 {
            for scope in scopes.clone() {
                own.news.known.learn(&std::mem::take(&mut own.news.seen[scope]));
                own.news.known.learn(&common.seen[scope]);
            }
        }
        if bits & event::RELEASES != 0 {
            // SAFETY: the kernel names only its own threads.
            let synced = unsafe { watch.lane(thread) }.synced;
            let release = Release { floor: watch.floor, synced, own: Self::advance(watch, thread) };
            for scope in scopes {
                own.news.released[scope].learn(&own.news.known);
                own.news.released[scope].learn(&common.known);
                own.releases[scope] = release;
            }
        }
    }

    /// Moves the times that a thread has released into its trie. Those up to `covered` are not needed.
    fn spell_out(&mut self, watch: &Watch, thread: u32, scope: usize, covered: u64) {
        let Some(own) = self.threads.get_mut(thread as usize) else { return };
        let Release { floor, synced, own: time } = std::mem::take(&mut own.releases[scope]);
        let times =
            [(Whom::Block, floor), (Whom::Warp(thread / watch.warp_size), synced), (Whom::Thread(thread), time)];
        for (whom, time) in times.into_iter().filter(|&(_, time)| time > covered) {
            own.news.released[scope].note(self.block, whom, time);
        }
    }

    pub fn atomic(&mut self, watch: &mut Watch, access: &Access, device: &Mutex<Flags>) {
        let (kind, address) = (kind::of(access.label.into()), access.address);
        let mut device = matches!(kind, kind::ATOMIC_READ | kind::ATOMIC_WRITE).then(|| lock(device));
        for scope in BLOCK..=if device.is_some() { DEVICE } else { BLOCK } {
            let mut released = Knowledge::default();
            if kind::writes(kind) {
                self.spell_out(watch, access.thread, scope, 0);
                released.learn(&self.common.released[scope]);
                self.threads.get(access.thread as usize).inspect(|own| released.learn(&own.news.released[scope]));
            }
            let flags = device.as_deref_mut().filter(|_| scope == DEVICE).unwrap_or(&mut self.flags);
            let found = if access.label & flag::REPLACES == 0 {
                flags.get(&address).cloned()
            } else {
                flags.remove(&address).and(None)
            };
            if !released.is_empty() {
                flags.entry(address).or_default().learn(&released);
            }
            if let Some(found) = found.filter(|_| access.label & flag::OBSERVES != 0) {
                self.thread(watch, access.thread).news.seen[scope].learn(&found);
                self.observed.insert(address);
            }
        }
    }

    /// At a barrier.
    pub fn pool(&mut self, watch: &mut Watch) {
        if !std::mem::take(&mut watch.has_news) {
            return;
        }
        for scope in [BLOCK, DEVICE] {
            // Where all have made a fence, one entry does for the block.
            let by_all = self.threads.iter().map(|thread| thread.releases[scope].own).min().unwrap_or(0);
            self.common.released[scope].note(self.block, Whom::Block, by_all);
            (0..watch.threads).for_each(|thread| self.spell_out(watch, thread, scope, by_all));
        }
        self.threads.iter_mut().for_each(|thread| self.common.learn(&std::mem::take(&mut thread.news)));
    }

    /// The lanes of `thread`'s warp that are in `lanes` have synchronised.
    pub fn sync_lanes(&mut self, watch: &mut Watch, thread: u32, lanes: u64) {
        let first = thread - thread % watch.warp_size;
        let members = (0..watch.warp_size).filter(|lane| lanes >> lane & 1 != 0).map(|lane| first + lane);
        // SAFETY: the kernel names only its own threads.
        let leader = *unsafe { watch.lane(thread) };
        let mut pooled = News::default();
        for member in members.clone() {
            [BLOCK, DEVICE].into_iter().for_each(|scope| self.spell_out(watch, member, scope, 0));
            pooled.learn(&self.thread(watch, member).news);
        }
        if leader.synced != leader.time {
            members.clone().for_each(|member| pooled.known.note(self.block, Whom::Thread(member), leader.time));
        }
        members.for_each(|member| self.threads[member as usize].news = pooled.clone());
    }

    pub fn arrive(&mut self, watch: &mut Watch, thread: u32) {
        let time = Self::advance(watch, thread);
        self.thread(watch, thread).arrived = time;
    }

    /// What the block gives to its cluster's barrier, once it has passed that as one of its own.
    pub fn for_cluster(&mut self, watch: &Watch) -> Knowledge {
        let arrival = |thread: &mut Thread| Some(std::mem::take(&mut thread.arrived)).filter(|&time| time != 0);
        let times = Vec::from_iter(self.threads.iter_mut().map(|thread| arrival(thread).unwrap_or(watch.floor)));
        let by_all = times.iter().copied().min().unwrap_or(watch.floor);
        let mut known = self.common.known.clone();
        known.note(self.block, Whom::Block, by_all);
        for (thread, time) in (0..).zip(times).filter(|&(_, time)| time > by_all) {
            known.note(self.block, Whom::Thread(thread), time);
        }
        known
    }

    pub fn learn(&mut self, known: &Knowledge) {
        self.common.known.learn(known);
    }
}
