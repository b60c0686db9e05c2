//! Which blocks of a launch run together.

use crate::Target;

/// New kinds go last: the order is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Cooperation {
    #[default]
    None,
    /// Those of each cluster of this size.
    Cluster([u32; 3]),
    /// All of them. The kernel's last parameter is the barrier's word: one `u64`, which starts as zero.
    Grid {
        /// Whether the barrier is inside a loop over an `Out`, so that a thread must not get several elements.
        meets_in_output_loop: bool,
    },
}

impl Cooperation {
    /// The most blocks in a cluster that every GPU with clusters takes.
    pub const MOST_IN_CLUSTER: usize = 8;

    #[inline]
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Grid { .. })
    }

    pub fn is_possible_on(self, target: Target) -> bool {
        match target {
            Target::Cpu(_) => true,
            Target::Nvptx(sm) if sm.number >= 90 => true,
            Target::Nvptx(_) | Target::Amdgpu(_) => !matches!(self, Self::Cluster(_)),
        }
    }
}
