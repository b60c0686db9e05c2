//! Has a panic read its thread's place anew. The optimiser would share the kernel's own reads, and those would then hold
//! up to six registers for as long as any check is ahead.

use crate::ir::{Builder, Module};
use crate::symbols::{OWN_ASSEMBLY, RECORD};

/// The arguments of a record that follow its address and its site.
const PLACE: [&str; 6] = ["ctaid.x", "ctaid.y", "ctaid.z", "tid.x", "tid.y", "tid.z"];

pub(super) fn run(module: &Module<'_>) {
    for call in module.calls(RECORD) {
        let builder = Builder::before(call);
        for (index, register) in (2..).zip(PLACE).filter(|&(index, _)| !call.operand(index).is_constant()) {
            let code = format!("mov.u32 $0, %{register};");
            let read = builder.assembly(module.int(32), code.as_bytes(), "=r", &[], true);
            read.set_metadata(OWN_ASSEMBLY, read.named_node("place", &[]));
            call.set_operand(index, read);
        }
    }
}
