//! Cores, whose programs are coroutines built for the host.

use super::Outcome;
use super::history::Party;
use super::order::Runner;
use super::streams::{CAPACITY, StreamEnd, StreamUnit};
use super::tile::{TileId, TileKind};
use super::trace::CoreEvent;
use super::{Array, CORE_CONTROL, LockUse, STEP_WORK};
use choir_abi::aie::{CoreState, HOST_PROGRAM, RESUME, ROUNDS_IN_TURN, Request};
use std::ptr::{null, null_mut};

const ENABLE: u32 = 1;
const RESET: u32 = 2;
const PROGRAM_MEMORY: u32 = 0x2_0000;
/// Bit 0 takes the input from the west and not the north, and bit 1 sends the output east and not south.
const CASCADE: u32 = 0x3_6060;
/// The steps to the tiles whose memories and locks a core sees.
const WINDOWS: [(i32, i32); 4] = [(0, -1), (-1, 0), (0, 1), (0, 0)];
const REQUESTS_IN_TURN: usize = 64;

#[derive(Default)]
pub struct SimulatedCore {
    enabled: bool,
    /// Nothing until it starts.
    state: Option<Box<CoreState>>,
    /// Whether it has had to wait for what it now asks.
    stalled: bool,
    /// The last round in which it computed all through its turn.
    pub last_full_turn: u64,
}

impl SimulatedCore {
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn is_done(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.request == Request::Done)
    }
}

