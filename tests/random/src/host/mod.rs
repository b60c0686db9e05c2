//! Runs a kernel's twin on the host. Each thread is a future, which is pending while it waits for others.

mod memory;
mod team;

pub use memory::{Array, Memory};
pub use team::Team;

use crate::device::Place;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Once;
use std::task::{Context, Waker};
use team::{Block, OutOfRounds};

/// For all threads of a launch together.
const MOST_ROUNDS: usize = 8000;

pub type Twin = for<'a> fn(&'a Memory, Place, Team<'a>) -> Pin<Box<dyn Future<Output = ()> + 'a>>;

#[derive(Debug)]
pub struct Panic {
    pub line: u32,
    pub message: String,
}

thread_local! {
    static LAST_PANIC: Cell<Option<Panic>> = const { Cell::new(None) };
}

/// The panics of the threads that had one, or `None` if the launch would take too long.
pub fn run(twin: Twin, memory: &Memory, blocks: &[Vec<Place>], warp_size: usize) -> Option<Vec<Panic>> {
    note_panics_of_twins();
    let rounds_left = Cell::new(MOST_ROUNDS);
    let mut panics = Vec::new();
    for places in blocks {
        let block = Block::new(places.len(), warp_size, &rounds_left);
        let mut running: Vec<_> = places.iter().map(|&place| twin(memory, place, block.member(place.t))).collect();
        while !running.is_empty() {
            let mut waiting = Vec::new();
            for mut thread in running {
                let poll = AssertUnwindSafe(|| thread.as_mut().poll(&mut Context::from_waker(Waker::noop())));
                match panic::catch_unwind(poll) {
                    Ok(progress) if progress.is_pending() => waiting.push(thread),
                    Ok(_) => {}
                    Err(payload) if payload.is::<OutOfRounds>() => return None,
                    Err(_) => panics.push(LAST_PANIC.take().expect("the panic is the twin's own")),
                }
            }
            block.release();
            running = waiting;
        }
    }
    Some(panics)
}

fn note_panics_of_twins() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location().filter(|it| it.file().ends_with("twins.rs")) {
            Some(location) => {
                let message = info.payload_as_str().unwrap_or_default().to_owned();
                LAST_PANIC.set(Some(Panic { line: location.line(), message }));
            }
            None => usual(info),
        }));
    });
}
