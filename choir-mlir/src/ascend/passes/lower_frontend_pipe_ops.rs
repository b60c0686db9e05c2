//! Gives each pipe of a function a handle, and the ring that the generation calls for.

use super::supply_rings::{self, Rings};
use crate::ascend::syntax::{GLOBAL_PIPE, LOCAL_PIPE, count, kind, local_slots, mask, slots};
use crate::ir::{Block, Builder, New, Op, Value, ValueLike, ops_in, replace_uses};
use choir_abi::ascend::{Core, Direction};
use choir_compiler::Result;
use melior::ir::{BlockLike, RegionLike};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Initialise,
    Push,
    Pop,
    Free,
}

/// What a front-end operation does, and the kind of core that does it.
fn role(op: Op<'_>) -> Option<(Role, Core)> {
    Some(match op.name() {
        "pto.aic_initialize_pipe" => (Role::Initialise, Core::Cube),
        "pto.aiv_initialize_pipe" => (Role::Initialise, Core::Vector),
        "pto.tpush_to_aiv" => (Role::Push, Core::Cube),
        "pto.tpush_to_aic" => (Role::Push, Core::Vector),
        "pto.tpop_from_aiv" => (Role::Pop, Core::Cube),
        "pto.tpop_from_aic" => (Role::Pop, Core::Vector),
        "pto.tfree_from_aiv" => (Role::Free, Core::Cube),
        "pto.tfree_from_aic" => (Role::Free, Core::Vector),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct FrontOp<'c> {
    op: Op<'c>,
    role: Role,
    core: Core,
}

/// The operations of one function that have one `id`.
struct FrontPipe<'c> {
    initialiser: Op<'c>,
    ops: Vec<FrontOp<'c>>,
}

pub(super) fn run(root: Op<'_>) -> Result<()> {
    let mut pipes = Vec::new();
    for function in root.find("func.func") {
        pipes.extend(find_pipes(function)?);
    }
    let initialisers: Vec<_> = pipes.iter().map(|pipe| pipe.initialiser).collect();
    let rings = supply_rings::run(root, &initialisers)?;
    for FrontPipe { initialiser, ops } in pipes {
        let handle = lower_initialiser(initialiser, rings[&initialiser.id()]);
        ops.into_iter().for_each(|FrontOp { op, role, .. }| lower_transfer(op, role, handle));
    }
    Ok(())
}

fn find_pipes(function: Op<'_>) -> Result<Vec<FrontPipe<'_>>> {
    let ops = function.walk().into_iter().filter_map(|op| role(op).map(|(role, core)| FrontOp { op, role, core }));
    let ops: Vec<_> = ops.collect();
    let mut initialisers = ops.iter().filter(|it| it.role == Role::Initialise);
    let side = initialisers.next().map(|first| first.core);
    if let Some(other) = initialisers.find(|it| Some(it.core) != side) {
        let message = "this function mixes `pto.aic_initialize_pipe` and `pto.aiv_initialize_pipe`";
        return Err(other.op.error(message, "the cube function has the first, and the vector function the second"));
    }

    let mut by_id: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    ops.iter().for_each(|it| by_id.entry(count(it.op, "id")).or_default().push(*it));
    let pipes = by_id.into_iter().map(|(id, ops)| check_pipe(id, ops)).collect::<Result<_>>()?;
    if let Some(own) = kind(function).or(side)
        && let Some(FrontOp { op, core, .. }) = ops.iter().find(|it| it.core != own)
    {
        let message =
            format!("`{}` belongs in a {} function, and this is a {} one", op.name(), core.name(), own.name());
        return Err(op.error(message, "`aic` is the cube core, and `aiv` a vector core"));
    }
    Ok(pipes)
}

/// `ops` is not empty.
fn check_pipe(id: u64, ops: Vec<FrontOp<'_>>) -> Result<FrontPipe<'_>> {
    let mut initialisers = ops.iter().filter(|it| it.role == Role::Initialise).map(|it| it.op);
    let Some(initialiser) = initialisers.next() else {
        let message = format!("`{}` has no initialiser with `id = {id}` in its function", ops[0].op.name());
        return Err(ops[0].op.error(message, "put `pto.aic_initialize_pipe` or `pto.aiv_initialize_pipe` before it"));
    };
    if let Some(second) = initialisers.next() {
        let message = format!("this function has more than one `{}` with `id = {id}`", second.name());
        return Err(second.error(message, "give each pipe its own `id`; `dir_mask = 3` gives one both directions"));
    }
    if count(initialiser, "local_slot_num") > slots(initialiser) {
        let message = format!("`local_slot_num` is at most `slot_num`, which is {} here", slots(initialiser));
        return Err(initialiser.error(message, "lower the first, or raise the second"));
    }

    let (mut is_initialised, unreached) = (false, blocks_that_avoid(initialiser));
    for &FrontOp { op, role, core } in &ops {
        is_initialised |= op == initialiser;
        let direction = if role == Role::Push { core.sends() } else { core.receives() };
        if op != initialiser && !dominates(initialiser, op, is_initialised, &unreached) {
            let help = "move the initialiser before it, outside any branch or loop that does not hold both";
            return Err(op.error(format!("the pipe's initialiser does not dominate `{}`", op.name()), help));
        } else if op != initialiser && !direction.is_in(mask(initialiser)) {
            let (name, mask, needed) = (op.name(), mask(initialiser), direction as u8 + 1);
            let message = format!(
                "`{name}` goes from {}, a direction that `dir_mask = {mask}` does not enable",
                direction.name()
            );
            return Err(op.error(message, format!("set `dir_mask` to {needed}, or to 3 for both directions")));
        }
    }
    Ok(FrontPipe { initialiser, ops })
}

/// The blocks of its region that control can reach without passing `op`.
fn blocks_that_avoid(op: Op<'_>) -> HashSet<usize> {
    let own = op.block();
    let (mut reached, mut pending) = (HashSet::new(), Vec::new());
    pending.extend(own.parent_region().and_then(|region| region.first_block()));
    while let Some(block) = pending.pop() {
        if block != own && reached.insert(identity(block)) {
            pending.extend(ops_in(block).pop().into_iter().flat_map(Op::successors));
        }
    }
    reached
}

fn identity(block: Block<'_>) -> usize {
    block.to_raw().ptr as usize
}

/// `is_later` says that `op` comes after the initialiser in the text.
fn dominates<'c>(initialiser: Op<'c>, op: Op<'c>, is_later: bool, unreached: &HashSet<usize>) -> bool {
    let own = initialiser.block();
    let blocks = op.ancestors().filter(|op| op.parent().is_some()).map(Op::block);
    let block = blocks.into_iter().find(|block| block.parent_region() == own.parent_region());
    block.is_some_and(|block| if block == own { is_later } else { !unreached.contains(&identity(block)) })
}

fn lower_initialiser<'c>(op: Op<'c>, rings: Rings<'c>) -> Value<'c> {
    let pipe = match rings.global {
        None => New::like(op, LOCAL_PIPE),
        Some(global) => New::like(op, GLOBAL_PIPE).operands(&[global]).i32("local_slot_num", local_slots(op) as i64),
    };
    let addresses: Vec<_> =
        Direction::of_mask(mask(op)).filter_map(|direction| rings.local[direction as usize]).collect();
    let pipe = pipe.operands(&addresses).copy(op, &["dir_mask", "slot_size", "nosplit"]);
    pipe.i32("slot_num", slots(op) as i64).value("!pto.pipe")
}

fn lower_transfer<'c>(op: Op<'c>, role: Role, pipe: Value<'c>) {
    let code = Builder::before(op);
    let transfer = |name, operands: &[Value<'c>]| _ = code.op(name, operands).copy(op, &["split"]).add();
    match role {
        Role::Initialise => {}
        Role::Push => transfer("pto.tpush", &[op.input(0), pipe]),
        Role::Free => transfer("pto.tfree", &[pipe]),
        Role::Pop => {
            let tile = code.op("pto.declare_tile", &[]).value(op.output().r#type());
            if let [rows, columns] = op.operands()[..] {
                code.op("pto.set_validshape", &[tile, rows, columns]).add();
            }
            transfer("pto.tpop", &[tile, pipe]);
            replace_uses(op.output(), tile);
        }
    }
    op.erase();
}
