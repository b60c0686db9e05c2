//! The types that an MLIR kernel can take.

use crate::{Param, ParamKind};

/// A kind of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Scalar {
    Bool,
    /// A signed or signless integer of so many bytes.
    Signed(u8),
    /// An unsigned integer of so many bytes, or the bits of an 8-bit float.
    Unsigned(u8),
    Index,
    F16,
    Bf16,
    F32,
    F64,
    /// A device address.
    Pointer,
}

impl Scalar {
    /// Whether it is a float.
    pub fn is_real(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Its size in bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes.into(),
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::Index | Self::F64 | Self::Pointer => 8,
        }
    }
}

/// A value, or one element of a memref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Element {
    Scalar(Scalar),
    Complex(Scalar),
    /// A vector of so many lanes, padded to a power of two as LLVM stores it.
    Vector(Scalar, u32),
}

impl Element {
    /// The kind of its numbers, and how many it has room for.
    pub fn lanes(self) -> (Scalar, u64) {
        match self {
            Self::Scalar(scalar) => (scalar, 1),
            Self::Complex(scalar) => (scalar, 2),
            Self::Vector(scalar, lanes) => (scalar, lanes.into()),
        }
    }

    /// Its size in bytes.
    pub fn size(self) -> u64 {
        let (scalar, lanes) = self.lanes();
        scalar.size() * lanes
    }
}

/// What a memref's type fixes. `None` stands for `?`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    pub offset: Option<i64>,
    pub sizes: Vec<Option<i64>>,
    /// `None` for the default layout, where the strides follow from the sizes.
    pub strides: Option<Vec<Option<i64>>>,
}

/// The strides of a dense array whose last index varies fastest.
pub fn row_major(sizes: &[u64]) -> Vec<u64> {
    let product = |inner: &[u64]| inner.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
    (1..=sizes.len()).map(|next| product(&sizes[next..])).collect()
}

impl Layout {
    /// The offset, the sizes and any explicit strides: the order of MLIR's descriptor. Each `None` takes an argument.
    pub fn fields(&self) -> impl Iterator<Item = Option<i64>> + '_ {
        [self.offset].into_iter().chain(self.sizes.iter().chain(self.strides.iter().flatten()).copied())
    }

    /// The arguments that follow the address, given every number of the descriptor in order.
    pub fn words(&self, descriptor: impl IntoIterator<Item = u64>) -> Vec<u64> {
        self.fields().zip(descriptor).filter_map(|(fixed, value)| fixed.is_none().then_some(value)).collect()
    }

    /// The arguments that follow the address of a view of `length` elements, or why the view does not have this type.
    pub fn bind(&self, sizes: &[u64], strides: &[u64], length: u64) -> Result<Vec<u64>, String> {
        let agrees = |fixed: &Option<i64>, value: &u64| fixed.is_none_or(|fixed| fixed as u64 == *value);
        if sizes.len() != self.sizes.len() || !self.sizes.iter().zip(sizes).all(|(fixed, size)| agrees(fixed, size)) {
            return Err(format!("its shape is {sizes:?}"));
        }
        let dense = || row_major(sizes).into_iter().map(|stride| Some(stride as i64)).collect();
        let wanted = self.strides.clone().unwrap_or_else(dense);
        let empty = sizes.contains(&0);
        // A stride that is never multiplied by anything but zero cannot be wrong.
        if !empty && (0..sizes.len()).any(|dim| sizes[dim] > 1 && !agrees(&wanted[dim], &strides[dim])) {
            return Err(format!("its strides are {strides:?}"));
        }
        let offset = self.offset.unwrap_or(0) as u64;
        let reach = |end: u64, (size, stride): (&u64, &u64)| end.saturating_add((size - 1).saturating_mul(*stride));
        let needed = if empty { 0 } else { sizes.iter().zip(strides).fold(offset.saturating_add(1), reach) };
        if needed > length {
            return Err(format!("it has {length} elements, and the offset and strides reach {needed}"));
        }
        Ok(self.words([offset].iter().chain(sizes).chain(strides).copied()))
    }
}

/// How the type of a `.pto` kernel's pointer starts. It is passed as a memref of one dimension.
pub const POINTER_PREFIX: &str = "!pto.ptr<";

/// The type of one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Type {
    /// As MLIR prints it.
    pub text: String,
    pub element: Element,
    /// `None` for a value.
    pub layout: Option<Layout>,
    pub writes: bool,
}

impl Type {
    /// The sizes with which a dense array is passed. A pointer takes an array of any shape as one row.
    pub fn sizes_of(&self, array: &[u64]) -> Vec<u64> {
        let count = array.iter().copied().fold(1, u64::saturating_mul);
        if self.text.starts_with(POINTER_PREFIX) { vec![count] } else { array.into() }
    }

    /// How it is passed as parameter `index`.
    pub fn param(&self, index: usize) -> Param {
        let kind = self.layout.as_ref().map_or(ParamKind::Value, |layout| ParamKind::MemRef {
            words: layout.fields().filter(Option::is_none).count() as u8,
            writes: self.writes,
        });
        let (size, align) = (self.element.size(), self.element.lanes().0.size());
        Param { name: format!("arg{index}"), type_name: self.text.clone(), kind, size, align, overwrites: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_must_agree_with_what_the_type_fixes() {
        let dense = Layout { offset: Some(0), sizes: vec![None, Some(5)], strides: None };
        assert_eq!(dense.bind(&[3, 5], &[5, 1], 15), Ok(vec![3]));
        assert_eq!(dense.bind(&[1, 5], &[99, 1], 5), Ok(vec![1]));
        assert_eq!(dense.bind(&[0, 5], &[5, 1], 0), Ok(vec![0]));
        assert_eq!(dense.bind(&[5, 3], &[3, 1], 15), Err("its shape is [5, 3]".into()));
        assert_eq!(dense.bind(&[3, 5], &[8, 1], 24), Err("its strides are [8, 1]".into()));

        let strided = Layout { offset: None, sizes: vec![None, Some(5)], strides: Some(vec![None, Some(1)]) };
        assert_eq!(strided.bind(&[3, 5], &[8, 1], 21), Ok(vec![0, 3, 8]));
        assert!(Layout { offset: Some(1), ..strided }.bind(&[3, 5], &[8, 1], 21).is_err());
    }
}
