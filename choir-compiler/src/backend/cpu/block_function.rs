//! The function that will run a whole block. After the slots it takes [`BLOCK_VALUES`], how many blocks to run
//! if it [joins](super::joined_blocks) them, and then the scratch space.

use crate::ir::{Attribute, Builder, Module, Position, Value};
use crate::optimise::Lowering;
use crate::optimise::entry::{self, EntryPoint, Passing};

/// The primitives that become parameters, each with its index. Each has an x, a y and a z.
const BLOCK_VALUES: [(&str, &str); 3] = [
    ("__choir_cpu_block_id", "block_idx"),
    ("__choir_cpu_block_dim", "block_dim"),
    ("__choir_cpu_grid_dim", "grid_dim"),
];
pub(super) const THREAD_ID: &str = "__choir_cpu_thread_id";
pub(super) const LINEAR_ID: &str = "__choir_cpu_linear_thread_id";

pub(super) fn add(module: &Module<'_>, Lowering { unit, plans, entries, .. }: &mut Lowering) {
    let passing = Passing { global: 0, bytes_space: 0, bytes_attribute: None };
    let mut extra = vec![module.int(32); 3 * BLOCK_VALUES.len() + 1];
    extra.push(module.pointer(0));
    entries.extend(plans.iter().map(|plan| entry::add(module, unit, plan, &passing, &extra)));
}

pub(super) fn linear_id(builder: &Builder) -> Value {
    let call = builder.call_named(LINEAR_ID, builder.int_type(32), &[]);
    crate::symbols::describe(call.called());
    call
}

pub(super) fn scratch(function: Value) -> Value {
    *function.params().last().expect("a block's function has parameters")
}

pub(super) fn block_count(function: Value) -> Value {
    *function.params().iter().nth_back(1).expect("a block's function has parameters")
}

/// The values of [`BLOCK_VALUES`]: constants where the entry fixes them. The parameters get their ranges.
pub(super) fn block_values(module: &Module<'_>, EntryPoint { function, shape, fault }: EntryPoint) -> [[Value; 3]; 3] {
    let mut params = function.params().into_iter().skip_while(|&param| param != fault).skip(1);
    BLOCK_VALUES.map(|(_, index)| {
        [0, 1, 2].map(|axis| {
            let param = params.next().expect("a block's function takes each of the values");
            let (least, greatest) = shape.bounds(index, axis);
            let range = Attribute::Range { bits: 32, start: least.into(), end: u64::from(greatest) + 1 };
            for attribute in [range, Attribute::Flag("noundef")] {
                function.position_of(param).inspect(|&position| function.add_attribute(position, attribute));
            }
            if least == greatest { module.int(32).constant(least.into()) } else { param }
        })
    })
}

/// Answers the primitives of the block, and gives those of the thread their ranges.
pub(super) fn read_values(module: &Module<'_>, entry: EntryPoint) {
    let values = block_values(module, entry);
    for call in entry.function.instructions() {
        let axis = || call.operand(0).as_int().unwrap_or(0) as usize;
        let below =
            |end: u32| call.add_attribute(Position::Result, Attribute::Range { bits: 32, start: 0, end: end.into() });
        match &*call.callee_name() {
            LINEAR_ID => below(entry.shape.most_threads()),
            THREAD_ID => below(entry.shape.bounds("thread_idx", axis()).1 + 1),
            name => {
                let asked = BLOCK_VALUES.iter().zip(values).find(|((primitive, _), _)| *primitive == name);
                asked.inspect(|(_, axes)| call.replace(axes[axis()]));
            }
        }
    }
}
