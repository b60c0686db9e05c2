//! DMA programs: the chains of descriptors in a tile's DMA, and in a task.

use super::descriptor::Descriptor;
use super::layout::Layout;
use super::model::{Channel, Kind, MAX_LOCK_VALUE, Model};
use super::read::{At, block_id, element_bytes, elements};
use crate::ir::{Block, New, Op, ValueLike, ops_in};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

/// The operations that hold a tile's DMA program, in the order of [`Kind`].
pub const HOLDERS: [&str; 3] = ["aie.shim_dma", "aie.memtile_dma", "aie.mem"];

/// What `aie.use_lock` does, numbered as in the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Acquire,
    Release,
    AcquireAtLeast,
}

impl Action {
    pub fn of(op: Op<'_>) -> Self {
        [Self::Acquire, Self::Release, Self::AcquireAtLeast][op.int("action") as usize]
    }
    /// The `aie.use_lock` that does this.
    pub fn on<'c>(self, lock: Op<'c>, value: i64, source: Op<'c>) -> New<'c> {
        New::like(source, "aie.use_lock").operands(&[lock.output()]).i32("action", self as i64).i32("value", value)
    }
}

/// The count in an `aie.use_lock`.
pub fn lock_value(op: Op<'_>) -> i64 {
    op.number("value").unwrap_or(1)
}

/// One `aie.dma_bd`, with the other operations of its block.
#[derive(Clone)]
pub struct Transfer<'c> {
    pub op: Op<'c>,
    pub block: Vec<Op<'c>>,
    /// The `aie.dma_bd` that runs after it.
    pub next: Option<Op<'c>>,
}

/// What a channel is given to do.
pub struct Chain<'c> {
    /// An `aie.dma_start`, an `aie.dma` or a task.
    pub start: Op<'c>,
    pub channel: Channel,
    /// In the order in which they first run.
    pub transfers: Vec<Transfer<'c>>,
}

impl<'c> Chain<'c> {
    /// The chains of an `aie.mem`, an `aie.memtile_dma` or an `aie.shim_dma`.
    pub fn all(model: Model, holder: Op<'c>) -> Result<Vec<Self>> {
        let starts = holder.children().into_iter().filter(|op| op.is("aie.dma_start") || op.is("aie.dma"));
        let chain = |start: Op<'c>| {
            let channel =
                model.channel(holder.tile()?, start.int("channel_dir"), start.int("channel_index")).at(start)?;
            let transfers = match start.successors().first() {
                Some(first) => link(follow(*first)),
                None => link((start.blocks(), (start.number("loop") != Some(0)).then_some(0))),
            };
            Ok(Self { start, channel, transfers })
        };
        starts.map(chain).collect()
    }

    pub fn of_task(model: Model, task: Op<'c>) -> Result<Self> {
        let transfers = task.blocks().first().map(|first| link(follow(*first))).unwrap_or_default();
        Ok(Self { start: task, channel: task.channel(model)?, transfers })
    }
}

/// The blocks that `aie.next_bd` leads through from `first`, and which of them the last goes back to.
pub fn follow(first: Block<'_>) -> (Vec<Block<'_>>, Option<usize>) {
    let (mut blocks, mut positions, mut next) = (Vec::new(), HashMap::new(), Some(first));
    while let Some(block) = next {
        if let Some(position) = positions.insert(block_id(block), blocks.len()) {
            return (blocks, Some(position));
        }
        blocks.push(block);
        next = ops_in(block).pop().filter(|last| last.is("aie.next_bd")).map(|last| last.successors()[0]);
    }
    (blocks, None)
}

