//! `#[kernel]`.

mod handle;
mod inferred;
mod instances;
mod options;
pub mod params;

use inferred::Inferred;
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
    let written = function.sig.inputs.clone();
    let inferred = Inferred::add_to(&mut function.sig)?;
    check_signature(&function, &options, &inferred)?;
    function.block.stmts.splice(..0, options.cooperation.clone());
    let parse = |(index, input)| {
        let param = Param::parse(index, input, &function.sig.generics)?;
        Ok(param.with_spelling(&written[index], inferred.closures[index].clone()))
    };
    let params = function.sig.inputs.iter().enumerate().map(parse).collect::<syn::Result<_>>()?;
    let kernel = KernelItem { function, options, params, inferred };
    let (handle, instances) = (kernel.handle(), kernel.instances(&item));
    let promise = kernel.options.no_bounds_checks.map(unsafe_code_at);
    Ok(quote!(#handle #instances #promise))
}

/// An item that does nothing, but that the lint `unsafe_code` takes for the user's own.
fn unsafe_code_at(span: Span) -> TokenStream {
    quote_spanned! {span=>
        const _: () = {
            unsafe fn _no_bounds_checks() {}
        };
    }
}

fn check_signature(function: &ItemFn, options: &Options, inferred: &Inferred) -> syn::Result<()> {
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
    match options.instances.first() {
        Some(instance) if !inferred.parameters.is_empty() => {
            Err(Error::new_spanned(instance, "only a launch can name a closure or an `impl Trait`; remove `instances`"))
        }
        Some(instance) if !is_generic(function) => {
            Err(Error::new_spanned(instance, "this kernel is not generic; remove `instances`"))
        }
        _ => Ok(()),
    }
}

fn is_generic(function: &ItemFn) -> bool {
    function.sig.generics.params.iter().any(|it| !matches!(it, GenericParam::Lifetime(_)))
}

struct KernelItem {
    function: ItemFn,
    options: Options,
    params: Vec<Param>,
    inferred: Inferred,
}

impl KernelItem {
    fn name(&self) -> String {
        self.function.sig.ident.unraw().to_string()
    }
}
