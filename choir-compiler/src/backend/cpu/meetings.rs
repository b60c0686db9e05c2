//! Makes the barrier of a grid or a cluster a stop at which the block returns to the runtime.

use crate::ir::{Builder, Module, Value};
use crate::symbols::{self, CLUSTER_ARRIVE, CLUSTER_STRIDE, CLUSTER_WAIT, CPU_MEET, CPU_STRIDE, GRID_BARRIER};

pub(super) fn lower(module: &Module<'_>) {
    // Nothing runs beside a block of the same cluster, so it may as well arrive when it waits.
    module.calls(CLUSTER_ARRIVE).into_iter().for_each(Value::erase);
    for (name, primitive) in [(GRID_BARRIER, CPU_MEET), (CLUSTER_WAIT, CPU_MEET), (CLUSTER_STRIDE, CPU_STRIDE)] {
        for call in module.calls(name) {
            let lowered = Builder::before(call).call_named(primitive, call.ty(), &[]);
            symbols::describe(lowered.called());
            call.replace(lowered);
        }
    }
}
