//! `mma`, and the instructions that move its fragments, in the layouts of the PTX manual.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::float::{F64, TF32};
use crate::machine::program::{Lanes, Op, Reg};
use crate::machine::spaces::{classify, read, write};
use crate::machine::{Spaces, Warp, each_lane};
use crate::ptx::{Space, Type};

/// A matrix in the registers of a warp.
pub struct Fragment {
    pub ty: Type,
    pub registers: Vec<Reg>,
    /// For each element of each lane in turn, its index in the row-major matrix.
    pub places: Vec<usize>,
}

pub fn per_register(ty: Type) -> usize {
    (32 / ty.bits).max(1) as usize
}

impl Fragment {
    /// Each element's lane, register, shift and place.
    fn each(&self, mut visit: impl FnMut(usize, Reg, u32, usize)) {
        let (mut places, parts) = (self.places.iter(), per_register(self.ty) as u32);
        for lane in 0..32 {
            for &register in &self.registers {
                (0..parts)
                    .zip(&mut places)
                    .for_each(|(part, &place)| visit(lane, register, part * self.ty.bits, place));
            }
        }
    }

    /// The elements' bits, by place.
    pub fn gather(&self, registers: &[Lanes]) -> Vec<u64> {
        let mut matrix = vec![0; self.places.len()];
        self.each(|lane, register, shift, place| matrix[place] = self.ty.extend(registers[register][lane] >> shift));
        matrix
    }

    pub fn scatter(&self, registers: &mut [Lanes], matrix: &[u64]) {
        self.registers.iter().for_each(|&register| registers[register] = [0; 32]);
        self.each(|lane, register, shift, place| {
            registers[register][lane] |= (matrix[place] & self.ty.mask()) << shift
        });
    }

    pub fn numbers(&self, registers: &[Lanes]) -> Vec<f64> {
        self.gather(registers).into_iter().map(|bits| number(self.ty, bits)).collect()
    }

    pub fn scatter_numbers(&self, registers: &mut [Lanes], numbers: Vec<f64>, saturates: bool) {
        let encode = |sum: f64| match self.ty.format() {
            Some(format) => format.nearest(sum),
            None if saturates => sum as i32 as u64,
            None => sum as i64 as u64,
        };
        self.scatter(registers, &numbers.into_iter().map(encode).collect::<Vec<_>>());
    }
}

/// The value of an extended element.
#[inline]
pub fn number(ty: Type, bits: u64) -> f64 {
    match ty.format() {
        Some(TF32) => TF32.value(bits >> 13),
        Some(format) => format.value(bits),
        None => bits as i64 as f64,
    }
}

/// Where element `i` of a lane's part of a factor lies along K, if it is in the register for that `step`. Each four
/// lanes share a row of A or a column of B, and a register covers a run along K.
fn along_k(ty: Type, lane: usize, i: usize, step: usize) -> usize {
    let run = per_register(ty);
    step * 4 * run + lane % 4 * run + i % run
}

/// The places of an A of `m` by `k`. A lane's registers go down by 8 rows, and then on along K.
pub fn in_a(ty: Type, m: usize, k: usize) -> impl Fn(usize, usize) -> usize {
    let (run, bands) = (per_register(ty), m / 8);
    move |lane, i| (lane / 4 + i / run % bands * 8) * k + along_k(ty, lane, i, i / run / bands)
}

/// `m16n8k16` and the like.
pub fn shape(name: &str) -> Option<[usize; 3]> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

impl Decoder<'_, '_> {
    pub(super) fn whole_warp(
        &mut self,
        effect: impl Fn(&mut Warp, &mut Spaces) -> Result + Send + Sync + 'static,
    ) -> Result {
        self.required(&["sync"])?;
        self.required(&["aligned"])?;
        self.emit(Op::WholeWarp(Box::new(move |warp, spaces, _| effect(warp, spaces))));
        Ok(())
    }

    /// Operand `index`, with `count` elements in each lane. `place` takes a lane and an element's number.
    pub(super) fn fragment(
        &mut self,
        index: usize,
        ty: Type,
        count: usize,
        place: &dyn Fn(usize, usize) -> usize,
    ) -> Result<Fragment> {
        let register_type = if ty.bits < 32 { Type::B32 } else { ty };
        let registers = self.vector(index, register_type, count / per_register(ty), index == 0)?;
        Ok(Fragment { ty, registers, places: (0..32 * count).map(|at| place(at / count, at % count)).collect() })
    }

