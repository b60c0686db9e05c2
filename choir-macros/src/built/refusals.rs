//! Puts the compiler's refusals at the user's tokens.
//!
//! A file of them has, for each: a file, a line, a column and a message, each ended by a NUL. If the whole kernel is at
//! fault, only the line of its attribute gives the place.

use proc_macro2::{Span, TokenStream, TokenTree};
use std::fs;
use std::path::Path;

#[derive(Default)]
pub struct Refusals(String);

impl Refusals {
    pub fn read(path: &Path) -> Self {
        Self(fs::read_to_string(path).unwrap_or_default())
    }

    fn all(&self) -> Vec<[&str; 4]> {
        self.0.split('\0').collect::<Vec<_>>().as_chunks().0.to_vec()
    }

    pub fn first_message(&self) -> Option<String> {
        self.all().first().map(|[.., message]| (*message).to_owned())
    }

    /// The first that is in `tokens`. `whole` is where one of a whole kernel goes, if these are a kernel's.
    pub fn within(&self, tokens: &TokenStream, whole: Option<Span>) -> Option<syn::Error> {
        self.all().into_iter().find_map(|[file, line, column, message]| {
            let place = (line.parse().unwrap_or(0), column.parse().unwrap_or(0));
            let whole = whole.filter(|_| file.is_empty() && Span::call_site().unwrap().line() == place.0);
            let span = whole.or_else(|| token_at(tokens.clone(), Path::new(file), place))?;
            Some(syn::Error::new(span, message))
        })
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
