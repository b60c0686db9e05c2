//! Judges what the quick tests in a block's code could not.

use super::finding::{Finding, Place};
use super::history::{History, Spills};
use super::memory::SharedPart;
use super::order::{Flags, Order};
use super::stamps::{Act, Stamps};
use choir_abi::Fault;
use choir_abi::check::{Access, Checked, Deadlock, INITIALISED, Lane, Object, Owned, Watch, event, flag, kind};
use std::collections::VecDeque;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

/// What all the blocks of a launch share.
pub(super) struct Common {
    pub checked: &'static Checked,
    pub stamps: Stamps,
    pub threads: u32,
    pub spills: Spills,
    pub flags: Mutex<Flags>,
    pub finding: OnceLock<Finding>,
    /// The address of the launch's record.
    pub fault: usize,
}

impl Common {
    fn fault_site(&self) -> &AtomicU32 {
        // SAFETY: the record outlasts the launch, and kernels claim this word atomically too.
        unsafe { AtomicU32::from_ptr(&raw mut (*with_exposed_provenance_mut::<Fault>(self.fault)).site) }
    }

    pub fn has_failed(&self) -> bool {
        self.fault_site().load(Ordering::Relaxed) != 0
    }

    /// The first counts. No block starts after it.
    pub fn fail(&self, finding: Finding) {
        _ = self.finding.set(finding);
        _ = self.fault_site().compare_exchange(0, u32::MAX, Ordering::Relaxed, Ordering::Relaxed);
    }
}

/// A thread's copies that are under way, each with the number of its group.
#[derive(Default)]
struct Copies {
    started: VecDeque<(u64, Access)>,
    groups: u64,
}

#[repr(C)]
pub(super) struct Block {
    /// It is first, so that its address is the block's.
    pub watch: Watch,
    common: *const Common,
    /// The buffers, its shared arrays, and those of the rest of its cluster.
    objects: Vec<Object>,
    /// The same, as they are when it starts.
    fresh_objects: Vec<Object>,
    has_fenced: bool,
    lanes: Vec<Lane>,
    pub order: Order,
    copies: Vec<Copies>,
    /// Its first read of unwritten memory. That is not reported at once, since a write may yet turn out to race with it.
    pub doubt: Option<Finding>,
}

impl Block {
    /// It must not outlive `common`, nor the memory of `objects`.
    pub fn new(common: &Common, objects: Vec<Object>, shared: &SharedPart, quiet_shift: u32, owner: u32) -> Self {
        let (stamps, Checked { mode, synchronisation, usages, .. }) = (common.stamps, common.checked);
        let warp_bits = if synchronisation.warp_operations { mode.warp_size().ilog2() } else { 0 };
        let watch = Watch {
            floor: 0,
            latest: 0,
            settled: 0,
            tick: 1 << stamps.time_shift,
            identity: 0,
            block_mask: stamps.mask_from(stamps.block_shift),
            warp_mask: stamps.mask_from(stamps.thread_shift + warp_bits),
            thread_mask: stamps.mask_from(stamps.thread_shift),
            thread_shift: stamps.thread_shift,
            threads: common.threads,
            warp_size: mode.warp_size(),
            interval: 1,
            quiet: shared.quiet,
            quiet_shift,
            is_strict: mode.is_strict,
            is_clustered: objects.len() > usages.len(),
            follows_fences: objects.iter().any(|object| object.is_tracked),
            has_news: false,
            is_exhausted: false,
            lanes: std::ptr::null_mut(),
            objects: std::ptr::null(),
            object_count: objects.len() as u32,
            owner,
            owned: Owned::NONE,
            on_access,
            on_event,
        };
        let (fresh_objects, lanes) = (objects.clone(), vec![Lane::default(); common.threads as usize]);
        let (order, copies) = Default::default();
        let mut this =
            Self { watch, common, objects, fresh_objects, has_fenced: false, lanes, order, copies, doubt: None };
        this.watch.lanes = this.lanes.as_mut_ptr();
        this.watch.objects = this.objects.as_ptr();
        this
    }

