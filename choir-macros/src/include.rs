//! `include_kernel!`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::spanned::Spanned;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    if input.clone().into_iter().next().is_some_and(|first| syn::parse2::<syn::LitStr>(first.into()).is_ok()) {
        return syn::parse2(input).and_then(crate::include_mlir::expand);
    }
    let path: syn::Type = syn::parse2(input)?;
    Ok(quote_spanned!(path.span()=> ::choir_rt::__private::handle::<#path>()))
}
