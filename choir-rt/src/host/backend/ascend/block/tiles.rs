//! The operations that make one tile of others. The compiler has checked that each input is large enough.

use super::RunningBlock;
use crate::host::backend::ascend::arithmetic::{combine, decode, encode, integer, unary};
use crate::host::backend::ascend::conversion::convert;
use crate::host::backend::ascend::core::RunningCore;
use crate::host::backend::ascend::memory::{Area, UNWRITTEN};
use choir_abi::ascend::{Combine, Conversion, Generation, Id, LARGEST_PRODUCT, Operation};

impl RunningBlock<'_> {
    pub fn compute(
        &mut self,
        core: &RunningCore<'_>,
        operation: Operation,
        inputs: &[usize],
        number: Option<Id>,
        out: usize,
    ) -> Result<(), String> {
        let (element, mut shape) = (core.tile(out).element, core.tiles[out].valid);
        let number = number.map_or(0.0, |id| {
            if element.is_real() { core.real(id).into() } else { integer(element, core.numbers[id] as u64) as f64 }
        });
        let values: Vec<f64> = match operation {
            // Out of `acc`, a move can narrow.
            Operation::Move if core.tile(inputs[0]).element != element => self.values(core, inputs[0], shape)?,
            Operation::Move | Operation::RepeatRow | Operation::RepeatColumn => {
                let from = self.area(core, inputs[0], shape)?;
                let from = match operation {
                    Operation::RepeatRow => Area { rows: from.rows.iter().map(|_| from.rows[0]).collect(), ..from },
                    Operation::RepeatColumn => Area { stride: 0, ..from },
                    _ => from,
                };
                return self.memory.copy(&from, &self.area(core, out, shape)?);
            }
            Operation::Fill => vec![number; (shape[0] * shape[1]) as usize],
            Operation::Convert => self.converted(core, inputs[0], out, Conversion::DEFAULT)?,
            Operation::ConvertBy(how) => self.converted(core, inputs[0], out, how)?,
            Operation::Unary(how) => self.values(core, inputs[0], shape)?.iter().map(|a| unary(how, *a)).collect(),
            Operation::WithNumber(how) => {
                self.values(core, inputs[0], shape)?.iter().map(|a| combine(how, element, *a, number)).collect()
            }
            Operation::Binary(how) => {
                let (a, b) = (self.values(core, inputs[0], shape)?, self.values(core, inputs[1], shape)?);
                if how == Combine::Div && !element.is_real() && b.contains(&0.0) {
                    return Err("this divides an integer by 0".into());
                }
                a.iter().zip(b).map(|(a, b)| combine(how, element, *a, b)).collect()
            }
            Operation::Reduce(how) => {
                let [rows, columns] = core.tiles[inputs[0]].valid;
                shape = [rows, columns.min(1)];
                let values = self.values(core, inputs[0], [rows, columns])?;
                if let (&[_, scratch], Generation::A3) = (inputs, self.launch.program.generation) {
                    let r#type = core.tile(scratch);
                    let all = self.area(core, scratch, r#type.shape)?;
                    self.memory.write(&all, &vec![UNWRITTEN; r#type.bytes() as usize])?;
                }
                let reduce = |row: &[f64]| row.iter().copied().reduce(|a, b| combine(how, element, a, b));
                values.chunks(columns.max(1) as usize).filter_map(reduce).collect()
            }
            Operation::Product { adds } => {
                let (left, right) = (inputs[usize::from(adds)], inputs[usize::from(adds) + 1]);
                shape = [core.tiles[left].valid[0], core.tiles[right].valid[1]];
                let sums = if adds { Some(self.values(core, inputs[0], shape)?) } else { None };
                self.multiply(core, left, right, sums)?
            }
        };
        self.memory.write(&self.area(core, out, shape)?, &encode(element, &values))
    }

    fn converted(
        &mut self,
        core: &RunningCore<'_>,
        input: usize,
        out: usize,
        how: Conversion,
    ) -> Result<Vec<f64>, String> {
        let [from, to] = [input, out].map(|tile| core.tile(tile).element);
        let values = self.values(core, input, core.tiles[out].valid)?;
        Ok(values.into_iter().map(|value| convert(how, from, to, value)).collect())
    }

    pub fn extract(&mut self, core: &RunningCore<'_>, from: usize, origin: [Id; 2], out: usize) -> Result<(), String> {
        let origin @ [row, column] = origin.map(|id| core.numbers[id]);
        let shape @ [rows, columns] = core.tiles[out].valid;
        let whole @ [height, width] = core.tile(from).shape;
        if (0..2).any(|axis| origin[axis] < 0 || origin[axis] as u64 + shape[axis] > whole[axis]) {
            return Err(format!(
                "{rows}x{columns} elements at row {row} and column {column} are not within a tile of {height}x{width}"
            ));
        }
        let part = self.area(core, from, whole)?.part(origin.map(i64::cast_unsigned), shape);
        self.memory.copy(&part, &self.area(core, out, shape)?)
    }

    fn multiply(
        &mut self,
        core: &RunningCore<'_>,
        left: usize,
        right: usize,
        sums: Option<Vec<f64>>,
    ) -> Result<Vec<f64>, String> {
        let ([m, k], [depth, n]) = (core.tiles[left].valid, core.tiles[right].valid);
        if depth != k || ![m, k, n].iter().all(|extent| (1..=LARGEST_PRODUCT).contains(extent)) {
            return Err(format!(
                "valid regions of {m}x{k} and {depth}x{n} cannot be multiplied: the inner extents must agree, and \
                 each is from 1 to {LARGEST_PRODUCT}"
            ));
        }
        let (a, b) = (self.values(core, left, [m, k])?, self.values(core, right, [k, n])?);
        let mut sums = sums.unwrap_or_else(|| vec![0.0; (m * n) as usize]);
        for (sums, factors) in sums.chunks_mut(n as usize).zip(a.chunks(k as usize)) {
            for (factor, row) in factors.iter().zip(b.chunks(n as usize)) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
            }
        }
        Ok(sums)
    }

    pub fn print(&mut self, core: &RunningCore<'_>, tile: usize) -> Result<(), String> {
        let shape @ [rows, columns] = core.tiles[tile].valid;
        let show = |value: &f64| match core.tile(tile).element.is_real() {
            true => format!(" {}", *value as f32),
            false => format!(" {value}"),
        };
        let line = |row: &[f64]| format!(" {}\n", row.iter().map(show).collect::<String>());
        let lines: String = self.values(core, tile, shape)?.chunks(columns.max(1) as usize).map(line).collect();
        print!("{rows}x{columns} tile on {core} of block {}:\n{lines}", self.index);
        Ok(())
    }

    fn values(&mut self, core: &RunningCore<'_>, tile: usize, shape: [u64; 2]) -> Result<Vec<f64>, String> {
        Ok(decode(core.tile(tile).element, &self.memory.read(&self.area(core, tile, shape)?)?))
    }
}
