//! What checked kernels call. The common cases end here, so they are quick in any profile, and the rest go to the runtime.
//!
//! Every function has one obligation: the runtime has filled the header in, and the thread and the object are its block's.

mod accesses;
mod inline;
mod warps;

#[allow(dead_code)]
mod watch {
    include!(env!("CHOIR_WATCH"));
}

use watch::{Deadlock, Header, Watch, event};

#[inline(always)]
unsafe fn tell(watch: &mut Watch, thread: u32, event: u32, site: u32, number: u64) {
    unsafe { (watch.on_event)(watch, thread, event, site, number) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_event(header: *mut Header, thread: u32, event: u32, site: u32, number: u64) {
    unsafe {
        let watch = &mut *(*header).watch;
        if event != event::FENCE || watch.follows_fences {
            tell(watch, thread, event, site, number);
        }
    }
}

/// Once for the block, before any thread goes on from a barrier.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_barrier(header: *mut Header) {
    unsafe {
        let watch = &mut *(*header).watch;
        watch.pass_barrier();
        (*header).interval = watch.interval;
        (*header).floor = watch.floor;
        (*header).shared_horizon = watch.horizon(true);
        if watch.has_news {
            tell(watch, 0, event::BARRIER, 0, 0);
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_deadlock(header: *mut Header, states: *const u32, sites: *const u32) {
    let deadlock = Deadlock { states, sites };
    unsafe { tell(&mut *(*header).watch, 0, event::DEADLOCK, 0, (&raw const deadlock).expose_provenance() as u64) }
}