    fn common<'a>(&self) -> &'a Common {
        // SAFETY: the promise to `new`.
        unsafe { &*self.common }
    }

    /// Readies it to be block `number` of the grid.
    pub fn start(&mut self, number: u64) {
        let common = self.common();
        let watch = &mut self.watch;
        if watch.latest != 0 || common.checked.synchronisation.warp_operations {
            // SAFETY: there is one for each thread, and zeros are its default.
            unsafe { watch.lanes.write_bytes(0, watch.threads as usize) };
        }
        self.copies.clear();
        (watch.floor, watch.latest, watch.settled) = (0, 0, 0);
        watch.identity = number << common.stamps.block_shift;
        watch.interval = 1;
        watch.has_news = false;
        if std::mem::take(&mut self.has_fenced) {
            self.objects.copy_from_slice(&self.fresh_objects);
        }
        self.order.start(number);
    }

    fn act(&self, thread: u32, site: u32) -> Act {
        Act { block: self.order.block, thread, site, kind: kind::READ }
    }

    fn lane(&self, thread: u32) -> &Lane {
        &self.lanes[thread as usize]
    }

    fn access(&mut self, access: &Access) -> Result<(), Finding> {
        let (common, object) = (self.common(), self.objects[access.object as usize]);
        let stamp = self.watch.stamp(access.thread, self.lane(access.thread), access.label);
        let act = common.stamps.read(stamp);
        let place = |address: usize| Place {
            object: access.object as usize,
            offset: address.wrapping_sub(object.start) as isize,
            bytes: access.bytes,
            size: object.bytes,
        };
        if !object.holds(access.address, access.bytes) {
            return Err(Finding::OutOfBounds(place(access.address), act));
        } else if !object.is_tracked {
            return if object.is_read_only { Err(Finding::ReadOnly(place(access.address), act)) } else { Ok(()) };
        }
        for cell in object.cells(access.address, access.bytes) {
            self.own(&object, cell);
            // SAFETY: the cell is in bounds, and is this block's.
            let mut history = unsafe { common.spills.take(&object, cell) };
            let place = place(access.address.max(cell << object.shift));
            let reads = access.label & flag::READS != 0;
            if object.is_shared && history.write == 0 && (reads || kind::writes(act.kind)) {
                self.doubt = self.doubt.or(reads.then_some(Finding::Unwritten(place, act)));
                history.write = INITIALISED;
            }
            let earlier = self.judge(&object, cell, &mut history, access, stamp).err();
            // SAFETY: as above. The quiet plane covers the block's own shared memory.
            unsafe {
                common.spills.put(&object, cell, history);
                if object.is_shared && kind::writes(act.kind) && (access.object as usize) < common.checked.usages.len()
                {
                    let marks = with_exposed_provenance_mut::<u32>(self.watch.quiet);
                    *marks.wrapping_add(cell << object.shift >> self.watch.quiet_shift) = 0;
                }
            }
            if let Some(earlier) = earlier {
                return Err(Finding::Race { place, earlier: common.stamps.read(earlier), later: act });
            }
        }
        if act.kind == kind::COPY {
            let copies = self.copies_of(access.thread);
            copies.started.push_back((copies.groups, *access));
        } else if kind::is_atomic(act.kind) && object.carries_news {
            self.order.atomic(&mut self.watch, access, &common.flags);
        }
        Ok(())
    }

    /// A block that waits for a chunk holds none, so no two wait for each other.
    fn own(&mut self, object: &Object, cell: usize) {
        // SAFETY: the callers have tested that the object is tracked and has the cell.
        while !unsafe { self.watch.try_own(object, cell) } {
            self.watch.disown();
            std::thread::yield_now();
        }
    }

