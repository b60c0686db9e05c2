//! `closure!`.

use crate::built::{Built, Call};
use choir_abi::instances::MacroKind;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprClosure, Ident, Lifetime, Pat, Token, bracketed, parse_quote};

const FORM: &str = "`closure!([scale] |v: f32| v * scale)`";

struct Input {
    captures: Vec<Capture>,
    closure: ExprClosure,
}

/// `name`, or `name = value`.
struct Capture {
    name: Ident,
    value: Expr,
}

impl Parse for Capture {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let wrong =
            input.error("a capture is a variable's name, or `name = value`; it is copied, and cannot be changed");
        let name: Ident = input.parse().map_err(|_| wrong.clone())?;
        let value = if input.parse::<Option<Token![=]>>()?.is_some() { input.parse()? } else { parse_quote!(#name) };
        if input.is_empty() || input.peek(Token![,]) { Ok(Self { name, value }) } else { Err(wrong) }
    }
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut captures = Vec::new();
        if input.peek(syn::token::Bracket) {
            let listed;
            bracketed!(listed in input);
            captures.extend(listed.parse_terminated(Capture::parse, Token![,])?);
        }
        let missing = input.error(format!("write the closure itself here, as in {FORM}"));
        let mut written: Expr = if input.is_empty() { return Err(missing) } else { input.parse()? };
        while let Expr::Group(group) = written {
            written = *group.expr;
        }
        let Expr::Closure(closure) = written else { return Err(missing) };
        if closure.asyncness.is_some() || closure.constness.is_some() || closure.movability.is_some() {
            return Err(Error::new_spanned(closure, format!("a kernel takes a plain closure, as in {FORM}")));
        }
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { captures, closure })
    }
}

pub fn expand(tokens: TokenStream) -> syn::Result<TokenStream> {
    let input: Input = syn::parse2(tokens.clone())?;
    let call = Call::new(MacroKind::Closure, tokens.clone());
    let built = Built::find(call)?;
    let (export, instances, stop) = (call.export(), built.instances(&tokens, None), built.stop_if_failed());
    let warning = built.hides(call).then(|| {
        let name = Ident::new("closure_that_the_device_pass_does_not_see", input.closure.span());
        quote_spanned!(input.closure.span()=> ::choir_rt::__private::#name();)
    });
    let (text, value) = (call.text, input.value(call.text));
    Ok(quote!({ #export #instances #stop ::choir_rt::__register_closure!(#text); #warning #value }))
}

impl Input {
    /// The user's closure gets its captures as an argument, so rustc can tell that it has no others. One around it has
    /// them as its only field, and has the signature that the user wrote.
    fn value(&self, text: u64) -> TokenStream {
        let hidden = |name: &str| Ident::new(name, Span::mixed_site());
        let [captures, pending, arguments, body, function] =
            ["captures", "pending", "arguments", "body", "function"].map(hidden);
        let label = Lifetime::new("'closure", Span::mixed_site());
        let names = self.captures.iter().map(|capture| &capture.name);
        let values = self
            .captures
            .iter()
            .map(|Capture { value, .. }| quote_spanned!(value.span()=> ::choir_rt::__private::capture(#value)));

        let ExprClosure { inputs, output, body: statements, .. } = &self.closure;
        let parameters: Vec<Ident> = (0..inputs.len()).map(|index| hidden(&format!("argument_{index}"))).collect();
        let types = inputs
            .iter()
            .map(|input| if let Pat::Type(syn::PatType { ty, .. }) = input { Some(quote!(: #ty)) } else { None });
        let patterns = inputs.iter().map(|input| if let Pat::Type(typed) = input { &*typed.pat } else { input });
        let at_closure = Span::mixed_site().located_at(self.closure.span());
        let body_there = Ident::new("body", at_closure);
        let check = quote_spanned!(at_closure=> ::choir_rt::__private::list_each_capture_in_the_brackets(#body_there););
        quote! {
            #label: {
                let #captures = (#(#values,)*);
                let #pending = ::choir_rt::__private::Pending::<_, ::choir_rt::__private::Listed<_, { ::core::line!() }, { ::core::column!() }, #text>>::new(#captures);
                if false {
                    break #label #pending.never();
                }
                let #function = #pending.expect(move |#(#parameters #types),*| {
                    let #arguments = (#(#parameters,)*);
                    let #body = ::choir_rt::__private::body_for(&#captures, &#arguments, |(#(#names,)*), (#(#patterns,)*)| #output #statements);
                    #check
                    #body(#captures, #arguments)
                });
                unsafe { #pending.with(#function) }
            }
        }
    }
}
