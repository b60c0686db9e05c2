//! The kernels for GPUs. Each needs the grid that `launches` gives it.

pub(super) mod points;
pub(super) mod product;
pub(super) mod tree;

use super::num::Num;
use super::tree::THREADS_LOG;
use crate::ir::{Builder, Type, Value, memref_of};

/// In each block.
pub(super) const THREADS: i64 = 1 << THREADS_LOG;

fn thread<'c>(code: &'c Builder<'c>) -> Num<'c> {
    Num::new(code, code.along("gpu.thread_id", "x"))
}

fn block<'c>(code: &'c Builder<'c>) -> Num<'c> {
    Num::new(code, code.along("gpu.block_id", "x"))
}

fn shared<'c>(code: &Builder<'c>, ty: Type<'c>, length: i64) -> Value<'c> {
    let space = code.place().parse_attribute("#gpu.address_space<workgroup>");
    code.allocate("memref.alloc", memref_of(ty, &[length], Some(space)), &[])
}

fn barrier(code: &Builder<'_>) {
    code.op("gpu.barrier", &[]).add();
}
