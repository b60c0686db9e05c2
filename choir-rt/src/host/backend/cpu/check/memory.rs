//! A launch's buffers and a block's shared memory, as objects with planes of stamps.

use super::zeroed::Zeroed;
use crate::host::backend::KernelLaunch;
use crate::host::{Error, Result};
use choir_abi::check::{CHUNK_SHIFT, Checked, Object, Usage, kind};
use choir_abi::mlir::Layout;
use choir_abi::{Cooperation, ParamKind, SlotKind, Slots};
use std::ops::Range;

/// Where entry zero of a table would be, if it starts at `start` with entry `first`.
fn origin(start: usize, first: usize, each: usize) -> usize {
    start.wrapping_sub(first.wrapping_mul(each))
}

/// One parameter, as the launch has given it.
#[derive(Clone, Default)]
pub(super) struct Argument {
    /// Of a buffer's first element, or the offset of a `Shared`.
    pub address: usize,
    /// The bytes that its elements lie in.
    pub extent: Range<usize>,
    /// Its sizes, if it has several axes and is row-major.
    pub shape: Vec<usize>,
}

impl Argument {
    pub fn all(launch: &KernelLaunch<'_>, checked: &Checked) -> Vec<Self> {
        let params = &launch.loaded.kernel.params;
        let mut words = vec![Vec::new(); params.len()];
        for slot in Slots::of(params).slots.into_iter().filter(|slot| slot.kind != SlotKind::Bytes) {
            let Some(param) = slot.param else { continue };
            // SAFETY: the packer has written each address and length.
            words[param].push(unsafe { launch.arguments[slot.offset..][..8].as_ptr().cast::<i64>().read_unaligned() });
        }
        let layout = |index: usize| checked.layouts.get(index).and_then(Option::as_ref);
        let one = |(index, words): (usize, &Vec<i64>)| match (params[index].kind, &words[..], layout(index)) {
            (_, [], _) => Self::default(),
            (_, [address, rest @ ..], Some(layout)) => Self::memref(*address, rest, layout, params[index].size),
            (ParamKind::Tensor { .. } | ParamKind::OutDims { .. }, [address, rest @ ..], _) => {
                let (sizes, strides) = rest.split_at(rest.len() / 2);
                Self::strided(*address, 0, sizes, strides, params[index].size)
            }
            (_, [address, sizes @ ..], _) => Self::strided(*address, 0, sizes, &row_major(sizes), params[index].size),
        };
        words.iter().enumerate().map(one).collect()
    }

    fn memref(address: i64, words: &[i64], layout: &Layout, element: u64) -> Self {
        let mut words = words.iter().copied();
        let fields = Vec::from_iter(layout.fields().map(|fixed| fixed.or_else(|| words.next()).unwrap_or(0)));
        let (sizes, strides) = fields[1..].split_at(layout.sizes.len());
        let strides = if layout.strides.is_some() { strides.to_vec() } else { row_major(sizes) };
        Self::strided(address, fields[0], sizes, &strides, element)
    }