impl Array<'_> {
    pub fn control_core(&mut self, tile: TileId, value: u32) {
        let core = self.cores.entry(tile).or_default();
        core.enabled = value & (ENABLE | RESET) == ENABLE;
        if value & RESET != 0 {
            core.state = None;
            for (unit, sends) in [(StreamUnit::Core, true), (StreamUnit::Core, false), (StreamUnit::Cascade, false)] {
                self.streams.clear(StreamEnd { tile, unit }, sends);
            }
        }
    }

    pub fn run_core(&mut self, tile: TileId) -> Outcome {
        let Some(mut core) = self.cores.get_mut(&tile).map(std::mem::take) else { return Ok(()) };
        let outcome = self.turn(tile, &mut core).map_err(|why| format!("the core of {tile} {why}"));
        self.cores.insert(tile, core);
        outcome
    }

    fn window(&self, tile: TileId, window: usize) -> Option<TileId> {
        let &(right, up) = WINDOWS.get(window)?;
        self.beside(tile, right, up).filter(|owner| owner.kind() == TileKind::Core)
    }

    fn turn(&mut self, tile: TileId, core: &mut SimulatedCore) -> Outcome {
        let Some(state) = &mut core.state else {
            let [mark, program] = [0, 4].map(|offset| self.register(tile, PROGRAM_MEMORY + offset));
            if mark != HOST_PROGRAM {
                return Err("is enabled, but the simulator runs only what an `aie.core` has as MLIR".into());
            }
            // SAFETY: zeros are valid for every field: numbers, null pointers and the first request.
            let state = core.state.insert(unsafe { Box::new_zeroed().assume_init() });
            return self.enter(tile, state, program.into());
        };
        for _ in 0..REQUESTS_IN_TURN {
            let granted = self.grant(tile, state)?;
            let was_stalled = std::mem::replace(&mut core.stalled, !granted);
            if !granted {
                let stall = events(state).1.filter(|_| !was_stalled);
                stall.into_iter().for_each(|stall| self.core_event(tile, stall));
                break;
            } else if self.schedule.interrupts_cores() && state.request != Request::Yield {
                state.request = Request::Yield;
                self.work += 1;
                break;
            }
            self.enter(tile, state, RESUME)?;
            if state.request == Request::Yield {
                self.work += u64::from(ROUNDS_IN_TURN);
                core.last_full_turn = self.schedule.round;
                break;
            }
        }
        Ok(())
    }

    fn enter(&mut self, tile: TileId, state: &mut CoreState, program: u64) -> Outcome {
        let entry = self.job.cores.ok_or("has no code in this program")?;
        // The compiler refuses a buffer in a window that shows nothing, so any memory can stand in for that.
        let starts = [0, 1, 2, 3].map(|window| self.memory_of(self.window(tile, window).unwrap_or(tile)));
        let memory = self.memory.as_mut_ptr();
        state.memories = starts.map(|start| memory.wrapping_add(start).cast());
        // SAFETY: the entry is the compiler's, and checks each access against buffers inside these memories, which
        // never move. Nor does the state, and it is resumed only after a request that suspended it.
        unsafe { entry(std::ptr::from_mut(state).cast_const().cast(), null(), program, 0, null_mut()) };
        self.work += STEP_WORK;
        events(state).0.into_iter().for_each(|event| self.core_event(tile, event));
        // A core that ends disables itself, so a reset alone does not start it again.
        if state.request == Request::Done {
            self.store(tile, CORE_CONTROL, self.register(tile, CORE_CONTROL) & !ENABLE);
        }
        Ok(())
    }

    fn lock_of(&self, tile: TileId, state: &CoreState) -> Outcome<LockUse> {
        let owner = self.window(tile, state.number as usize / 16);
        let tile = owner.ok_or_else(|| format!("uses lock {}, and has no such neighbour", state.number))?;
        Ok(LockUse { tile, id: state.number % 16, acquires: state.request == Request::Acquire, value: state.value })
    }

    /// Where a core's cascade goes, if the two tiles agree on that.
    fn cascade_from(&self, tile: TileId) -> Option<StreamEnd> {
        let east = self.register(tile, CASCADE) & 2 != 0;
        let next = if east { self.beside(tile, 1, 0) } else { self.window(tile, 0) }?;
        ((self.register(next, CASCADE) & 1 != 0) == east).then_some(StreamEnd { tile: next, unit: StreamUnit::Cascade })
    }

    /// Meets the core's request, unless it must wait.
    fn grant(&mut self, tile: TileId, state: &mut CoreState) -> Outcome<bool> {
        let count = (state.number as usize).min(state.words.len());
        let party = |tile| Party::Runner(Runner::Core(tile));
        Ok(match state.request {
            Request::Yield | Request::Event => true,
            Request::Done => false,
            Request::Fault => {
                let fault = self.job.faults.get(state.number as usize).map_or("fails", String::as_str);
                return Err(fault.replacen("{}", &state.value.to_string(), 1));
            }
            Request::Acquire | Request::Release => self.use_lock(self.lock_of(tile, state)?, party(tile)),
            Request::GetStream | Request::GetCascade => {
                let unit = if state.request == Request::GetStream { StreamUnit::Core } else { StreamUnit::Cascade };
                let inbox = self.streams.inbox(StreamEnd { tile, unit });
                let ready = inbox.len() >= count;
                if ready {
                    state.words.iter_mut().zip(inbox.drain(..count)).for_each(|(place, word)| *place = word);
                }
                ready
            }
            Request::PutStream => {
                let outbox = self.streams.outbox(StreamEnd { tile, unit: StreamUnit::Core });
                let words = state.words[..count].iter().map(|word| (*word, false));
                (outbox.len() < CAPACITY).then(|| outbox.extend(words)).is_some()
            }
            Request::PutCascade => {
                let next = self.cascade_from(tile).filter(|next| self.streams.inbox(*next).len() < CAPACITY);
                let Some(next) = next else { return Ok(false) };
                self.streams.inbox(next).extend(state.words);
                self.history.tell(party(tile), party(next.tile));
                true
            }
        })
    }

    pub fn describe_core(&self, tile: TileId, core: &SimulatedCore) -> Option<String> {
        if !core.enabled && !core.is_done() {
            return Some("is not enabled".into());
        }
        let state = core.state.as_ref()?;
        Some(match state.request {
            Request::Yield | Request::Event | Request::Fault => "is running".into(),
            Request::Done => "has finished".into(),
            Request::Acquire | Request::Release => self.describe_wait(self.lock_of(tile, state).ok()?),
            Request::GetStream => "waits for a word from its stream".into(),
            Request::PutStream => "waits for room in its stream".into(),
            Request::GetCascade => "waits for its cascade".into(),
            Request::PutCascade => match self.cascade_from(tile) {
                Some(end) => format!("waits for room in {end}"),
                None => "writes a cascade that no `aie.cascade_flow` leads on".into(),
            },
        })
    }
}

/// The event of the instruction that makes a request, and that of having to wait for it.
fn events(state: &CoreState) -> (Option<CoreEvent>, Option<CoreEvent>) {
    let (instruction, stall) = match state.request {
        Request::Yield | Request::Done | Request::Fault => return (None, None),
        Request::Event if state.number == 0 => return (Some(CoreEvent::Instruction0), None),
        Request::Event => return (Some(CoreEvent::Instruction1), None),
        Request::Acquire => (CoreEvent::Acquire, CoreEvent::LockStall),
        Request::Release => (CoreEvent::Release, CoreEvent::LockStall),
        Request::GetStream => (CoreEvent::StreamGet, CoreEvent::StreamStall),
        Request::PutStream => (CoreEvent::StreamPut, CoreEvent::StreamStall),
        Request::GetCascade => (CoreEvent::CascadeGet, CoreEvent::CascadeStall),
        Request::PutCascade => (CoreEvent::CascadePut, CoreEvent::CascadeStall),
    };
    (Some(instruction), Some(stall))
}
