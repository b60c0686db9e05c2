//! Checks that a core's `memref.alloca`s fit in its stack. On an NPU they would silently overwrite its buffers.
//!
//! What Peano adds for saved registers, and the frames of outside objects, are not known here.

use super::Core;
use crate::aie::physical::stack_size;
use crate::aie::read::{bits, is_used};
use crate::ir::{Op, TypeExt, ValueLike, constant};
use choir_compiler::Result;
use std::collections::HashMap;

/// No more than this, such as a FIFO's counter, is taken to end up in registers.
const REGISTER_BYTES: i64 = 8;

/// A frame and the deepest chain of calls below it.
#[derive(Clone, Copy, Default)]
struct Depth<'c> {
    bytes: i64,
    /// The largest `memref.alloca` in it, after its bytes.
    largest: Option<(i64, Op<'c>)>,
}

struct Functions<'c> {
    by_name: HashMap<String, Op<'c>>,
    depths: HashMap<usize, Depth<'c>>,
}

/// `module` has each core as a function.
pub fn check<'c>(module: Op<'c>, cores: &[Core<'c>]) -> Result<()> {
    // A size that is given as a value may come from a caller, or from arithmetic.
    if module.find("memref.alloca").into_iter().any(|alloca| !alloca.operands().is_empty()) {
        module.run_passes("sccp")?;
    }
    let by_name = module.children_named("func.func").into_iter().filter_map(|op| Some((op.symbol()?, op))).collect();
    let mut functions = Functions { by_name, depths: HashMap::new() };
    for core in cores {
        let Depth { bytes, largest } = functions.depth(&core.symbol());
        let size = stack_size(core.op);
        if let Some((largest, alloca)) = largest.filter(|_| bytes > size) {
            let message =
                format!("needs at least {bytes} bytes of stack on {}, and its `stack_size` is {size}", core.tile);
            let help = format!("set `stack_size` above {bytes}, or keep the data in an `aie.buffer`");
            return Err(core.op.fault_with(message, help).with(alloca.note(format!("this takes {largest} of them"))));
        }
    }
    Ok(())
}

impl<'c> Functions<'c> {
    /// A recursive call counts for nothing.
    fn depth(&mut self, name: &str) -> Depth<'c> {
        let Some(&function) = self.by_name.get(name) else { return Depth::default() };
        if let Some(known) = self.depths.get(&function.id()) {
            return *known;
        }
        self.depths.insert(function.id(), Depth::default());
        let depth = self.frame(function);
        self.depths.insert(function.id(), depth);
        depth
    }

    /// Of a function or a `memref.alloca_scope`. Its calls and its scopes take turns in the space beyond its own.
    fn frame(&mut self, owner: Op<'c>) -> Depth<'c> {
        let (mut own, mut deepest, mut pending) = (Depth::default(), Depth::default(), owner.children());
        while let Some(op) = pending.pop() {
            let inner = match op.name() {
                "memref.alloca" if is_used(op.output()) => {
                    let bytes = size(op).filter(|bytes| *bytes > REGISTER_BYTES).unwrap_or(0);
                    own = own.plus(Depth { bytes, largest: Some((bytes, op)) });
                    continue;
                }
                "memref.alloca_scope" => self.frame(op),
                "func.call" => self.depth(&op.reference("callee").unwrap_or_default()),
                _ => {
                    pending.extend(op.children());
                    continue;
                }
            };
            deepest = std::cmp::max_by_key(deepest, inner, |depth| depth.bytes);
        }
        own.plus(deepest)
    }
}

impl Depth<'_> {
    fn plus(self, other: Self) -> Self {
        let largest = self.largest.into_iter().chain(other.largest).max_by_key(|(bytes, _)| *bytes);
        Self { bytes: self.bytes.saturating_add(other.bytes), largest }
    }
}

fn size(alloca: Op<'_>) -> Option<i64> {
    let memref = alloca.output().r#type();
    let element_bytes = bits(memref.element())?.saturating_add(7) / 8;
    let mut given = alloca.operands().into_iter();
    let sizes = memref.sizes().into_iter().map(|size| size.or_else(|| constant(given.next()?)));
    Some(sizes.collect::<Option<Vec<_>>>()?.into_iter().fold(element_bytes, i64::saturating_mul))
}
