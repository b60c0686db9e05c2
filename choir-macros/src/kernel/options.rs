//! The options inside `#[kernel(...)]`.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Expr, Ident, LitInt, Token, parenthesized};

#[derive(Default)]
pub struct Options {
    /// One to three sizes, or none.
    pub block: Vec<Expr>,
    pub instances: Vec<AngleBracketedGenericArguments>,
    pub fast_math: bool,
    pub targets: Vec<Ident>,
    pub min_blocks: u32,
    /// Where the `unsafe` of `unsafe(no_bounds_checks)` stands.
    pub no_bounds_checks: Option<Span>,
}

fn list<T: Parse>(option: &ParseNestedMeta<'_>) -> syn::Result<Vec<T>> {
    let inside;
    parenthesized!(inside in option.input);
    let items: Vec<T> = inside.parse_terminated(T::parse, Token![,])?.into_iter().collect();
    if items.is_empty() { Err(option.error("this list is empty")) } else { Ok(items) }
}

/// Reads what follows `unsafe`.
fn parse_unsafe(option: &ParseNestedMeta<'_>) -> syn::Result<()> {
    let names = if option.input.peek(syn::token::Paren) { list::<Ident>(option)? } else { Vec::new() };
    match &names[..] {
        [only] if only == "no_bounds_checks" => Ok(()),
        _ => Err(option.error("the only unsafe option is `unsafe(no_bounds_checks)`")),
    }
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut all = Self::default();
        let parser = syn::meta::parser(|option| {
            match option.path.require_ident()?.to_string().as_str() {
                "block" => {
                    all.block = match option.value()?.parse()? {
                        Expr::Tuple(sizes) => sizes.elems.into_iter().collect(),
                        size => vec![size],
                    };
                    if !(1..=3).contains(&all.block.len()) {
                        return Err(option.error("a block size is a number, a pair or a triple"));
                    }
                }
                "instances" => all.instances.extend(list(&option)?),
                "targets" => all.targets.extend(list(&option)?),
                "fast_math" => all.fast_math = true,
                "min_blocks" => all.min_blocks = option.value()?.parse::<LitInt>()?.base10_parse()?,
                "unsafe" => all.no_bounds_checks = Some(parse_unsafe(&option).map(|()| option.path.span())?),
                "no_bounds_checks" => {
                    return Err(option.error(
                        "without its checks, an index out of bounds is undefined behaviour; write \
                         `unsafe(no_bounds_checks)` to promise that there is none",
                    ));
                }
                _ => {
                    let known = "`block = N`, `instances(<T>, ..)`, `fast_math`, `targets(..)`, `min_blocks = N` and \
                                 `unsafe(no_bounds_checks)`";
                    return Err(option.error(format!("unknown option; a kernel takes {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(all)
    }
}
