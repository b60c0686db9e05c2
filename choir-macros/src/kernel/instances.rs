//! What ties each instance of a kernel to its code.

use super::KernelItem;
use super::built::Built;
use super::options::Options;
use super::params::tidy;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

impl KernelItem {
    pub(super) fn instances(&self, built: &Built) -> TokenStream {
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
