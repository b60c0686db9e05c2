//! One core: where it is in its function, and the values, tiles and pipes that it holds.

use super::Run;
use super::arithmetic::{combine, from_bits, integer};
use super::memory::{Address, Area, Bank};
use choir_abi::ascend::{self, Dimension, Expression, Function, Id, Parameter, Query, Statement, Tile};
use choir_abi::mlir::Scalar;
use std::fmt;

pub(super) struct RunningCore<'a> {
    pub kind: ascend::Core,
    /// Zero on the cube core.
    pub sub_block: usize,
    pub function: &'a Function,
    frames: Vec<OpenBody<'a>>,
    /// Integers, and the bits of reals.
    pub numbers: Vec<i64>,
    views: Vec<Option<GlobalWindow>>,
    pub tiles: Vec<HeldTile>,
}

struct OpenBody<'a> {
    body: &'a [Statement],
    next: usize,
    repeat: Option<Repeat>,
}

#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub counter: Id,
    pub end: i64,
    pub step: i64,
}

/// A window, or with no dimensions a pointer.
#[derive(Clone)]
struct GlobalWindow {
    start: Address,
    width: u64,
    dimensions: Vec<Dimension<i64>>,
}

/// What a tile has at run time.
#[derive(Clone, Copy, Default)]
pub(super) struct HeldTile {
    pub address: Option<Address>,
    pub valid: [u64; 2],
    /// The pipe and the entry that it was popped from.
    pub entry: Option<(usize, u64)>,
}

impl<'a> RunningCore<'a> {
    pub fn new(kind: ascend::Core, sub_block: usize, function: &'a Function) -> Self {
        Self {
            kind,
            sub_block,
            function,
            frames: vec![OpenBody { body: &function.body, next: 0, repeat: None }],
            numbers: vec![0; function.values],
            views: vec![None; function.values],
            tiles: vec![HeldTile::default(); function.tiles.len()],
        }
    }

