//! Buffers that every rank has, at the same place in its heap.

use super::World;
use super::failures::Mapped;
use super::link::Call;
use super::world::on_host;
use crate::DeviceCopy;
use crate::host::allocation::{Terms, bytes_for};
use crate::host::backend::ALIGNMENT;
use crate::host::{Buffer, Error, ErrorKind, Result, View, lock, transfer};
use bytemuck::{Pod, cast_slice};
use std::any::type_name;
use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

/// The offset that a rank announces when it has no room.
const FULL: u64 = u64::MAX;

/// A buffer of which each rank has a copy that the others can reach. It derefs to this rank's [`View`].
///
/// choir orders a rank's own work, and only [`World::barrier`] orders that of different ranks.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let world = choir_rt::ranks::World::join(&dev, 1 << 20)?;
/// let inbox = world.zeros::<u32>(2)?;
/// // SAFETY: only this rank writes the next one's inbox, which is not read before the barrier.
/// unsafe { inbox.put((world.rank() + 1) % world.size(), 0, &dev.upload(&[4, 2])?) }?;
/// world.barrier()?;
/// assert_eq!(inbox.to_vec()?, [4, 2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Symmetric<T> {
    /// Each rank's copy, where it is mapped.
    copies: Vec<Option<Buffer<T>>>,
    lease: Arc<Lease>,
}

/// A range of the heap, which is free again once no buffer, graph or work in flight has it.
struct Lease {
    world: World,
    offset: usize,
}

impl Lease {
    /// The first gap that is wide enough.
    fn take(world: &World, bytes: usize) -> Result<Self> {
        let (mut used, mut offset, heap) = (lock(&world.0.used), 0, world.0.heap_bytes);
        for (&start, &end) in &*used {
            if offset + bytes.max(1) <= start {
                break;
            }
            offset = end.next_multiple_of(ALIGNMENT);
        }
        if offset + bytes > heap {
            let taken: usize = used.iter().map(|(start, end)| end - start).sum();
            let message = format_args!(
                "the symmetric heap is full: it has {heap} bytes, of which {taken} are in use, and no gap of {bytes}; \
                 ask for a larger heap"
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        used.insert(offset, offset + bytes.max(1));
        Ok(Self { world: world.clone(), offset })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.world.0.used).remove(&self.offset);
    }
}

impl World {
    /// A symmetric buffer of `len` zeros. It is collective, and a barrier.
    pub fn zeros<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Symmetric<T>> {
        let allocate = || {
            let lease = bytes_for::<T>(len).and_then(|bytes| Lease::take(self, bytes));
            // After this no rank still uses whatever was in the range, and all know that it is the same range.
            self.barrier_for(Call::on::<T>(Call::ALLOCATE, len, lease.as_ref().map_or(FULL, |it| it.offset as u64)))?;
            let lease = Arc::new(lease?);
            let terms = Terms { is_shared: true, ..Terms::default() };
            let adopt = |base: u64| {
                // SAFETY: the lease keeps the range mapped and apart from all others, and any bytes are a valid `T`.
                unsafe { Buffer::adopt(self.device(), base + lease.offset as u64, len, terms, Box::new(lease.clone())) }
            };
            let copies = self.0.bases.iter().map(|base| base.map(adopt).transpose()).collect::<Result<_>>()?;
            let mut buffer = Symmetric { copies, lease };
            buffer.watch_for_failures();
            transfer::zero(self.device().destination(), &mut buffer)?;
            self.barrier_for(Call::bare(Call::BARRIER)).map(|()| buffer)
        };
        allocate()
            .map_err(|error| self.failed(format_args!("allocate a symmetric [{}; {len}]", type_name::<T>()), error))
    }
}

impl<T: DeviceCopy + Pod> Symmetric<T> {
    /// Fills `target` from `rank`'s copy, starting at its element `start`.
    ///
    /// An element that any rank writes between the barriers around this call arrives with an unspecified value.
    pub fn get(&self, rank: usize, start: usize, target: &mut View<T>) -> Result<()> {
        let got = self.range(rank, start, target.len()).and_then(|range| match &self.copies[rank] {
            Some(copy) => target.copy_from_view(copy.slice(range)?),
            None => {
                lock(&self.world().0.failures).check(rank, self.at(range.start)..self.at(range.end))?;
                on_host(target, 0..0, |bytes| self.world().remotely(|window| window.read(rank, self.at(start), bytes)))
            }
        });
        got.map_err(|error| self.world().failed(format_args!("get from rank {rank}"), error))
    }