    /// Adds `stamp` to a cell's history, or gives the one that it races with.
    fn judge(
        &self,
        object: &Object,
        cell: usize,
        history: &mut History,
        access: &Access,
        stamp: u64,
    ) -> Result<(), u64> {
        let (common, watch, own) = (self.common(), &self.watch, kind::of(stamp));
        let is_before = |earlier: u64| {
            let is_known =
                || self.order.knows(watch, access.thread, earlier, common.stamps.read(earlier), access.address);
            watch.orders(earlier, stamp, self.lane(access.thread)) || (kind::of(earlier) != kind::COPY && is_known())
        };
        let echoes = history.of_kind(kind::ECHO);
        let is_echo = own == kind::WRITE
            && !watch.is_strict
            && kind::of(history.write) == kind::WRITE
            && changes_nothing(object, cell, access)
            && !(is_before(history.write) && echoes.iter().copied().all(is_before));
        let has_own_value = own == kind::READ && echoes.iter().copied().any(is_before);
        if !is_echo && !has_own_value && !is_before(history.write) {
            return Err(history.write);
        }
        for other in kind::ECHO..kind::COUNT {
            let are_atomic = kind::is_atomic(own) && kind::is_atomic(other);
            let is_harmless = match other {
                _ if are_atomic && own.max(other) < kind::BLOCK_READ => true,
                kind::ECHO => is_echo || own == kind::READ,
                kind::READ if is_echo => true,
                _ => !kind::writes(own) && !kind::writes(other),
            };
            let is_in_scope = |earlier: u64| are_atomic && (earlier ^ stamp) & watch.block_mask == 0;
            let candidates = if is_harmless { &[] } else { history.of_kind(other) };
            candidates.iter().find(|&&it| !is_in_scope(it) && !is_before(it)).map_or(Ok(()), |&it| Err(it))?;
        }

        let added = match own {
            kind::WRITE if is_echo => std::mem::replace(&mut history.write, stamp) | u64::from(kind::ECHO),
            kind::WRITE | kind::COPY => {
                *history = History {
                    write: if own == kind::COPY { stamp | !(watch.tick - 1) } else { stamp },
                    others: Vec::new(),
                };
                return Ok(());
            }
            _ => stamp,
        };
        let count = history.of_kind(kind::of(added)).len();
        // A long list is looked through only as it doubles.
        if count <= 4 || count.is_power_of_two() {
            let is_covered = |earlier: u64| !is_echo && kind::of(earlier) == own && is_before(earlier);
            history.others.retain(|&earlier| earlier >= watch.horizon(object.is_shared) && !is_covered(earlier));
        }
        let alike = history.of_kind(kind::of(added));
        if alike.last() != Some(&added) {
            let has_room = common.spills.has_room_for(alike.len() + 1);
            if !is_echo || has_room {
                history.add(added);
            }
            if !object.is_exact || !has_room {
                history.thin_out(kind::of(added), |one, other| watch.distance(one, other));
            }
        }
        Ok(())
    }

    fn copies_of(&mut self, thread: u32) -> &mut Copies {
        self.copies.resize_with(self.lanes.len(), Copies::default);
        &mut self.copies[thread as usize]
    }

    /// Each copy that is done becomes a write of the thread's, at its present time.
    fn wait_for_copies(&mut self, thread: u32, left: u64) {
        let done = self.copies_of(thread).groups.saturating_sub(left);
        while let Some((_, copy)) = self.copies_of(thread).started.pop_front_if(|(group, _)| *group < done) {
            let object = self.objects[copy.object as usize];
            let stamp = self.watch.stamp(thread, self.lane(thread), copy.label & !kind::COPY);
            for cell in object.cells(copy.address, copy.bytes) {
                self.own(&object, cell);
                // SAFETY: the copy was in bounds when it started, and the cell is this block's.
                unsafe { object.set(0, cell, stamp) };
            }
        }
    }

