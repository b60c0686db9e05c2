//! What each kind of core does, as nested statements over numbered values.

use super::{Conversion, Core, Generation, Id, Pipe, Requirement, Split, Tile};
use crate::envelope::stored_as_bytes;
use crate::mlir::{Binary, Scalar};

/// The device that runs programs.
pub const MODEL: &str = "ascend-sim";

/// The largest M, K or N of a matrix product.
pub const LARGEST_PRODUCT: u64 = 4095;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Program {
    pub generation: Generation,
    pub params: Vec<Parameter>,
    pub cube: Function,
    /// Both vector cores run it.
    pub vector: Function,
}

stored_as_bytes!(Program);

impl Program {
    pub fn function(&self, core: Core) -> &Function {
        if core == Core::Cube { &self.cube } else { &self.vector }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Parameter {
    Value(Scalar),
    Pointer { element: Scalar, writes: bool },
}

/// Actions name tiles and pipes by their positions here.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Function {
    /// Every [`Id`] is less.
    pub values: usize,
    pub tiles: Vec<Tile>,
    pub pipes: Vec<Pipe>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Statement {
    /// An index into [`crate::Kernel::sites`].
    pub site: usize,
    pub action: Action,
}

/// New kinds go last, here and below: the order is part of the stored format.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Action {
    Define(Id, Expression),
    /// Starts a number that [`Action::Assign`] can change.
    Declare {
        id: Id,
        is_real: bool,
    },
    Assign {
        to: Id,
        from: Id,
    },
    If {
        condition: Id,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    For {
        counter: Id,
        start: Id,
        end: Id,
        step: Id,
        body: Vec<Statement>,
    },
    /// Starts a tile. One with no address gets its memory from a pop.
    Place {
        tile: usize,
        address: Option<Id>,
        valid: [Option<Id>; 2],
    },
    SetValid {
        tile: usize,
        valid: [Id; 2],
    },
    /// Starts a pipe, given its ring in global memory and the consumer's address in each direction.
    Open {
        pipe: usize,
        global: Option<Id>,
        local: [Option<Id>; 2],
    },
    Push {
        pipe: usize,
        tile: usize,
        split: Split,
    },
    Pop {
        pipe: usize,
        tile: usize,
        split: Split,
    },
    Free {
        pipe: usize,
        split: Split,
    },
    Load {
        tile: usize,
        window: Id,
    },
    Store {
        tile: usize,
        window: Id,
    },
    Compute {
        operation: Operation,
        inputs: Vec<usize>,
        number: Option<Id>,
        out: usize,
    },
    Print(usize),
    /// What the next statement needs on a chip, where the compiler could not tell.
    Require(Requirement),
    /// Fills `out` from the part of a larger tile that starts at this row and column.
    Extract {
        from: usize,
        origin: [Id; 2],
        out: usize,
    },
    /// Defines a number as an element in global memory.
    Read {
        id: Id,
        pointer: Id,
        index: Id,
        element: Scalar,
    },
    /// Tells the core the address through which pipes signal on A2/A3.
    SetSignals(Id),
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Expression {
    Parameter(usize),
    Integer(i64),
    Real(f32),
    Query(Query),
    Binary(Binary, Id, Id),
    RealBinary(Combine, Id, Id),
    ToReal(Id),
    Select {
        condition: Id,
        then: Id,
        otherwise: Id,
    },
    Offset {
        pointer: Id,
        elements: Id,
    },
    /// Its last dimension is a tile's columns, and all the others together are its rows.
    Window {
        pointer: Id,
        element: Scalar,
        dimensions: Vec<Dimension>,
        is_column_major: bool,
    },
}

/// One dimension of a view, and the part of it that a window shows. All count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Dimension<T = Id> {
    pub extent: T,
    pub stride: T,
    pub offset: T,
    pub size: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Query {
    Block,
    Blocks,
    SubBlock,
    SubBlocks,
}

/// What makes one tile of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Operation {
    Move,
    /// As [`Conversion::DEFAULT`] says.
    Convert,
    Fill,
    /// Repeats the first row.
    RepeatRow,
    /// Repeats the first column.
    RepeatColumn,
    /// Of `left` and `right`, after an accumulator if it adds to one.
    Product {
        adds: bool,
    },
    Unary(Unary),
    Binary(Combine),
    WithNumber(Combine),
    /// Of each row, into the first column. A second input is scratch.
    Reduce(Combine),
    ConvertBy(Conversion),
}

impl Operation {
    /// How it converts, if it is a conversion.
    pub fn conversion(self) -> Option<Conversion> {
        match self {
            Self::Convert => Some(Conversion::DEFAULT),
            Self::ConvertBy(conversion) => Some(conversion),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Unary {
    Relu,
    Neg,
    Abs,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
    Recip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Combine {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
}
