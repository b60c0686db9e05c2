//! The options inside `#[kernel(...)]`.

use proc_macro2::TokenStream;
use syn::parse::{Parse, Parser};
use syn::{AngleBracketedGenericArguments, Expr, Ident, LitInt, Token, parenthesized};

#[derive(Default)]
pub struct Options {
    /// One to three sizes, or none.
    pub block: Vec<Expr>,
    pub instances: Vec<AngleBracketedGenericArguments>,
    pub fast_math: bool,
    pub targets: Vec<Ident>,
    pub min_blocks: u32,
}

fn list<T: Parse>(option: &syn::meta::ParseNestedMeta<'_>) -> syn::Result<Vec<T>> {
    let inside;
    parenthesized!(inside in option.input);
    let items: Vec<T> = inside.parse_terminated(T::parse, Token![,])?.into_iter().collect();
    if items.is_empty() { Err(option.error("this list is empty")) } else { Ok(items) }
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
                _ => {
                    let known = "`block = N`, `instances(<T>, ..)`, `fast_math`, `targets(..)` and `min_blocks = N`";
                    return Err(option.error(format!("unknown option; a kernel takes {known}")));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(all)
    }
}
