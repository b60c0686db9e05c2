//! Makes `v_dot4` of sums of products of bytes.

use crate::backend::gpu::byte_dots::{self, Dot, Word};
use crate::ir::{Builder, Module, Value};
use crate::optimise::Lowering;
use choir_abi::{Gfx, Target};

const SIGNED: &str = "llvm.amdgcn.sdot4";
/// Each byte is -128. Flipping these bits takes 128 from each unsigned byte, and leaves a signed one.
const TOP_BITS: u32 = 0x8080_8080;

pub(super) fn run(module: &Module<'_>, state: &mut Lowering) -> bool {
    let mixes_signs = matches!(state.emitted.target, Target::Amdgpu(Gfx::Gfx11 | Gfx::Gfx12));
    let changes = |&function: &Value| {
        // The workaround `byte_products` leaves a function only one of the two older instructions.
        let needs_signed = || byte_dots::has_signed(function) || !module.calls_in(function, SIGNED).is_empty();
        let build = if mixes_signs {
            any_signs
        } else if needs_signed() {
            by_signed
        } else {
            unsigned
        };
        byte_dots::run(module, function, &Dot { build: &build, loads_at_any_address: true })
    };
    module.definitions().into_iter().filter(changes).count() > 0
}

fn any_signs(b: &Builder, [left, right]: [Word; 2], sum: Value) -> Value {
    let operands = [b.bool(left.is_signed), left.bits, b.bool(right.is_signed), right.bits, sum, b.bool(false)];
    b.intrinsic("llvm.amdgcn.sudot4", &[], &operands)
}

fn unsigned(b: &Builder, [left, right]: [Word; 2], sum: Value) -> Value {
    b.intrinsic("llvm.amdgcn.udot4", &[], &[left.bits, right.bits, sum, b.bool(false)])
}

/// An unsigned byte is a signed one less -128.
fn by_signed(b: &Builder, words: [Word; 2], sum: Value) -> Value {
    let Some(side) = words.iter().position(|word| !word.is_signed) else {
        return b.intrinsic(SIGNED, &[], &[words[0].bits, words[1].bits, sum, b.bool(false)]);
    };
    let (plain, other) = (words[side], words[1 - side]);
    let times_other = |bits, sum| by_signed(b, [Word { bits, is_signed: true }, other], sum);
    b.sub(times_other(b.xor(plain.bits, b.i32(TOP_BITS)), sum), times_other(b.i32(TOP_BITS), b.i32(0)))
}
