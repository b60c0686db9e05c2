//! Gives a kernel the type parameters that its author does not write: one for each `impl Trait`, and one for the
//! captures of each closure. They come last, and a launch's arguments decide them.

use quote::format_ident;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, FnArg, Generics, Ident, Signature, Token, Type, TypeParamBound, WherePredicate, parse_quote_spanned};

/// A parameter that takes a closure.
#[derive(Clone)]
pub struct ClosureTypes {
    pub function: Ident,
    pub captures: Ident,
}

#[derive(Default)]
pub struct Inferred {
    pub parameters: Vec<Ident>,
    /// For each of the kernel's parameters.
    pub closures: Vec<Option<ClosureTypes>>,
}

impl Inferred {
    pub fn add_to(signature: &mut Signature) -> syn::Result<Self> {
        let mut namer = Namer { generics: &mut signature.generics, added: Vec::new() };
        let mut closures = Vec::new();
        for input in &mut signature.inputs {
            let FnArg::Typed(input) = input else {
                closures.push(None);
                continue;
            };
            let written = input.ty.clone();
            namer.visit_type_mut(&mut input.ty);
            closures.push(namer.closure(&input.ty, &written)?);
        }
        Ok(Self { parameters: namer.added, closures })
    }

    pub fn has_closure(&self) -> bool {
        self.closures.iter().any(Option::is_some)
    }
}

struct Namer<'a> {
    generics: &'a mut Generics,
    added: Vec<Ident>,
}

impl Namer<'_> {
    fn add(&mut self, stem: &str, bounds: &Punctuated<TypeParamBound, Token![+]>) -> Ident {
        let name = format_ident!("{stem}{}", self.added.len(), span = bounds.span());
        self.generics.params.push(parse_quote_spanned!(bounds.span()=> #name: #bounds));
        self.added.push(name.clone());
        name
    }

    fn closure(&mut self, ty: &Type, written: &Type) -> syn::Result<Option<ClosureTypes>> {
        match ty {
            Type::Group(inner) => self.closure(&inner.elem, written),
            Type::Paren(inner) => self.closure(&inner.elem, written),
            Type::Reference(reference) if self.closure(&reference.elem, written)?.is_some() => {
                Err(Error::new_spanned(written, "a kernel takes a closure by value; leave out the `&`"))
            }
            Type::Path(path) => {
                if let Some(inner) = optional(path)
                    && self.closure(inner, written)?.is_some()
                {
                    let message = "a closure cannot be optional; take it by value, and pass one that does nothing";
                    return Err(Error::new_spanned(written, message));
                }
                let Some(function) = path.path.get_ident().filter(|name| self.is_function(name)) else {
                    return Ok(None);
                };
                let captures = self.add("__Captures", &parse_quote_spanned!(written.span()=> ::choir_rt::Captures));
                Ok(Some(ClosureTypes { function: function.clone(), captures }))
            }
            _ => Ok(None),
        }
    }

    /// Whether it is a type parameter with `Fn`, `FnMut` or `FnOnce` among its bounds.
    fn is_function(&self, name: &Ident) -> bool {
        let own = self.generics.type_params().filter(|it| it.ident == *name).flat_map(|it| &it.bounds);
        let predicates = self.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let later = predicates.filter_map(|predicate| match predicate {
            WherePredicate::Type(it) if matches!(&it.bounded_ty, Type::Path(ty) if ty.path.is_ident(name)) => {
                Some(&it.bounds)
            }
            _ => None,
        });
        own.chain(later.flatten()).any(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return false };
            bound.path.segments.last().is_some_and(|last| ["Fn", "FnMut", "FnOnce"].iter().any(|it| last.ident == it))
        })
    }
}

/// The `T` of `Option<T>`.
fn optional(ty: &syn::TypePath) -> Option<&Type> {
    let last = ty.path.segments.last().filter(|last| last.ident == "Option")?;
    let syn::PathArguments::AngleBracketed(written) = &last.arguments else { return None };
    if let syn::GenericArgument::Type(inner) = written.args.first()? { Some(inner) } else { None }
}

impl VisitMut for Namer<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(written) = ty {
            let name = self.add("__Impl", &written.bounds);
            *ty = parse_quote_spanned!(name.span()=> #name);
        }
    }
}
