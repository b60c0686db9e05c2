//! Tests a launch against the condition of a kernel's fast entry.

use choir_abi::{Condition, CpuDims, Kernel};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

/// Most launches of a kernel have the sizes of the one before, so the last answer is kept.
#[derive(Default)]
pub(crate) struct LastVerdict {
    last: Mutex<Verdict>,
    has_explained: AtomicBool,
}

#[derive(Default)]
struct Verdict {
    /// The condition's numbers, which start with its inputs. There are none before the first launch.
    numbers: Vec<i64>,
    holds: bool,
}

/// What keeps a launch from the fast entry.
pub(crate) enum Obstacle<'a> {
    Shape,
    Memory,
    /// With the packed block.
    Condition(&'a Condition, &'a mut [MaybeUninit<u8>], &'a CpuDims),
}

impl LastVerdict {
    /// `arguments` is the packed block. Each call is for the same condition.
    #[inline]
    pub fn holds(&self, condition: &Condition, arguments: &mut [MaybeUninit<u8>], dims: &CpuDims) -> bool {
        if condition.tests.is_empty() {
            return true;
        }
        let arguments = freeze(arguments);
        let Ok(mut last) = self.last.try_lock() else { return condition.holds(arguments, dims) };
        let mut inputs = condition.inputs.iter().map(|input| input.read(arguments, dims));
        let repeats = !last.numbers.is_empty() && inputs.clone().zip(&last.numbers).all(|(new, &old)| new == Some(old));
        if !repeats {
            let Verdict { numbers, holds } = &mut *last;
            numbers.clear();
            if inputs.try_for_each(|input| input.map(|number| numbers.push(number))).is_none() {
                numbers.clear();
                return false;
            }
            *holds = condition.holds_for(numbers);
        }
        last.holds
    }

    /// Says why a launch takes the general entry, if the user has asked, and only once.
    #[cold]
    pub fn explain(&self, kernel: &Kernel<'_>, obstacle: Obstacle<'_>) {
        static IS_ASKED: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("CHOIR_EXPLAIN").is_some_and(|it| it != "0"));
        if !*IS_ASKED || self.has_explained.swap(true, Ordering::Relaxed) {
            return;
        }
        let reason = match obstacle {
            Obstacle::Shape => {
                "it lacks its output's usual grid and block, a view is not aligned to 16 bytes, or the last stride of a \
                 tensor is not 1".into()
            }
            Obstacle::Memory => "it updates memory that is not the device's own".into(),
            Obstacle::Condition(condition, arguments, dims) => {
                condition.objection(&kernel.params, freeze(arguments), dims).unwrap_or_default()
            }
        };
        eprintln!("choir: a launch of `{}` keeps its checks, since {reason}", kernel.name);
    }
}

/// Gives the bytes that nothing wrote, such as a value's padding, some fixed content.
#[inline]
fn freeze(bytes: &mut [MaybeUninit<u8>]) -> &[u8] {
    // SAFETY: the assembly may write the bytes, so what it leaves in them counts as written.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) bytes.as_mut_ptr(), options(nostack, preserves_flags));
        bytes.assume_init_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_abi::condition::{Input, Sum, Test};

    #[test]
    fn an_answer_is_kept_only_for_the_same_inputs() {
        let grid_fits = Condition {
            inputs: vec![Input::Argument { offset: 0, size: 8, is_signed: false }, Input::Grid(0)],
            derived: Vec::new(),
            tests: vec![Test::AtLeastZero(Sum { constant: 0, terms: vec![(1, 0), (-1, 1)] })],
        };
        let last = LastVerdict::default();
        for (length, blocks) in [(4, 4), (4, 4), (4, 5), (4, 5), (5, 5), (u64::MAX, 5), (5, 5), (4, 5)] {
            let dims = CpuDims { grid: [blocks, 1, 1], block: [1; 3] };
            let holds = last.holds(&grid_fits, &mut length.to_ne_bytes().map(MaybeUninit::new), &dims);
            assert_eq!(holds, length == u64::from(blocks), "{length} and {blocks}");
        }
    }
}
