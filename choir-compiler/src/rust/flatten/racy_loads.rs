//! Lowers the loads of `Scatter` and `Shared` to a plain load and a `freeze`. Unlike atomics, those vectorise.

use crate::ir::{Builder, Module};
use crate::symbols::RACY_LOAD;

/// Past this many pieces, a loop is smaller.
const MOST_PIECES: u64 = 64;

/// Runs after inlining, when each call's size and alignment are constants.
pub(crate) fn lower(module: &Module<'_>) {
    lower_from(module, 0);
}

/// Lowers those of arrays and structs, so that the checker sees which of their parts the kernel reads.
pub(crate) fn lower_aggregates(module: &Module<'_>) {
    lower_from(module, 2);
}

fn lower_from(module: &Module<'_>, least_parts: i64) {
    for call in module.calls(RACY_LOAD) {
        let [to, from, size, align] = call.arguments()[..] else { continue };
        let (Some(size), Some(align)) = (size.as_int(), align.as_int()) else { continue };
        if size < least_parts * align {
            continue;
        }
        let width = align.min(16) as u64;
        let ty = if width == 16 { module.int(32).vector(4) } else { module.int(width as u32 * 8) };
        let copy = |b: &Builder, index| {
            let value = b.load(ty, b.element(ty, from, index)).aligned(width);
            b.store(b.freeze(value), b.element(ty, to, index)).aligned(width);
        };
        let pieces = size as u64 / width;
        if pieces <= MOST_PIECES {
            let builder = Builder::before(call);
            (0..pieces).for_each(|piece| copy(&builder, builder.i64(piece as i64)));
        } else {
            let after = call.block();
            let (before, each) = (after.split_off_head(call), after.function().append_block());
            before.redirect(after, each);
            let b = Builder::at_end(each);
            b.locate_at(call);
            let index = b.phi(module.int(64));
            copy(&b, index);
            let next = b.add_exact(index, b.i64(1));
            index.add_incoming(b.i64(0), before);
            index.add_incoming(next, each);
            b.branch(b.compare(crate::ir::Predicate::LLVMIntULT, next, b.i64(pieces as i64)), each, after);
        }
        call.erase();
    }
}
