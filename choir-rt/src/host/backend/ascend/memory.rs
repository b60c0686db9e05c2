//! The memories that one block can reach, and rectangles of elements in them.

use choir_abi::ascend::{Generation, Space};

/// What local memory holds until it is written. As any float it is a NaN, so a result shows that it was read.
pub(super) const UNWRITTEN: u8 = 0xff;

/// A launch's argument in global memory.
pub(super) struct GlobalBuffer {
    start: *mut u8,
    bytes: u64,
    writes: bool,
}

impl GlobalBuffer {
    pub const NONE: Self = Self { start: std::ptr::null_mut(), bytes: 0, writes: false };

    /// # Safety
    /// While it lives, these bytes can be read, and written if `writes`, with no race.
    pub unsafe fn new(address: u64, bytes: u64, writes: bool) -> Self {
        Self { start: std::ptr::with_exposed_provenance_mut(address as usize), bytes, writes }
    }
}

/// A memory with addresses of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bank {
    /// The buffer of this parameter.
    Global(usize),
    /// A local memory, and the sub-block that has it.
    Local(Space, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub bank: Bank,
    pub byte: i64,
}

impl Address {
    pub fn plus(self, bytes: i64) -> Self {
        Self { byte: self.byte.wrapping_add(bytes), ..self }
    }
}

/// Rows of elements. Its offsets are unchecked until it is read or written.
pub(super) struct Area {
    pub bank: Bank,
    /// Where each row starts.
    pub rows: Vec<i64>,
    pub columns: u64,
    /// Bytes from one element of a row to the next.
    pub stride: i64,
    /// Bytes in an element.
    pub width: u64,
}

impl Area {
    /// The first `shape` of a row-major array that has `pitch` elements in a row.
    pub fn dense(start: Address, pitch: u64, shape: [u64; 2], width: u64) -> Self {
        let rows = (0..shape[0]).map(|row| start.plus((row * pitch * width) as i64).byte).collect();
        Self { bank: start.bank, rows, columns: shape[1], stride: width as i64, width }
    }

    /// The part that starts at `origin`, and has at most the extents `most`.
    pub fn part(&self, origin: [u64; 2], most: [u64; 2]) -> Self {
        let starts = self.rows.iter().skip(origin[0] as usize).take(most[0] as usize);
        let rows = starts.map(|row| row + origin[1] as i64 * self.stride).collect();
        Self { rows, columns: self.columns.saturating_sub(origin[1]).min(most[1]), ..*self }
    }

    pub fn shape(&self) -> [u64; 2] {
        [self.rows.len() as u64, self.columns]
    }

    /// The start and the length of each run of adjacent bytes, in the order of the elements.
    fn runs(&self) -> impl Iterator<Item = (i64, usize)> {
        let is_dense = self.stride == self.width as i64 && self.columns > 0;
        let (count, length) = if is_dense { (1, self.columns * self.width) } else { (self.columns, self.width) };
        let run = move |row: i64, index: i64| (row.wrapping_add(index.wrapping_mul(self.stride)), length as usize);
        self.rows.iter().flat_map(move |row| (0..count as i64).map(move |index| run(*row, index)))
    }
}

pub(super) struct Memories<'a> {
    generation: Generation,
    global: &'a [GlobalBuffer],
    /// Each grows to the highest address that is used.
    local: [[Vec<u8>; Space::ALL.len()]; 2],
}

impl<'a> Memories<'a> {
    pub fn new(generation: Generation, global: &'a [GlobalBuffer]) -> Self {
        Self { generation, global, local: Default::default() }
    }

    /// The bytes of its elements, row after row.
    pub fn read(&mut self, area: &Area) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for (start, length) in area.runs() {
            let from = self.locate(area.bank, start, length)?;
            // SAFETY: `locate` has checked the range, and nothing writes it while the slice lives.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(from, length) });
        }
        Ok(bytes)
    }

    /// The opposite of [`Self::read`].
    pub fn write(&mut self, area: &Area, mut bytes: &[u8]) -> Result<(), String> {
        if let Bank::Global(param) = area.bank
            && !self.global[param].writes
        {
            return Err(format!("this writes argument {param}, which is read-only"));
        }
        for (start, length) in area.runs() {
            let (to, run) = (self.locate(area.bank, start, length)?, &bytes[..length]);
            // SAFETY: `locate` has checked the range, which may be written, and `run` is the caller's own copy.
            unsafe { to.copy_from_nonoverlapping(run.as_ptr(), length) };
            bytes = &bytes[length..];
        }
        Ok(())
    }

    pub fn copy(&mut self, from: &Area, to: &Area) -> Result<(), String> {
        self.read(from).and_then(|bytes| self.write(to, &bytes))
    }

    /// A pointer to `length` bytes, which is valid until the next call.
    fn locate(&mut self, bank: Bank, start: i64, length: usize) -> Result<*mut u8, String> {
        let size = match bank {
            Bank::Global(param) => self.global[param].bytes,
            Bank::Local(space, _) => space.capacity(self.generation),
        };
        let end = i128::from(start) + length as i128;
        if start < 0 || end > i128::from(size) {
            let name = match bank {
                Bank::Global(param) => format!("argument {param}"),
                Bank::Local(space, _) => format!("`{}`", space.name()),
            };
            return Err(format!("this reaches the bytes {start}..{end} of {name}, which has {size}"));
        }
        let first = match bank {
            Bank::Global(param) => self.global[param].start,
            Bank::Local(space, sub_block) => {
                let bytes = &mut self.local[sub_block][space as usize];
                bytes.resize(bytes.len().max(end as usize), UNWRITTEN);
                bytes.as_mut_ptr()
            }
        };
        Ok(first.wrapping_add(start as usize))
    }
}
