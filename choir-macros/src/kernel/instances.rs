//! What ties each instance of a kernel to its code.

use super::options::Options;
use super::params::tidy;
use super::{KernelItem, is_generic};
use crate::built::{Built, Call, Listed};
use choir_abi::instances::MacroKind;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;

impl KernelItem {
    /// `item` is the kernel as it was written.
    pub(super) fn instances(&self, item: &TokenStream) -> TokenStream {
        let ident = &self.function.sig.ident;
        let is_open = is_generic(&self.function) && (self.options.instances.is_empty() || self.options.allows_more);
        let kind = if is_open && !self.inferred.has_closure() { MacroKind::OpenKernel } else { MacroKind::Kernel };
        let call = Call::new(kind, ident.to_token_stream());
        let (built, mut error) = match Built::find(call) {
            Ok(built) => (built, None),
            Err(error) => (Built::default(), Some(error)),
        };
        let own = if is_open {
            let (open, stop) = (self.open(), built.stop_if_failed());
            quote!(#open #stop)
        } else {
            self.listed(&built.listed(&self.name(), ident.span(), item).unwrap_or_else(|refusal| {
                error = Some(refusal);
                Listed::Skipped
            }))
        };
        let (export, launched) = (call.export(), built.instances(item, Some(ident.span())));
        let error = error.map(syn::Error::into_compile_error);
        quote!(#own #export #launched #error)
    }

    /// Any launch can ask for an instance.
    fn open(&self) -> TokenStream {
        let (ident, name, about, generics) = (&self.function.sig.ident, self.name(), self.about(""), self.generics());
        let (parameters, arguments, bounds) = generics.split_for_impl();
        let listed = &self.options.instances;
        let is_unlisted = listed.is_empty();
        quote!(::choir_rt::__open_kernel!([#parameters] #ident #arguments, [#bounds] #name #about #is_unlisted #(, #ident #listed)*);)
    }

    fn listed(&self, built: &Listed) -> TokenStream {
        let (ident, name, word_count) = (&self.function.sig.ident, self.name(), self.word_count());
        let listed = self
            .options
            .instances
            .iter()
            .map(|arguments| (quote!(#ident #arguments), format!("::{}", tidy(arguments))));
        let plain = self.options.instances.is_empty().then(|| (quote!(#ident), String::new()));
        let source = match built {
            Listed::Entries(path) => quote!(entries #path),
            Listed::Never(reason) => quote!(never #reason),
            Listed::Skipped => quote!(skipped),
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