fn link((blocks, ring): (Vec<Block<'_>>, Option<usize>)) -> Vec<Transfer<'_>> {
    let blocks: Vec<_> = blocks.into_iter().map(ops_in).collect();
    let mut next = ring.and_then(|start| blocks.get(start..)?.iter().flatten().copied().find(|op| op.is("aie.dma_bd")));
    let mut transfers = Vec::new();
    for block in blocks.into_iter().rev() {
        if let Some(op) = block.iter().copied().find(|op| op.is("aie.dma_bd")) {
            transfers.push(Transfer { op, block, next: next.replace(op) });
        }
    }
    transfers.reverse();
    transfers
}

/// The blocks of `op` that no path from its first block reaches.
pub fn unreachable_blocks(op: Op<'_>) -> Vec<Block<'_>> {
    let mut blocks = op.blocks();
    let reached: HashSet<_> = blocks.first().into_iter().flat_map(|first| follow(*first).0).map(block_id).collect();
    blocks.retain(|block| !reached.contains(&block_id(*block)));
    blocks
}

/// How an `aie.dma_bd` walks its buffer.
pub fn layout(transfer: Op<'_>) -> Result<Layout> {
    transfer.require_settled()?;
    let bytes = element_bytes(transfer.input(0)).at(transfer)?;
    Ok(Layout::new(&transfer.dimensions(), &transfer.pairs("pad_dimensions"), bytes))
}

/// The offset and the length of an `aie.dma_bd`, in bytes.
pub fn span(transfer: Op<'_>) -> Result<(i64, i64)> {
    transfer.require_settled()?;
    let (buffer, offset) = (transfer.input(0), transfer.int("offset"));
    let length = transfer.number("len").or_else(|| elements(buffer.r#type()));
    let length = length.ok_or_else(|| transfer.fault("needs a length, since its buffer's size is not fixed"))?;
    transfer.require(offset >= 0 && length >= 0, || "has a negative offset or length".into())?;
    let bytes = element_bytes(buffer).at(transfer)?;
    Ok((offset.saturating_mul(bytes), length.saturating_mul(bytes)))
}

/// How many bytes an `aie.buffer` takes.
pub fn buffer_bytes(buffer: Op<'_>) -> Result<i64> {
    let memref = buffer.output();
    Ok(element_bytes(memref).at(buffer)?.saturating_mul(elements(memref.r#type()).unwrap_or(0)))
}

/// The address and the size in bytes of an `aie.buffer`, for `user`'s sake.
pub fn extent<'c>(buffer: Op<'c>, user: Op<'c>) -> Result<(i64, i64)> {
    let help = "give the buffer an `address`, or run `aie-assign-buffer-addresses` first";
    let start =
        buffer.number("address").ok_or_else(|| user.fault_with("uses a buffer without associated address", help))?;
    let (size, tile) = (buffer_bytes(buffer)?, buffer.tile()?);
    let limit = buffer.model().memory_bytes(tile).into();
    let refusal = || format!("takes {size} bytes from address {start}, but {tile} has {limit} bytes");
    buffer.require(start >= 0 && start.saturating_add(size) <= limit, refusal)?;
    Ok((start, size))
}

/// The id of an `aie.lock`, for `user`'s sake.
pub fn lock_id<'c>(lock: Op<'c>, user: Op<'c>) -> Result<u32> {
    let help = "give the lock an id, or run `aie-assign-lock-ids` first";
    lock.number("lockID").map(|id| id as u32).ok_or_else(|| user.fault_with("uses a lock that has no id", help))
}

/// The id of an `aie.dma_bd` that runs on `channel`.
pub fn descriptor_id(model: Model, channel: Channel, transfer: Op<'_>) -> Result<u32> {
    let in_sequence = transfer.inside("aie.runtime_sequence").is_some();
    let pass = if in_sequence { "aie-assign-runtime-sequence-bd-ids" } else { "aie-assign-bd-ids" };
    let missing = || transfer.fault_with("has no `bd_id`", format!("give it one, or run `{pass}` first"));
    model.check_descriptor(channel, transfer.number("bd_id").ok_or_else(missing)?).at(transfer)
}

/// Which window of `channel`'s DMA shows the buffer or the lock that `user` names.
fn window<'c>(model: Model, channel: Channel, owner: Op<'c>, user: Op<'c>) -> Result<i64> {
    let tile = owner.tile()?;
    let window = model.dma_window(channel.tile, tile).filter(|_| tile == channel.tile || channel.number < 4);
    window.map(i64::from).ok_or_else(|| user.fault(format!("runs on {channel}, which cannot reach {tile}")))
}

impl<'c> Transfer<'c> {
    /// Its descriptor, but for the layout and the address.
    pub fn descriptor(&self, model: Model, channel: Channel) -> Result<Descriptor> {
        let (op, mut descriptor) = (self.op, Descriptor::new(model, channel.tile));
        let (_, length) = span(op)?;
        op.require(length % 4 == 0, || format!("transfers {length} bytes, which is not whole words"))?;
        descriptor.set("buffer_length", length / 4);
        descriptor.burst = op.int("burst_length");
        let header = self.block.iter().find(|op| op.is("aie.dma_bd_packet"));
        descriptor.set_packet(op.packet("packet").or(header.map(|op| [op.int("packet_type"), op.int("packet_id")])));

        let (followed, named) = (self.next.map(|next| descriptor_id(model, channel, next)), op.number("next_bd_id"));
        let (followed, named) = (followed.transpose()?, named.map(|id| model.check_descriptor(channel, id).at(op)));
        if let Some(next) = named.transpose()?.or(followed) {
            op.require(followed.is_none_or(|id| id == next), || {
                "has a `next_bd_id` that `aie.next_bd` contradicts".into()
            })?;
            descriptor.set("next_bd", next);
            descriptor.set("use_next_bd", 1);
        }

        let mut used = [false; 2];
        for &step in self.block.iter().filter(|op| op.is("aie.use_lock")) {
            step.require_settled()?;
            let (lock, action, value) = (step.made_by(0, "aie.lock")?, Action::of(step), lock_value(step));
            let id = window(model, channel, lock, step)? * i64::from(model.locks(channel.tile));
            let (id, releases) = (id + i64::from(lock_id(lock, step)?), action == Action::Release);
            let again = std::mem::replace(&mut used[usize::from(releases)], true);
            step.require(!again, || "is one too many: a BD acquires one lock and releases one".into())?;
            step.require(value.abs() <= MAX_LOCK_VALUE, || {
                format!("has a value beyond the limit of {MAX_LOCK_VALUE}")
            })?;
            if releases {
                descriptor.set("lock_rel_id", id);
                descriptor.set("lock_rel_val", value);
            } else {
                // To wait for at least 0 is not to wait, while the hardware would read 0 as "until empty".
                let waits = step.number("acq_en") != Some(0) && (action, value) != (Action::AcquireAtLeast, 0);
                descriptor.set("lock_acq_enable", waits);
                descriptor.set("lock_acq_id", id);
                descriptor.set("lock_acq_val", if action == Action::Acquire { value } else { -value });
            }
        }
        Ok(descriptor)
    }

    /// Points `descriptor` at the transfer's start in an `aie.buffer`.
    pub fn aim(&self, model: Model, channel: Channel, buffer: Op<'c>, descriptor: &mut Descriptor) -> Result<()> {
        let (op, layout) = (self.op, layout(self.op)?);
        let ((start, size), (offset, length)) = (extent(buffer, op)?, span(op)?);
        check_alignment(op, start + offset)?;
        let plain = layout.dimensions.is_empty();
        let reach = if plain { length } else { layout.reach().saturating_add(1).saturating_mul(layout.element_bytes) };
        let iterated = op.iteration().map_or(0, |[size, stride, _]| size.saturating_sub(1).saturating_mul(stride));
        let end = offset.saturating_add(reach).saturating_add(iterated.saturating_mul(layout.element_bytes));
        op.require(end <= size, || format!("reaches byte {} of a buffer of {size} bytes", end - 1))?;
        let base = window(model, channel, buffer, op)? * i64::from(model.memory_bytes(channel.tile));
        debug_assert_ne!(descriptor.kind(), Kind::Shim, "a shim has no buffers, and sees no other tile's");
        descriptor.set("buffer_offset", (base + start + offset) / 4);
        Ok(())
    }
}

pub fn check_alignment(transfer: Op<'_>, address: i64) -> Result<()> {
    let refusal = || format!("bd address must be 4 byte (32b) aligned; got base+offset: {address} (bytes)");
    transfer.require(address % 4 == 0, refusal)
}
