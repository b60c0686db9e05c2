//! Shuffles, votes, matches and reductions. Each waits for the lanes of its mask that have not exited.

use super::program::{Collective, Lanes, Meeting, Op, Program};
use super::{Warp, lanes};
use crate::memory::POISON;

impl Warp {
    fn collective<'a>(&self, program: &'a Program, lane: usize) -> &'a Collective {
        let Op::Collective(collective) = &program.code[self.pc[lane]].op else { unreachable!("the lane is at one") };
        collective
    }

    pub(super) fn complete_collectives(&mut self, program: &Program) {
        let mut unseen = self.at_collective;
        while let Some(first) = lanes(unseen).next() {
            let key = |lane| {
                let collective = self.collective(program, lane);
                (self.registers[collective.mask][lane] as u32, &collective.kind)
            };
            let (mask, kind) = key(first);
            let group = Self::select(unseen & mask, |lane| {
                let (own_mask, own_kind) = key(lane);
                own_mask == mask && (std::ptr::eq(own_kind, kind) || own_kind == kind)
            });
            unseen &= !group;
            if group == mask & self.live {
                self.meet(program, *kind, group);
            }
        }
    }

    fn meet(&mut self, program: &Program, kind: Meeting, group: u32) {
        // A lane outside the group has no defined value.
        let mut values: Lanes = [u64::from_ne_bytes([POISON; 8]); 32];
        lanes(group).for_each(|lane| values[lane] = self.registers[self.collective(program, lane).sources[0]][lane]);
        let first = group.trailing_zeros() as usize;
        let common = match kind {
            Meeting::Vote(mode) => vote(mode, Self::select(group, |lane| values[lane] & 1 == 1), group),
            Meeting::Reduce(operation, ty) => reduce(operation, lanes(group).map(|lane| ty.integer(values[lane]))),
            _ => 0,
        };
        for lane in lanes(group) {
            let Collective { results, sources, .. } = *self.collective(program, lane);
            let (value, flag) = match kind {
                Meeting::Sync | Meeting::Vote(_) | Meeting::Reduce(..) => (common, false),
                Meeting::Elect => (first as u64, lane == first),
                Meeting::Shuffle(mode) => {
                    let [_, b, c] = sources.map(|source| self.registers[source][lane] as i32);
                    let source = shuffle_source(mode, lane as i32, b, c);
                    (values[source.unwrap_or(lane)], source.is_some())
                }
                Meeting::Match(mode, ty) => {
                    let equal = Self::select(group, |other| ty.extend(values[other]) == ty.extend(values[lane]));
                    (if mode == "any" || equal == group { equal.into() } else { 0 }, equal == group)
                }
            };
            self.registers[results[0]][lane] = value;
            self.registers[results[1]][lane] = flag.into();
            self.pc[lane] += 1;
        }
        self.at_collective &= !group;
    }
}

fn vote(mode: &str, ballot: u32, group: u32) -> u64 {
    match mode {
        "ballot" => ballot.into(),
        "all" => (ballot == group).into(),
        "any" => (ballot != 0).into(),
        _ => (ballot == 0 || ballot == group).into(),
    }
}

fn reduce(operation: &str, values: impl Iterator<Item = i128>) -> u64 {
    let combine = match operation {
        "add" => |a, b| a + b,
        "min" => i128::min,
        "max" => i128::max,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        _ => |a, b| a ^ b,
    };
    values.reduce(combine).expect("a group has a lane") as u64
}

/// `None` when the source is out of range. `c` holds a clamp and a segment mask.
fn shuffle_source(mode: &str, lane: i32, b: i32, c: i32) -> Option<usize> {
    let (b, clamp, segment) = (b & 31, c & 31, c >> 8 & 31);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        "up" => return (lane - b >= bound).then_some((lane - b) as usize),
        "down" => lane + b,
        "bfly" => lane ^ b,
        _ => lane & segment | b & !segment,
    };
    (source <= bound).then_some(source as usize)
}
