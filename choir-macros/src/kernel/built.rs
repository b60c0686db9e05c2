//! What the build script left for a kernel, in the folder that `CHOIR_KERNELS` names.
//!
//! | file | content |
//! | --- | --- |
//! | `NAME.rs` | an expression: the entries of every kernel called `NAME` |
//! | `NAME.errors` | for each refused kernel: file, line, column and message, each ended by a NUL. If the whole kernel is at fault, only the line of its attribute gives the place |
//! | `failed` | why the device pass did not compile |
//! | `skipped` | nothing: this build needs no kernels |

use proc_macro2::{Span, TokenStream, TokenTree};
use std::path::{Path, PathBuf};
use std::{env, fs};

pub enum Built {
    /// The path of the file with the entries.
    Entries(String),
    /// No program may be built; the reason is for when rustc finds no error of its own.
    Never(String),
    Skipped,
    Refused(syn::Error),
}

pub fn find(name: &str, name_span: Span, item: &TokenStream) -> Built {
    let Some(folder) = env::var_os("CHOIR_KERNELS").map(PathBuf::from) else {
        let message = "nothing compiles this kernel; add `choir-build` to `[build-dependencies]`, and a `build.rs` \
                       with `fn main() { choir_build::compile(); }`";
        return Built::Refused(syn::Error::new(Span::call_site(), message));
    };
    if folder.join("skipped").exists() {
        return Built::Skipped;
    }
    let folder = match super::recheck::folder(folder) {
        Ok(folder) => folder,
        Err(message) => return Built::Refused(syn::Error::new(Span::call_site(), message)),
    };
    let errors = fs::read_to_string(folder.join(format!("{name}.errors"))).unwrap_or_default();
    let fields: Vec<&str> = errors.split('\0').collect();
    for [file, line, column, message] in fields.as_chunks().0 {
        let place = (line.parse().unwrap_or(0), column.parse().unwrap_or(0));
        let whole = (file.is_empty() && Span::call_site().unwrap().line() == place.0).then_some(name_span);
        if let Some(span) = whole.or_else(|| token_at(item.clone(), Path::new(file), place)) {
            return Built::Refused(syn::Error::new(span, message));
        }
    }
    let entries = folder.join(format!("{name}.rs"));
    if entries.exists() {
        Built::Entries(entries.to_string_lossy().into_owned())
    } else if let Ok(reason) = fs::read_to_string(folder.join("failed")) {
        Built::Never(reason)
    } else {
        Built::Never(format!(
            "the kernel `{name}` was not compiled: the build script does not see kernels under `cfg(test)` or in \
             documentation; move it to the library, a binary, an example or an integration test"
        ))
    }
}

fn token_at(tokens: TokenStream, file: &Path, place: (usize, usize)) -> Option<Span> {
    tokens.into_iter().find_map(|token| {
        let span = token.span().unwrap();
        if (span.line(), span.column()) == place && Path::new(&span.file()).file_name() == file.file_name() {
            return Some(token.span());
        }
        if let TokenTree::Group(group) = token { token_at(group.stream(), file, place) } else { None }
    })
}
