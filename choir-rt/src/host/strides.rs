//! What sizes and strides say of the elements that they reach.

use super::{Error, Result};
use choir_abi::MAX_RANK;

/// How many elements lie from the first that is reached to the last. It saturates.
pub(super) fn reach(sizes: &[u64], strides: &[u64]) -> u64 {
    if sizes.contains(&0) {
        return 0;
    }
    let steps = sizes.iter().zip(strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
    steps.fold(1, u64::saturating_add)
}

/// Whether each axis steps past all that the axes of smaller strides reach. Then no two indices give one element.
///
/// It holds for all that slicing and permuting make of a dense array. There are at most [`MAX_RANK`] axes.
pub(super) fn are_nested(sizes: &[u64], strides: &[u64]) -> bool {
    if sizes.contains(&0) {
        return true;
    }
    let mut axes = [(0, 0); MAX_RANK];
    let axes = &mut axes[..sizes.len()];
    axes.iter_mut().zip(strides.iter().zip(sizes)).for_each(|(axis, (&stride, &size))| *axis = (stride, size));
    axes.sort_unstable();
    let widen = |reached: u64, &(stride, size): &(u64, u64)| {
        (stride >= reached).then(|| (size - 1).saturating_mul(stride).saturating_add(reached))
    };
    axes.iter().filter(|(_, size)| *size > 1).try_fold(1, widen).is_some()
}

/// The memory that a shape lies in.
pub(super) struct Footprint {
    /// As [`reach`].
    pub reach: usize,
    /// Whether some element within the reach has no index.
    pub has_gaps: bool,
}

impl Footprint {
    pub fn of(shape: &[usize], strides: &[usize]) -> Self {
        if shape.contains(&0) {
            return Self { reach: 0, has_gaps: false };
        }
        let mut axes: Vec<_> = strides.iter().zip(shape).filter(|&(_, &size)| size > 1).collect();
        axes.sort_unstable();
        axes.into_iter().fold(Self { reach: 1, has_gaps: false }, |inner, (&stride, &size)| Self {
            reach: (size - 1).saturating_mul(stride).saturating_add(inner.reach),
            has_gaps: inner.has_gaps || stride > inner.reach,
        })
    }
}

pub(super) fn row_major(shape: &[usize]) -> Vec<usize> {
    let stride = |axis: usize| shape[axis + 1..].iter().copied().fold(1, usize::saturating_mul);
    (0..shape.len()).map(stride).collect()
}

/// Another library's strides, unless an axis runs backwards. One that leads to no element may be anything.
pub(super) fn forwards(shape: &[usize], strides: &[isize]) -> Result<Vec<usize>> {
    let forward = |(axis, &stride): (usize, &isize)| match usize::try_from(stride) {
        Ok(stride) => Ok(stride),
        Err(_) if shape[axis] == 1 || shape.contains(&0) => Ok(0),
        Err(_) => Err(Error::invalid(format_args!(
            "axis {axis} of the array runs backwards, with the stride {stride}; reverse it again, or pass a copy"
        ))),
    };
    strides.iter().enumerate().map(forward).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn nested_axes_never_share_an_element() {
        let triples = |end: u64| (0..end.pow(3)).map(move |all| [all % end, all / end % end, all / end / end]);
        for (sizes, strides) in triples(4).flat_map(|sizes| triples(7).map(move |strides| (sizes, strides))) {
            let indices = triples(3).filter(|index| (0..3).all(|axis| index[axis] < sizes[axis]));
            let offsets: HashSet<u64> =
                indices.map(|index| (0..3).map(|axis| index[axis] * strides[axis]).sum()).collect();
            assert_eq!(reach(&sizes, &strides), offsets.iter().max().map_or(0, |last| last + 1));
            let footprint = Footprint::of(&sizes.map(|it| it as usize), &strides.map(|it| it as usize));
            assert_eq!(footprint.reach as u64, reach(&sizes, &strides));
            assert_eq!(footprint.has_gaps, offsets.len() < footprint.reach, "{sizes:?} {strides:?}");
            let are_apart = offsets.len() as u64 == sizes.iter().product();
            assert!(are_apart || !are_nested(&sizes, &strides), "{sizes:?} {strides:?}");
        }
        assert!(are_nested(&[3, 1, 2], &[1, 0, 5]) && are_nested(&[2, 3], &[6, 2]));
    }
}
