//! `wgmma` and `setmaxnreg`, which a warpgroup runs together. Each warp computes its own 16 rows of a product.

use super::Decoder;
use super::matrix::{Fragment, in_a, number, shape};
use crate::failure::{Result, invalid, violation};
use crate::float::{BF16, F16, F32, TF32};
use crate::machine::program::Reg;
use crate::machine::shared::SharedMemory;
use crate::machine::spaces::read;
use crate::machine::{Spaces, Warp, each_lane};
use crate::ptx::{Class, Literal, Operand, Type};
use crate::tensor_map::{PIECE, swizzled};
use choir_driver_core::float8::Float8;
use std::ops::Range;

/// A warp's rows of a product.
const ROWS: usize = 16;

/// A factor in shared memory. Its lines are the rows of A, or the columns of B.
struct SharedFactor {
    descriptor: Reg,
    ty: Type,
    /// A piece holds neighbouring lines, and not a run along K.
    is_transposed: bool,
}

enum Left {
    Shared(SharedFactor),
    Registers(Fragment),
}

struct Product {
    sums: Fragment,
    a: Left,
    b: SharedFactor,
    columns: usize,
    depth: usize,
    accumulates: Reg,
    /// For A and for B, what their bytes mean if those are no integers.
    float8: [Option<Float8>; 2],
    sign: f64,
    saturates: bool,
}

fn float8(name: &str) -> Option<Float8> {
    match name {
        "e4m3" => Some(Float8::E4M3),
        "e5m2" => Some(Float8::E5M2),
        _ => None,
    }
}

/// A register on which all lanes must agree.
fn uniform(warp: &Warp, register: Reg, ty: Type) -> Result<u64> {
    let first = ty.extend(warp.registers[register][0]);
    each_lane(u32::MAX, |lane| match ty.extend(warp.registers[register][lane]) == first {
        true => Ok(()),
        false => Err(violation!(ILLEGAL_INSTRUCTION, "lanes disagree on an operand")),
    })?;
    Ok(first)
}

impl SharedFactor {
    /// The numbers of some lines, with those for each k together. It adds the pieces that it reads to `reads`.
    fn numbers(
        &self,
        warp: &Warp,
        memory: &mut SharedMemory,
        lines: Range<usize>,
        reads: &mut Vec<u64>,
    ) -> Result<Vec<f64>> {
        let descriptor = uniform(warp, self.descriptor, Type::B64)?;
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3FFF) as usize * PIECE);
        let swizzle = [0, 3, 2, 1][(descriptor >> 62) as usize];
        if descriptor >> 49 & 7 != 0 {
            return Err(violation!(NOT_SUPPORTED, "the emulator does not know a descriptor's base offset"));
        }
        // Memory is in groups of eight rows, and a row has this many pieces.
        let width = 1 << swizzle;
        let size = self.ty.size();
        let (per_piece, depth) = (PIECE / size, 2 * PIECE / size);
        let offset = |line: usize, k: usize| {
            let (row, piece) = if self.is_transposed { (k, line / per_piece) } else { (line, k / per_piece) };
            let (next_rows, next_pieces) =
                if self.is_transposed && width == 1 { (leading, stride) } else { (stride, leading) };
            row / 8 * next_rows + piece / width * next_pieces + (row % 8 * width + piece % width) * PIECE
        };
        let (line_step, k_step, element_step) =
            if self.is_transposed { (per_piece, 1, 1) } else { (1, per_piece, lines.len()) };
        let mut numbers = vec![0.0; depth * lines.len()];
        for k in (0..depth).step_by(k_step) {
            for line in lines.clone().step_by(line_step) {
                let address = swizzled((start + offset(line, k)) as u64, swizzle);
                let piece = memory.start_reading(address, warp.index)?;
                reads.push(address);
                let first = k * lines.len() + line - lines.start;
                for (index, bytes) in piece.chunks_exact(size).enumerate() {
                    numbers[first + index * element_step] = number(self.ty, self.ty.extend(read(bytes)));
                }
            }
        }
        Ok(numbers)
    }
}