    /// `d = a × b + c`. Sums are kept in f64, which is exact for the integer types.
    pub(super) fn multiply_matrices(&mut self, [m, n, k]: [usize; 3], [d, a, b, c]: [Fragment; 4]) -> Result {
        self.arity(4)?;
        let saturates = d.ty.format().is_none() && self.flag("satfinite");
        let is_fused = a.ty.format() == Some(F64);
        self.whole_warp(move |warp, _| {
            let [left, right, mut sums] = [&a, &b, &c].map(|fragment| fragment.numbers(&warp.registers));
            for (row, factors) in sums.chunks_mut(n).zip(left.chunks(k)).take(m) {
                for (&x, others) in factors.iter().zip(right.chunks(n)) {
                    if is_fused {
                        row.iter_mut().zip(others).for_each(|(sum, &y)| *sum = x.mul_add(y, *sum));
                    } else {
                        row.iter_mut().zip(others).for_each(|(sum, y)| *sum += x * y);
                    }
                }
            }
            d.scatter_numbers(&mut warp.registers, sums, saturates);
            Ok(())
        })
    }

    pub(super) fn mma(&mut self) -> Result {
        let [m, n, k] = self.modifier(shape).ok_or_else(|| invalid!("expected a shape"))?;
        let [d, a, b, c] = [self.ty()?, self.ty()?, self.ty()?, self.ty()?];
        let lowest = match (a.bits, [m, n, k]) {
            (16, [16, 8, 8]) if a.format() == Some(crate::float::F16) => 75,
            (8, [8, 8, 16]) => 75,
            (16, [16, 8, 8 | 16]) | (32, [16, 8, 4 | 8]) | (8, [16, 8, 16 | 32]) | (64, [8, 8, 4]) => 80,
            (64, [16, 8, 4 | 8 | 16]) => 90,
            _ => return Err(invalid!("the emulator does not know this shape for this type")),
        };
        self.needs_target(lowest)?;
        if (self.choice(&["row", "col"]), self.choice(&["row", "col"])) != (Some("row"), Some("col"))
            || a.bits != b.bits
        {
            return Err(invalid!("expected .row.col, and factors of one size"));
        }
        let in_b = |lane: usize, i: usize| along_k(b, lane, i, i / per_register(b)) * n + lane / 4;
        let in_c = |lane: usize, i: usize| (lane / 4 + i / 2 * 8) * n + lane % 4 * 2 + i % 2;
        let fragments = [
            self.fragment(0, d, m * n / 32, &in_c)?,
            self.fragment(1, a, m * k / 32, &in_a(a, m, k))?,
            self.fragment(2, b, k * n / 32, &in_b)?,
            self.fragment(3, c, m * n / 32, &in_c)?,
        ];
        self.multiply_matrices([m, n, k], fragments)
    }

    /// `count` 8×8 matrices of 16-bit elements, one to a register.
    fn tiles(&mut self, index: usize, count: usize, transposed: bool) -> Result<Fragment> {
        self.fragment(index, Type::bits(16), 2 * count, &|lane, i| {
            let (row, column) = (lane / 4, lane % 4 * 2 + i % 2);
            i / 2 * 64 + if transposed { column * 8 + row } else { row * 8 + column }
        })
    }

    pub(super) fn transpose(&mut self) -> Result {
        ["m8n8", "trans", "b16"].into_iter().try_for_each(|name| self.required(&[name]).map(drop))?;
        let (result, source) = (self.tiles(0, 1, true)?, self.tiles(1, 1, false)?);
        self.whole_warp(move |warp, _| {
            let matrix = source.gather(&warp.registers);
            result.scatter(&mut warp.registers, &matrix);
            Ok(())
        })
    }

    pub(super) fn matrix_access(&mut self, name: &str) -> Result {
        let stores = name == "stmatrix";
        self.needs_target(if stores { 90 } else { 75 })?;
        self.required(&["m8n8"])?;
        self.required(&["b16"])?;
        self.arity(2)?;
        let count = self.required(&["x1", "x2", "x4"])?[1..].parse().expect("a digit");
        let (transposed, space) = (self.flag("trans"), self.space());
        let tiles = self.tiles(usize::from(stores), count, transposed)?;
        let address = self.address(usize::from(!stores), space)?;
        self.whole_warp(move |warp, spaces| {
            let mut elements = if stores { tiles.gather(&warp.registers) } else { vec![0; 64 * count] };
            // Each of the first lanes gives the address of one row.
            let givers = u32::MAX >> (32 - 8 * count);
            spaces.count(Space::Shared, 16, givers, |lane| address.of(&warp.registers, lane));
            each_lane(givers, |lane| {
                let address = address.of(&warp.registers, lane);
                let address = if space == Space::Generic && classify(address).0 == Space::Cluster {
                    classify(address).1
                } else {
                    address
                };
                let row = spaces.access(&mut [], Space::Shared, address, 16, stores)?;
                for (bytes, element) in row.chunks_mut(2).zip(&mut elements[8 * lane..]) {
                    if stores { write(bytes, *element) } else { *element = read(bytes) }
                }
                Ok(())
            })?;
            if !stores {
                tiles.scatter(&mut warp.registers, &elements);
            }
            Ok(())
        })
    }
}