    /// The statement that it is to run, or `None` once it has finished.
    pub fn current(&mut self) -> Option<&'a Statement> {
        loop {
            let frame = self.frames.last_mut()?;
            if let Some(statement) = frame.body.get(frame.next) {
                return Some(statement);
            }
            match frame.repeat {
                Some(Repeat { counter, end, step }) if self.numbers[counter].saturating_add(step) < end => {
                    self.numbers[counter] += step;
                    frame.next = 0;
                }
                _ => drop(self.frames.pop()),
            }
        }
    }

    /// Moves past the current statement, and into `body` if there is one.
    pub fn advance(&mut self, body: &'a [Statement], repeat: Option<Repeat>) {
        self.frames.last_mut().expect("it has a current statement").next += 1;
        if !body.is_empty() {
            self.frames.push(OpenBody { body, next: 0, repeat });
        }
    }

    pub fn real(&self, id: Id) -> f32 {
        f32::from_bits(self.numbers[id] as u32)
    }

    /// Gives a number the value of an element, whose bits are the low ones of `word`.
    pub fn set_number(&mut self, id: Id, scalar: Scalar, word: u64) {
        let real = || (from_bits(scalar, word) as f32).to_bits().into();
        self.numbers[id] = if scalar.is_real() { real() } else { integer(scalar, word) };
    }

    fn view(&self, id: Id) -> &GlobalWindow {
        self.views[id].as_ref().expect("a value is defined before it is used")
    }

    pub fn pointer(&self, id: Id) -> Address {
        self.view(id).start
    }

    pub fn define(&mut self, id: Id, expression: &Expression, launch: &Run<'_>, block: u32) -> Result<(), String> {
        let bits = |real: f64| i64::from((real as f32).to_bits());
        let number = |id: Id| self.numbers[id];
        let view = match *expression {
            Expression::Parameter(param) if let Parameter::Pointer { element, .. } = launch.program.params[param] => {
                let start = Address { bank: Bank::Global(param), byte: 0 };
                Some(GlobalWindow { start, width: element.size(), dimensions: Vec::new() })
            }
            Expression::Offset { pointer, elements } => {
                let view = self.view(pointer).clone();
                Some(GlobalWindow { start: view.start.plus(number(elements).wrapping_mul(view.width as i64)), ..view })
            }
            Expression::Window { pointer, ref dimensions, .. } => {
                let read = |it: &Dimension| {
                    let [extent, stride, offset, size] = [it.extent, it.stride, it.offset, it.size].map(number);
                    Dimension { extent, stride, offset, size }
                };
                Some(GlobalWindow { dimensions: dimensions.iter().map(read).collect(), ..self.view(pointer).clone() })
            }
            _ => None,
        };
        self.numbers[id] = match *expression {
            Expression::Parameter(param) => match launch.program.params[param] {
                Parameter::Value(scalar) if scalar.is_real() => bits(from_bits(scalar, launch.words[param])),
                Parameter::Value(scalar) => integer(scalar, launch.words[param]),
                Parameter::Pointer { .. } => 0,
            },
            Expression::Integer(value) => value,
            Expression::Real(value) => bits(value.into()),
            Expression::Query(Query::Block) => block.into(),
            Expression::Query(Query::Blocks) => launch.blocks.into(),
            Expression::Query(Query::SubBlock) => self.sub_block as i64,
            Expression::Query(Query::SubBlocks) => 1 + i64::from(self.kind == ascend::Core::Vector),
            Expression::Binary(operation, a, b) => operation
                .apply(number(a), number(b))
                .ok_or_else(|| format!("{} cannot be divided by {}", number(a), number(b)))?,
            Expression::RealBinary(operation, a, b) => {
                bits(combine(operation, Scalar::F32, self.real(a).into(), self.real(b).into()))
            }
            Expression::ToReal(value) => (number(value) as f32).to_bits().into(),
            Expression::Select { condition, then, otherwise } => {
                number(if number(condition) != 0 { then } else { otherwise })
            }
            Expression::Offset { .. } | Expression::Window { .. } => 0,
        };
        self.views[id] = view;
        Ok(())
    }

    pub fn tile(&self, tile: usize) -> &'a Tile {
        &self.function.tiles[tile]
    }

    /// Sets a tile's valid region to the extents that are given, and else to its type's.
    pub fn set_valid(&mut self, tile: usize, extents: [Option<Id>; 2]) -> Result<(), String> {
        let r#type = self.tile(tile);
        let [rows, columns] =
            [0, 1].map(|axis| extents[axis].map_or(r#type.reach()[axis] as i64, |id| self.numbers[id]));
        if rows as u64 > r#type.shape[0] || columns as u64 > r#type.shape[1] {
            let [most_rows, most_columns] = r#type.shape;
            return Err(format!("a tile of {most_rows}x{most_columns} cannot have the valid region {rows}x{columns}"));
        }
        self.tiles[tile].valid = [rows as u64, columns as u64];
        Ok(())
    }

    /// The rows and the columns of a window.
    pub fn extents(&self, window: Id) -> [i64; 2] {
        let (last, outer) = self.view(window).dimensions.split_last().expect("a window has a dimension");
        [outer.iter().fold(1, |rows: i64, dimension| rows.saturating_mul(dimension.size.max(0))), last.size]
    }

    /// The first `rows` and `columns` of a window.
    pub fn window(&self, id: Id, [rows, columns]: [u64; 2]) -> Result<Area, String> {
        let GlobalWindow { start, width, dimensions } = self.view(id);
        let (last, outer) = dimensions.split_last().expect("a window has a dimension");
        let [height, _] = self.extents(id);
        if height < rows as i64 || last.size < columns as i64 {
            return Err(format!(
                "the window has {height}x{} elements, and the tile's valid region {rows}x{columns}",
                last.size
            ));
        }
        let bytes = |elements: i64| elements.wrapping_mul(*width as i64);
        let step = |axis: usize, index: i64| {
            let Dimension { extent, stride, offset, .. } = dimensions[axis];
            let at = offset.saturating_add(index);
            let outside = || format!("this reaches the index {at} in dimension {axis} of a view that has {extent}");
            (0..extent).contains(&at).then(|| bytes(at.wrapping_mul(stride))).ok_or_else(outside)
        };
        let row = |mut row: i64| {
            step(outer.len(), columns as i64 - 1)?;
            let mut byte = start.byte.wrapping_add(step(outer.len(), 0)?);
            for (axis, dimension) in outer.iter().enumerate().rev() {
                byte = byte.wrapping_add(step(axis, row % dimension.size)?);
                row /= dimension.size;
            }
            Ok::<_, String>(byte)
        };
        let rows = (0..if columns == 0 { 0 } else { rows as i64 }).map(row).collect::<Result<_, _>>()?;
        Ok(Area { bank: start.bank, rows, columns, stride: bytes(last.stride), width: *width })
    }
}

impl fmt::Display for RunningCore<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ascend::Core::Cube => f.write_str("the cube core"),
            ascend::Core::Vector => write!(f, "vector core {}", self.sub_block),
        }
    }
}