impl Product {
    fn start(&self, warp: &mut Warp, spaces: &mut Spaces) -> Result {
        let Self { columns, depth, .. } = *self;
        let accumulates = uniform(warp, self.accumulates, Type::PRED)? == 1;
        let held = if let Left::Registers(fragment) = &self.a { &fragment.registers[..] } else { &[] };
        let added = if accumulates { &self.sums.registers[..] } else { &[] };
        warp.products.prepare(&mut warp.registers, added, !held.is_empty())?;

        let (block, quarter) = (spaces.neighbours.own(), warp.index as usize % 4);
        let mut reads = Vec::new();
        let mut right = self.b.numbers(warp, &mut block.memory, 0..columns, &mut reads)?;
        let (mut left, row_step, k_step) = match &self.a {
            Left::Registers(fragment) => (fragment.numbers(&warp.registers), depth, 1),
            Left::Shared(a) => {
                (a.numbers(warp, &mut block.memory, quarter * ROWS..(quarter + 1) * ROWS, &mut reads)?, 1, ROWS)
            }
        };
        for (numbers, format) in [&mut left, &mut right].into_iter().zip(self.float8) {
            format.into_iter().for_each(|format| numbers.iter_mut().for_each(|byte| *byte = format.value(*byte as u8)));
        }
        let group = &mut block.warpgroups[warp.index as usize / 4];
        group.reads.push((group.started[quarter], reads));
        group.started[quarter] += 1;

        let mut sums = if accumulates { self.sums.numbers(&warp.registers) } else { vec![0.0; ROWS * columns] };
        for (row, sums) in sums.chunks_exact_mut(columns).enumerate() {
            for (k, others) in right.chunks_exact(columns).enumerate() {
                let x = self.sign * left[row * row_step + k * k_step];
                sums.iter_mut().zip(others).for_each(|(sum, y)| *sum += x * y);
            }
        }
        self.sums.scatter_numbers(&mut warp.registers, sums, self.saturates);
        warp.products.start(&mut warp.registers, &self.sums.registers, held);
        Ok(())
    }
}

/// Whether the wait is over. Once it is for one warp, the operands are free for the whole warpgroup: CUTLASS lets a
/// single thread say so.
fn wait(warp: &mut Warp, spaces: &mut Spaces, groups_left: u64) -> Result<bool> {
    let block = spaces.neighbours.own();
    let group = &mut block.warpgroups[warp.index as usize / 4];
    let left = warp.products.left_by(groups_left);
    let covered = group.started[warp.index as usize % 4] - left as u64;
    if group.started.iter().any(|&started| started < covered) {
        return Ok(false);
    }
    for (_, pieces) in group.reads.extract_if(.., |(product, _)| *product < covered) {
        block.memory.finish_reading(&pieces);
    }
    warp.products.complete(&mut warp.registers, left).map(|()| true)
}

impl Decoder<'_, '_> {
    pub(super) fn wgmma(&mut self) -> Result {
        if self.linker.module.target != "sm_90a" {
            return Err(invalid!("it needs .target sm_90a"));
        }
        self.linker.program.is_asynchronous = true;
        match self.required(&["fence", "commit_group", "wait_group", "mma_async"])? {
            "fence" => self.whole_warp(|warp, _| {
                warp.products.fence(&mut warp.registers);
                Ok(())
            }),
            "commit_group" => self.whole_warp(|warp, _| {
                warp.products.commit();
                Ok(())
            }),
            "wait_group" => {
                let groups_left = self.immediate(0)?;
                self.whole_warp(|_, _| Ok(()))?;
                self.wait_until(None, move |warp, spaces, mask| {
                    Ok(if wait(warp, spaces, groups_left)? { mask } else { 0 })
                });
                Ok(())
            }
            _ => {
                let product = self.product()?;
                self.linker.accumulators.extend(&product.sums.registers);
                self.whole_warp(move |warp, spaces| product.start(warp, spaces))
            }
        }
    }

