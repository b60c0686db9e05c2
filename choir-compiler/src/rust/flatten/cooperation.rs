//! Reads a kernel's `cooperative` or `cluster`, and refuses what needs one that it lacks.
//!
//! A cluster's size may depend on generics, so both options come as calls at the start of the kernel.

use crate::analysis::{Flow, closure, exits};
use crate::ir::{Module, Opcode, Value};
use crate::symbols::{self, CLUSTER_ARRIVE, CLUSTER_WAIT, GRID_BARRIER, OP, OWN_INDEX};
use crate::{Error, Result, Unit};
use choir_abi::{Cooperation, MAX_PARAMS, Param, ParamKind};

/// `void ()`
const COOPERATIVE: &str = "__choir_cooperative";
/// `void (i64 x, i64 y, i64 z)`
const CLUSTER: &str = "__choir_cluster";
/// `i32 (i32 axis)`
const CLUSTER_DIM: &str = "__choir_op_pure_target_cluster_dim";

/// A message and its help, if `instruction` needs an option that `kernel` lacks.
pub(super) fn refuse(kernel: Value, instruction: Value) -> Option<(String, &'static str)> {
    let name = instruction.callee_name();
    let is_across_cluster =
        |operation: &str| operation == "mbarrier_arrive_at" || operation.starts_with("tma_load_multicast");
    let (option, message, help) = if name == GRID_BARRIER {
        (
            COOPERATIVE,
            "`grid_barrier` waits for all blocks, and this kernel's may run one after another",
            "write `#[kernel(cooperative)]`",
        )
    } else if [CLUSTER_DIM, CLUSTER_ARRIVE, CLUSTER_WAIT].contains(&&*name)
        || name.strip_prefix(OP).is_some_and(is_across_cluster)
    {
        (
            CLUSTER,
            "this works on a cluster of blocks, and the kernel has none",
            "give its size, as in `#[kernel(cluster = 2)]`",
        )
    } else {
        return None;
    };
    kernel.instructions().iter().all(|it| it.callee_name() != option).then(|| (message.into(), help))
}

/// Moves the option from the module, which holds one kernel, into `unit`.
pub(crate) fn read(module: &Module<'_>, unit: &mut Unit) -> Result<()> {
    if let Some(&option) = module.calls(COOPERATIVE).first() {
        let meets_in_output_loop = meets_in_output_loop(option.block().function());
        unit.cooperation = Cooperation::Grid { meets_in_output_loop };
        add_barrier_word(unit)?;
    }
    if let Some(&option) = module.calls(CLUSTER).first() {
        let size = cluster_size(option)?;
        unit.cooperation = Cooperation::Cluster(size);
        for question in module.calls(CLUSTER_DIM) {
            let axis = question.operand(0).as_int().ok_or_else(|| Error::internal("an axis is no constant"))?;
            question.replace(question.ty().constant(size[axis as usize].into()));
        }
    }
    [COOPERATIVE, CLUSTER].into_iter().flat_map(|name| module.calls(name)).for_each(Value::erase);
    Ok(())
}

fn cluster_size(option: Value) -> Result<[u32; 3]> {
    let size = [0, 1, 2].map(|axis| option.operand(axis).as_int().unwrap_or(0) as u64);
    let most = Cooperation::MOST_IN_CLUSTER as u64;
    if !(1..=most).contains(&size.into_iter().fold(1, u64::saturating_mul)) {
        let [x, y, z] = size;
        let message = format!("a cluster has from 1 to {most} blocks, and this one is ({x}, {y}, {z})");
        return Err(Error::kernel(message, "choose a smaller one, or `cooperative` for the whole grid", Vec::new()));
    }
    Ok(size.map(|blocks| blocks as u32))
}

fn add_barrier_word(unit: &mut Unit) -> Result<()> {
    if unit.params.len() >= MAX_PARAMS {
        let message = format!("a cooperative kernel takes at most {} parameters", MAX_PARAMS - 1);
        return Err(Error::kernel(message, "gather values in a `DeviceCopy` struct", Vec::new()));
    }
    unit.params.push(Param {
        name: "(the grid's barrier)".into(),
        type_name: "Scatter<u64>".into(),
        kind: ParamKind::Scatter,
        size: 8,
        align: 8,
        overwrites: false,
    });
    Ok(())
}

/// Whether a loop holds the barrier, and ends by the indices with which an `Out` shares out its elements.
fn meets_in_output_loop(kernel: Value) -> bool {
    let sources = |value: Value| {
        if value.is_instruction() && !value.is(Opcode::LLVMLoad) { value.operands() } else { Vec::new() }
    };
    Flow::of(kernel).loops().iter().any(|this| {
        let deciding = || closure(exits(this, |to| !symbols::is_failing(to)), sources);
        this.instructions().any(|it| it.callee_name() == GRID_BARRIER)
            && deciding().iter().any(|it| it.callee_name() == OWN_INDEX)
    })
}
