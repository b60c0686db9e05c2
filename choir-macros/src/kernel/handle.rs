//! A kernel's handle: the type that takes the function's name.

use super::KernelItem;
use super::params::{self, Param};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, Ident, ItemFn, parse_quote};

impl KernelItem {
    /// The function's type and const parameters, which move to the handle, with the bounds of its parameters.
    pub(super) fn generics(&self) -> Generics {
        let mut generics = self.function.sig.generics.clone();
        generics.params = generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_))).collect();
        if !generics.params.is_empty() {
            let bounds = self.params.iter().flat_map(Param::bounds);
            generics
                .make_where_clause()
                .predicates
                .extend(bounds.map(|it| -> syn::WherePredicate { parse_quote!(#it) }));
        }
        generics
    }

    /// The handle's type, with the typed launch, the body, and the device's way into it.
    pub(super) fn handle(&self) -> TokenStream {
        let ItemFn { attrs, vis, sig, block } = &self.function;
        let (name, inputs, unsafety) = (&sig.ident, &sig.inputs, &sig.unsafety);
        let (docs, attrs): (Vec<_>, Vec<_>) = attrs.iter().partition(|attribute| attribute.path().is_ident("doc"));
        let generics = self.generics();
        let (parameters, arguments, bounds) = generics.split_for_impl();
        let unbounded: Vec<TokenStream> = (generics.params.iter())
            .map(|parameter| match parameter {
                GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
                GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident),
                GenericParam::Lifetime(_) => quote!(),
            })
            .collect();
        let (written, inferred) = unbounded.split_at(unbounded.len() - self.inferred.parameters.len());
        let written_arguments = generics.params.iter().take(written.len()).map(|parameter| match parameter {
            GenericParam::Const(syn::ConstParam { ident, .. }) | GenericParam::Type(syn::TypeParam { ident, .. }) => {
                Some(ident)
            }
            GenericParam::Lifetime(_) => None,
        });
        let types = generics.type_params().map(|parameter| &parameter.ident);
        let lifetimes = sig.generics.lifetimes();

        let [frame, queue, image, list] =
            ["frame", "on", "image", "list"].map(|name| Ident::new(name, Span::mixed_site()));
        let names = self.params.iter().map(|param| &param.name);
        let lent = self.params.iter().filter(|param| param.is_lent_mutably()).map(|param| &param.name);
        let lent = Vec::from_iter(lent);
        let host_types = self.params.iter().map(Param::host_type);
        let places = self.params.iter().map(|param| param.name.to_token_stream());
        let host_arguments = params::list_arguments(&self.params, places, &list);
        let device_arguments = params::take_all(&self.params, &frame, None);
        let descriptions = self.params.iter().map(Param::description);
        let (word_count, sizes) = (self.word_count(), &self.options.block);
        let safety = unsafety.map(|_| quote!(#[doc = "\n\n# Safety\nThe kernel's own conditions must hold."]));

        quote! {
            #(#docs)*
            #[allow(non_camel_case_types, dead_code)]
            #vis struct #name<#(#written,)* #(#inferred = ::choir_rt::__private::Inferred),*> {
                config: ::choir_rt::__private::Config,
                types: ::core::marker::PhantomData<fn() -> (#(#types,)*)>,
            }
            ::choir_rt::__handle_methods!(#name [#(#unbounded),*] [#arguments]);

            // With the defaults as its only type, a path needs only the arguments that the user wrote.
            impl<#(#written),*> #name<#(#written_arguments),*> {
                #[doc(hidden)]
                #[allow(dead_code)]
                pub const fn __handle<#(#inferred),*>() -> #name #arguments {
                    #name { config: ::choir_rt::__private::Config::NEW, types: ::core::marker::PhantomData }
                }
            }

            #[allow(clippy::too_many_arguments, private_interfaces, private_bounds)]
            impl #parameters #name #arguments #bounds {
                /// Starts the kernel on a device, a stream or a graph recorder, and does not wait for it.
                #safety
                #[inline]
                #[allow(dead_code, clippy::used_underscore_binding)]
                pub #unsafety fn launch(self, #queue: impl ::choir_rt::Queue, #(#names: #host_types),*) -> ::choir_rt::Result<()>
                where
                    Self: ::choir_rt::__private::Compiled,
                {
                    let #image = <Self as ::choir_rt::__private::Compiled>::__image();
                    #(let mut #lent = #lent;)*
                    let #list = &mut ::choir_rt::__private::ArgList::empty();
                    #host_arguments
                    unsafe { ::choir_rt::__private::launch(#queue, #image, &self.config, #list.as_slice()) }
                }

                #(#attrs)*
                #[inline]
                #unsafety fn __choir_kernel<#(#lifetimes),*>(#inputs) #block

                #[inline]
                #[allow(dead_code, unused_unsafe, unused_variables)]
                fn __choir_enter(#frame: ::choir_rt::__private::Frame) {
                    #unsafety { Self::__choir_kernel(#(#device_arguments),*) }
                }

                #[allow(dead_code)]
                const __CHOIR_PARAMS: &'static [::choir_rt::__private::Description] = &[#(#descriptions),*];

                #[allow(dead_code)]
                const __CHOIR_WORDS: [u64; #word_count] = {
                    let block = ::choir_rt::__private::block_words(&[#(#sizes),*]);
                    ::choir_rt::__private::signature_words(block, Self::__CHOIR_PARAMS)
                };
            }
        }
    }

    pub(super) fn word_count(&self) -> usize {
        3 + 4 * self.params.len() + 1
    }
}
