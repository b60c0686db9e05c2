//! Memory that starts as zeros. The pages that nothing writes cost nothing.

use crate::host::{Error, ErrorKind, Result};
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::with_exposed_provenance_mut;

pub(super) struct Zeroed {
    /// It is aligned to 16 bytes.
    pub start: usize,
    bytes: usize,
    source: Source,
}

enum Source {
    Heap(Layout),
    #[cfg(target_os = "linux")]
    Mapping {
        _pages: memmap2::MmapMut,
    },
}

impl Zeroed {
    pub fn new(bytes: usize) -> Result<Self> {
        let full = || Error::new(ErrorKind::OutOfMemory, format_args!("the checker has no room for {bytes} bytes"));
        let layout = Layout::from_size_align(bytes.max(1), 16).map_err(|_| full())?;
        #[cfg(target_os = "linux")]
        if let Some(large) = Self::in_large_pages(bytes) {
            return Ok(large);
        }
        // SAFETY: the size is not zero.
        match unsafe { alloc_zeroed(layout) }.expose_provenance() {
            0 => Err(full()),
            start => Ok(Self { start, bytes, source: Source::Heap(layout) }),
        }
    }

    /// Small pages would take longer to fault in than the kernel takes to run.
    #[cfg(target_os = "linux")]
    fn in_large_pages(bytes: usize) -> Option<Self> {
        const LARGE: usize = 2 << 20;
        let mut pages = (bytes >= LARGE).then(|| memmap2::MmapMut::map_anon(bytes + LARGE).ok())??;
        let first = pages.as_mut_ptr().expose_provenance();
        let start = first.next_multiple_of(LARGE);
        // A system without them refuses, and only time is lost.
        _ = pages.advise_range(memmap2::Advice::HugePage, start - first, bytes / LARGE * LARGE);
        Some(Self { start, bytes, source: Source::Mapping { _pages: pages } })
    }

    pub fn clear(&mut self) {
        // SAFETY: these bytes are ours.
        unsafe { with_exposed_provenance_mut::<u8>(self.start).write_bytes(0, self.bytes) };
    }
}

impl Drop for Zeroed {
    fn drop(&mut self) {
        match self.source {
            // SAFETY: it was allocated with this layout.
            Source::Heap(layout) => unsafe { dealloc(with_exposed_provenance_mut(self.start), layout) },
            #[cfg(target_os = "linux")]
            Source::Mapping { .. } => {}
        }
    }
}
