//! The device support library: math functions, and the few routines that LLVM expects of a C library.
//!
//! It defines `__choir_math_NAME` for C's and compiler-rt's names, `__choir_fast_NAME` where there is an approximate
//! form, `memcmp` and `bcmp`. It leaves undefined only LLVM's intrinsics and `__choir_op_pure_*`. A function that is
//! marked `noinline` is a long, rare path. The source is in `support/`.

use crate::ir::{Context, Module, Value};
use std::collections::HashSet;
use std::sync::LazyLock;

pub(crate) const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/support.bc"));

/// Whether the library defines `name`.
pub(crate) fn defines(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let context = Context::create();
        let module = Module::parse(&context, BITCODE).expect("the build script wrote this with the same LLVM");
        module.definitions().into_iter().filter(|it| !it.is_local()).map(Value::name).collect()
    });
    NAMES.contains(name)
}
