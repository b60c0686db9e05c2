//! Pipes: a ring in each direction, the signals that guard it, and the halves of its entries.
//!
//! Counts are kept for each vector core, since each has flags of its own. The cube core acts on both at once.

use super::odd_split::{Half, share};
use super::{Halt, RunningBlock};
use crate::host::backend::ascend::core::RunningCore;
use crate::host::backend::ascend::memory::{Address, Area, Bank};
use choir_abi::ascend::{self, Direction, Generation, Id, Pipe, Space, Split, Tile};
use choir_abi::mlir::Scalar;
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Default)]
pub(super) struct Channel {
    /// Where the first core to initialise it says that its rings are. On A2/A3 that is one place in global memory.
    shared: Option<[Option<Address>; 2]>,
    /// The consumer's local address in each direction, for each vector core.
    local: [[i64; 2]; 2],
    /// For each direction and vector core.
    sides: [[RingCounts; 2]; 2],
}

#[derive(Default)]
struct RingCounts {
    pushed: u64,
    /// What is pushed and not yet popped.
    waiting: VecDeque<RingEntry>,
    released: u64,
}

struct RingEntry {
    element: Scalar,
    whole: [u64; 2],
    split: Split,
    slot: Address,
    slot_size: u64,
    /// With an odd split, the elements themselves.
    half: Option<Half>,
}

impl RingEntry {
    fn suits(&self, tile: &Tile, split: Split, is_direct: bool) -> bool {
        let has_shape = match self.split.is_odd() || split.is_odd() {
            true => self.split == split,
            false => self.whole == tile.whole(split) && (!is_direct || self.split == split),
        };
        has_shape && self.element == tile.element
    }
}

impl RingCounts {
    fn popped(&self) -> u64 {
        self.pushed - self.waiting.len() as u64
    }

    /// The consumer signals once for each `batch` of slots, and the producer reuses them only a batch at a time.
    fn has_room(&self, pipe: &Pipe) -> bool {
        let batch = pipe.batch();
        self.pushed.checked_sub(pipe.slots).is_none_or(|reused| self.released / batch > reused / batch)
    }
}

/// A vector core's part of an entry: its first row and column, and its shape.
fn half(whole: [u64; 2], split: Split, sub_block: usize) -> ([u64; 2], [u64; 2]) {
    let (mut origin, mut shape) = ([0; 2], whole);
    if let Some(axis) = split.axis() {
        shape[axis] /= 2;
        origin[axis] = shape[axis] * sub_block as u64;
    }
    (origin, shape)
}

/// Where a core's own tile lies in the row-major whole entry at `slot`.
fn part_of(slot: Address, core: &RunningCore<'_>, tile: &Tile, split: Split, valid: [u64; 2]) -> Area {
    let (whole, width) = (tile.whole(split), tile.element.size());
    let ([row, column], _) = half(whole, split, core.sub_block);
    Area::dense(slot.plus(((row * whole[1] + column) * width) as i64), whole[1], valid, width)
}

fn odd_axis(split: Split) -> Option<usize> {
    split.axis().filter(|_| split.is_odd())
}

/// Adds to `why` a ring cannot be reached how large it must be.
fn too_small(why: &str, pipe: &Pipe, name: &str) -> String {
    let needed = u64::from(pipe.mask.count_ones()) * pipe.slots * pipe.slot_size;
    format!("{why}; the pipe {name} needs {needed} bytes there")
}

