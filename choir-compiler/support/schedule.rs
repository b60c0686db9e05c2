//! Chooses which threads of a block run next on the CPU, when they do not all wait in one place.

use core::ops::{BitAnd, BitOr, Shl};

const FINISHED: u32 = 0;
/// Added to the state of the threads that were chosen.
const CHOSEN: u32 = 1 << 31;
const ALL_PAUSED: u32 = CHOSEN;

/// A bit for each lane of a warp.
trait Lanes:
    Copy + PartialEq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + Shl<usize, Output = Self>
{
}
impl Lanes for u32 {}
impl Lanes for u64 {}

macro_rules! export {
    ($($name:ident $lanes:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            states: *mut u32,
            masks: *const $lanes,
            arrived: *mut $lanes,
            threads: u32,
            first_barrier: u32,
            first_pause: u32,
        ) -> u32 {
            // SAFETY: the caller's promise.
            unsafe { schedule(states, masks, arrived, threads, first_barrier, first_pause) }
        }
    )*};
}
export!(__choir_cpu_schedule u32, __choir_cpu_schedule_wide u64);

/// Each thread's state is the place where it waits: warp operations are numbered from 1 in program order,
/// barriers from `first_barrier`, and pauses from `first_pause`, which is 0 if there are none. Returns the place whose
/// chosen threads run next, 0 if all have finished, or the complement of a place where threads wait in vain.
/// Before each round of the paused threads it returns [`ALL_PAUSED`], and is then asked again.
///
/// # Safety
/// `states` and `masks` have an element for each thread, and `arrived` one for each warp.
#[inline(always)]
unsafe fn schedule<L: Lanes>(
    states: *mut u32,
    masks: *const L,
    arrived: *mut L,
    threads: u32,
    first_barrier: u32,
    first_pause: u32,
) -> u32 {
    let (threads, warp) = (threads as usize, 8 * size_of::<L>());
    // SAFETY: by the caller's promise.
    let (states, masks, arrived) = unsafe {
        use core::slice::{from_raw_parts, from_raw_parts_mut};
        let warps = threads.div_ceil(warp);
        (from_raw_parts_mut(states, threads), from_raw_parts(masks, threads), from_raw_parts_mut(arrived, warps))
    };
    let earliest_after = |states: &[u32], place: u32| {
        states.iter().map(|&state| if state > place { state } else { u32::MAX }).fold(u32::MAX, u32::min)
    };
    // All paused threads are chosen at once, and each has its turn before any has another.
    if first_pause != 0 && earliest_after(states, CHOSEN) != u32::MAX {
        return earliest_after(states, CHOSEN) - CHOSEN;
    }
    let earliest = earliest_after(states, FINISHED);
    if earliest == u32::MAX {
        return FINISHED;
    }
    let mut place = earliest;
    while place < first_barrier {
        let mut any = L::from(false);
        for ((states, masks), arrived) in states.chunks_mut(warp).zip(masks.chunks(warp)).zip(&mut *arrived) {
            *arrived = release(states, masks, place);
            any = any | *arrived;
        }
        if any != false.into() {
            return place;
        }
        place = earliest_after(states, place);
    }
    if first_pause != 0 && earliest_after(states, first_pause - 1) != u32::MAX {
        states.iter_mut().filter(|state| **state >= first_pause).for_each(|state| *state |= CHOSEN);
        return ALL_PAUSED;
    }
    if earliest < first_barrier || earliest_after(states, earliest) != u32::MAX {
        return !earliest;
    }
    for state in states {
        *state |= if *state == FINISHED { 0 } else { CHOSEN };
    }
    earliest
}

/// Chooses the lanes at `place` whose masks name no lane that waits elsewhere.
fn release<L: Lanes>(states: &mut [u32], masks: &[L], place: u32) -> L {
    let (none, elsewhere) = (L::from(false), |state: u32| L::from(state != place && state != FINISHED));
    let absent = states.iter().enumerate().fold(none, |lanes, (lane, &state)| lanes | elsewhere(state) << lane);
    let mut released = none;
    for (lane, (state, &mask)) in states.iter_mut().zip(masks).enumerate() {
        let is_ready = *state == place && mask & absent == none;
        *state |= u32::from(is_ready) * CHOSEN;
        released = released | L::from(is_ready) << lane;
    }
    released
}
