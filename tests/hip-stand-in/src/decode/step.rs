//! One operation on all lanes: it stages its sources, computes, and then writes.

use super::decoder::on_wave;
use super::source::{ALL_DENORMALS, Part, Source, flush, flushes, index};
use crate::alu::{Inputs, Operation, Type};
use crate::machine::registers::{EXEC, SCC, blend, gather};
use crate::machine::{Action, Results, Wave};
use choir_driver_core::float::Format;

/// What becomes of a register's other bits when a part of it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Kept,
    Zeroed,
    /// The bits above get the part's sign, and those below are zeroed.
    SignExtended,
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    Vector {
        first: usize,
        part: Part,
        rest: Rest,
    },
    /// The step computes for one lane, whatever EXEC is. Its flag goes to SCC.
    Scalar(usize),
}

pub struct Step {
    operation: Operation,
    sources: Vec<Source>,
    /// For each source, the register that can be read in place.
    in_place: [Option<usize>; 4],
    target: Target,
    /// The mask that gets the flags.
    pub flags: Option<usize>,
    pub sets_exec: bool,
    /// A float result is multiplied by this, and then may be kept in [0, 1].
    pub factor: f64,
    pub clamps: bool,
}

impl Step {
    pub fn new(operation: Operation, sources: Vec<Source>, target: Target) -> Self {
        let in_place = std::array::from_fn(|slot| sources.get(slot).and_then(Source::in_place));
        Self { operation, sources, in_place, target, flags: None, sets_exec: false, factor: 1.0, clamps: false }
    }

    pub fn alone(self) -> Action {
        on_wave(move |wave| {
            let lanes = self.compute(wave, 0);
            self.write(wave, 0, lanes);
        })
    }

    /// Both steps read before either writes.
    pub fn beside(self, other: Self) -> Action {
        on_wave(move |wave| {
            let lanes = self.compute(wave, 0);
            let other_lanes = other.compute(wave, 1);
            self.write(wave, 0, lanes);
            other.write(wave, 1, other_lanes);
        })
    }

    /// Fills one of the wave's results, and gives the lanes that are to be written.
    fn compute(&self, wave: &mut Wave, which: usize) -> u64 {
        let exec = if matches!(self.target, Target::Scalar(_)) { 1 } else { wave.exec() };
        if exec == 0 {
            return 0;
        }
        let may_flush = wave.mode & ALL_DENORMALS != ALL_DENORMALS && !self.operation.keeps_denormals;
        let in_place = if may_flush || wave.is_indexing { [None; 4] } else { self.in_place };
        let mut lanes = exec;
        for (slot, source) in self.sources.iter().enumerate().filter(|&(slot, _)| in_place[slot].is_none()) {
            lanes &= source.stage(wave, slot, exec);
            if may_flush
                && let Type::Float(format) = source.ty
                && flushes(wave.mode, format, true)
            {
                let [low, high] = &mut wave.staged[slot];
                flush(format, low, high);
            }
        }
        let inputs: Inputs = std::array::from_fn(|slot| match in_place[slot] {
            // Only a wide source's high row is read.
            Some(first) => [&wave.vectors[first], wave.vectors.get(first + 1).unwrap_or(&wave.staged[slot][1])],
            None => wave.staged[slot].each_ref(),
        });
        let results = &mut wave.results[which];
        (self.operation.run)(&inputs, results, exec.trailing_zeros() as usize..64 - exec.leading_zeros() as usize);
        if let Some(Type::Float(format)) = self.operation.result {
            if self.clamps || self.factor != 1.0 {
                self.modify(format, results);
            }
            if may_flush && flushes(wave.mode, format, false) {
                flush(format, &mut results.low, &mut results.high);
            }
        }
        lanes
    }

    #[cold]
    fn modify(&self, format: Format, results: &mut Results) {
        for (low, high) in results.low.iter_mut().zip(&mut results.high) {
            let bits = format.nearest(match format.value(u64::from(*low) | u64::from(*high) << 32) * self.factor {
                value if !self.clamps => value,
                value if value > 0.0 => value.min(1.0),
                _ => 0.0,
            });
            *low = bits as u32;
            *high = (bits >> 32) as u32;
        }
    }

    fn write(&self, wave: &mut Wave, which: usize, lanes: u64) {
        match self.target {
            Target::None => {}
            Target::Scalar(_) if self.operation.gives_flag => wave.scalars[SCC] = wave.results[which].flag[0] & 1,
            Target::Scalar(register) => wave.scalars[register] = wave.results[which].low[0],
            Target::Vector { first, part, rest } => {
                let first = first + index(wave, 3);
                let Results { low, high, .. } = &mut wave.results[which];
                // An index can lead past the last register, where there is nothing.
                if let Some(row) = wave.vectors.get_mut(first) {
                    if part != Part::WHOLE {
                        low.iter_mut().zip(&*row).for_each(|(new, &old)| *new = merge(old, *new, part, rest));
                    }
                    blend(row, low, lanes);
                }
                if self.operation.result.is_some_and(Type::is_wide)
                    && let Some(row) = wave.vectors.get_mut(first + 1)
                {
                    blend(row, high, lanes);
                }
            }
        }
        if self.flags.is_some() || self.sets_exec {
            let mask = gather(&wave.results[which].flag) & lanes;
            self.flags.into_iter().chain(self.sets_exec.then_some(EXEC)).for_each(|first| wave.set_mask(first, mask));
        }
    }
}

#[inline]
fn merge(old: u32, new: u32, part: Part, rest: Rest) -> u32 {
    let placed = new << part.shift & part.mask();
    let above = 32 - part.bits - part.shift;
    match rest {
        Rest::Kept => old & !part.mask() | placed,
        Rest::Zeroed => placed,
        Rest::SignExtended => ((placed << above).cast_signed() >> above).cast_unsigned(),
    }
}
