//! A tensor's elements in order.

use super::Tensor;
use crate::kernel::axes::for_each_axis;

/// All the elements of a [`Tensor`], with the last index changing fastest.
pub struct TensorIter<'a, T, const N: usize> {
    tensor: Tensor<'a, T, N>,
    /// Of the next element. When there is none, the first index is at its axis's end.
    index: [usize; N],
    /// Whether there is no element left, though the first index may not show it.
    is_done: bool,
}

impl<'a, T, const N: usize> Tensor<'a, T, N> {
    /// All the elements, with the last index changing fastest.
    pub fn iter(self) -> TensorIter<'a, T, N> {
        TensorIter { tensor: self, index: [0; N], is_done: N > 1 && self.is_empty() }
    }
}

impl<'a, T, const N: usize> IntoIterator for Tensor<'a, T, N> {
    type Item = &'a T;
    type IntoIter = TensorIter<'a, T, N>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T, const N: usize> Clone for TensorIter<'_, T, N> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'a, T, const N: usize> Iterator for TensorIter<'a, T, N> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        let sizes = self.tensor.axes.sizes;
        if self.is_done || N > 0 && self.index[0] >= sizes[0] {
            return None;
        }
        // SAFETY: the first index was checked. No other axis is empty, and its index starts again at its end.
        let element = unsafe { self.tensor.get_unchecked(self.index) };
        let mut carries = true;
        for_each_axis!(later in N => {
            let axis = N - 1 - later;
            self.index[axis] += usize::from(carries);
            carries = axis > 0 && self.index[axis] == sizes[axis];
            if carries {
                self.index[axis] = 0;
            }
        });
        self.is_done = N == 0;
        Some(element)
    }

    /// `skip` and `step_by` come here, so along one axis they cost nothing for what they pass over.
    fn nth(&mut self, skipped: usize) -> Option<&'a T> {
        if const { N == 1 } {
            self.index[0] = self.index[0].saturating_add(skipped);
        } else {
            for _ in 0..skipped {
                self.next()?;
            }
        }
        self.next()
    }
}
