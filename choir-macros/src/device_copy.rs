//! `derive(DeviceCopy)`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, parse_quote};

pub fn expand(mut item: DeriveInput) -> syn::Result<TokenStream> {
    let mut facts = Vec::new();
    match &item.data {
        Data::Struct(data) => {
            for (member, field) in data.fields.members().zip(&data.fields) {
                facts.push(field_layout(field)?);
                facts.push(quote!(::core::mem::offset_of!(Self, #member) as u64));
            }
        }
        Data::Enum(data) => {
            // Stable Rust cannot take offsets in a variant, so the variants' names and fields stand for them.
            for variant in &data.variants {
                let name =
                    variant.ident.to_string().bytes().fold(0u64, |hash, byte| hash.rotate_left(7) ^ u64::from(byte));
                facts.push(quote!(#name));
                facts.extend(variant.fields.iter().map(field_layout).collect::<syn::Result<Vec<_>>>()?);
            }
        }
        Data::Union(data) => {
            return Err(syn::Error::new(data.union_token.span, "a union cannot derive `DeviceCopy`; use an enum"));
        }
    }
    if let Some(lifetime) = item.generics.lifetimes().next() {
        let message = "a type that borrows cannot be copied to a device; pass the data as a `&[T]` parameter";
        return Err(syn::Error::new_spanned(lifetime, message));
    }
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::choir_rt::DeviceCopy));
    }
    let name = &item.ident;
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    Ok(quote! {
        // Naming each field's layout also proves that the field can be copied.
        #[automatically_derived]
        unsafe impl #parameters ::choir_rt::DeviceCopy for #name #arguments #bounds {
            const LAYOUT: u64 = {
                let hash = ::choir_rt::__private::layout_of::<Self>();
                #(let hash = ::choir_rt::__private::mix_layout(hash, #facts);)*
                hash
            };
        }
    })
}

fn field_layout(field: &Field) -> syn::Result<TokenStream> {
    let mut is_pod = false;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("device_copy")) {
        attribute.parse_nested_meta(|option| {
            is_pod = option.path.is_ident("pod");
            if is_pod { Ok(()) } else { Err(option.error("the only option is `#[device_copy(pod)]`")) }
        })?;
    }
    let ty = &field.ty;
    Ok(if is_pod {
        quote_spanned!(ty.span()=> ::choir_rt::__private::pod_layout::<#ty>())
    } else {
        quote_spanned!(ty.span()=> <#ty as ::choir_rt::DeviceCopy>::LAYOUT)
    })
}
