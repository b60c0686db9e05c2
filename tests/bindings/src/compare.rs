//! Says where a claim and the header differ.
//!
//! Ours may be less exact only where the bits are the same and nothing could be misread: a 32-bit integer for an enum,
//! a 64-bit one or a `Handle` for an address that the host never follows, and any pointer for `void *`. A struct has
//! the header's size and alignment, and each field the header's name and offset, unless its name starts with `_`.

use crate::header::{Header, stem};
use crate::ours::{Claim, Declarations, Driver, Kind};
use crate::shape::{Field, Layout, Shape, Types};
use std::collections::BTreeSet;
use syn::{ReturnType, Type};

/// The functions that have a newer version than we call. Those came with CUDA 12.0 or later, and add nothing for us.
const OLD_ON_PURPOSE: [&str; 3] = ["cuCtxSynchronize", "cuEventElapsedTime", "cuGraphAddKernelNode"];

/// It takes the bits of a fill as an `int`, and CUDA's twin as an `unsigned`.
const SIGN_MEANS_NOTHING: &str = "hipMemsetD32Async";

/// HIP 6 forgets the `const` of this one's source.
const ONLY_READ: &str = "hipMemcpyHtoDAsync";

/// It only reads its union, which HIP 6 has shorter than CUDA and later releases do.
const MAY_BE_SHORTER: &str = "hipGraphKernelNodeSetAttribute";

#[derive(Default)]
pub struct Findings {
    pub differences: Vec<String>,
    /// Our structs that were compared.
    pub structs: BTreeSet<String>,
}

pub fn compare(driver: Driver, ours: &Declarations, header: &Header) -> Findings {
    let mut findings = Findings::default();
    for claim in ours.claims.iter().filter(|claim| claim.driver == driver) {
        let types = ours.types.get(&claim.file).unwrap_or(&ours.types[""]);
        let mut comparison = Comparison { claim, ours: types, header, structs: &mut findings.structs };
        if let Err(why) = comparison.claim() {
            findings.differences.push(format!("{}: `{}`: {why}", claim.file, claim.name));
        }
    }
    findings
}

struct Comparison<'a> {
    claim: &'a Claim,
    ours: &'a Types,
    header: &'a Header,
    structs: &'a mut BTreeSet<String>,
}

type Outcome = Result<(), String>;

fn same<T: PartialEq + std::fmt::Display>(what: &str, ours: T, theirs: T) -> Outcome {
    if ours == theirs { Ok(()) } else { Err(format!("{what} is {ours}, and the header's is {theirs}")) }
}

