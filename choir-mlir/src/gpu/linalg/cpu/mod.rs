//! The kernels for the CPU. A block is one thread, and the grid may have any size.
//!
//! A body stays scalar, in an innermost loop along memory, so that LLVM vectorises it together with the math functions.

pub(super) mod points;
pub(super) mod product;
pub(super) mod tree;

use super::num::{Hint, Num};
use crate::ir::{Builder, Type, Value, memref_of};

/// The bytes in a line of the cache.
const CACHE_LINE: i64 = 64;

/// Runs `body` on this block's share of so many tasks.
fn share<'c>(code: &'c Builder<'c>, tasks: Num<'c>, body: impl FnOnce(Num<'c>)) {
    let [block, blocks] = ["gpu.block_id", "gpu.grid_dim"].map(|name| Num::new(code, code.along(name, "x")));
    let is_uneven = code.compare("ne", tasks.value(), blocks.value());
    let one_each = [block, block + 1];
    let range = code
        .replace_if(is_uneven, &one_each.map(Num::value), || one_each.map(|it| (it * tasks / blocks).value()).into());
    block.like(range[0]).up_to(range[1], Hint::Rolled, body);
}

/// The numbers of a piece of this length, among `count`: from one up to the other.
fn piece<'c>(number: Num<'c>, length: Num<'c>, count: Num<'c>) -> [Num<'c>; 2] {
    let from = number * length;
    [from, from + (count - from).min(length)]
}

fn local<'c>(code: &Builder<'c>, ty: Type<'c>, length: i64) -> Value<'c> {
    code.op("memref.alloca", &[]).segments(&[&[], &[]]).i64("alignment", CACHE_LINE).value(memref_of(
        ty,
        &[length],
        None,
    ))
}

/// Several values, such as a reduction's state, for each of some lanes. There is an array for each value.
struct States<'c> {
    code: &'c Builder<'c>,
    arrays: Vec<Value<'c>>,
}

impl<'c> States<'c> {
    fn new(code: &'c Builder<'c>, types: Vec<Type<'c>>, lanes: i64) -> Self {
        Self { code, arrays: types.into_iter().map(|ty| local(code, ty, lanes)).collect() }
    }

    fn get(&self, lane: Num<'c>) -> Vec<Value<'c>> {
        self.arrays.iter().map(|array| self.code.read(*array, &[lane.value()])).collect()
    }

    /// The values of `count` lanes, as vectors.
    fn get_vectors(&self, first: Num<'c>, count: i64) -> Vec<Value<'c>> {
        self.arrays.iter().map(|array| self.code.read_vector(*array, first.value(), count)).collect()
    }

    fn set_vectors(&self, first: Num<'c>, vectors: &[Value<'c>]) {
        for (array, vector) in self.arrays.iter().zip(vectors) {
            self.code.op("vector.store", &[*vector, *array, first.value()]).add();
        }
    }

    fn set(&self, lane: Num<'c>, state: &[Value<'c>]) {
        self.arrays.iter().zip(state).for_each(|(array, value)| self.code.write(*value, *array, &[lane.value()]));
    }
}
