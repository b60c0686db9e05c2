//! What the checker's passes tell the runtime of a kernel, and the state that the two keep while it runs.

mod watch;

pub use watch::*;

use crate::mlir::Layout;

/// The text of the types that checked code works on. The compiler builds its support library with it.
pub const WATCH_SOURCE: &str = include_str!("watch.rs");

/// The variable that turns the checker on.
pub const VARIABLE: &str = "CHOIR_CHECK";

/// How a kernel is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Mode {
    /// Whether a warp has 64 lanes.
    pub is_wide: bool,
    /// Whether it also reports what is harmless on today's GPUs.
    pub is_strict: bool,
}

impl Mode {
    /// Reads a value of [`VARIABLE`]. `None` is off.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        if matches!(text.trim(), "" | "0") {
            return Ok(None);
        }
        let mut mode = Self::default();
        for word in text.split(',').map(str::trim) {
            match word {
                "1" => {}
                "warp64" => mode.is_wide = true,
                "strict" => mode.is_strict = true,
                _ => return Err(format!("`{text}` is not 0, 1, `warp64`, `strict` or `warp64,strict`")),
            }
        }
        Ok(Some(mode))
    }

    pub fn warp_size(self) -> u32 {
        if self.is_wide { 64 } else { 32 }
    }
}

/// What a checked entry needs of the runtime. Its objects are numbered: the parameters, and then the shared arrays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Checked {
    pub mode: Mode,
    /// For each parameter of an MLIR kernel.
    pub layouts: Vec<Option<Layout>>,
    /// For each object.
    pub usages: Vec<Usage>,
    /// In the order of their offsets.
    pub shared: Vec<SharedArray>,
    pub shared_alignment: u64,
    /// The bits of a stamp that its kind and its site take.
    pub thread_shift: u32,
    pub synchronisation: Synchronisation,
}

/// All that a kernel's code may do to one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Usage {
    /// Every access is of whole, aligned cells of `1 << shift` bytes.
    pub shift: u8,
    /// A bit for each [`kind`].
    pub kinds: u8,
}

impl Usage {
    pub const NONE: Self = Self { shift: 4, kinds: 0 };

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { shift: self.shift.min(other.shift), kinds: self.kinds | other.kinds }
    }

    pub fn kinds(self) -> impl Iterator<Item = u32> + Clone {
        (0..kind::COUNT).filter(move |kind| self.kinds >> kind & 1 != 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct SharedArray {
    /// From [`Header::shared`].
    pub offset: u64,
    /// `None` for the memory that is sized at launch, which is last.
    pub bytes: Option<u64>,
    /// Where it is declared, or zero.
    pub site: u32,
}

/// The ways in which a kernel's code may order its threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Synchronisation {
    pub barriers: bool,
    pub warp_operations: bool,
    /// Of only some of a warp's lanes.
    pub partial_syncs: bool,
    pub fences: bool,
    pub block_fences: bool,
    /// The barrier of a grid or a cluster.
    pub meetings: bool,
}

impl Synchronisation {
    /// Whether one thread's time can move on without the others'.
    pub fn is_by_threads(self) -> bool {
        self.warp_operations || self.fences || self.meetings
    }

    pub fn is_none(self) -> bool {
        !self.barriers && !self.is_by_threads()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_is_a_list_of_words() {
        assert_eq!(Mode::parse("0"), Ok(None));
        assert_eq!(Mode::parse("1"), Ok(Some(Mode::default())));
        assert_eq!(Mode::parse("strict, warp64"), Ok(Some(Mode { is_wide: true, is_strict: true })));
        assert!(Mode::parse("64").unwrap_err().contains("`warp64`"));
    }
}
