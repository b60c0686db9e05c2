//! One warp. Every lane has its own program counter, and lanes that share one run together.

use super::calls::Frame;
use super::neighbours::{Ticket, offset};
use super::products::Products;
use super::program::{FRAME, Lanes, Op, Program};
use super::spaces::LOCAL_START;
use super::stores::Stores;
use super::{Spaces, each_lane, lanes};
use crate::failure::{Result, violation};
use crate::memory::POISON;
use std::cmp::Reverse;

/// Backward branches that a warp takes before the next has its turn.
const TURN: u32 = 64;

pub struct Warp {
    pub index: u32,
    pub registers: Vec<Lanes>,
    pub threads: [Thread; 32],
    pub pc: [usize; 32],
    /// Lanes that exist and have not exited.
    pub live: u32,
    /// This turn ran something that a spin loop would: a volatile or atomic read, or a sleep.
    pub polled: bool,
    /// An instruction has ended this turn.
    pub yields: bool,
    /// The lanes whose wait ended it.
    pub waiting: u32,
    /// How often that has happened in a row.
    pub vain_tries: u32,
    pub products: Products,
    /// What `setmaxnreg` takes each thread to have.
    pub register_count: Option<u32>,
    pub(super) at_barrier: u32,
    pub(super) at_collective: u32,
    at_whole_warp: u32,
    /// Lanes that let the others go first, since they may be waiting for them.
    spinning: u32,
    existing: u32,
}

#[derive(Default)]
pub struct Thread {
    /// Local memory, up to the end of the innermost frame.
    pub local: Vec<u8>,
    pub copies: Vec<PendingCopy>,
    /// How many groups of copies the thread has committed.
    pub committed: u64,
    pub stores: Stores,
    /// For the cluster's barrier.
    pub ticket: Ticket,
    pub(super) frames: Vec<Frame>,
}

/// A `cp.async` whose data has not arrived.
pub struct PendingCopy {
    pub group: u64,
    pub to: u64,
    pub len: usize,
    pub data: [u8; 16],
}

impl Thread {
    /// Completes the copies of every group before `group`.
    pub fn deliver(&mut self, spaces: &mut Spaces, group: u64) -> Result {
        for copy in self.copies.extract_if(.., |copy| copy.group < group) {
            // Triton puts no proxy fence between these copies and a `wgmma`, so they do not count as stores.
            let target = spaces.neighbours.own().memory.bytes_to_write(offset(copy.to), copy.len, None)?;
            target.copy_from_slice(&copy.data[..copy.len]);
        }
        Ok(())
    }
}

impl Warp {
    pub(super) fn new(program: &Program, index: u32, threads: u32) -> Self {
        let mut registers = vec![[u64::from_ne_bytes([POISON; 8]); 32]; program.registers];
        for &(register, value) in &program.constants {
            registers[register] = [value; 32];
        }
        Self {
            index,
            registers,
            threads: Default::default(),
            pc: [0; 32],
            live: 0,
            polled: false,
            yields: false,
            waiting: 0,
            vain_tries: 0,
            products: Products::new(program.accumulators.clone()),
            register_count: None,
            at_barrier: 0,
            at_collective: 0,
            at_whole_warp: 0,
            spinning: 0,
            existing: u32::MAX >> (32 - threads),
        }
    }

    pub(super) fn restart(&mut self, program: &Program) {
        let entry = program.entry();
        (self.live, self.spinning, self.pc) = (self.existing, 0, [entry.start; 32]);
        self.registers[FRAME] = [LOCAL_START as u64; 32];
        self.products.restart();
        self.register_count = program.register_count;
        for thread in &mut self.threads {
            thread.frames.clear();
            thread.local.clear();
            if entry.frame_size > 0 {
                thread.local.resize(LOCAL_START + entry.frame_size, POISON);
            }
        }
    }

    pub(super) fn can_run(&self) -> bool {
        self.live != self.at_barrier
    }

    fn runnable(&self) -> u32 {
        self.live & !(self.at_barrier | self.at_collective | self.at_whole_warp)
    }

    /// The lanes of `mask` for which `test` holds.
    pub fn select(mask: u32, test: impl Fn(usize) -> bool) -> u32 {
        lanes(mask).fold(0, |chosen, lane| chosen | u32::from(test(lane)) << lane)
    }

    pub(super) fn set_pc(&mut self, mask: u32, pc: usize) {
        match mask {
            u32::MAX => self.pc = [pc; 32],
            _ => lanes(mask).for_each(|lane| self.pc[lane] = pc),
        }
    }

    /// Whether two lanes are at the same instruction, through the same calls.
    pub(super) fn together(&self, a: usize, b: usize) -> bool {
        let calls = |lane: usize| self.threads[lane].frames.iter().map(|frame| frame.call);
        self.pc[a] == self.pc[b] && calls(a).eq(calls(b))
    }

