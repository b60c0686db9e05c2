//! A kernel's parameters, and the fields of a struct of them: the forms of each on the host and on the device.

mod spelling;

use super::inferred::ClosureTypes;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use spelling::{Form, Kind};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Error, Field, FnArg, Generics, Ident, Lifetime, Pat, Type};

pub struct Param {
    /// The name of the launch argument.
    pub name: Ident,
    /// The type as written.
    pub text: String,
    pub ty: Type,
    form: Form,
    /// If it takes a closure, the rest is about its captures.
    closure: Option<ClosureTypes>,
}

/// Tokens as a person would write them.
pub fn tidy(tokens: &impl ToTokens) -> String {
    let spaced = tokens.to_token_stream().to_string().replace('\n', " ");
    [(" <", "<"), ("< ", "<"), (" >", ">"), (" ,", ","), (" ;", ";"), ("& ", "&"), (" :: ", "::")]
        .iter()
        .fold(spaced, |text, (from, to)| text.replace(from, to))
}

impl Param {
    pub fn parse(index: usize, input: &FnArg, generics: &Generics) -> syn::Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot take `self`; make it a free function"));
        };
        if let Some(attribute) = input.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            return Err(Error::new_spanned(attribute, "put `#[cfg]` on the whole kernel, not on a parameter"));
        }
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument_{index}"),
        };
        // The function's lifetimes stay with its body.
        let mut ty = (*input.ty).clone();
        ForgetLifetimes.visit_type_mut(&mut ty);
        Self::new(name, tidy(&input.ty), ty, generics)
    }

    pub fn of_field(field: &Field, generics: &Generics) -> syn::Result<Self> {
        let name = field.ident.clone().unwrap_or_else(|| format_ident!("field"));
        Self::new(name, tidy(&field.ty), field.ty.clone(), generics)
    }

    fn new(name: Ident, text: String, ty: Type, generics: &Generics) -> syn::Result<Self> {
        let mut form = Form::of(&ty, generics)?;
        // What is left needs a bound. An argument such as `N` is a constant, and one such as `f32` is known.
        if let Form::Opaque(arguments) = &mut form {
            arguments.retain(|argument| names_type_parameter(argument, generics));
        }
        Ok(Self { name, text, ty, form, closure: None })
    }

    /// Adds what was lost when its `impl Trait` got a name.
    pub fn with_spelling(mut self, input: &FnArg, closure: Option<ClosureTypes>) -> Self {
        if let FnArg::Typed(input) = input {
            self.text = tidy(&input.ty);
        }
        if let Some(ClosureTypes { captures, .. }) = &closure {
            self.form = Form::Known { kind: Kind::Value, element: syn::parse_quote!(#captures), lifetime: None };
        }
        Self { closure, ..self }
    }

    /// Whether only rustc can tell what it is.
    pub fn is_opaque(&self) -> bool {
        matches!(self.form, Form::Opaque(_))
    }

    /// Whether its launch argument is known to be borrowed mutably.
    pub fn writes(&self) -> bool {
        let buffer = if let Form::Optional(buffer) = &self.form { buffer } else { &self.form };
        use Kind::*;
        matches!(
            buffer,
            Form::Known { kind: Out | OutRows | OutGrid | Scatter, .. } | Form::Strided { writes: true, .. }
        )
    }

    /// Whether [`list_arguments`] needs its launch argument in a mutable place.
    pub fn is_lent_mutably(&self) -> bool {
        !matches!(self.form, Form::Known { kind, .. } if kind != Kind::OutRows && kind != Kind::OutGrid)
    }

    /// An item of the trait that tells what the type's spelling does not. An error there points at the type.
    fn item(&self, name: &str) -> TokenStream {
        let (ty, name) = (&self.ty, Ident::new(name, self.ty.span()));
        quote_spanned!(ty.span()=> <#ty as ::choir_rt::__private::Parameter>::#name)
    }

    /// The type of the launch argument.
    pub fn host_type(&self) -> TokenStream {
        if let Some(ClosureTypes { function, captures }) = &self.closure {
            return quote!(impl ::choir_rt::__private::ClosureArgument<#function, #captures>);
        }
        host_type(&self.form).unwrap_or_else(|| self.item("Argument"))
    }

    /// The bounds that generic elements need, so that users need not write them.
    pub fn bounds(&self) -> Vec<TokenStream> {
        bounds(&self.form)
    }

    /// Its `choir_abi::Description`.
    pub fn description(&self) -> TokenStream {
        let Form::Known { kind, element, .. } = &self.form else {
            return self.item("DESCRIPTION");
        };
        let kind = match kind {
            Kind::Value => quote!(Value),
            Kind::Slice => quote!(Slice),
            Kind::Ref => quote!(Ref),
            Kind::Out => quote!(Out),
            Kind::OutRows => quote!(OutRows),
            Kind::OutGrid => quote!(OutGrid),
            Kind::Scatter => quote!(Scatter),
            Kind::Shared => return quote!(::choir_rt::__private::describe_shared::<#element>()),
        };
        quote!(::choir_rt::__private::describe::<#element>(::choir_rt::__private::ParamKind::#kind))
    }

    /// Adds the launch argument at `place` to `list`, with its type erased.
    fn list(&self, place: &TokenStream, list: &Ident) -> TokenStream {
        let Form::Known { kind, .. } = &self.form else {
            let add = self.item("list");
            return quote!(#add(&mut #place, #list););
        };
        let call = match kind {
            Kind::Value => quote!(value(&#place)),
            Kind::Slice | Kind::Ref => quote!(read(#place)),
            Kind::Out | Kind::Scatter => quote!(write(#place)),
            Kind::OutRows | Kind::OutGrid => quote!(shaped(#place.reborrow())),
            Kind::Shared => quote!(shared(#place)),
        };
        let unwrap = self.closure.as_ref().map(|_| quote!(let #place = ::choir_rt::__private::captures_of(#place);));
        quote!(#unwrap #list.push(::choir_rt::__private::Arg::#call);)
    }

    /// The parameter's value, taken from `frame` on the device. `index` is that of its first leaf.
    fn take(&self, frame: &Ident, index: &TokenStream) -> TokenStream {
        let Form::Known { kind, element, .. } = &self.form else {
            let take = self.item("take");
            return quote!(unsafe { #take(&#frame, #index) });
        };
        let method = match kind {
            Kind::Value => quote!(value),
            Kind::Slice => quote!(slice),
            Kind::Ref => quote!(reference),
            Kind::Out => quote!(out),
            Kind::OutRows => quote!(rows_out),
            Kind::OutGrid => quote!(grid_out),
            Kind::Scatter => quote!(scatter),
            Kind::Shared => quote!(shared),
        };
        let value = quote!(#frame.#method::<#element>(#index));
        if self.closure.is_some() {
            quote!(unsafe { ::choir_rt::__private::function_of(#value) })
        } else {
            quote!(unsafe { #value })
        }
    }
}

/// The statements that add to `list` the launch arguments at `places`. It is a `&mut ArgList`.
pub fn list_arguments(params: &[Param], places: impl Iterator<Item = TokenStream>, list: &Ident) -> TokenStream {
    params.iter().zip(places).map(|(param, place)| param.list(&place, list)).collect()
}

/// The value of each on the device. `first` is the index of the first one's first leaf.
pub fn take_all(params: &[Param], frame: &Ident, first: Option<&Ident>) -> Vec<TokenStream> {
    let mut counted = 0usize;
    let mut uncounted = first.map(|first| quote!(+ #first)).unwrap_or_default();
    let take = |param: &Param| {
        let value = param.take(frame, &quote!(#counted #uncounted));
        if let Form::Known { .. } = param.form {
            counted += 1;
        } else {
            let description = param.description();
            uncounted.extend(quote!(+ const { #description.leaves }));
        }
        value
    };
    params.iter().map(take).collect()
}

/// `None` if the spelling does not tell.
fn host_type(form: &Form) -> Option<TokenStream> {
    let or_elided = |lifetime: &Option<Lifetime>| lifetime.as_ref().map_or(quote!('_), ToTokens::to_token_stream);
    Some(match form {
        Form::Known { kind, element, lifetime } => match (kind, or_elided(lifetime)) {
            (Kind::Value, _) => quote!(#element),
            (Kind::Slice | Kind::Ref, _) => quote!(&#lifetime ::choir_rt::View<#element>),
            (Kind::Out | Kind::Scatter, _) => quote!(&#lifetime mut ::choir_rt::View<#element>),
            (Kind::OutRows | Kind::OutGrid, lifetime) => quote!(::choir_rt::ShapedMut<#lifetime, #element>),
            // A struct must use its lifetimes and its type parameters, which `usize` would not.
            (Kind::Shared, _) if lifetime.as_ref().is_some_and(|it| it.ident != "_") => return None,
            (Kind::Shared, _) => quote!(usize),
        },
        Form::Strided { writes, element, rank, lifetime } => {
            let memref = if *writes { quote!(MemRefMut) } else { quote!(MemRef) };
            let lifetime = or_elided(lifetime);
            quote!(::choir_rt::#memref<#lifetime, #element, #rank>)
        }
        Form::Optional(buffer) => {
            let buffer = host_type(buffer)?;
            quote!(::core::option::Option<#buffer>)
        }
        Form::Opaque(_) => return None,
    })
}

fn bounds(form: &Form) -> Vec<TokenStream> {
    let copied = quote!(::choir_rt::DeviceCopy);
    let plain = quote!(::choir_rt::__private::Pod);
    match form {
        Form::Known { kind: Kind::Shared, element, .. } => vec![bound(element, plain)],
        Form::Known { kind: Kind::Scatter, element, .. } => vec![bound(element, quote!(#copied + #plain))],
        Form::Known { element, .. } | Form::Strided { element, .. } => vec![bound(element, copied)],
        Form::Optional(buffer) => bounds(buffer),
        // It is what both derives ask. The type itself cannot be in a bound, since it may hide a lifetime.
        Form::Opaque(arguments) => arguments.iter().map(|argument| bound(argument, copied.clone())).collect(),
    }
}

/// A bound whose failure points at the type.
fn bound(ty: &Type, traits: TokenStream) -> TokenStream {
    let traits = traits.into_iter().map(|mut token| {
        token.set_span(ty.span());
        token
    });
    quote_spanned!(ty.span()=> #ty: #(#traits)*)
}

fn names_type_parameter(ty: &Type, generics: &Generics) -> bool {
    struct Names(Vec<Ident>);

    impl Visit<'_> for Names {
        fn visit_ident(&mut self, name: &Ident) {
            self.0.push(name.clone());
        }
    }

    let mut names = Names(Vec::new());
    names.visit_type(ty);
    generics.type_params().any(|parameter| names.0.contains(&parameter.ident))
}

struct ForgetLifetimes;

impl VisitMut for ForgetLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if *lifetime != Lifetime::new("'static", Span::call_site()) {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }
}
