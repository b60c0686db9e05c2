//! What a Rust kernel's parameter is made of. rustc evaluates it, and the compiler reads it in the device pass's constants.

use crate::words;

/// A parameter as it is written, or a field of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    /// See [`words::PER_PARAM`].
    pub words: [u64; words::PER_PARAM],
    /// A hash of which types it has.
    pub identity: u64,
    /// How many [`crate::Param`]s carry it.
    pub leaves: usize,
    /// The most axes that a tensor in it has.
    pub rank: usize,
    /// Those of a [`words::GROUP`], in the order in which they are passed.
    pub members: &'static [Member],
}

/// A part of a parameter.
#[repr(C)]
pub struct Member {
    /// What follows the parameter's name to name it, such as `.bias`.
    pub suffix: &'static str,
    /// The type as written. If it is empty, the parameter's own stands for it.
    pub type_name: &'static str,
    pub description: Description,
}