    fn product(&mut self) -> Result<Product> {
        let [rows, columns, depth] = self.modifier(shape).ok_or_else(|| invalid!("expected a shape"))?;
        let d = self.ty()?;
        let float8 = [self.modifier(float8), self.modifier(float8)];
        let [a, b] = if float8[1].is_some() { [Type::bits(8); 2] } else { [self.ty()?, self.ty()?] };
        let is_known = match (d.format(), a.format()) {
            (Some(F32), Some(F16 | BF16 | TF32)) | (Some(F16), Some(F16)) => a == b,
            (Some(F32 | F16), None) => float8[1].is_some(),
            (None, None) if float8[0].is_none() => {
                d.class == Class::Signed && d.bits == 32 && a.bits == 8 && b.bits == 8
            }
            _ => false,
        };
        if !is_known || rows != 64 || depth * a.size() != 2 * PIECE || !(8..=256).contains(&columns) || columns % 8 != 0
        {
            return Err(invalid!("the emulator does not know this shape for these types"));
        }
        let is_held = matches!(self.operand(1)?, Operand::List(_));
        let scales = if d.format().is_some() { 2 } else { 0 };
        let transposes = if a.bits == 16 { 2 - usize::from(is_held) } else { 0 };
        self.arity(4 + scales + transposes)?;
        let mut sign = 1.0;
        for index in 4..4 + scales {
            sign *= match self.immediate(index)? as i64 {
                scale @ (1 | -1) => scale as f64,
                _ => return Err(invalid!("a scale is 1 or -1")),
            };
        }
        let is_transposed =
            |index: usize| transposes > 0 && matches!(self.operands[index], Operand::Literal(Literal::Integer(1)));
        let last = self.operands.len() - 1;
        let (is_a_transposed, is_b_transposed) = (is_transposed(last - 1), is_transposed(last));
        let in_d = |lane: usize, i: usize| (lane / 4 + i % 4 / 2 * 8) * columns + i / 4 * 8 + lane % 4 * 2 + i % 2;
        Ok(Product {
            sums: self.fragment(0, d, ROWS * columns / 32, &in_d)?,
            a: match is_held {
                true => Left::Registers(self.fragment(1, a, ROWS * depth / 32, &in_a(a, ROWS, depth))?),
                false => Left::Shared(SharedFactor {
                    descriptor: self.source(1, Type::B64)?,
                    ty: a,
                    is_transposed: is_a_transposed,
                }),
            },
            b: SharedFactor { descriptor: self.source(2, Type::B64)?, ty: b, is_transposed: is_b_transposed },
            columns,
            depth,
            accumulates: self.source(3, Type::PRED)?,
            float8,
            sign,
            saturates: d.format().is_none() && self.flag("satfinite"),
        })
    }

    /// No registers are allocated here, but those that one warp takes must be ones that others have given up.
    pub(super) fn set_registers(&mut self) -> Result {
        if !self.linker.module.target.ends_with(['a', 'f']) {
            return Err(invalid!("it needs a .target such as sm_90a"));
        }
        let grows = self.required(&["inc", "dec"])? == "inc";
        self.required(&["u32"])?;
        let count = self.immediate(0)? as u32;
        if !(24..=256).contains(&count) || !count.is_multiple_of(8) {
            return Err(invalid!("a register count is a multiple of 8, from 24 to 256"));
        }
        self.whole_warp(|_, _| Ok(()))?;
        self.wait_until(None, move |warp, spaces, mask| {
            // `ptxas` ignores it in a kernel whose first count it cannot tell.
            let Some(held) = warp.register_count else { return Ok(mask) };
            if count != held && grows != (count > held) {
                return Err(violation!(ILLEGAL_INSTRUCTION, "each thread has {held} registers"));
            }
            let spare = &mut spaces.neighbours.own().spare_registers;
            let Some(left) = (*spare + held).checked_sub(count) else { return Ok(0) };
            *spare = left;
            warp.register_count = Some(count);
            Ok(mask)
        });
        Ok(())
    }
}
