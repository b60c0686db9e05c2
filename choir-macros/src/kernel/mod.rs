//! `#[kernel]`.

mod built;
mod options;
mod params;
mod recheck;

use built::Built;
use options::Options;
use params::{Param, tidy};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Error, GenericParam, Generics, Ident, ItemFn, ReturnType, parse_quote};

/// `choir_abi::MAX_PARAMS`.
const MAX_PARAMS: usize = 32;

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function: ItemFn = syn::parse2(item.clone())?;
    let options = Options::parse(options)?;
    check_signature(&function, &options)?;
    let params = function.sig.inputs.iter().enumerate().map(|(index, input)| Param::parse(index, input));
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

    /// The function's type and const parameters, which move to the handle, with the bounds of its parameters.
    fn generics(&self) -> Generics {
        let mut generics = self.function.sig.generics.clone();
        generics.params = generics.params.into_iter().filter(|it| !matches!(it, GenericParam::Lifetime(_))).collect();
        if !generics.params.is_empty() {
            let bounds = self.params.iter().map(Param::bound);
            generics
                .make_where_clause()
                .predicates
                .extend(bounds.map(|it| -> syn::WherePredicate { parse_quote!(#it) }));
        }
        generics
    }

    /// The handle's type, with the typed launch, the body, and the device's way into it.
    fn handle(&self) -> TokenStream {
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
        let types = generics.type_params().map(|parameter| &parameter.ident);
        let lifetimes = sig.generics.lifetimes();

        let [frame, queue, image] = ["frame", "on", "image"].map(|name| Ident::new(name, Span::mixed_site()));
        let names = self.params.iter().map(|param| &param.name);
        let host_types = self.params.iter().map(Param::host_type);
        let host_arguments = self.params.iter().map(Param::host_argument);
        let device_arguments =
            self.params.iter().enumerate().map(|(index, param)| param.device_argument(&frame, index));
        let words = self.params.iter().map(Param::words);
        let identities = self.params.iter().filter_map(Param::identity);
        let (word_count, sizes) = (self.word_count(), &self.options.block);
        let safety = unsafety.map(|_| quote!(#[doc = "\n\n# Safety\nThe kernel's own conditions must hold."]));

        quote! {
            #(#docs)*
            #[allow(non_camel_case_types, dead_code)]
            #vis struct #name<#(#unbounded),*> {
                config: ::choir_rt::__private::Config,
                types: ::core::marker::PhantomData<fn() -> (#(#types,)*)>,
            }
            ::choir_rt::__handle_methods!(#name [#(#unbounded),*] [#arguments]);

            #[allow(clippy::too_many_arguments, private_interfaces, private_bounds)]
            impl #parameters #name #arguments #bounds {
                /// Starts the kernel on a device, a stream or a graph recorder, and does not wait for it.
                #safety
                #[inline]
                #[allow(dead_code)]
                pub #unsafety fn launch(self, #queue: impl ::choir_rt::Queue, #(#names: #host_types),*) -> ::choir_rt::Result<()>
                where
                    Self: ::choir_rt::Kernel,
                {
                    let #image = <Self as ::choir_rt::Kernel>::__image();
                    unsafe { ::choir_rt::__private::launch(#queue, #image, &self.config, &[#(#host_arguments),*]) }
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
                const __CHOIR_WORDS: [u64; #word_count] = {
                    let block = ::choir_rt::__private::block_words(&[#(#sizes),*]);
                    let identity = ::choir_rt::__private::identity_of("", &[#(#identities),*]);
                    [block[0], block[1], block[2], #(#words,)* identity]
                };
            }
        }
    }

    fn word_count(&self) -> usize {
        3 + 4 * self.params.len() + 1
    }

    fn instances(&self, built: &Built) -> TokenStream {
        let (ident, name, word_count) = (&self.function.sig.ident, self.name(), self.word_count());
        let listed = self
            .options
            .instances
            .iter()
            .map(|arguments| (quote!(#ident #arguments), format!("::{}", tidy(arguments))));
        let plain = self.options.instances.is_empty().then(|| (quote!(#ident), String::new()));
        let source = match built {
            Built::Entries(path) => quote!(entries #path),
            Built::Never(reason) => quote!(never #reason),
            Built::Skipped | Built::Refused(_) => quote!(skipped),
        };
        let instances = listed.chain(plain).enumerate().map(|(index, (ty, arguments))| {
            let about = self.about(&arguments);
            let length = about.len();
            let about = syn::LitByteStr::new(about.as_bytes(), Span::call_site());
            quote!(::choir_rt::__instance!(#ty, #name, #index, #word_count, #length, #about, #source);)
        });
        quote!(#(#instances)*)
    }

    /// What the compiler needs beside the numbers: a line for each fact, of fields parted by tabs.
    fn about(&self, arguments: &str) -> String {
        let Options { fast_math, targets, min_blocks, no_bounds_checks, .. } = &self.options;
        let mut lines = vec![format!("arguments\t{arguments}"), format!("min_blocks\t{min_blocks}")];
        lines.extend(fast_math.then(|| "fast_math".to_owned()));
        lines.extend(no_bounds_checks.map(|_| "no_bounds_checks".to_owned()));
        lines.extend(targets.iter().map(|target| format!("target\t{target}")));
        lines.extend(self.params.iter().map(|param| format!("param\t{}\t{}", param.name.unraw(), param.text)));
        lines.join("\n")
    }
}