    fn event(&mut self, thread: u32, event: u32, site: u32, number: u64) -> Result<(), Finding> {
        let in_own_warp = |lane: u64| thread - thread % self.watch.warp_size + lane as u32;
        match event {
            event::FENCE => {
                if number & event::RELEASES != 0 && !std::mem::replace(&mut self.has_fenced, true) {
                    for shared in self.objects.iter_mut().filter(|object| object.is_shared) {
                        (shared.is_exact, shared.carries_news) = (true, true);
                    }
                }
                self.order.fence(&mut self.watch, thread, number);
            }
            event::COMMIT_COPIES => self.copies_of(thread).groups += 1,
            event::WAIT_FOR_COPIES => self.wait_for_copies(thread, number),
            event::ARRIVE_IN_CLUSTER => self.order.arrive(&mut self.watch, thread),
            event::BARRIER => self.order.pool(&mut self.watch),
            event::SYNC_LANES => self.order.sync_lanes(&mut self.watch, thread, number),
            event::ABSENT_LANE => {
                let absent = self.act(in_own_warp(number), self.lane(in_own_warp(number)).passed_site);
                return Err(Finding::AbsentLane { waiting: self.act(thread, site), absent });
            }
            event::STRAY_VALUE => {
                let absent = self.act(in_own_warp(number & 0xff), (number >> 8) as u32);
                return Err(Finding::StrayValue { storing: self.act(thread, site), absent });
            }
            // SAFETY: that is the number of the only other event.
            _ => return unsafe { self.deadlock(&*with_exposed_provenance(number as usize)) }.map_or(Ok(()), Err),
        }
        Ok(())
    }

    /// The thread at the first stop, and the nearest that is at another.
    ///
    /// # Safety
    /// The tables are this block's scheduler's.
    unsafe fn deadlock(&self, tables: &Deadlock) -> Option<Finding> {
        // SAFETY: the caller's promise.
        let states = unsafe { std::slice::from_raw_parts(tables.states, self.lanes.len()) };
        let waiting = (0..self.watch.threads).zip(states).filter(|(_, stop)| **stop != 0);
        let first = waiting.clone().min_by_key(|(_, stop)| **stop)?;
        let other = waiting.filter(|(_, stop)| *stop != first.1).min_by_key(|(thread, _)| thread ^ first.0)?;
        // SAFETY: each stop has a site.
        let act = |(thread, &stop): (u32, &u32)| self.act(thread, unsafe { *tables.sites.add(stop as usize - 1) });
        Some(Finding::Deadlock(act(first), act(other)))
    }

    fn report(&self, finding: Finding) {
        self.common().fail(if self.watch.is_exhausted { Finding::OutOfTimes } else { finding });
    }
}

/// Whether a write's part in this cell is what the memory has already.
fn changes_nothing(object: &Object, cell: usize, access: &Access) -> bool {
    let start = access.address.max(cell << object.shift);
    let end = (access.address + access.bytes).min((cell + 1) << object.shift);
    let written = |offset: usize| (access.value[offset / 8 % 2] >> (offset % 8 * 8)) as u8;
    // SAFETY: the bytes are in bounds, and the block owns the cell.
    let found = |address: usize| unsafe { with_exposed_provenance::<u8>(address).read_volatile() };
    access.label & flag::HAS_VALUE != 0
        && (start..end).all(|address| found(address) == written(address - access.address))
}

/// # Safety
/// `watch` is a [`Block`]'s, and is called by that block's code.
unsafe extern "C" fn on_access(watch: *mut Watch, access: &Access) -> bool {
    // SAFETY: the caller's promise.
    let block = unsafe { &mut *watch.cast::<Block>() };
    block.access(access).map_err(|finding| block.report(finding)).is_ok()
}

/// # Safety
/// As for [`on_access`].
unsafe extern "C" fn on_event(watch: *mut Watch, thread: u32, event: u32, site: u32, number: u64) {
    // SAFETY: the caller's promise.
    let block = unsafe { &mut *watch.cast::<Block>() };
    _ = block.event(thread, event, site, number).map_err(|finding| block.report(finding));
}
