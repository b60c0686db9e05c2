//! Reads `tile.load(y)[x]` where it lies. The row would be copied to local memory, since `x` is no constant.
//!
//! The copy must not be told from the original. So the thread does nothing between the copy and a read that could change
//! the original, and no byte is read twice, since another thread may change it meanwhile.

use crate::analysis::{Flow, base_object, is_arithmetic};
use crate::ir::{Builder, Module, Opcode, Value};
use crate::symbols::RACY_LOAD;

/// A load from the copy, at the sum of some terms and a constant.
struct Read {
    load: Value,
    /// The steps from the copy's start to the address.
    path: Vec<Value>,
    /// Each is an index, with the bytes that it steps over.
    terms: Vec<(Value, u64)>,
    offset: i64,
}

pub(crate) fn run(module: &Module<'_>) {
    for call in module.calls(RACY_LOAD) {
        forward(module, call);
    }
}

fn forward(module: &Module<'_>, call: Value) -> Option<()> {
    let [to, from, size, align] = call.arguments()[..] else { return None };
    let align = align.as_int()? as u64;
    // The value is moved a few times on its way to the caller.
    let (mut copies, mut local) = (vec![call], Some(to).filter(|it| it.is(Opcode::LLVMAlloca))?);
    let readers = loop {
        let writer = copies[copies.len() - 1];
        let mut users = local.users();
        users.retain(|&user| user != writer && !is_lifetime(user));
        match users[..] {
            [copy] if copy.callee_name().starts_with("llvm.memcpy.") && copy.operand(1) == local => {
                let is_whole = copy.operand(2) == size && copy.block() == call.block() && !copies.contains(&copy);
                local = Some(copy.operand(0)).filter(|it| is_whole && it.is(Opcode::LLVMAlloca))?;
                copies.push(copy);
            }
            _ => break users,
        }
    };
    let mut reads = Vec::new();
    readers.into_iter().try_for_each(|user| collect(module, user, Vec::new(), &mut reads))?;
    let overlaps = |a: &Read, b: &Read| {
        a.terms != b.terms || (0..module.size_of(a.load.ty()) as i64).contains(&b.offset.wrapping_sub(a.offset))
    };
    let is_read_twice = reads.iter().any(|a| reads.iter().any(|b| a.load != b.load && overlaps(a, b)));
    if is_read_twice || reads.iter().all(|read| read.terms.is_empty()) {
        return None;
    }
    let flow = Flow::of(call.block().function());
    let is_in_order = call.block().instructions().iter().filter(|it| copies.contains(it)).eq(&copies);
    if !is_in_order || !reads.iter().all(|read| follows_once(&flow, &copies, read.load)) {
        return None;
    }
    for Read { load, path, .. } in reads {
        let builder = Builder::before(load);
        let address =
            path.iter().fold(from, |start, step| builder.element(step.stepped_type(), start, step.operand(1)));
        load.replace(builder.freeze(builder.load(load.ty(), address).aligned(align.min(load.alignment().into()))));
    }
    copies.into_iter().for_each(Value::erase);
    Some(())
}

fn is_lifetime(instruction: Value) -> bool {
    instruction.callee_name().starts_with("llvm.lifetime.")
}

/// Fails unless `user` is a load, or an address that is only loaded from.
fn collect(module: &Module<'_>, user: Value, mut path: Vec<Value>, reads: &mut Vec<Read>) -> Option<()> {
    if user.is(Opcode::LLVMGetElementPtr) && user.operands().len() == 2 {
        path.push(user);
        return user.users().into_iter().try_for_each(|next| collect(module, next, path.clone(), reads));
    }
    let load = Some(user).filter(|it| it.is(Opcode::LLVMLoad) && it.is_plain_access())?;
    let (mut terms, mut offset) = (Vec::new(), 0i64);
    for step in &path {
        let (index, stride) = (step.operand(1), module.size_of(step.stepped_type()));
        let addend = index.is(Opcode::LLVMAdd).then(|| index.operand(1).as_int()).flatten();
        offset = offset.wrapping_add(index.as_int().or(addend).unwrap_or(0).wrapping_mul(stride as i64));
        terms.extend((!index.is_constant()).then(|| (if addend.is_some() { index.operand(0) } else { index }, stride)));
    }
    reads.push(Read { load, path, terms, offset });
    Some(())
}

/// Whether `load` runs at most once after the copies, and nothing but local memory is written on the way.
fn follows_once(flow: &Flow, copies: &[Value], load: Value) -> bool {
    let (start, end) = (copies[0].block(), load.block());
    if !flow.dominators(end).any(|block| block == start) {
        return false;
    }
    let between = flow.reaching(if start == end { Vec::new() } else { flow.predecessors(end) }, |block| block == start);
    let mut passed: Vec<Value> = start.instructions().into_iter().skip_while(|&it| it != copies[0]).collect();
    passed.extend(between.iter().flat_map(|block| block.instructions()));
    passed.extend(if start == end { Vec::new() } else { end.instructions() });
    let Some(position) = passed.iter().position(|&it| it == load) else { return false };
    let is_local = |address: Value| base_object(address).is(Opcode::LLVMAlloca);
    let is_quiet = |it: &Value| match it.opcode() {
        Some(Opcode::LLVMPHI | Opcode::LLVMBr) => true,
        Some(Opcode::LLVMLoad) => it.is_plain_access(),
        Some(Opcode::LLVMStore) => is_local(it.operand(1)),
        _ if it.callee_name() == RACY_LOAD || it.callee_name().starts_with("llvm.memcpy.") => is_local(it.operand(0)),
        _ => is_arithmetic(*it) || is_lifetime(*it),
    };
    let passed = &passed[..position];
    !between.contains(&end) && copies.iter().all(|copy| passed.contains(copy)) && passed.iter().all(is_quiet)
}