impl Comparison<'_> {
    fn claim(&mut self) -> Outcome {
        let name = &self.claim.name;
        match &self.claim.kind {
            Kind::Constant(value) => {
                same("its value", *value as i64, *self.header.constants.get(name).ok_or("it is not there")?)
            }
            Kind::Struct(ours) => self.shapes(&self.ours.named(ours)?, &self.header.types.named(name)?),
            Kind::Function { parameters, result } => self.function(parameters, result),
        }
    }

    fn function(&mut self, parameters: &[Type], result: &ReturnType) -> Outcome {
        let name = self.claim.name.as_str();
        let (their_parameters, their_result) =
            self.header.functions.get(name).ok_or("the header has no such function")?;
        let newest = self.header.functions.keys().filter(|other| stem(other) == stem(name)).max();
        if !OLD_ON_PURPOSE.contains(&name) {
            same("its version", name, newest.expect("it is one of them"))?;
        }
        same("its count of parameters", parameters.len(), their_parameters.len())?;
        for (number, (ours, theirs)) in (1..).zip(parameters.iter().zip(their_parameters)) {
            self.types(ours, theirs).map_err(|why| format!("parameter {number}: {why}"))?;
        }
        match (result, their_result) {
            (ReturnType::Type(_, ours), ReturnType::Type(_, theirs)) => self.types(ours, theirs),
            (ReturnType::Default, ReturnType::Default) => Ok(()),
            _ => Err("only one side has it".into()),
        }
        .map_err(|why| format!("the result: {why}"))
    }

    fn types(&mut self, ours: &Type, theirs: &Type) -> Outcome {
        self.shapes(&self.ours.shape(ours)?, &self.header.types.shape(theirs)?)
    }

    fn shapes(&mut self, ours: &Shape, theirs: &Shape) -> Outcome {
        match (ours, theirs) {
            (Shape::Integer { bytes: 4, .. }, Shape::Enum) => Ok(()),
            (Shape::Integer { bytes: 4, .. }, Shape::Integer { bytes: 4, .. })
                if self.claim.name == SIGN_MEANS_NOTHING =>
            {
                Ok(())
            }
            (Shape::Integer { bytes: 8, is_signed: false }, Shape::Pointer { to, .. }) => {
                match self.header.types.shape(to)? {
                    Shape::Void | Shape::Opaque | Shape::Integer { bytes: 1, .. } => Ok(()),
                    pointee => Err(format!("it is a number, and the header's points to {}", pointee.describe())),
                }
            }
            (Shape::Pointer { to, is_mutable }, Shape::Pointer { to: their_pointee, is_mutable: is_written }) => {
                if *is_written && !is_mutable && self.claim.name != ONLY_READ {
                    return Err("it is *const, and the driver may write there".into());
                }
                match (self.ours.shape(to)?, self.header.types.shape(their_pointee)?) {
                    (_, Shape::Void) | (Shape::Void, Shape::Opaque) => Ok(()),
                    (ours, theirs) => self.shapes(&ours, &theirs).map_err(|why| format!("behind the pointer, {why}")),
                }
            }
            (Shape::Struct(ours), Shape::Struct(theirs)) => {
                self.layouts(ours, theirs).map_err(|why| format!("in `{}`, {why}", ours.name))
            }
            _ => same("the type", ours.describe(), theirs.describe()),
        }
    }

    fn layouts(&mut self, ours: &Layout, theirs: &Layout) -> Outcome {
        let their_leaves = leaves(theirs, &mut BTreeSet::new());
        for leaf in
            leaves(ours, self.structs).iter().filter(|leaf| !leaf.name.split('.').any(|part| part.starts_with('_')))
        {
            let twin = their_leaves.iter().find(|twin| plain(&twin.name) == plain(&leaf.name));
            let twin = twin.ok_or_else(|| format!("`{}` is no field of `{}`", leaf.name, theirs.name))?;
            same(&format!("the offset of `{}`", leaf.name), leaf.offset, twin.offset)?;
            self.shapes(&leaf.shape, &twin.shape).map_err(|why| format!("`{}`: {why}", leaf.name))?;
        }
        let theirs_at_least = if self.claim.name == MAY_BE_SHORTER { ours.size } else { 0 };
        same("the size", ours.size, theirs.size.max(theirs_at_least))?;
        same("the alignment", ours.alignment, theirs.alignment)
    }
}

/// A name apart from its spelling: `src.memory_type` is `srcMemoryType`. CUDA has one plural where HIP has none.
fn plain(name: &str) -> String {
    name.replace(['_', '.'], "").to_lowercase().replace("handletypes", "handletype")
}

/// The fields of a struct and of the structs in it, which are noted in `seen`. Three numbers are `x`, `y` and `z`.
fn leaves(layout: &Layout, seen: &mut BTreeSet<String>) -> Vec<Field> {
    seen.insert(layout.name.clone());
    let mut all = Vec::new();
    for field in &layout.fields {
        let parts = match &field.shape {
            Shape::Struct(inner) => leaves(inner, seen),
            Shape::Array(element, 3) => {
                let axis = |(index, name): (usize, &str)| Field {
                    name: name.into(),
                    offset: index * element.size(),
                    shape: *element.clone(),
                };
                ["x", "y", "z"].into_iter().enumerate().map(axis).collect()
            }
            _ => {
                all.push(field.clone());
                continue;
            }
        };
        // bindgen names a union that has no name in C.
        let prefix = if field.name.starts_with("__bindgen_anon") { String::new() } else { format!("{}.", field.name) };
        all.extend(parts.into_iter().map(|part| Field {
            name: format!("{prefix}{}", part.name),
            offset: field.offset + part.offset,
            shape: part.shape,
        }));
    }
    all
}
