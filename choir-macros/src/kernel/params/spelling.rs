//! Tells what kind a parameter is by how its type is written, and refuses what no kernel can take.

use proc_macro2::Span;
use quote::ToTokens;
use syn::visit::Visit;
use syn::{Error, GenericArgument, Generics, Lifetime, PathArguments, Type, TypePath, WherePredicate};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    Slice,
    Ref,
    Out,
    OutRows,
    OutGrid,
    Scatter,
    Shared,
}

pub enum Form {
    /// With the value's type or the elements', and the lifetime if one is written.
    Known { kind: Kind, element: Box<Type>, lifetime: Option<Lifetime> },
    /// `Tensor<'a, T, N>`, or `Out<T, Dims<N>>` if it writes.
    Strided { writes: bool, element: Box<Type>, rank: Box<GenericArgument>, lifetime: Option<Lifetime> },
    /// An `Option` of a buffer.
    Optional(Box<Form>),
    /// Only rustc can tell: it may be a value, a struct of buffers or an alias. With its type arguments.
    Opaque(Vec<Type>),
}

const PRIMITIVES: [&str; 16] = [
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32", "f64", "bool",
    "char",
];

impl Form {
    /// `generics` are those of the kernel or the struct that has it.
    pub fn of(ty: &Type, generics: &Generics) -> syn::Result<Self> {
        let form = classify(ty, generics)?;
        let mut forbidden = Forbidden(None);
        form.contents().iter().for_each(|content| forbidden.visit_type(content));
        StaticBorrow(&mut forbidden.0).visit_type(ty);
        forbidden.0.map_or(Ok(form), Err)
    }

    fn known(kind: Kind, element: &Type, lifetime: Option<&Lifetime>) -> Self {
        Self::Known { kind, element: Box::new(element.clone()), lifetime: lifetime.cloned() }
    }

    /// The types whose bytes go to the device.
    fn contents(&self) -> &[Type] {
        match self {
            Self::Known { element, .. } | Self::Strided { element, .. } => std::slice::from_ref(element),
            Self::Optional(buffer) => buffer.contents(),
            Self::Opaque(arguments) => arguments,
        }
    }
}

fn classify(ty: &Type, generics: &Generics) -> syn::Result<Form> {
    match ty {
        Type::Group(inner) => classify(&inner.elem, generics),
        Type::Paren(inner) => classify(&inner.elem, generics),
        Type::Reference(reference) if reference.mutability.is_some() => Err(Error::new_spanned(
            ty,
            "a kernel cannot take `&mut`, because every thread would hold it at once; \
             write `Out<T>` to give each element to one thread, or `Scatter<T>` to store at any index",
        )),
        Type::Reference(reference) => match ungrouped(&reference.elem) {
            Type::Slice(slice) => Ok(Form::known(Kind::Slice, &slice.elem, reference.lifetime.as_ref())),
            Type::Path(path) if path.path.is_ident("str") => {
                Err(Error::new_spanned(ty, "a kernel cannot take `&str`; upload its bytes and write `&[u8]`"))
            }
            element => Ok(Form::known(Kind::Ref, element, reference.lifetime.as_ref())),
        },
        Type::Path(path) if !is_surely_value(path, generics) => classify_named(ty, path, generics),
        _ => Ok(Form::known(Kind::Value, ty, None)),
    }
}

/// A value of such a type keeps that type in `launch`, and gets the bound `DeviceCopy` as a whole.
fn is_surely_value(ty: &TypePath, generics: &Generics) -> bool {
    let text = ty.to_token_stream().to_string();
    let is_generic = |name: &syn::Ident| generics.type_params().any(|parameter| parameter.ident == *name);
    let says_so = |predicate: &WherePredicate| {
        matches!(predicate, WherePredicate::Type(it) if it.bounded_ty.to_token_stream().to_string() == text
            && it.bounds.to_token_stream().to_string().contains("DeviceCopy"))
    };
    ty.qself.is_some()
        || PRIMITIVES.contains(&&*text)
        || ty.path.segments.first().is_some_and(|first| is_generic(&first.ident))
        || ty.path.segments.last().is_some_and(|last| last.ident == "PhantomData")
        || generics.where_clause.iter().flat_map(|clause| &clause.predicates).any(says_so)
}

