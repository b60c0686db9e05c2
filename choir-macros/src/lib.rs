//! The macros that `choir-rt` exports. This crate is internal to choir: use them through `choir_rt`.

mod device_copy;
mod include;
mod kernel;

use proc_macro::TokenStream;

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Marks a function as a kernel, which `choir_build::compile()` in `build.rs` compiles for every target.
///
/// It declares a type of the function's name, and no function. `include_kernel!(name)` gives a value of that type.
///
/// | option | meaning |
/// | --- | --- |
/// | `block = 256`, `block = (16, 16)` | fixes the block size; any constant expression of the generics |
/// | `instances(<f32, 4>, <u32, 8>)` | the generic arguments to compile for |
/// | `fast_math` | allows fused and reordered arithmetic, and approximate functions |
/// | `targets(cpu, sm_80, amd)` | limits the kernel to some of the build's targets |
/// | `min_blocks = 2` | keeps register use low enough for that many blocks on an NVIDIA multiprocessor |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(kernel::expand(options.into(), item.into()))
}

/// The handle of a kernel: `include_kernel!(saxpy)`, `include_kernel!(physics::step::<f32>)`.
#[proc_macro]
pub fn include_kernel(input: TokenStream) -> TokenStream {
    finish(include::expand(input.into()))
}

/// Implements `DeviceCopy` for a struct or an enum whose fields have it. Mark a field of a foreign `bytemuck::Pod`
/// type with `#[device_copy(pod)]`.
#[proc_macro_derive(DeviceCopy, attributes(device_copy))]
pub fn derive_device_copy(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(device_copy::expand))
}
