//! An interface as format 1 stored it. The types that it still shares with the present one have only gained variants.

use super::{Check, Interface, Launch, Step, Temporary, Type};

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
pub struct InterfaceV1 {
    name: String,
    params: Vec<Type>,
    steps: Vec<Step>,
    checks: Vec<Check>,
    temporaries: Vec<TemporaryV1>,
    launches: Vec<Launch>,
    configurable: bool,
}

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
struct TemporaryV1 {
    element_size: u64,
    sizes: Vec<usize>,
}

impl From<InterfaceV1> for Interface {
    fn from(InterfaceV1 { name, params, steps, checks, temporaries, launches, configurable }: InterfaceV1) -> Self {
        let zeroed = |TemporaryV1 { element_size, sizes }| Temporary { element_size, sizes, is_zeroed: true };
        let temporaries = temporaries.into_iter().map(zeroed).collect();
        Self { name, params, steps, checks, temporaries, launches, configurable, results: Vec::new() }
    }
}