impl RunningBlock<'_> {
    fn generation(&self) -> Generation {
        self.launch.program.generation
    }

    /// The vector cores whose counts `core` acts on.
    fn sides(&self, core: &RunningCore<'_>, pipe: &Pipe, direction: Direction) -> Result<Range<usize>, String> {
        let taking_part = if pipe.leaves_one_out(self.generation()) { 1 } else { 2 };
        match core.kind {
            ascend::Core::Cube => Ok(0..taking_part),
            ascend::Core::Vector if core.sub_block < taking_part => Ok(core.sub_block..core.sub_block + 1),
            ascend::Core::Vector => Err(format!(
                "on A5 only vector core 0 can use the pipe {}, which has `split = 0`; put this under an `scf.if` on \
                 `pto.get_subblock_idx`",
                pipe.names[direction as usize]
            )),
        }
    }

    /// The slot that the producer writes: in global memory on A2/A3, and in the consumer's memory on A5.
    fn slot(&self, pipe: &Pipe, direction: Direction, entry: u64) -> Address {
        let ring = self.channels[pipe.flag_base as usize].shared.and_then(|rings| rings[direction as usize]);
        ring.expect("a pipe is initialised before it is used").plus((entry % pipe.slots * pipe.slot_size) as i64)
    }

    pub fn open(
        &mut self,
        core: &RunningCore<'_>,
        pipe: usize,
        global: Option<Id>,
        local: [Option<Id>; 2],
    ) -> Result<(), String> {
        let (pipe, generation) = (&core.function.pipes[pipe], self.generation());
        let channel = &mut self.channels[pipe.flag_base as usize];
        let mut shared = [None; 2];
        for (position, direction) in (0..).zip(Direction::of_mask(pipe.mask)) {
            let (index, space) = (direction as usize, direction.ring());
            let byte = local[index].map_or(0, |id| core.numbers[id]);
            if direction == core.kind.receives() {
                space.range(generation, byte, pipe.local_slots * pipe.slot_size)?;
                channel.local[index][core.sub_block] = byte;
            }
            let in_global = global.map(|id| core.pointer(id).plus((position * pipe.slots * pipe.slot_size) as i64));
            shared[index] = Some(in_global.unwrap_or(Address { bank: Bank::Local(space, 0), byte }));
            if channel.shared.is_some_and(|other| other[index] != shared[index]) {
                let what = if global.is_some() { "`gm_slot_buffer`" } else { "ring address" };
                return Err(format!("the cores do not give the pipe {} the same {what}", pipe.names[index]));
            }
        }
        channel.shared = Some(shared);
        Ok(())
    }

    pub fn push(&mut self, core: &RunningCore<'_>, pipe: usize, tile: usize, split: Split) -> Result<(), Halt> {
        let (pipe, direction, r#type) = (&core.function.pipes[pipe], core.kind.sends(), core.tile(tile));
        let (name, sides) = (&pipe.names[direction as usize], self.sides(core, pipe, direction)?);
        let counts = &self.channels[pipe.flag_base as usize].sides[direction as usize][sides.clone()];
        let entry = counts[0].pushed;
        if let Some(RingCounts { released, .. }) = counts.iter().find(|side| !side.has_room(pipe)) {
            return Err(Halt::Wait(format!(
                "to push entry {entry} into the pipe {name}: it has {} slots, {released} entries are released, and \
                 slots come back {} at a time",
                pipe.slots,
                pipe.batch()
            )));
        }

        let (slot, valid) = (self.slot(pipe, direction, entry), core.tiles[tile].valid);
        let source = self.area(core, tile, valid)?;
        self.claim(slot, pipe, direction)?;
        if split.is_odd() {
            let whole_slot = Area::dense(slot, pipe.slot_size, [1, pipe.slot_size], 1);
            self.memory.read(&whole_slot).map_err(|why| too_small(&why, pipe, name))?;
        } else if let Bank::Local(Space::Vec, _) = slot.bank {
            sides.clone().try_for_each(|side| self.deal(&source, r#type, split, side, slot))?;
        } else {
            let bytes = self.memory.read(&source)?;
            let written = self.memory.write(&part_of(slot, core, r#type, split, valid), &bytes);
            written.map_err(|why| too_small(&why, pipe, name))?;
        }
        for side in sides {
            let half = match (odd_axis(split), core.kind) {
                (None, _) => None,
                (Some(axis), ascend::Core::Cube) => Some(Half::read(&mut self.memory, &share(&source, axis, side))?),
                (Some(_), ascend::Core::Vector) => Some(Half::read(&mut self.memory, &source)?),
            };
            let (element, whole) = (r#type.element, r#type.whole(split));
            let counts = &mut self.channels[pipe.flag_base as usize].sides[direction as usize][side];
            counts.pushed += 1;
            counts.waiting.push_back(RingEntry { element, whole, split, slot, slot_size: pipe.slot_size, half });
        }
        Ok(())
    }

    /// Writes a vector core's half of `source` straight into that core's memory.
    fn deal(&mut self, source: &Area, tile: &Tile, split: Split, side: usize, slot: Address) -> Result<(), String> {
        let (origin, shape) = half(tile.shape, split, side);
        let from = source.part(origin, shape);
        let slot = Address { bank: Bank::Local(Space::Vec, side), ..slot };
        self.memory.copy(&from, &Area::dense(slot, shape[1], from.shape(), source.width))
    }

    /// Fails if a slot in global memory is also another pipe's, or another block's. Blocks run at the same time on a
    /// chip, so that would be a race there.
    fn claim(&mut self, slot: Address, pipe: &Pipe, direction: Direction) -> Result<(), String> {
        if !matches!(slot.bank, Bank::Global(_)) {
            return Ok(());
        }
        let name = &pipe.names[direction as usize];
        let owner = *self.slot_owners.entry(slot).or_insert(self.index);
        if owner != self.index {
            return Err(format!(
                "block {owner} uses the same global memory for the pipe {name}; give each block its own \
                 `gm_slot_buffer` with `pto.addptr`"
            ));
        }
        let others = (0..).zip(&self.channels).filter(|(flag, _)| *flag != pipe.flag_base);
        let mut unread = others.flat_map(|(_, other)| other.sides.as_flattened()).flat_map(|side| &side.waiting);
        let end = slot.plus(pipe.slot_size as i64).byte;
        if unread.any(|it| {
            it.slot.bank == slot.bank && it.slot.byte < end && slot.byte < it.slot.plus(it.slot_size as i64).byte
        }) {
            return Err(format!(
                "the pipe {name} overwrites another pipe's entry in global memory; give each pipe its own \
                 `gm_slot_buffer` with `pto.addptr`"
            ));
        }
        Ok(())
    }

    pub fn pop(&mut self, core: &mut RunningCore<'_>, index: usize, tile: usize, split: Split) -> Result<(), Halt> {
        let (pipe, direction, r#type) = (&core.function.pipes[index], core.kind.receives(), core.tile(tile));
        let (name, sides) = (&pipe.names[direction as usize], self.sides(core, pipe, direction)?);
        let is_direct = self.generation() == Generation::A5;
        let channel = &mut self.channels[pipe.flag_base as usize];
        let counts = &mut channel.sides[direction as usize][sides.clone()];
        let entry = counts[0].popped();
        if counts.iter().any(|side| side.waiting.is_empty()) {
            return Err(Halt::Wait(format!("to pop entry {entry} from the pipe {name}")));
        }
        let mut halves = Vec::new();
        for side in counts {
            let oldest = side.waiting.pop_front().expect("no side is empty");
            if !oldest.suits(r#type, split, is_direct) {
                let ([rows, columns], size, pushed) = (oldest.whole, oldest.element.size(), oldest.split as u8);
                return Err(Halt::Fail(format!(
                    "entry {entry} of the pipe {name} has {rows}x{columns} elements of {size} bytes with `split = \
                     {pushed}`, which is not what this pops"
                )));
            }
            side.released += u64::from(!is_direct);
            halves.extend(oldest.half);
        }

        let ring = channel.local[direction as usize][core.sub_block];
        let byte = ring + (entry % pipe.local_slots * pipe.slot_size) as i64;
        let held = &mut core.tiles[tile];
        held.address = Some(Address { bank: Bank::Local(r#type.space, core.sub_block), byte });
        held.entry = Some((index, entry));
        let valid = held.valid;
        if let Some(axis) = odd_axis(split) {
            let own = self.area(core, tile, valid)?;
            for (side, half) in sides.zip(halves) {
                if core.kind == ascend::Core::Vector {
                    half.write(&mut self.memory, &own)?;
                } else {
                    let share = share(&own, axis, side);
                    half.check_fills(&share, axis, side)?;
                    half.write(&mut self.memory, &share)?;
                }
            }
        } else if !is_direct {
            let from = part_of(self.slot(pipe, direction, entry), core, r#type, split, valid);
            self.memory.copy(&from, &self.area(core, tile, valid)?)?;
        }
        Ok(())
    }

    /// On A2/A3 the pop has released the slot already.
    pub fn free(&mut self, core: &RunningCore<'_>, pipe: usize) -> Result<(), String> {
        if self.generation() != Generation::A5 {
            return Ok(());
        }
        let (pipe, direction) = (&core.function.pipes[pipe], core.kind.receives());
        let sides = self.sides(core, pipe, direction)?;
        for side in &mut self.channels[pipe.flag_base as usize].sides[direction as usize][sides] {
            if side.released == side.popped() {
                let name = &pipe.names[direction as usize];
                return Err(format!("this frees an entry of the pipe {name} that it has not popped"));
            }
            side.released += 1;
        }
        Ok(())
    }

    /// A popped tile points into its slot, which a later entry takes over.
    pub fn check_not_overwritten(&self, core: &RunningCore<'_>, pipe: usize, entry: u64) -> Result<(), String> {
        let (pipe, direction) = (&core.function.pipes[pipe], core.kind.receives());
        let sides = self.sides(core, pipe, direction)?;
        let counts = &self.channels[pipe.flag_base as usize].sides[direction as usize][sides];
        let (written, mend): (fn(&RingCounts) -> u64, _) = match self.generation() {
            Generation::A5 => (|side| side.pushed, "free it only after its last use"),
            Generation::A3 => (RingCounts::popped, "use it before the pop that takes its local slot"),
        };
        let (name, successor) = (&pipe.names[direction as usize], entry + pipe.local_slots);
        if counts.iter().any(|side| written(side) > successor) {
            return Err(format!(
                "this uses entry {entry} of the pipe {name}, which entry {successor} has overwritten; {mend}"
            ));
        }
        Ok(())
    }
}
