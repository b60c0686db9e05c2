//! `derive(KernelArgs)`.

use crate::kernel::params::{self, Param};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, Member, WherePredicate, parse_quote};

pub fn expand(item: DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        let message = "only a struct can derive `KernelArgs`; an enum of values derives `DeviceCopy`, and a buffer that \
                       may be missing is an `Option<&[T]>`";
        return Err(Error::new_spanned(&item.ident, message));
    };
    let members: Vec<Member> = data.fields.members().collect();
    let fields = data.fields.iter().map(|field| Param::of_field(field, &item.generics));
    let fields: Vec<Param> = fields.collect::<syn::Result<_>>()?;
    let mut generics = item.generics.clone();
    if generics.type_params().next().is_some() || generics.const_params().next().is_some() {
        let bounds = fields.iter().flat_map(Param::bounds).map(|bound| -> WherePredicate { parse_quote!(#bound) });
        generics.make_where_clause().predicates.extend(bounds);
    }

    let name = &item.ident;
    let twin = format_ident!("{}Args", name.unraw(), span = name.span());
    let declaration = declare(&item, &data.fields, &fields, &twin, &generics);
    let copy = copy_if_read_only(&fields, &twin, &generics);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let [argument, list, frame, index] =
        ["argument", "list", "frame", "index"].map(|it| Ident::new(it, Span::mixed_site()));
    let listed = params::list_arguments(&fields, members.iter().map(|member| quote!(#argument.#member)), &list);
    let taken = params::take_all(&fields, &frame, Some(&index));
    let described = members.iter().zip(&fields).map(|(member, field)| {
        let suffix = match member {
            Member::Named(name) => format!(".{}", name.unraw()),
            Member::Unnamed(position) => format!(".{}", position.index),
        };
        let (text, description) = (&field.text, field.description());
        quote!(::choir_rt::__private::Member { suffix: #suffix, type_name: #text, description: #description })
    });
    Ok(quote! {
        #declaration
        #copy

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables, unused_unsafe, clippy::needless_borrow)]
        unsafe impl #parameters ::choir_rt::__private::Parameter for #name #arguments #bounds {
            type Argument = #twin #arguments;

            const DESCRIPTION: ::choir_rt::__private::Description = ::choir_rt::__private::group(&[#(#described),*]);

            #[inline]
            fn list<'__list>(#argument: &'__list mut Self::Argument, #list: &mut ::choir_rt::__private::ArgList<'__list>) {
                #listed
            }

            #[inline]
            unsafe fn take(#frame: &::choir_rt::__private::Frame, #index: usize) -> Self {
                let #frame = unsafe { #frame.for_launch() };
                Self { #(#members: #taken),* }
            }
        }
    })
}

/// The struct whose fields are the launch arguments.
fn declare(item: &DeriveInput, written: &Fields, fields: &[Param], twin: &Ident, generics: &Generics) -> TokenStream {
    let fields = written.iter().zip(fields).map(|(syn::Field { attrs, vis, ident, colon_token, .. }, field)| {
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        let ty = field.host_type();
        quote!(#(#docs)* #vis #ident #colon_token #ty)
    });
    let bounds = &generics.where_clause;
    let body = match written {
        Fields::Named(_) => quote!(#bounds { #(#fields),* }),
        Fields::Unnamed(_) => quote!((#(#fields),*) #bounds;),
        Fields::Unit => quote!(#bounds;),
    };
    let (vis, doc) = (&item.vis, format!("What a launch takes for a [`{}`].", item.ident.unraw()));
    quote! {
        #[doc = #doc]
        #[allow(dead_code, missing_docs, missing_debug_implementations, private_interfaces, private_bounds)]
        #vis struct #twin #generics #body
    }
}

fn copy_if_read_only(fields: &[Param], twin: &Ident, generics: &Generics) -> Option<TokenStream> {
    let unknown: Vec<&syn::Type> = fields.iter().filter(|field| field.is_opaque()).map(|field| &field.ty).collect();
    // rustc cannot choose between bounds that differ only in their lifetimes.
    let may_be_ambiguous = unknown.len() > 1 && generics.lifetimes().count() > 1;
    if fields.iter().any(Param::writes) || may_be_ambiguous {
        return None;
    }
    let mut generics = generics.clone();
    // With `for`, a bound that is false switches the impl off, and is no error.
    let bounds = unknown.iter().map(|ty| -> WherePredicate {
        parse_quote!(for<'__any> #ty: ::choir_rt::__private::Parameter<Argument: ::core::marker::Copy>)
    });
    generics.make_where_clause().predicates.extend(bounds);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Some(quote! {
        #[automatically_derived]
        impl #parameters ::core::clone::Clone for #twin #arguments #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }

        #[automatically_derived]
        impl #parameters ::core::marker::Copy for #twin #arguments #bounds {}
    })
}
