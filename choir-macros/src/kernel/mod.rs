//! `#[kernel]`.

mod built;
mod handle;
mod instances;
mod options;
pub mod params;
mod recheck;

use built::Built;
use options::Options;
use params::Param;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, GenericParam, ItemFn, ReturnType};

/// `choir_abi::MAX_PARAMS`.
const MAX_PARAMS: usize = 32;

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut function: ItemFn = syn::parse2(item.clone())?;
    let options = Options::parse(options)?;
    check_signature(&function, &options)?;
    function.block.stmts.splice(..0, options.cooperation.clone());
    let params =
        function.sig.inputs.iter().enumerate().map(|(index, input)| Param::parse(index, input, &function.sig.generics));
    let kernel = KernelItem { params: params.collect::<syn::Result<_>>()?, function, options };
    let built = built::find(&kernel.name(), kernel.function.sig.ident.span(), &item);
    let (handle, instances) = (kernel.handle(), kernel.instances(&built));
    let error = if let Built::Refused(error) = built { Some(error.into_compile_error()) } else { None };
    let promise = kernel.options.no_bounds_checks.map(unsafe_code_at);
    Ok(quote!(#handle #instances #promise #error))
}

/// An item that does nothing, but that the lint `unsafe_code` takes for the user's own.
fn unsafe_code_at(span: Span) -> TokenStream {
    quote_spanned! {span=>
        const _: () = {
            unsafe fn _no_bounds_checks() {}
        };
    }
}

fn check_signature(function: &ItemFn, options: &Options) -> syn::Result<()> {
    let signature = &function.sig;
    if let ReturnType::Type(_, ty) = &signature.output {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; write results to an `Out<T>` or a `Scatter<T>`"));
    }
    if signature.asyncness.is_some() || signature.constness.is_some() || signature.abi.is_some() {
        return Err(Error::new_spanned(
            signature.fn_token,
            "a kernel is a plain `fn`: not `async`, `const` or `extern`",
        ));
    }
    if signature.inputs.len() > MAX_PARAMS {
        let message = format!("a kernel takes at most {MAX_PARAMS} parameters; gather values in a `DeviceCopy` struct");
        return Err(Error::new_spanned(&signature.ident, message));
    }
    let is_generic = signature.generics.params.iter().any(|it| !matches!(it, GenericParam::Lifetime(_)));
    match (is_generic, options.instances.first()) {
        (true, None) => Err(Error::new_spanned(
            &signature.generics,
            "list the instances to compile, as in `#[kernel(instances(<f32>, <u32>))]`",
        )),
        (false, Some(instance)) => Err(Error::new_spanned(instance, "this kernel is not generic; remove `instances`")),
        _ => Ok(()),
    }
}

struct KernelItem {
    function: ItemFn,
    options: Options,
    params: Vec<Param>,
}

impl KernelItem {
    fn name(&self) -> String {
        self.function.sig.ident.unraw().to_string()
    }
}
