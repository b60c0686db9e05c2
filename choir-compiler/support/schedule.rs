//! Chooses which threads of a block run next on the CPU, when they do not all wait in one place.

const WARP: usize = 32;
const FINISHED: u32 = 0;
/// Added to the state of the threads that were chosen.
const CHOSEN: u32 = 1 << 31;
const ALL_PAUSED: u32 = CHOSEN;

/// Each thread's state is the place where it waits: warp operations are numbered from 1 in program order,
/// barriers from `first_barrier`, and pauses from `first_pause`, which is 0 if there are none. Returns the place whose
/// chosen threads run next, 0 if all have finished, or the complement of a place where threads wait in vain.
/// Before each round of the paused threads it returns [`ALL_PAUSED`], and is then asked again.
///
/// # Safety
/// `states` and `masks` have an element for each thread, and `arrived` one for each warp.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_cpu_schedule(
    states: *mut u32,
    masks: *const u32,
    arrived: *mut u32,
    threads: u32,
    first_barrier: u32,
    first_pause: u32,
) -> u32 {
    let threads = threads as usize;
    // SAFETY: by the caller's promise.
    let (states, masks, arrived) = unsafe {
        use core::slice::{from_raw_parts, from_raw_parts_mut};
        let warps = threads.div_ceil(WARP);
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
        let mut any = 0;
        for ((states, masks), arrived) in states.chunks_mut(WARP).zip(masks.chunks(WARP)).zip(&mut *arrived) {
            *arrived = release(states, masks, place);
            any |= *arrived;
        }
        if any != 0 {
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
fn release(states: &mut [u32], masks: &[u32], place: u32) -> u32 {
    let elsewhere = |state: u32| u32::from(state != place && state != FINISHED);
    let absent = states.iter().enumerate().fold(0, |lanes, (lane, &state)| lanes | elsewhere(state) << lane);
    let mut released = 0;
    for (lane, (state, mask)) in states.iter_mut().zip(masks).enumerate() {
        let ready = u32::from(*state == place && mask & absent == 0);
        *state |= ready * CHOSEN;
        released |= ready << lane;
    }
    released
}
