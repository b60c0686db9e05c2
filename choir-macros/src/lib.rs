//! The macros that `choir-rt` exports. This crate is internal to choir: use them through `choir_rt`.

mod built;
mod closure;
mod device_copy;
mod include;
mod include_mlir;
mod kernel;
mod kernel_args;
mod print;
mod ptx;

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
/// | `instances(<f32, 4>, <u32, 8>)` | the only generic arguments to compile for; with no list, or with `..` at its end, the launches decide |
/// | `fast_math` | allows fused and reordered arithmetic, and approximate functions |
/// | `targets(cpu, sm_80, amd)` | limits the kernel to some of the build's targets |
/// | `cooperative` | runs all blocks at once, so that they can meet at `gpu::grid_barrier()` |
/// | `cluster = 2`, `cluster = (2, 2)` | runs blocks in clusters of that size, on sm_90 and later and on the CPU; see `gpu::cluster` |
/// | `min_blocks = 2` | keeps register use low enough for that many blocks on an NVIDIA multiprocessor |
/// | `unsafe(no_bounds_checks)` | removes the checks of indices and ranges; one out of bounds is undefined behaviour |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(kernel::expand(options.into(), item.into()))
}

/// The handle of a kernel: `include_kernel!(saxpy)`, `include_kernel!(physics::step::<f32>)`.
///
/// `include_kernel!("kernels/scale.mlir", scale)` names a kernel or a function in an MLIR file. Its `launch` is typed
/// from the signature there, and is `unsafe`.
#[proc_macro]
pub fn include_kernel(input: TokenStream) -> TokenStream {
    finish(include::expand(input.into()))
}

/// A closure for a kernel's `impl Fn` parameter: `closure!([scale] |v: f32| v * scale)`.
///
/// The brackets list all that it captures, each as a variable's name or as `name = value`. The values are copied, and
/// must be `DeviceCopy`. With no captures, the brackets may be left out. The package needs `choir_build::compile()`.
#[proc_macro]
pub fn closure(input: TokenStream) -> TokenStream {
    finish(closure::expand(input.into()))
}

/// Implements `DeviceCopy` for a struct or an enum whose fields have it. Mark a field of a foreign `bytemuck::Pod`
/// type with `#[device_copy(pod)]`.
#[proc_macro_derive(DeviceCopy, attributes(device_copy))]
pub fn derive_device_copy(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(device_copy::expand))
}

/// Lets a struct of buffers, outputs and values be a kernel's parameter, or a field of another such struct.
///
/// For `Cache` it also declares `CacheArgs`, with the same visibility, generics and fields. Each field there has the
/// launch argument's type: `&View<T>` for `&[T]`, and so on. It is `Copy` if the kernel can only read through it.
#[proc_macro_derive(KernelArgs)]
pub fn derive_kernel_args(item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(kernel_args::expand))
}

/// Prints a line from a kernel, with the format syntax of `std::println!`.
///
/// It takes numbers, `bool`, `char`, `str` and pointers, and arrays, slices, tuples and `Option`s of them. A launch of
/// a kernel that prints waits for it, and then writes its lines to standard output. On the host it prints at once.
#[proc_macro]
pub fn println(input: TokenStream) -> TokenStream {
    finish(print::expand(input.into(), "\n"))
}

/// As [`println!`](macro@println), without the newline.
#[proc_macro]
pub fn print(input: TokenStream) -> TokenStream {
    finish(print::expand(input.into(), ""))
}

/// Inline PTX, written as for `asm!`: `ptx!("brev.b32 {}, {};", out(u32) reversed, in(u32) bits)`.
///
/// An operand is `in`, `out` or `inout`, of an integer type of 16, 32 or 64 bits, `f32` or `f64`, and may be named.
/// `version(8.0)` asks for at least that PTX version. The statement is taken to touch memory and to involve other
/// threads, so it is never moved or dropped. Other targets refuse it unless `gpu::target::is_nvidia()` guards it.
///
/// # Safety
/// It needs an `unsafe` block. The instructions must write every output, leave the inputs as they are, access only
/// memory that Rust code could access there, and fall through.
#[proc_macro]
pub fn ptx(input: TokenStream) -> TokenStream {
    finish(ptx::expand(input.into()))
}
