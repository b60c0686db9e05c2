//! The Rust code that `include_kernel!("file.mlir", name)` expands to.

use choir_abi::mlir::{Element, Interface, Scalar, Type};
use std::collections::BTreeSet;

const CONFIGURE: &str = "
    /// Sets the number of blocks: a `usize`, a pair or a triple.
    #[must_use]
    pub fn grid(self, blocks: impl ::choir_rt::Extent) -> Self { Self(self.0.grid(blocks)) }
    /// Sets the number of threads in a block: a `usize`, a pair or a triple.
    #[must_use]
    pub fn block(self, threads: impl ::choir_rt::Extent) -> Self { Self(self.0.block(threads)) }
    /// Sets the size of a block's dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(self, bytes: usize) -> Self { Self(self.0.dynamic_shared(bytes)) }";

/// The expressions by which a handle reaches its file's code and data.
pub(super) struct Linked<'a> {
    /// The declarations that those need.
    pub items: &'a str,
    /// The image of the kernel of this number.
    pub image: &'a dyn Fn(usize) -> String,
    pub weights: &'a str,
}

/// An expression for the handle. `kernels` has the number of each launch's kernel.
pub(super) fn handle(interface: &Interface, kernels: &[usize], Linked { items, image, weights }: Linked<'_>) -> String {
    let (params, arguments): (String, String) = interface.params.iter().enumerate().map(param).unzip();
    let configure = if interface.configurable { CONFIGURE } else { "" };
    let stored = interface.to_bytes().escape_ascii().to_string();
    let distinct = BTreeSet::from_iter(kernels);
    let statics: String = distinct.into_iter().map(|&n| format!("static IMAGE{n}: Image = {};\n", image(n))).collect();
    let references: String = kernels.iter().map(|n| format!("&IMAGE{n}, ")).collect();
    format!(
        "{{
use ::choir_rt::__private::mlir::{{Argument, Launchable}};
#[allow(unused_imports)]
use ::choir_rt::__private::{{Config, Image}};
::choir_rt::__register_targets!();
{items}{statics}static LAUNCHABLE: Launchable = Launchable::new(b\"{stored}\", &[{references}], {weights});
#[derive(Clone, Copy, Debug)]
struct MlirKernel(Config);
#[allow(dead_code, clippy::all, clippy::pedantic)]
impl MlirKernel {{{configure}
    /// Launches it, asynchronously.
    ///
    /// # Safety
    /// With these arguments and this grid, the MLIR code stays within its memrefs and has no data race.
    pub unsafe fn launch<'a>(self, on: impl ::choir_rt::Queue, {params}) -> ::choir_rt::Result<()> {{
        let arguments: &[Argument<'_>] = &[{arguments}];
        // SAFETY: the types are the signature's, and the rest is the caller's promise.
        unsafe {{ LAUNCHABLE.launch(on, self.0, arguments) }}
    }}
}}
MlirKernel(Config::NEW)
}}"
    )
}

/// A parameter of `launch`, and the `Argument` made from it.
fn param((index, r#type): (usize, &Type)) -> (String, String) {
    let (scalar, lanes) = r#type.element.lanes();
    let is_scalar = matches!(r#type.element, Element::Scalar(_));
    let element = if is_scalar { rust_type(scalar) } else { format!("[{}; {lanes}]", rust_type(scalar)) };
    let (written, argument) = match (&r#type.layout, r#type.writes) {
        (None, _) if is_scalar => (element, format!("value(::core::slice::from_ref(&arg{index}))")),
        (None, _) => (element, format!("value(&arg{index})")),
        (Some(layout), writes) => {
            let (view, access) = if writes { ("MemRefMut", "write") } else { ("MemRef", "read") };
            let view = format!("::choir_rt::{view}<'a, {element}, {}>", layout.sizes.len());
            (format!("impl ::core::convert::Into<{view}>"), format!("{access}(arg{index}.into())"))
        }
    };
    (format!("arg{index}: {written}, "), format!("Argument::{argument}, "))
}

fn rust_type(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        Scalar::Signed(bytes) => format!("i{}", 8 * bytes),
        Scalar::Unsigned(bytes) => format!("u{}", 8 * bytes),
        Scalar::Index => "usize".into(),
        Scalar::F16 => "::choir_rt::__private::mlir::f16".into(),
        Scalar::Bf16 => "::choir_rt::__private::mlir::bf16".into(),
        Scalar::F32 => "f32".into(),
        Scalar::F64 => "f64".into(),
        Scalar::Pointer => "u64".into(),
    }
}
