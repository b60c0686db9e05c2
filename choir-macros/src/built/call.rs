//! One call of a macro, as both the device pass and the host's build know it.

use super::rustc::Rustc;
use choir_abi::instances::{MacroCall, MacroKind, stable_hash};
use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use std::env;
use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy)]
pub struct Call {
    pub kind: MacroKind,
    /// See `ClosurePlace::text`.
    pub text: u64,
}

impl Call {
    /// The hash has no path, since it is in prebuilt files and the two builds spell paths differently.
    pub fn new(kind: MacroKind, tokens: TokenStream) -> Self {
        let mut text = env::var("CARGO_CRATE_NAME").unwrap_or_default();
        text += Rustc::current().map_or("", |rustc| &rustc.root_name);
        if let Some(first) = tokens.clone().into_iter().next() {
            text += &Path::new(&first.span().unwrap().file()).file_name().unwrap_or_default().to_string_lossy();
        }
        spell(tokens, &mut text);
        Self { kind, text: stable_hash(text.as_bytes()) }
    }

    /// An item that exports the call's symbol in the device pass.
    pub fn export(self) -> Option<TokenStream> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);

        let crate_id = Rustc::current()?.crate_id;
        let symbol = MacroCall::symbol_start(self.kind, crate_id, self.text, SERIAL.fetch_add(1, Ordering::Relaxed));
        Some(quote!(::choir_rt::__macro_call!(#symbol);))
    }
}

fn spell(tokens: TokenStream, text: &mut String) {
    for token in tokens {
        if let TokenTree::Group(group) = token {
            text.push('(');
            spell(group.stream(), text);
            text.push(')');
        } else {
            let span = token.span().unwrap();
            let _ = write!(text, " {token} {}:{}", span.line(), span.column());
        }
    }
}
