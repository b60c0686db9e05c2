//! What the host does when a user launches an MLIR kernel or function.
//!
//! A `func.func` becomes several launches whose grids depend on its arguments. A built program has no compiler, so
//! that arithmetic is stored as [`Step`]s, which name each other by position.

use super::Type;
use crate::envelope::stored_as_bytes;

/// Something in an MLIR file that can be launched by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Interface {
    pub name: String,
    pub params: Vec<Type>,
    pub steps: Vec<Step>,
    pub checks: Vec<Check>,
    pub temporaries: Vec<Temporary>,
    pub launches: Vec<Launch>,
    /// Whether the caller may set the grid and the block: true of a `gpu.func`.
    pub configurable: bool,
    /// For each result of a function on tensors, the steps that give its sizes. The last parameters receive them.
    pub results: Vec<Vec<usize>>,
}

impl Interface {
    /// The parameters that receive no result.
    pub fn inputs(&self) -> &[Type] {
        &self.params[..self.params.len() - self.results.len()]
    }

    /// The sizes of each result. `input` is as for [`evaluate`], and is asked only about [`Self::inputs`].
    pub fn result_sizes(&self, input: impl Fn(usize, Option<usize>) -> i64) -> Result<Vec<Vec<u64>>, String> {
        let needed = self.results.iter().flatten().max().map_or(0, |last| last + 1);
        let values = evaluate(&self.steps[..needed], input).ok_or("the size of a result has a division by zero")?;
        let sizes_of = |(index, steps): (usize, &Vec<usize>)| {
            let sizes: Vec<i64> = steps.iter().map(|step| values[*step]).collect();
            let natural: Result<_, _> = sizes.iter().map(|size| u64::try_from(*size)).collect();
            natural.map_err(|_| format!("these inputs would give result {index} the shape {sizes:?}"))
        };
        self.results.iter().enumerate().map(sizes_of).collect()
    }
}

/// One number, sign-extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Step {
    Constant(i64),
    /// An integer parameter.
    Value(usize),
    Size {
        param: usize,
        dim: usize,
    },
    Binary(Binary, usize, usize),
    Select {
        condition: usize,
        then: usize,
        otherwise: usize,
    },
    /// An operation with one operand ignores the second.
    Float(Float, usize, usize),
}

/// Arithmetic on floats. A float is the bits of an `f64`, unless it is said to be an `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    FromInteger,
    ToInteger,
    FromF32,
    ToF32,
    Floor,
    Ceil,
}

/// The operations of `arith` on 64-bit integers, under their names there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Binary {
    Add,
    Sub,
    Mul,
    DivS,
    DivU,
    RemS,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    ShrS,
    ShrU,
    Eq,
    LtS,
    LtU,
}

/// A step that must not be zero.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Check {
    pub condition: usize,
    pub message: String,
}

/// A dense buffer that lives for one call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Temporary {
    pub element_size: u64,
    pub sizes: Vec<usize>,
    /// If not, it starts with whatever an earlier one left in its memory.
    pub is_zeroed: bool,
}

/// One launch of the kernel at the same position in the interface's list of images.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Launch {
    pub arguments: Vec<(Operand, Type)>,
    pub shape: Shape,
}

/// The steps that size a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Shape {
    pub grid: Option<[usize; 3]>,
    pub block: Option<[usize; 3]>,
    pub shared_bytes: Option<usize>,
}

/// Where a kernel's argument comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Operand {
    Param(usize),
    Temporary(usize),
    Step(usize),
    /// A dense constant of a static shape, at this byte of the file's weights.
    Weight(usize),
}

stored_as_bytes!(Interface);

/// Each step's value, or `None` after a division by zero. `input` gives a parameter's value, or one of its sizes.
pub fn evaluate(steps: &[Step], input: impl Fn(usize, Option<usize>) -> i64) -> Option<Vec<i64>> {
    let mut values: Vec<i64> = Vec::with_capacity(steps.len());
    for step in steps {
        values.push(match *step {
            Step::Constant(value) => value,
            Step::Value(param) => input(param, None),
            Step::Size { param, dim } => input(param, Some(dim)),
            Step::Binary(operation, left, right) => operation.apply(values[left], values[right])?,
            Step::Float(operation, left, right) => operation.apply(values[left], values[right]),
            Step::Select { condition, then, otherwise } => {
                values[if values[condition] != 0 { then } else { otherwise }]
            }
        });
    }
    Some(values)
}

fn float(bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

fn bits(float: f64) -> i64 {
    float.to_bits() as i64
}

impl Float {
    fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => bits(float(a) + float(b)),
            Self::Sub => bits(float(a) - float(b)),
            Self::Mul => bits(float(a) * float(b)),
            Self::Div => bits(float(a) / float(b)),
            Self::FromInteger => bits(a as f64),
            Self::ToInteger => float(a) as i64,
            Self::FromF32 => bits(f32::from_bits(a as u32).into()),
            Self::ToF32 => (float(a) as f32).to_bits().into(),
            Self::Floor => bits(float(a).floor()),
            Self::Ceil => bits(float(a).ceil()),
        }
    }
}

impl Binary {
    /// `None` for a division by zero, or one that overflows.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::DivS => a.checked_div(b)?,
            Self::DivU => (a as u64).checked_div(b as u64)? as i64,
            Self::RemS => a.checked_rem(b)?,
            Self::RemU => (a as u64).checked_rem(b as u64)? as i64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b as u32),
            Self::ShrS => a.wrapping_shr(b as u32),
            Self::ShrU => (a as u64).wrapping_shr(b as u32) as i64,
            Self::Eq => (a == b).into(),
            Self::LtS => (a < b).into(),
            Self::LtU => ((a as u64) < b as u64).into(),
        })
    }
}
