//! The options inside `#[kernel(...)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Expr, Ident, LitInt, Stmt, Token, parenthesized};

#[derive(Default)]
pub struct Options {
    /// One to three sizes, or none.
    pub block: Vec<Expr>,
    /// The statement that tells the compiler of `cooperative` or `cluster`.
    pub cooperation: Option<Stmt>,
    pub instances: Vec<AngleBracketedGenericArguments>,
    /// Whether that list ends in `..`.
    pub allows_more: bool,
    pub fast_math: bool,
    pub targets: Vec<Ident>,
    pub min_blocks: u32,
    /// Where the `unsafe` of `unsafe(no_bounds_checks)` stands.
    pub no_bounds_checks: Option<Span>,
}

enum Instance {
    Listed(AngleBracketedGenericArguments),
    /// `..`
    Others,
}

impl Parse for Instance {
    fn parse(input: syn::parse::ParseStream<'_>) -> syn::Result<Self> {
        if input.parse::<Option<Token![..]>>()?.is_some() { Ok(Self::Others) } else { input.parse().map(Self::Listed) }
    }
}

fn list<T: Parse>(option: &ParseNestedMeta<'_>) -> syn::Result<Vec<T>> {
    let inside;
    parenthesized!(inside in option.input);
    let items: Vec<T> = inside.parse_terminated(T::parse, Token![,])?.into_iter().collect();
    if items.is_empty() { Err(option.error("this list is empty")) } else { Ok(items) }
}

fn sizes(option: &ParseNestedMeta<'_>, of: &str) -> syn::Result<Vec<Expr>> {
    if !option.input.peek(Token![=]) {
        return Err(option.error(format!("give its size, as in `{of} = 4` or `{of} = (2, 2)`")));
    }
    let sizes = match option.value()?.parse()? {
        Expr::Tuple(sizes) => sizes.elems.into_iter().collect(),
        size => vec![size],
    };
    if !(1..=3).contains(&sizes.len()) {
        return Err(option.error(format!("a {of} size is a number, a pair or a triple")));
    }
    Ok(sizes)
}

fn cooperative(option: &ParseNestedMeta<'_>) -> syn::Result<Stmt> {
    if !option.input.is_empty() && !option.input.peek(Token![,]) {
        return Err(option.error("this option takes no value; write `cooperative` alone"));
    }
    syn::parse2(quote_spanned!(option.path.span()=> ::choir_rt::__private::declare_cooperative();))
}

fn cluster(option: &ParseNestedMeta<'_>) -> syn::Result<Stmt> {
    let mut sizes: Vec<TokenStream> = sizes(option, "cluster")?.iter().map(Expr::to_token_stream).collect();
    sizes.resize(3, quote_spanned!(option.path.span()=> 1));
    syn::parse2(quote_spanned!(option.path.span()=> ::choir_rt::__private::declare_cluster(#(const { #sizes }),*);))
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
                "block" => all.block = sizes(&option, "block")?,
                "cooperative" | "cluster" if all.cooperation.is_some() => {
                    return Err(option.error("a kernel has one `cluster` or is `cooperative`; keep only one of them"));
                }
                "cooperative" => all.cooperation = Some(cooperative(&option)?),
                "cluster" => all.cooperation = Some(cluster(&option)?),
                "instances" => {
                    for instance in list(&option)? {
                        match instance {
                            Instance::Listed(arguments) => all.instances.push(arguments),
                            Instance::Others => all.allows_more = true,
                        }
                    }
                }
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
                    let known = "`block = N`, `instances(<T>, ..)`, `fast_math`, `targets(..)`, `min_blocks = N`, \
                                 `cooperative`, `cluster = N` and `unsafe(no_bounds_checks)`";
                    return Err(option.error(format!("unknown option; a kernel takes {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(all)
    }
}
