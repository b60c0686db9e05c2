//! `include_kernel!`.

use crate::built::{self, Built, Call};
use choir_abi::instances::MacroKind;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{PathArguments, Type, TypePath};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    if input.clone().into_iter().next().is_some_and(|first| syn::parse2::<syn::LitStr>(first.into()).is_ok()) {
        return syn::parse2(input).and_then(crate::include_mlir::expand);
    }
    let ty: Type = syn::parse2(input)?;
    let call = Call { kind: MacroKind::Launch, text: 0 };
    let (export, instances) = (call.export(), Built::find(call)?.instances(&TokenStream::new(), None));
    let (span, kernel) = (ty.span(), as_expression(ty));
    let handle = if built::has_script() {
        quote_spanned!(span=> ::choir_rt::__private::handle(#kernel::__handle()))
    } else {
        quote_spanned!(span=> ::choir_rt::__private::compiled_handle(#kernel::__handle()))
    };
    Ok(quote!({ #export #instances #handle }))
}

/// In an expression, rustc infers the generic arguments of a path that has none.
fn as_expression(ty: Type) -> TokenStream {
    match ty {
        Type::Group(inner) => as_expression(*inner.elem),
        Type::Path(TypePath { qself: None, mut path }) => {
            for segment in &mut path.segments {
                if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                    arguments.colon2_token.get_or_insert_default();
                }
            }
            quote!(#path)
        }
        other => quote!(<#other>),
    }
}
