//! `wmma`. Its layout in registers is unspecified; here the lanes hold the row-major elements one after another.

use super::Decoder;
use super::matrix::{Fragment, shape};
use crate::failure::{Result, invalid, violation};
use crate::float::F16;
use crate::machine::each_lane;
use crate::machine::spaces::{read, write};
use crate::ptx::{Class, Type};

const HALF: Type = Type { class: Class::Float(F16), bits: 16, packed: false };

impl Decoder<'_, '_> {
    fn opaque_fragment(&mut self, index: usize, ty: Type, elements: usize, is_factor: bool) -> Result<Fragment> {
        // An f16 factor always takes eight registers, so it holds each element more than once.
        let count = if is_factor && ty == HALF { 16 } else { elements / 32 };
        self.fragment(index, ty, count, &|lane, i| (lane * count + i) % elements)
    }

    pub(super) fn wmma(&mut self) -> Result {
        let known = |shape: &[usize; 3]| matches!(shape, [16, 16, 16 | 8] | [32, 8, 16] | [8, 32, 16] | [8, 8, 4]);
        let [m, n, k] =
            self.modifier(shape).filter(known).ok_or_else(|| invalid!("expected a shape that the emulator knows"))?;
        match self.required(&["load", "store", "mma"])? {
            "store" => self.required(&["d"]).and_then(|_| self.wmma_access(true, [m, n], false)),
            "load" => match self.required(&["a", "b", "c"])? {
                "a" => self.wmma_access(false, [m, k], true),
                "b" => self.wmma_access(false, [k, n], true),
                _ => self.wmma_access(false, [m, n], false),
            },
            _ => {
                self.required(&["row", "col"])?;
                self.required(&["row", "col"])?;
                self.flag("rn");
                let [d, a, b, c] = match std::iter::from_fn(|| self.ty().ok()).collect::<Vec<_>>()[..] {
                    [d, c] => [d, HALF, HALF, c],
                    [d, a, b, c] => [d, a, b, c],
                    _ => return Err(invalid!("expected two or four types")),
                };
                let fragments = [
                    self.opaque_fragment(0, d, m * n, false)?,
                    self.opaque_fragment(1, a, m * k, true)?,
                    self.opaque_fragment(2, b, k * n, true)?,
                    self.opaque_fragment(3, c, m * n, false)?,
                ];
                self.multiply_matrices([m, n, k], fragments)
            }
        }
    }

    fn wmma_access(&mut self, stores: bool, [rows, columns]: [usize; 2], is_factor: bool) -> Result {
        let (by_rows, space, ty) = (self.required(&["row", "col"])? == "row", self.space(), self.ty()?);
        let fragment = self.opaque_fragment(usize::from(stores), ty, rows * columns, is_factor)?;
        let address = self.address(usize::from(!stores), space)?;
        let stride = match self.operands.len() {
            2 => self.constant(if by_rows { columns } else { rows } as u64),
            _ => self.sources(2, [Type::B32])?[0],
        };
        self.whole_warp(move |warp, spaces| {
            let operands = |lane| (address.of(&warp.registers, lane), Type::B32.extend(warp.registers[stride][lane]));
            let ((start, stride), size) = (operands(0), ty.size() as u64);
            each_lane(u32::MAX, |lane| match operands(lane) == (start, stride) {
                true => Ok(()),
                false => Err(violation!(ILLEGAL_INSTRUCTION, "lanes disagree on the address or the stride")),
            })?;
            // Rows are read in pieces of up to 16 bytes.
            let align = (if by_rows { columns } else { rows } as u64 * size).min(16);
            if !(start | (stride * size)).is_multiple_of(align) {
                return Err(violation!(MISALIGNED_ADDRESS, "misaligned: a matrix at {start:#x} with stride {stride}"));
            }
            let mut elements = if stores { fragment.gather(&warp.registers) } else { vec![0; rows * columns] };
            for (place, element) in elements[..rows * columns].iter_mut().enumerate() {
                let (row, column) = ((place / columns) as u64, (place % columns) as u64);
                let offset = size * if by_rows { row * stride + column } else { column * stride + row };
                let bytes = spaces.access(&mut [], space, start.wrapping_add(offset), size as usize, stores)?;
                if stores { write(bytes, *element) } else { *element = read(bytes) }
            }
            if !stores {
                fragment.scatter(&mut warp.registers, &elements);
            }
            Ok(())
        })
    }
}
