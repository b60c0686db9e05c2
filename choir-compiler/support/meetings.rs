//! A GPU's barriers across blocks. `backend/gpu/meetings.rs` places the calls.
//!
//! A thread that has finished counts as having arrived. So each block counts its threads as they end, and the last
//! one speaks for the block.
//!
//! Every function has one obligation: `block` is the block's state in shared memory, `word` is the launch's, and
//! `has_arrived` is the thread's.

#![allow(clippy::missing_safety_doc)]

unsafe extern "C" {
    safe fn __choir_op_active_mask() -> u64;
    safe fn __choir_op_pure_lane_id() -> u32;
    safe fn __choir_op_atomic_fence(ordering: u32, scope: u32);
    fn __choir_op_atomic_load_i32(at: *mut u32, scope: u32) -> u32;
    fn __choir_op_atomic_load_i64(at: *mut u64, scope: u32) -> u64;
    fn __choir_op_atomic_add_i32(at: *mut u32, value: u32, scope: u32) -> u32;
    fn __choir_op_atomic_add_i64(at: *mut u64, value: u64, scope: u32) -> u64;
    fn __choir_op_atomic_cas_i32(at: *mut u32, current: u32, new: u32, scope: u32) -> u32;
    fn __choir_op_pure_cluster_map(at: *mut u32, rank: u32) -> *mut u32;
    fn __choir_op_cluster_arrive();
    fn __choir_op_cluster_wait();
}

const BLOCK: u32 = 0;
const DEVICE: u32 = 1;
const ACQUIRE: u32 = 0;
const RELEASE: u32 = 1;
const ACQUIRE_AND_RELEASE: u32 = 2;

#[repr(C)]
struct BlockState {
    /// The threads that have yet to end.
    running: u32,
    /// In a grid, the barriers that the block has arrived at. In a cluster, the blocks that have ended.
    count: u32,
}

/// Every thread calls it first, and a barrier follows.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_block_start(block: *mut BlockState, threads: u32) {
    // SAFETY: the caller's promise. All threads write the same.
    unsafe {
        (*block).running = threads;
        (*block).count = 0;
    }
}

fn is_first_of(lanes: u64) -> bool {
    lanes & !u64::MAX.wrapping_shl(__choir_op_pure_lane_id()) == 0
}

/// Counts the lanes that end here, and is true in one of the block's last.
unsafe fn ends_block(block: *mut BlockState) -> bool {
    let lanes = __choir_op_active_mask();
    let ending = lanes.count_ones();
    // SAFETY: the caller's promise.
    is_first_of(lanes) && unsafe { __choir_op_atomic_add_i32(&raw mut (*block).running, ending.wrapping_neg(), BLOCK) } == ending
}

// The low half of a grid's word counts the blocks that have ended, and the high half the arrivals of all others. Those
// differ by one at most, so barrier `n` is complete once they average `n`. Nothing is ever reset, and the sum may wrap.
const ONE_ARRIVAL: u64 = 1 << 32;

/// The grid's barriers that the block has passed. It is read in front of a barrier of the block.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_grid_passed(block: *mut BlockState) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { __choir_op_atomic_load_i32(&raw mut (*block).count, BLOCK) }
}

/// Between two barriers of the block, has one of its threads arrive and wait for the others of all `blocks`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_grid_meet(block: *mut BlockState, word: *mut u64, blocks: u32, passed: u32) {
    let this = passed.wrapping_add(1);
    let is_complete = |seen: u64| {
        let (arrivals, ended) = ((seen / ONE_ARRIVAL) as u32, seen as u32);
        arrivals.wrapping_sub(this.wrapping_mul(blocks.wrapping_sub(ended))) as i32 >= 0
    };
    // SAFETY: the caller's promise.
    unsafe {
        // Any thread may have ended, so those that are here race for the job.
        if !is_first_of(__choir_op_active_mask()) || __choir_op_atomic_cas_i32(&raw mut (*block).count, passed, this, BLOCK) != passed {
            return;
        }
        __choir_op_atomic_fence(RELEASE, DEVICE);
        __choir_op_atomic_add_i64(word, ONE_ARRIVAL, DEVICE);
        while !is_complete(__choir_op_atomic_load_i64(word, DEVICE)) {}
        __choir_op_atomic_fence(ACQUIRE, DEVICE);
    }
}

/// Every thread calls it last.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_grid_end(block: *mut BlockState, word: *mut u64) {
    __choir_op_atomic_fence(RELEASE, BLOCK);
    // SAFETY: the caller's promise.
    unsafe {
        if ends_block(block) {
            __choir_op_atomic_fence(ACQUIRE_AND_RELEASE, DEVICE);
            let own_arrivals = u64::from(__choir_grid_passed(block)) * ONE_ARRIVAL;
            __choir_op_atomic_add_i64(word, 1u64.wrapping_sub(own_arrivals), DEVICE);
        }
    }
}

/// The hardware wants a thread's arrivals and waits to take turns, so this and the next supply what is missing.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_cluster_arrive(has_arrived: *mut bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if has_arrived.replace(true) {
            __choir_op_cluster_wait();
        }
        __choir_op_cluster_arrive();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_cluster_wait(has_arrived: *mut bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if !has_arrived.replace(false) {
            __choir_op_cluster_arrive();
        }
        __choir_op_cluster_wait();
    }
}

/// Every thread calls it last. The block's last one stays, and keeps the shared memory alive, until all `blocks` have
/// ended. Meanwhile it arrives at each barrier, so that nobody waits for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_cluster_end(block: *mut BlockState, has_arrived: *mut bool, blocks: u32) {
    // SAFETY: the caller's promise. No block is gone before this one has added to its count.
    unsafe {
        if *has_arrived {
            __choir_op_cluster_wait();
        }
        // This thread's accesses to other blocks must be over before those can go.
        __choir_op_atomic_fence(RELEASE, DEVICE);
        if !ends_block(block) {
            return;
        }
        __choir_op_atomic_fence(ACQUIRE_AND_RELEASE, DEVICE);
        let ended = &raw mut (*block).count;
        for rank in 0..blocks {
            __choir_op_atomic_add_i32(__choir_op_pure_cluster_map(ended, rank), 1, DEVICE);
        }
        while __choir_op_atomic_load_i32(ended, DEVICE) != blocks {
            __choir_op_cluster_arrive();
            __choir_op_cluster_wait();
        }
    }
}
