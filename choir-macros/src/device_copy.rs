//! `derive(DeviceCopy)`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, Fields, Ident, parse_quote};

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
    let identity = identity(&item);
    let roles = roles(&item.data);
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
            const IDENTITY: u64 = {
                #[allow(unused_imports)]
                use ::choir_rt::__private::Opaque as _;
                #identity
            };
            const ROLES: ::choir_rt::__private::Roles = {
                #[allow(unused_imports)]
                use ::choir_rt::__private::Opaque as _;
                #roles
            };
        }
    })
}

/// A hash of the type's name, its `repr`, and the names and types of its fields and variants.
fn identity(item: &DeriveInput) -> TokenStream {
    let reprs = item.attrs.iter().filter(|it| it.path().is_ident("repr")).filter_map(|it| it.meta.require_list().ok());
    let reprs: Vec<String> = reprs.flat_map(|list| list.tokens.clone()).map(|token| token.to_string()).collect();
    let is_integer = |word: &&String| word.starts_with(['u', 'i']);
    let tag = Ident::new(reprs.iter().find(is_integer).map_or("isize", String::as_str), item.ident.span());

    let mut parts = Vec::new();
    match &item.data {
        Data::Struct(data) => parts = field_identities(&data.fields),
        Data::Enum(data) => {
            for variant in &data.variants {
                let name = variant.ident.to_string();
                let fields = field_identities(&variant.fields);
                let number =
                    variant.discriminant.iter().map(|(_, it)| quote!({ let number: #tag = #it; number as u64 }));
                parts.push(quote!(::choir_rt::__private::identity_of(#name, &[#(#fields,)* #(#number)*])));
            }
        }
        Data::Union(_) => {}
    }
    let name = format!("{} {}", item.ident, reprs.concat());
    quote!(::choir_rt::__private::identity_of(#name, &[#(#parts),*]))
}

fn field_identities(fields: &Fields) -> Vec<TokenStream> {
    let of_field = |Field { ident, ty, .. }: &Field| {
        let name = ident.as_ref().map(Ident::to_string).unwrap_or_default();
        quote!(::choir_rt::__private::identity_of(#name, &[::choir_rt::__private::Field::<#ty>::IDENTITY]))
    };
    fields.iter().map(of_field).collect()
}

fn roles(data: &Data) -> TokenStream {
    let roles = quote!(::choir_rt::__private::Roles);
    match data {
        Data::Struct(data) => {
            let add_field = |(member, Field { ty, .. }): (_, &Field)| {
                let offset = quote!(::core::mem::offset_of!(Self, #member));
                quote!(.with_field::<#ty>(#offset, &::choir_rt::__private::Field::<#ty>::ROLES))
            };
            let fields = data.fields.members().zip(&data.fields).map(add_field);
            quote!(#roles::PADDING #(#fields)*)
        }
        Data::Enum(data) if data.variants.iter().any(|it| it.fields.is_empty()) => quote!(#roles::of_enum::<Self>()),
        // `let (A(x) | B(x)) = value` reaches a field, and may read nothing.
        _ => quote!(#roles::DATA),
    }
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
