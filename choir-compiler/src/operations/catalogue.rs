//! The device operations, lowered ahead of time for every target. `./x operations` writes `catalogue.bin` and `wide.bin`.
//!
//! They are kept as bitcode, which later LLVMs read; their text may change from one LLVM to the next.

use super::Requirement;
use crate::{Error, Result};
use choir_abi::{Envelope, Target};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

const ENVELOPE: Envelope = Envelope { magic: *b"choirops", version: 1 };

#[derive(Default, Serialize, Deserialize)]
pub struct Catalogue {
    /// Each operation that not all targets have: what it needs, and the name that users know it by.
    pub requirements: BTreeMap<String, (Requirement, String)>,
    pub parts: Vec<Part>,
}

/// Operations whose code is the same on all of `targets`.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub targets: Vec<Target>,
    pub symbols: BTreeSet<String>,
    #[serde(with = "serde_bytes")]
    deflated: Vec<u8>,
    #[serde(skip)]
    bitcode: OnceLock<Result<Vec<u8>>>,
}

impl Catalogue {
    /// The one that this crate was built with.
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Catalogue> = LazyLock::new(|| {
            let payload = ENVELOPE.open(include_bytes!("catalogue.bin"));
            payload.and_then(|payload| payload.decode()).expect("`./x operations` wrote this file")
        });
        &SHIPPED
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(self)
    }

    pub fn parts_for(&self, target: Target) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.targets.contains(&target))
    }
}

impl Part {
    /// The CPU's operations that are different for a checked kernel with warps of 64.
    pub fn shipped_wide() -> &'static Self {
        static SHIPPED: LazyLock<Part> = LazyLock::new(|| {
            let payload = ENVELOPE.open(include_bytes!("wide.bin"));
            payload.and_then(|payload| payload.decode()).expect("`./x operations` wrote this file")
        });
        &SHIPPED
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(self)
    }

    pub fn new(targets: Vec<Target>, symbols: BTreeSet<String>, bitcode: &[u8]) -> Self {
        let deflated = miniz_oxide::deflate::compress_to_vec(bitcode, 9);
        Self { targets, symbols, deflated, bitcode: OnceLock::new() }
    }

    pub fn bitcode(&self) -> Result<&[u8]> {
        let inflate = || miniz_oxide::inflate::decompress_to_vec(&self.deflated).map_err(Error::internal);
        self.bitcode.get_or_init(inflate).as_deref().map_err(Error::clone)
    }
}
