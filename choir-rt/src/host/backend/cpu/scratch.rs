//! The memory that a block has for its shared arrays and its threads' state.

/// It is the spare room of an empty vector. Nothing is written to it here, so the pages that a block does not use cost nothing.
#[derive(Default)]
pub(super) struct Scratch(Vec<Line>);

#[repr(align(128))]
struct Line {
    _bytes: [u8; Scratch::ALIGNMENT],
}

impl Scratch {
    pub const EMPTY: Self = Self(Vec::new());
    pub const ALIGNMENT: usize = 128;

    /// Tells whether there was room.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        self.0.try_reserve_exact(bytes.div_ceil(size_of::<Line>())).is_ok()
    }

    /// Its address. It has at least `bytes`.
    #[inline]
    pub fn start(&mut self, bytes: usize) -> *mut u8 {
        assert!(self.0.capacity() * size_of::<Line>() >= bytes);
        self.0.as_mut_ptr().cast()
    }
}
