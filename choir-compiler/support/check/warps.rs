//! Follows warp operations: who came, what they order, and which shuffled values are of lanes that did not come.

use super::tell;
use super::watch::{Header, Watch, event};

/// Each lane calls it after a warp operation, whose bit in [`super::watch::Lane::passed`] is `own_bit`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_met(
    header: *mut Header,
    thread: u32,
    lane: u32,
    mask: u64,
    came: u64,
    site: u32,
    own_bit: u64,
    is_sync: u32,
) {
    // The lowest lane goes on first. A mask of zero only asks who is there.
    if mask != 0 && came.trailing_zeros() == lane {
        unsafe { lead(&mut *(*header).watch, thread - lane, mask, came, site, own_bit, is_sync != 0) }
    }
}

#[inline(always)]
fn members(mut lanes: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let lowest = (lanes != 0).then_some(lanes.trailing_zeros());
        lanes &= lanes.wrapping_sub(1);
        lowest
    })
}

/// `first` is the warp's first thread.
#[inline(never)]
unsafe fn lead(watch: &mut Watch, first: u32, mask: u64, came: u64, site: u32, own_bit: u64, is_sync: bool) {
    unsafe {
        let whole = u64::MAX >> (64 - watch.warp_size);
        let present = whole >> watch.warp_size.saturating_sub(watch.threads - first);
        let (named, leader) = (mask & present, first + came.trailing_zeros());
        // A lane that has finished is left out, unless it was asked for by name or had more to do.
        for lane in members(named & !came) {
            if watch.is_strict || mask != whole || watch.lane(first + lane).passed & own_bit != 0 {
                return tell(watch, leader, event::ABSENT_LANE, site, lane.into());
            }
        }
        let mut latest = watch.floor;
        for lane in members(named) {
            latest = latest.max(watch.lane(first + lane).time);
        }
        let time = watch.after(latest);
        for lane in members(named) {
            let lane = watch.lane(first + lane);
            lane.time = time;
            lane.came = came;
            lane.delivered = lane.offered;
            lane.met = if watch.is_strict { 0 } else { time };
            if is_sync && named == present {
                lane.synced = time;
            }
        }
        if is_sync && (named != present || watch.has_news) {
            tell(watch, leader, event::SYNC_LANES, site, named);
        }
    }
}

/// The thread can no longer reach the warp operations that have these bits, and still has work to do.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_passed(header: *mut Header, thread: u32, site: u32, bits: u64) {
    let lane = unsafe { (*(*header).watch).lane(thread) };
    if bits & !lane.passed != 0 {
        lane.passed |= bits;
        lane.passed_site = site;
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_offer(header: *mut Header, thread: u32, origin: u32) {
    unsafe { (*(*header).watch).lane(thread).offered = origin }
}

/// The origin of what a shuffle has just given the thread. The modes are `idx`, `up`, `down` and `xor`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_receive(
    header: *mut Header,
    thread: u32,
    site: u32,
    mode: u32,
    offset: u32,
    width: u32,
) -> u32 {
    let watch = unsafe { &*(*header).watch };
    let (lane, offset) = (thread & (watch.warp_size - 1), offset & (watch.warp_size - 1));
    let (start, end) = (lane & !(width - 1), lane | (width - 1));
    let source = match mode {
        0 => start | offset & (width - 1),
        1 if lane >= start + offset => lane - offset,
        2 if lane + offset <= end => lane + offset,
        3 if lane ^ offset <= end => lane ^ offset,
        _ => lane,
    };
    unsafe {
        let has_come = watch.lane(thread).came >> source & 1 != 0;
        if has_come { watch.lane(thread - lane + source).delivered } else { site << 8 | source }
    }
}

/// The thread stores a value of this origin.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_stored(header: *mut Header, thread: u32, site: u32, origin: u32) {
    if origin != 0 {
        unsafe { tell(&mut *(*header).watch, thread, event::STRAY_VALUE, site, origin.into()) }
    }
}
