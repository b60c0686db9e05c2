//! Tells the optimiser what an entry knows of the grid: sizes become constants, and indices get ranges.

use crate::ir::{Attribute, Builder, Module, Position, Value};
use crate::symbols::{self, COUNT_ATTRIBUTE, INDICES, OWN_INDEX};

const MOST_BLOCK: [u32; 3] = [1024, 1024, 64];

/// What is known of the launches that take an entry.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct LaunchShape {
    pub block: Option<[u32; 3]>,
    /// Past these axes, the grid has one block.
    pub grid_axes: usize,
    /// Whether it is an output's default grid, whose threads along x count in 32 bits.
    pub is_default_grid: bool,
}

impl LaunchShape {
    pub fn most_threads(self) -> u32 {
        self.block.map_or(1024, |block| block.iter().product())
    }

    /// The least and the greatest value of one of [`INDICES`].
    pub fn bounds(self, index: &str, axis: usize) -> (u32, u32) {
        let block = self.block.map_or((1, MOST_BLOCK[axis]), |block| (block[axis], block[axis]));
        let grid = match axis {
            _ if axis >= self.grid_axes => 1,
            0 if self.is_default_grid => (u32::MAX / block.0).min(i32::MAX as u32),
            _ => i32::MAX as u32,
        };
        match index {
            "thread_idx" => (0, block.1 - 1),
            "block_dim" => block,
            "block_idx" => (0, grid - 1),
            _ => (1, grid),
        }
    }

    /// Reads one of [`INDICES`].
    pub fn read(self, builder: &Builder, index: &str, axis: usize) -> Value {
        let (least, greatest) = self.bounds(index, axis);
        if least == greatest {
            return builder.i32(least);
        }
        let call = builder.call_named(&symbols::index_op(index, axis), builder.int_type(32), &[]);
        symbols::describe(call.called());
        call.add_attribute(
            Position::Result,
            Attribute::Range { bits: 32, start: least.into(), end: u64::from(greatest) + 1 },
        );
        if index == "thread_idx" {
            call.add_attribute(Position::Function, Attribute::Text(COUNT_ATTRIBUTE, &(greatest + 1).to_string()));
        }
        call
    }
}

pub(crate) fn bound(module: &Module<'_>, entry: Value, shape: LaunchShape) {
    let own = module.calls(OWN_INDEX).into_iter().filter_map(|call| Some((call, call.operand(0).as_int()? as usize)));
    let names = (0..12).map(|which| (symbols::index_op(INDICES[which / 3], which % 3), which));
    let users = names.flat_map(|(name, which)| module.calls(&name).into_iter().map(move |call| (call, which)));
    for (call, which) in own.chain(users).filter(|(call, _)| call.block().function() == entry).collect::<Vec<_>>() {
        let value = shape.read(&Builder::before(call), INDICES[which / 3], which % 3);
        call.replace(value);
    }
}