    /// Copies `source` to `rank`'s copy, starting at its element `start`. That rank can read it after a barrier.
    ///
    /// # Safety
    /// Between the barriers around this call, nothing else on any rank reads or writes those elements.
    pub unsafe fn put(&self, rank: usize, start: usize, source: &View<T>) -> Result<()> {
        let put = self.range(rank, start, source.len()).and_then(|range| match &self.copies[rank] {
            Some(copy) => {
                let part = copy.slice(range)?;
                // SAFETY: the elements are those of `part`, and the caller has them to itself.
                unsafe { &mut *View::at(part.allocation().key, part.offset(), part.len()) }.copy_from_view(source)
            }
            None => {
                let values = source.to_vec()?;
                self.world().remotely(|window| window.write(rank, self.at(start), cast_slice(&values)))?;
                lock(&self.world().0.failures).overwrite(rank, self.at(range.start)..self.at(range.end));
                Ok(())
            }
        });
        put.map_err(|error| self.world().failed(format_args!("put to rank {rank}"), error))
    }

    /// `rank`'s copy, for a kernel on this device to read in place. It fails if the job spans machines.
    ///
    /// # Safety
    /// Between the barriers around a use, no other rank writes the elements that it reads.
    pub unsafe fn peer(&self, rank: usize) -> Result<&View<T>> {
        self.check_mapped(rank).map(|()| self.copy(rank))
    }

    /// `rank`'s copy, for a kernel on this device to write in place. It fails if the job spans machines.
    ///
    /// # Safety
    /// Between the barriers around a use, no other rank reads or writes the elements that it writes, or writes those
    /// that it reads. Atomics of the whole system's scope are exempt among themselves.
    pub unsafe fn peer_mut(&mut self, rank: usize) -> Result<&mut View<T>> {
        self.check_mapped(rank)?;
        Ok(self.copy_mut(rank))
    }

    fn watch_for_failures(&self) {
        let mut failures = lock(&self.world().0.failures);
        for (rank, copy) in self.copies.iter().enumerate() {
            if let Some(copy) = copy.as_ref().filter(|copy| copy.bytes() != 0) {
                let allocation = Arc::downgrade(&copy.allocation().share());
                failures.watch(Mapped { rank, offset: self.lease.offset, allocation });
            }
        }
    }

    fn check_mapped(&self, rank: usize) -> Result<()> {
        self.world().base(rank).map(drop).map_err(|error| self.world().failed("view a peer's buffer", error))
    }

    fn range(&self, rank: usize, start: usize, count: usize) -> Result<Range<usize>> {
        self.world().check_rank(rank)?;
        let (len, end) = (self.len(), start.checked_add(count));
        let outside = || Error::invalid(format_args!("{count} elements from {start} on are out of range for {len}"));
        end.filter(|&end| end <= len).map(|end| start..end).ok_or_else(outside)
    }

    /// An element's offset in the heap.
    fn at(&self, element: usize) -> usize {
        self.lease.offset + element * size_of::<T>()
    }
}

impl<T> Symmetric<T> {
    fn world(&self) -> &World {
        &self.lease.world
    }

    fn copy(&self, rank: usize) -> &View<T> {
        self.copies[rank].as_ref().expect("a rank's own heap is mapped, and others are checked")
    }

    fn copy_mut(&mut self, rank: usize) -> &mut View<T> {
        self.copies[rank].as_mut().expect("a rank's own heap is mapped, and others are checked")
    }
}

impl<T> Deref for Symmetric<T> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        self.copy(self.world().rank())
    }
}

impl<T> DerefMut for Symmetric<T> {
    fn deref_mut(&mut self) -> &mut View<T> {
        self.copy_mut(self.world().rank())
    }
}

impl<T> fmt::Debug for Symmetric<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "symmetric {:?}", &**self)
    }
}
