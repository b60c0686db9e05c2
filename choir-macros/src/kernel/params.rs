//! A kernel's parameters: what kind each is, and its forms on the host and on the device.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Error, FnArg, GenericArgument, Ident, Lifetime, Pat, PathArguments, Type};

/// In the order of `choir_abi::words::KINDS`.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Slice,
    Ref,
    Out,
    OutRows,
    OutGrid,
    Scatter,
    Shared,
}

pub struct Param {
    /// The name of the launch argument.
    pub name: Ident,
    /// The type as written.
    pub text: String,
    kind: Kind,
    /// The value's type, or the elements'.
    element: Type,
}

/// Tokens as a person would write them.
pub fn tidy(tokens: &impl ToTokens) -> String {
    let spaced = tokens.to_token_stream().to_string().replace('\n', " ");
    [(" <", "<"), ("< ", "<"), (" >", ">"), (" ,", ","), (" ;", ";"), ("& ", "&"), (" :: ", "::")]
        .iter()
        .fold(spaced, |text, (from, to)| text.replace(from, to))
}

impl Param {
    pub fn parse(index: usize, input: &FnArg) -> syn::Result<Self> {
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
        let (kind, element) = classify(&input.ty)?;
        let mut forbidden = Forbidden(None);
        forbidden.visit_type(element);
        if forbidden.0.is_none() {
            StaticBorrow(&mut forbidden.0).visit_type(&input.ty);
        }
        forbidden.0.map_or_else(|| Ok(Self { name, text: tidy(&input.ty), kind, element: element.clone() }), Err)
    }