fn classify_named(ty: &Type, path: &TypePath, generics: &Generics) -> syn::Result<Form> {
    use GenericArgument::Type as Of;
    let (name, lifetime, arguments) = last_segment(path);
    let strided = |writes, element: &Type, rank: &GenericArgument| Form::Strided {
        writes,
        element: Box::new(element.clone()),
        rank: Box::new(rank.clone()),
        lifetime: lifetime.cloned(),
    };
    Ok(match (name.as_str(), &arguments[..]) {
        ("Out", [Of(element)]) => Form::known(Kind::Out, element, lifetime),
        ("Out", [Of(element), layout]) => {
            let written = if let Of(ty) = layout
                && let Type::Path(path) = ungrouped(ty)
            {
                Some(last_segment(path))
            } else {
                None
            };
            match written.as_ref().map(|(name, _, arguments)| (name.as_str(), &arguments[..])) {
                Some(("Flat", [])) => Form::known(Kind::Out, element, lifetime),
                Some(("Rows", [])) => Form::known(Kind::OutRows, element, lifetime),
                Some(("Grid", [])) => Form::known(Kind::OutGrid, element, lifetime),
                Some(("Dims", [rank])) => strided(true, element, rank),
                _ => {
                    let message = "write one of `choir_rt::layout::{Flat, Rows, Grid, Dims<N>}` here, by that name";
                    return Err(Error::new_spanned(layout, message));
                }
            }
        }
        // With no lifetime it may be the user's own `DeviceCopy` type of that name.
        ("Tensor", [Of(element), rank]) if lifetime.is_some() => strided(false, element, rank),
        // Its argument need not be `DeviceCopy`, as that of an opaque type must.
        ("Plain", [Of(_)]) if lifetime.is_none() => Form::known(Kind::Value, ty, None),
        ("Scatter", [Of(element)]) => Form::known(Kind::Scatter, element, lifetime),
        ("Shared", [Of(element)]) => Form::known(Kind::Shared, element, lifetime),
        ("Option", [Of(inner)]) => match classify(inner, generics)? {
            Form::Known { kind: Kind::Value, .. } => Form::known(Kind::Value, ty, None),
            Form::Known { kind: Kind::Ref, .. } => {
                let message = "a kernel cannot take `Option<&T>`; write `Option<T>` for a value, or `Option<&[T]>`";
                return Err(Error::new_spanned(ty, message));
            }
            Form::Known { kind: Kind::Shared, .. } => {
                return Err(Error::new_spanned(
                    ty,
                    "write `Shared<T>`, and launch with a length of 0 where there is none",
                ));
            }
            Form::Optional(_) => return Err(Error::new_spanned(ty, "a buffer can be in one `Option` only")),
            opaque @ Form::Opaque(_) => opaque,
            buffer => Form::Optional(Box::new(buffer)),
        },
        _ => Form::Opaque(
            arguments.iter().filter_map(|it| if let Of(ty) = it { Some(ty.clone()) } else { None }).collect(),
        ),
    })
}

/// A path's last name, its lifetime, and its other arguments.
fn last_segment(path: &TypePath) -> (String, Option<&Lifetime>, Vec<&GenericArgument>) {
    let Some(last) = path.path.segments.last() else { return Default::default() };
    let mut lifetime = None;
    let mut others = Vec::new();
    if let PathArguments::AngleBracketed(written) = &last.arguments {
        for argument in &written.args {
            match argument {
                GenericArgument::Lifetime(it) => lifetime = Some(it),
                other => others.push(other),
            }
        }
    }
    (last.ident.to_string(), lifetime, others)
}

/// A type that came through a `macro_rules!` fragment is wrapped in an invisible group.
fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(inner) = ty { ungrouped(&inner.elem) } else { ty }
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
                "a kernel's types are known when it is compiled; name a type parameter, or take `impl Trait` by value"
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
            let message =
                "a parameter lives only as long as the launch; leave out `'static`, or in a struct write `'a`";
            self.0.get_or_insert_with(|| Error::new_spanned(lifetime, message));
        }
    }
}
