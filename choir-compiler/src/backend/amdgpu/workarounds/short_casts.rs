//! LLVM 23 clamps a float that is cast to `i16` between 32768 and 32767. The cast goes through `i32` here.

use crate::ir::{Builder, Value};

pub(super) fn run(function: Value) {
    let is_short_cast =
        |it: &Value| it.callee_name().starts_with("llvm.fptosi.sat.") && it.ty().element().int_bits() == Some(16);
    for cast in function.instructions().into_iter().filter(is_short_cast) {
        let b = Builder::before(cast);
        let (float, wide) = (cast.operand(0), cast.ty().with_element(b.int_type(32)));
        let whole = b.intrinsic("llvm.fptosi.sat", &[wide, float.ty()], &[float]);
        let above = b.intrinsic("llvm.smax", &[wide], &[whole, wide.constant(i16::MIN.into())]);
        let within = b.intrinsic("llvm.smin", &[wide], &[above, wide.constant(i16::MAX.into())]);
        cast.replace(b.resize(within, cast.ty(), true));
    }
}