    /// The type of the launch argument.
    pub fn host_type(&self) -> TokenStream {
        let element = &self.element;
        match self.kind {
            Kind::Value => quote!(#element),
            Kind::Slice | Kind::Ref => quote!(&::choir_rt::View<#element>),
            Kind::Out | Kind::Scatter => quote!(&mut ::choir_rt::View<#element>),
            Kind::OutRows | Kind::OutGrid => quote!(::choir_rt::ShapedMut<'_, #element>),
            Kind::Shared => quote!(usize),
        }
    }

    /// The launch argument, with its type erased.
    pub fn host_argument(&self) -> TokenStream {
        let name = &self.name;
        let call = match self.kind {
            Kind::Value => quote!(value(&#name)),
            Kind::Slice | Kind::Ref => quote!(read(#name)),
            Kind::Out | Kind::Scatter => quote!(write(#name)),
            Kind::OutRows | Kind::OutGrid => quote!(shaped(#name)),
            Kind::Shared => quote!(shared(#name)),
        };
        quote!(::choir_rt::__private::Arg::#call)
    }

    /// The parameter's value, taken from `frame` on the device.
    pub fn device_argument(&self, frame: &Ident, index: usize) -> TokenStream {
        let element = &self.element;
        let method = match self.kind {
            Kind::Value => quote!(value::<#element>),
            Kind::Slice => quote!(slice::<#element>),
            Kind::Ref => quote!(reference::<#element>),
            Kind::Out => quote!(out::<#element>),
            Kind::OutRows => quote!(shaped_out::<#element, ::choir_rt::layout::Rows>),
            Kind::OutGrid => quote!(shaped_out::<#element, ::choir_rt::layout::Grid>),
            Kind::Scatter => quote!(scatter::<#element>),
            Kind::Shared => quote!(shared::<#element>),
        };
        quote!(unsafe { #frame.#method(#index) })
    }

    /// The bounds that a generic kernel's elements need, so that users need not write them.
    pub fn bound(&self) -> TokenStream {
        let element = &self.element;
        let bounds = match self.kind {
            Kind::Shared => quote!(::choir_rt::__private::Pod),
            Kind::Scatter => quote!(::choir_rt::DeviceCopy + ::choir_rt::__private::Pod),
            _ => quote!(::choir_rt::DeviceCopy),
        };
        let bounds = bounds.into_iter().map(|mut token| {
            token.set_span(element.span());
            token
        });
        quote_spanned!(element.span()=> #element: #(#bounds)*)
    }

    /// The hash of the type, if values of it cross between host and device.
    pub fn identity(&self) -> Option<TokenStream> {
        let element = &self.element;
        (self.kind != Kind::Shared).then(|| quote!(<#element as ::choir_rt::DeviceCopy>::IDENTITY))
    }

    /// The numbers of `choir_abi::words`.
    pub fn words(&self) -> TokenStream {
        let (kind, element) = (self.kind as u64, &self.element);
        let layout =
            if self.kind == Kind::Shared { quote!(0) } else { quote!(<#element as ::choir_rt::DeviceCopy>::LAYOUT) };
        quote!(#kind, ::core::mem::size_of::<#element>() as u64, ::core::mem::align_of::<#element>() as u64, #layout)
    }
}

fn classify(ty: &Type) -> syn::Result<(Kind, &Type)> {
    match ty {
        Type::Group(inner) => classify(&inner.elem),
        Type::Paren(inner) => classify(&inner.elem),
        Type::Reference(reference) if reference.mutability.is_some() => Err(Error::new_spanned(
            ty,
            "a kernel cannot take `&mut`, because every thread would hold it at once; \
             write `Out<T>` to give each element to one thread, or `Scatter<T>` to store at any index",
        )),
        Type::Reference(reference) => Ok(match ungrouped(&reference.elem) {
            Type::Slice(slice) => (Kind::Slice, &*slice.elem),
            Type::Path(path) if path.path.is_ident("str") => {
                return Err(Error::new_spanned(ty, "a kernel cannot take `&str`; upload its bytes and write `&[u8]`"));
            }
            element => (Kind::Ref, element),
        }),
        Type::Path(path) => {
            let Some(last) = path.path.segments.last() else { return Ok((Kind::Value, ty)) };
            let PathArguments::AngleBracketed(generic) = &last.arguments else { return Ok((Kind::Value, ty)) };
            let types: Vec<&Type> = generic
                .args
                .iter()
                .filter_map(|it| if let GenericArgument::Type(ty) = it { Some(ty) } else { None })
                .collect();
            Ok(match (last.ident.to_string().as_str(), &types[..]) {
                ("Out", [element]) => (Kind::Out, element),
                ("Out", [element, layout]) => (out_kind(layout)?, element),
                ("Scatter", [element]) => (Kind::Scatter, element),
                ("Shared", [element]) => (Kind::Shared, element),
                _ => (Kind::Value, ty),
            })
        }
        _ => Ok((Kind::Value, ty)),
    }
}

/// A type that came through a `macro_rules!` fragment is wrapped in an invisible group.
fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(inner) = ty { ungrouped(&inner.elem) } else { ty }
}

fn out_kind(layout: &Type) -> syn::Result<Kind> {
    let name = if let Type::Path(path) = ungrouped(layout) { path.path.segments.last() } else { None };
    match name.map(|segment| segment.ident.to_string()).as_deref() {
        Some("Flat") => Ok(Kind::Out),
        Some("Rows") => Ok(Kind::OutRows),
        Some("Grid") => Ok(Kind::OutGrid),
        _ => Err(Error::new_spanned(layout, "write one of `choir_rt::layout::{Flat, Rows, Grid}` here, by that name")),
    }
}

/// Finds the first type that cannot be in a value or an element.
struct Forbidden(Option<Error>);

impl Visit<'_> for Forbidden {
    fn visit_type(&mut self, ty: &Type) {
        let message = match ty {
            Type::Reference(_) | Type::Ptr(_) | Type::BareFn(_) => {
                "a host address means nothing on a device; pass the data by value, or in a buffer as `&[T]`, \
                 `Out<T>` or `Scatter<T>`"
            }
            Type::ImplTrait(_) | Type::TraitObject(_) => {
                "a kernel's types must be listed; name a type parameter, and add `#[kernel(instances(<..>))]`"
            }
            _ => return syn::visit::visit_type(self, ty),
        };
        self.0.get_or_insert_with(|| Error::new_spanned(ty, message));
    }
}

struct StaticBorrow<'a>(&'a mut Option<Error>);

impl Visit<'_> for StaticBorrow<'_> {
    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        if *lifetime == Lifetime::new("'static", Span::call_site()) {
            let message = "a parameter lives only as long as the launch; leave out `'static`";
            self.0.get_or_insert_with(|| Error::new_spanned(lifetime, message));
        }
    }
}
