//! The syntax of a PTX module.

mod lex;
mod parse;
mod types;

pub use parse::parse;
pub use types::{Class, Type};

use std::collections::HashMap;

#[derive(Default)]
pub struct Module<'a> {
    /// Times ten.
    pub version: u32,
    /// Such as `sm_90a`.
    pub target: &'a str,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    /// The shared memory of any block in the cluster.
    Cluster,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "shared::cluster" => Self::Cluster,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub size: u64,
    pub align: u64,
    pub external: bool,
    pub initial: Vec<Initial<'a>>,
}

/// One element of an initialiser.
pub enum Initial<'a> {
    Literal(Literal),
    /// A symbol's address plus `offset`, shifted right by `shift` bits.
    Address {
        name: &'a str,
        generic: bool,
        offset: u64,
        shift: u32,
    },
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    F32(u32),
    F64(u64),
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    pub is_defined: bool,
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    pub required_block: Option<[u32; 3]>,
    pub max_block: Option<[u32; 3]>,
    pub max_registers: Option<u32>,
    pub min_blocks: Option<u32>,
    pub clusters: Clusters,
    /// The scope around each `{ }` scope. Scope 0 is the body.
    pub parents: Vec<usize>,
    pub names: HashMap<(usize, &'a str), Declared<'a>>,
    pub body: Vec<Instruction<'a>>,
}

/// What a kernel says of its clusters.
#[derive(Clone, Copy, Default)]
pub struct Clusters {
    pub required: Option<[u32; 3]>,
    pub max_blocks: Option<u32>,
    /// It cannot be launched without.
    pub is_explicit: bool,
}

pub enum Declared<'a> {
    Register(Type),
    /// `%r<count>`.
    Registers(Type, u64),
    Variable(Variable<'a>),
    /// An index into the body.
    Label(usize),
    BranchTargets(Vec<&'a str>),
    Prototype,
}

pub struct Instruction<'a> {
    pub line: u32,
    pub scope: usize,
    /// The predicate, and the value at which it lets the instruction run.
    pub guard: Option<(&'a str, bool)>,
    /// With its modifiers.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub enum Operand<'a> {
    /// A register, or a symbol plus an offset.
    Name(&'a str, u64),
    Not(&'a str),
    Literal(Literal),
    /// `[operand]`.
    Address(Box<Operand<'a>>),
    /// `[map, {coordinates}]`.
    Tile(Box<Operand<'a>>, Vec<Operand<'a>>),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand<'a>>),
}