    fn strided(address: i64, offset: i64, sizes: &[i64], strides: &[i64], element: u64) -> Self {
        let at = |index: i64| address.wrapping_add(index.wrapping_mul(element as i64)) as usize;
        if sizes.iter().any(|&size| size <= 0) {
            return Self { address: at(0), extent: at(0)..at(0), shape: Vec::new() };
        }
        let steps = sizes.iter().zip(strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
        let lowest = steps.clone().filter(|&step| step < 0).fold(offset, i64::saturating_add);
        let highest = steps.filter(|&step| step > 0).fold(offset, i64::saturating_add);
        let has_shape = sizes.len() > 1 && strides == row_major(sizes);
        let shape = sizes.iter().filter(|_| has_shape).map(|&size| size as usize).collect();
        // Offsets are counted from the address, so that must be inside.
        Self { address: at(offset), extent: at(lowest.min(0))..at(highest.saturating_add(1)), shape }
    }
}

fn row_major(sizes: &[i64]) -> Vec<i64> {
    (1..=sizes.len()).map(|next| sizes[next..].iter().copied().fold(1, i64::saturating_mul)).collect()
}

/// An object for each parameter.
pub(super) struct Buffers {
    pub objects: Vec<Object>,
    _planes: Vec<Zeroed>,
}

impl Buffers {
    /// `is_narrow` says that a stamp fits in 32 bits.
    pub fn new(launch: &KernelLaunch<'_>, checked: &Checked, arguments: &[Argument], is_narrow: bool) -> Result<Self> {
        let (kernel, ways) = (launch.loaded.kernel, checked.synchronisation);
        let untracked = |(Argument { extent, .. }, param): (&Argument, &choir_abi::Param)| match param.kind {
            ParamKind::Value | ParamKind::Shared => Object::default(),
            kind => {
                let is_read_only = !kind.writes() && !matches!(kind, ParamKind::MemRef { .. });
                Object { start: extent.start, bytes: extent.len(), is_read_only, ..Object::default() }
            }
        };
        let mut objects = Vec::from_iter(arguments.iter().zip(&kernel.params).map(untracked));
        let groups = Group::all(launch, checked, arguments);
        let follows_atomics = ways.fences && (!checked.shared.is_empty() || groups.iter().any(Group::can_race));
        let is_exact = ways.fences || ways.partial_syncs || matches!(kernel.cooperation, Cooperation::Cluster(_));
        let mut all_planes = Vec::new();
        for group in
            groups.iter().filter(|it| it.can_race() || (follows_atomics && it.usage.kinds().any(kind::is_atomic)))
        {
            let shift = u32::from(group.usage.shift);
            let cells = group.extent.start >> shift..(group.extent.end >> shift) + 1;
            let is_read = group.usage.kinds().any(|kind| kind != kind::WRITE);
            let each = if is_narrow { size_of::<u32>() } else { size_of::<u64>() };
            let mut table = |entries: Range<usize>, each: usize| {
                // Or a cell's entries, and the cell, would all compete for one set of the cache.
                let stagger = (all_planes.len() % 8 + 1) * 448;
                let memory = Zeroed::new(entries.len().saturating_mul(each).saturating_add(stagger))?;
                let origin = origin(memory.start + stagger, entries.start, each);
                all_planes.push(memory);
                Ok::<_, Error>(origin)
            };
            let mut planes = [0; 3];
            for plane in &mut planes[..if is_read { 3 } else { 1 }] {
                *plane = table(cells.clone(), each)?;
            }
            let chunks = cells.start >> CHUNK_SHIFT..(cells.end >> CHUNK_SHIFT) + 1;
            let owners = table(chunks, size_of::<u32>())?;
            let carries_news = ways.fences;
            for &member in &group.members {
                let own = objects[member];
                objects[member] = Object {
                    shift,
                    is_tracked: true,
                    is_narrow,
                    is_read,
                    is_exact,
                    carries_news,
                    planes,
                    owners,
                    ..own
                };
            }
        }
        Ok(Self { objects, _planes: all_planes })
    }
}

/// Parameters that overlap, as memrefs may. They share their planes.
struct Group {
    extent: Range<usize>,
    usage: Usage,
    members: Vec<usize>,
}

impl Group {
    fn all(launch: &KernelLaunch<'_>, checked: &Checked, arguments: &[Argument]) -> Vec<Self> {
        let params = &launch.loaded.kernel.params;
        let is_open = |&index: &usize| matches!(params[index].kind, ParamKind::Scatter | ParamKind::MemRef { .. });
        let mut open = Vec::from_iter((0..params.len()).filter(is_open).filter(|&it| !arguments[it].extent.is_empty()));
        open.sort_by_key(|&index| arguments[index].extent.start);
        let mut groups: Vec<Self> = Vec::new();
        for index in open {
            let (extent, usage) = (arguments[index].extent.clone(), checked.usages[index]);
            let may_overlap = params[index].kind != ParamKind::Scatter;
            match groups.last_mut().filter(|last| may_overlap && extent.start < last.extent.end) {
                Some(last) => {
                    last.extent.end = last.extent.end.max(extent.end);
                    last.usage = last.usage.and(usage);
                    last.members.push(index);
                }
                None => groups.push(Self { extent, usage, members: vec![index] }),
            }
        }
        groups
    }

    fn can_race(&self) -> bool {
        let is_safe = |kind| matches!(kind, kind::ATOMIC_READ | kind::ATOMIC_WRITE);
        self.usage.kinds().any(kind::writes) && !self.usage.kinds().all(is_safe)
    }
}

/// The shared memory of a block, or of all the blocks of a cluster, and its planes.
pub(super) struct SharedMemory {
    pub all: Zeroed,
    /// The bytes from one block's part to the next's.
    pub stride: usize,
    pub quiet_shift: u32,
    pub parts: Vec<SharedPart>,
}

pub(super) struct SharedPart {
    pub start: usize,
    pub quiet: usize,
    pub objects: Vec<Object>,
}

impl SharedMemory {
    /// `dynamic` is the bytes that are sized at launch.
    pub fn new(checked: &Checked, dynamic: usize, blocks: usize) -> Result<Self> {
        let usages = &checked.usages[checked.usages.len() - checked.shared.len()..];
        let (ways, align) = (checked.synchronisation, checked.shared_alignment as usize);
        let arrays = checked.shared.iter().zip(usages).map(|(array, usage)| Object {
            start: array.offset as usize,
            bytes: array.bytes.map_or(dynamic, |bytes| bytes as usize),
            shift: usage.shift.into(),
            is_tracked: true,
            is_shared: true,
            is_read: true,
            is_exact: ways.partial_syncs || ways.block_fences,
            carries_news: ways.fences && blocks > 1,
            ..Object::default()
        });
        let arrays = Vec::from_iter(arrays);
        let data = arrays.last().map_or(0, |last| last.start + last.bytes).next_multiple_of(16);
        let quiet_shift = arrays.iter().map(|array| array.shift).min().unwrap_or(0);
        let quiet_bytes = ((data >> quiet_shift) * size_of::<u32>()).next_multiple_of(16);
        let plane_bytes = |array: &Object| ((array.bytes >> array.shift) + 1) * size_of::<u64>();
        let stride = (data + quiet_bytes + 3 * arrays.iter().map(plane_bytes).sum::<usize>()).next_multiple_of(align);
        let all = Zeroed::new(stride * blocks + align)?;
        let part = |rank: usize| {
            let start = all.start.next_multiple_of(align) + rank * stride;
            let mut next = start + data + quiet_bytes;
            let placed = |array: &Object| {
                let planes = [(); 3].map(|()| {
                    let plane = origin(next, (start + array.start) >> array.shift, size_of::<u64>());
                    next += plane_bytes(array);
                    plane
                });
                Object { start: start + array.start, planes, ..*array }
            };
            let quiet = origin(start + data, start >> quiet_shift, size_of::<u32>());
            SharedPart { start, quiet, objects: arrays.iter().map(placed).collect() }
        };
        Ok(Self { parts: (0..blocks).map(part).collect(), all, stride, quiet_shift })
    }
}
