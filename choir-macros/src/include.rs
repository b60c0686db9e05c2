//! `include_kernel!`.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::spanned::Spanned;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let path: syn::Type = syn::parse2(input)?;
    Ok(quote_spanned!(path.span()=> ::choir_rt::__private::handle::<#path>()))
}
