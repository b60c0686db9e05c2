//! A block's sixteen barriers. A warp arrives once all its live lanes have.

use super::program::{Barrier, Op, Program};
use super::{Warp, each_lane, lanes};
use crate::failure::{Result, violation};

#[derive(Default)]
pub struct Barriers([State; 16]);

#[derive(Default)]
struct State {
    arrivals: u32,
    /// A bit for each warp.
    waiting: u32,
    /// `None` for the whole block.
    threads: Option<u32>,
    voters: u64,
    votes: u64,
}

fn barrier<'a>(program: &'a Program, warp: &Warp, lane: usize) -> &'a Barrier {
    let Op::Barrier(barrier) = &program.code[warp.pc[lane]].op else { unreachable!("the lane is at a barrier") };
    barrier
}

fn resume(warp: &mut Warp) {
    lanes(std::mem::take(&mut warp.at_barrier)).for_each(|lane| warp.pc[lane] += 1);
}

impl Barriers {
    /// Takes note of what warp `number` has just done.
    pub fn update(&mut self, program: &Program, warps: &mut [Warp], number: usize) -> Result {
        if warps[number].can_run() {
            return Ok(());
        }
        if warps[number].live != 0 {
            self.arrive(program, &mut warps[number])?;
        }
        let live = warps.iter().filter(|warp| warp.live != 0).count() as u32;
        let complete = |state: &&mut State| state.arrivals >= state.threads.map_or(live, |threads| threads / 32).max(1);
        for state in self.0.iter_mut().filter(complete) {
            let State { waiting, voters, votes, .. } = std::mem::take(state);
            for number in lanes(waiting) {
                let warp = &mut warps[number];
                for lane in lanes(warp.live) {
                    if let Some((operation, result, _)) = barrier(program, warp, lane).reduction {
                        warp.registers[result][lane] = match operation {
                            "popc" => votes,
                            "and" => (votes == voters).into(),
                            _ => (votes != 0).into(),
                        };
                    }
                }
                resume(warp);
            }
        }
        Ok(())
    }

    fn arrive(&mut self, program: &Program, warp: &mut Warp) -> Result {
        let first = warp.live.trailing_zeros() as usize;
        let leader = barrier(program, warp, first);
        let id = warp.registers[leader.id][first] as u32;
        let threads = leader.threads.map(|threads| warp.registers[threads][first] as u32);
        let state = self.0.get_mut(id as usize).ok_or_else(|| violation!(ILLEGAL_INSTRUCTION, "no barrier {id}"))?;
        if threads.is_some_and(|threads| threads == 0 || !threads.is_multiple_of(32)) {
            return Err(violation!(ILLEGAL_INSTRUCTION, "the thread count is no positive multiple of 32"));
        }
        if state.arrivals > 0 && state.threads != threads {
            return Err(violation!(ILLEGAL_INSTRUCTION, "warps disagree on the thread count of barrier {id}"));
        }
        each_lane(warp.live, |lane| {
            let (own, line) = (barrier(program, warp, lane), program.code[warp.pc[first]].line);
            if (own.aligned || leader.aligned) && !warp.together(lane, first) {
                return Err(violation!(
                    ILLEGAL_INSTRUCTION,
                    "aligned barrier under divergence: lane {first} is at line {line}"
                ));
            }
            if warp.registers[own.id][lane] as u32 != id {
                return Err(violation!(
                    LAUNCH_FAILED,
                    "deadlock: lane {first} waits at another barrier, at line {line}"
                ));
            }
            if let Some((_, _, predicate)) = own.reduction {
                state.voters += 1;
                state.votes += warp.registers[predicate][lane] & 1;
            }
            Ok(())
        })?;
        state.arrivals += 1;
        state.threads = threads;
        if leader.waits {
            state.waiting |= 1 << warp.index;
        } else {
            resume(warp);
        }
        Ok(())
    }
}