    /// Runs until every lane has exited or is at a barrier, or the turn is over.
    pub(super) fn run(&mut self, program: &Program, spaces: &mut Spaces) -> Result {
        let mut fuel = TURN;
        self.polled = false;
        self.yields = false;
        self.waiting = 0;
        while fuel > 0 && self.can_run() {
            if self.at_collective != 0 {
                self.complete_collectives(program);
            }
            if self.runnable() == 0 {
                self.complete_whole_warp(program, spaces)?;
            }
            let (pc, active) = self.choose(program);
            self.follow(program, spaces, pc, active, &mut fuel)?;
            if fuel == 0 && self.polled || self.waiting != 0 {
                self.spinning |= active;
            }
        }
        Ok(())
    }

    fn choose(&mut self, program: &Program) -> (usize, u32) {
        let runnable = self.runnable();
        if runnable & !self.spinning == 0 {
            self.spinning = 0;
        }
        let key = |lane: usize| (Reverse(self.threads[lane].frames.len()), program.code[self.pc[lane]].rank);
        let first = lanes(runnable & !self.spinning).min_by_key(|&lane| key(lane)).expect("some lane can run");
        (self.pc[first], Self::select(runnable, |lane| self.together(lane, first)))
    }

    /// No lane can run, so all must be at one warp-wide instruction.
    fn complete_whole_warp(&mut self, program: &Program, spaces: &mut Spaces) -> Result {
        let first = lanes(self.live & !self.at_barrier).next().expect("the warp is not at a barrier");
        let (pc, present) = (self.pc[first], Self::select(self.live, |lane| self.together(lane, first)));
        let Op::WholeWarp(effect) = &program.code[pc].op else {
            return each_lane(1 << first, |_| {
                Err(violation!(LAUNCH_FAILED, "deadlock: lanes of the mask wait elsewhere, or with another mask"))
            });
        };
        if present != u32::MAX {
            return each_lane(present, |_| {
                Err(violation!(ILLEGAL_INSTRUCTION, "it needs the whole warp, but only lanes {present:#010x} run it"))
            });
        }
        effect(self, spaces, present)?;
        self.at_whole_warp = 0;
        self.set_pc(present, pc + 1);
        Ok(())
    }

    /// Runs the `active` lanes from `pc` until they part, wait, or may have caught up with others.
    fn follow(&mut self, program: &Program, spaces: &mut Spaces, mut pc: usize, active: u32, fuel: &mut u32) -> Result {
        let diverged = active != self.runnable();
        loop {
            let step = &program.code[pc];
            let mask = match step.guard {
                None => active,
                Some((guard, wanted)) => Self::select(active, |lane| (self.registers[guard][lane] & 1 == 1) == wanted),
            };
            spaces.counts.instruction(step.tally);
            let mut next = pc + 1;
            match &step.op {
                _ if mask == 0 => {}
                Op::Compute(compute) => compute(&mut self.registers, mask),
                Op::Effect(effect) => {
                    effect(self, spaces, mask).inspect_err(|_| self.set_pc(active, pc))?;
                    if self.yields {
                        *fuel = 0;
                    }
                }
                &Op::Branch(target) if mask == active => {
                    *fuel -= u32::from(target <= pc);
                    next = target;
                }
                op => {
                    self.set_pc(active & !mask, next);
                    self.set_pc(mask, pc);
                    *fuel -= u32::from(match op {
                        Op::Branch(target) => *target <= pc,
                        op => matches!(op, Op::BranchIndexed(..)),
                    });
                    return self.transfer(program, spaces, op, mask);
                }
            }
            pc = next;
            if *fuel == 0 || diverged && program.code[pc].is_join {
                self.set_pc(active, pc);
                return Ok(());
            }
        }
    }

    fn transfer(&mut self, program: &Program, spaces: &mut Spaces, op: &Op, mask: u32) -> Result {
        match op {
            Op::Compute(_) | Op::Effect(_) => unreachable!("`follow` runs these"),
            Op::Branch(target) => self.set_pc(mask, *target),
            Op::BranchIndexed(index, targets) => each_lane(mask, |lane| {
                let index = self.registers[*index][lane] as u32;
                let target = targets.get(index as usize);
                self.pc[lane] = *target.ok_or_else(|| violation!(INVALID_PC, "no branch target {index}"))?;
                Ok(())
            })?,
            Op::Call(call) => each_lane(mask, |lane| self.call(program, call, lane))?,
            Op::Return => lanes(mask).for_each(|lane| self.return_from_call(program, lane)),
            Op::Exit => {
                each_lane(mask, |lane| {
                    spaces.neighbours.barrier.exit(&mut self.threads[lane].ticket);
                    self.threads[lane].deliver(spaces, u64::MAX)
                })?;
                self.live &= !mask;
            }
            Op::Barrier(_) => self.at_barrier |= mask,
            Op::WholeWarp(_) => self.at_whole_warp |= mask,
            Op::Collective(collective) => {
                each_lane(mask, |lane| match self.registers[collective.mask][lane] as u32 {
                    named if named >> lane & 1 == 1 => Ok(()),
                    named => Err(violation!(ILLEGAL_INSTRUCTION, "lane {lane} is not in its own mask {named:#010x}")),
                })?;
                self.at_collective |= mask;
            }
        }
        Ok(())
    }
}
