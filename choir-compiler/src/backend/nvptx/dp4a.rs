//! Makes `dp4a` of sums of products of bytes.

use crate::backend::gpu::byte_dots::{self, Dot, Word};
use crate::ir::{Builder, Module, Value};

pub(super) fn run(module: &Module<'_>) -> bool {
    let dot = Dot { build: &dp4a, loads_at_any_address: false };
    module.definitions().into_iter().filter(|&function| byte_dots::run(module, function, &dot)).count() > 0
}

fn dp4a(builder: &Builder, words: [Word; 2], sum: Value) -> Value {
    let [left, right] = words.map(|word| if word.is_signed { 's' } else { 'u' });
    builder.intrinsic(&format!("llvm.nvvm.idp4a.{left}.{right}"), &[], &[words[0].bits, words[1].bits, sum])
}
