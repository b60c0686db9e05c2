//! Warp operations: before the stop each lane publishes words, and after it reads any lane's.

use super::{ScratchMap, SyncPoint, WARP_SYNC, linear_id};
use crate::ir::{Builder, Module, Predicate, Value};
use crate::symbols::{CPU_PEEK, CPU_PEEK_EIGHT};

pub(super) struct WarpTables {
    /// What the threads publish, and the copy that they read: a row of words for each slot. With one table, a thread
    /// would overwrite its word for the next operation before the later threads had read it.
    published: Value,
    delivered: Value,
    slots: u64,
    row_bytes: u64,
    /// For the scheduler: whom each thread waits for, and which lanes of each warp it let through.
    pub masks: Value,
    pub arrived: Value,
}

impl WarpTables {
    pub fn lower(
        module: &Module<'_>,
        function: Value,
        setup: &Builder,
        scratch: &mut ScratchMap,
        threads: Value,
        stops: &[SyncPoint],
        together: bool,
    ) -> Self {
        let [publishing, peeking] = ["__choir_cpu_publish", CPU_PEEK].map(|name| module.calls_in(function, name));
        let slots = publishing
            .iter()
            .map(|call| call.operand(0).as_int().map_or(16, |slot| slot as u64 + 1))
            .max()
            .unwrap_or(1);
        let row_bytes = scratch.threads * 4;
        let [published, delivered] = [(); 2].map(|()| scratch.take(setup, slots * row_bytes, 64));
        let size = scratch.warp_size;
        let mask_bytes = u64::from(size / 8);
        let [masks, arrived] = [(); 2].map(|()| scratch.for_each_thread(setup, mask_bytes, mask_bytes));
        let (int, set) = (module.int(32), module.int(size));
        let word =
            |b: &Builder, table, slot, thread| b.element(int, b.element(module.bytes(row_bytes), table, slot), thread);

        for call in publishing {
            let b = Builder::before(call);
            b.store(call.operand(1), word(&b, published, call.operand(0), linear_id(&b)));
            call.erase();
        }
        for call in peeking.into_iter().chain(module.calls_in(function, CPU_PEEK_EIGHT)) {
            let b = Builder::before(call);
            let slot = b.intrinsic("llvm.umin", &[int], &[call.operand(0), b.i32(slots as u32 - 1)]);
            let lane = b.and(call.operand(1), b.i32(size - call.ty().lanes().unwrap_or(1)));
            let thread = b.or(b.and(linear_id(&b), b.i32(!(size - 1))), lane);
            call.replace(b.freeze(b.load(call.ty(), word(&b, delivered, slot, thread)).aligned(4)));
        }
        for stop in stops.iter().filter(|stop| stop.call.callee_name() == WARP_SYNC) {
            let (mask, b) = (stop.call.operand(0), Builder::before(stop.resume.start()));
            let all = set.constant(-1);
            let here = if together {
                let lanes = b.intrinsic(
                    "llvm.umin",
                    &[int],
                    &[b.sub(threads, b.and(linear_id(&b), b.i32(!(size - 1)))), b.i32(size)],
                );
                let whole = b.compare(Predicate::LLVMIntEQ, b.and(threads, b.i32(size - 1)), b.i32(0));
                b.select(whole, all, b.lshr(all, b.resize(b.sub(b.i32(size), lanes), set, false)))
            } else {
                let waiting = Builder::before(stop.call);
                waiting.store(mask, waiting.element(set, masks, linear_id(&waiting)));
                b.load(set, b.element(set, arrived, b.lshr(linear_id(&b), b.i32(size.ilog2()))))
            };
            let wanted = b.select(b.compare(Predicate::LLVMIntEQ, mask, set.zero()), all, mask);
            stop.call.replace_uses(b.and(here, wanted));
        }
        Self { published, delivered, slots, row_bytes, masks, arrived }
    }

    /// Makes what was published readable.
    pub fn deliver(&self, builder: &Builder, threads: Value) {
        let bytes = builder.widen(builder.mul(threads, builder.i32(4)));
        for start in (0..self.slots).map(|slot| slot * self.row_bytes) {
            builder.copy_bytes(builder.offset(self.delivered, start), builder.offset(self.published, start), bytes, 64);
        }
    }
}
