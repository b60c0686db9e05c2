//! One `aie.device`, with an index of its names and tiles.

use super::model::{Channel, Model, Tile};
use super::read::{At, contents, coordinates, words};
use crate::ir::{Attribute, New, Op};
use choir_compiler::Result;
use melior::ir::attribute::DenseElementsAttribute;
use std::collections::HashMap;

/// A tile's whole address space, which no block write can exceed.
const MAX_BLOCK_BYTES: usize = 1 << 20;

/// What has a name directly inside one operation.
pub struct Names<'c> {
    ops: HashMap<String, Op<'c>>,
    /// For each stem, a number below which every name is taken.
    next: HashMap<String, usize>,
}

impl<'c> Names<'c> {
    pub fn new(parent: Op<'c>) -> Self {
        let ops = parent.children().into_iter().filter_map(|op| Some((op.symbol()?, op))).collect();
        Self { ops, next: HashMap::new() }
    }

    pub fn get(&self, name: &str) -> Option<Op<'c>> {
        self.ops.get(name).copied()
    }

    /// What `user`'s attribute refers to, if that is a `kind`.
    pub fn find(&self, user: Op<'c>, attribute: &str, kind: &str) -> Option<Op<'c>> {
        self.get(&user.reference(attribute)?).filter(|op| op.is(kind))
    }

    /// The first of `stem_0`, `stem_1` and so on that is free.
    pub fn fresh(&mut self, stem: &str) -> String {
        let next = self.next.entry(stem.into()).or_default();
        loop {
            let name = format!("{stem}_{next}");
            *next += 1;
            if !self.ops.contains_key(&name) {
                return name;
            }
        }
    }

    /// `name` itself if it is free.
    pub fn unique(&mut self, name: &str) -> String {
        if self.ops.contains_key(name) { self.fresh(name) } else { name.into() }
    }

    pub fn insert(&mut self, op: Op<'c>) -> Op<'c> {
        self.ops.extend(op.symbol().map(|name| (name, op)));
        op
    }

    pub fn erase(&mut self, op: Op<'c>) {
        op.symbol().and_then(|name| self.ops.remove(&name));
        op.erase();
    }
}

pub struct Design<'c> {
    pub op: Op<'c>,
    pub model: Model,
    pub names: Names<'c>,
    tiles: HashMap<Tile, Op<'c>>,
    /// The globals that were made for block writes.
    data: HashMap<Vec<u32>, Op<'c>>,
}

impl<'c> Design<'c> {
    pub fn new(op: Op<'c>) -> Self {
        let tiles = op.children_named("aie.tile").into_iter().rev().map(|tile| (coordinates(tile), tile)).collect();
        Self { op, model: op.model(), names: Names::new(op), tiles, data: HashMap::new() }
    }

    /// Every device at or under `root`. A design without one is an error, since no pass would touch it.
    pub fn all(root: Op<'c>) -> Result<Vec<Self>> {
        let (mut designs, mut pending) = (Vec::new(), vec![root]);
        while let Some(op) = pending.pop() {
            match op.name() {
                "aie.device" => designs.push(Self::new(op)),
                "builtin.module" => pending.extend(op.children().into_iter().rev()),
                "aiex.scratchpad_parameter" => {}
                _ if matches!(op.dialect(), "aie" | "aiex") => {
                    return Err(op.fault_with("is outside any device", "put the design in `aie.device(npu1) { ... }`"));
                }
                _ => {}
            }
        }
        Ok(designs)
    }

    pub fn sequences(&self) -> Vec<Op<'c>> {
        self.op.children_named("aie.runtime_sequence")
    }

    pub fn first_op(&self) -> Op<'c> {
        self.op.first_child().expect("a device holds at least `aie.end`")
    }

    /// The `aie.tile` for `tile`, which is declared at the top if need be.
    pub fn tile(&mut self, tile: Tile, source: Op<'c>) -> Op<'c> {
        let top = self.first_op();
        let new = || New::like(source, "aie.tile").i32("col", tile.column).i32("row", tile.row).gives_handle();
        *self.tiles.entry(tile).or_insert_with(|| new().before(top))
    }

    /// The type and the id of the packets that reach `tile`'s control port.
    pub fn controller(&self, tile: Tile) -> Option<[i64; 2]> {
        self.tiles.get(&tile)?.packet("controller_id")
    }

    /// Refuses a device whose registers we cannot write.
    pub fn require_registers(&self, op: Op<'c>) -> Result<()> {
        let refusal = || format!("needs an AIE2 device, and {} is AIE1", self.model.name);
        op.require(!self.model.is_first_generation(), refusal)
    }

    /// The shim allocation that `user`'s attribute names, and its channel.
    pub fn allocation(&self, user: Op<'c>, attribute: &str) -> Result<(Op<'c>, Channel)> {
        let name = user.reference(attribute).unwrap_or_default();
        match self.names.get(&name) {
            Some(allocation) if allocation.is("aie.shim_dma_allocation") => {
                Ok((allocation, allocation.channel(self.model)?))
            }
            other => {
                let fifo = other.is_some_and(|op| op.is("aie.objectfifo"));
                let help = if fifo { "lower object FIFOs first" } else { "declare it in this device" };
                Err(user.fault_with(format!("needs an `aie.shim_dma_allocation` named @{name}"), help))
            }
        }
    }

    /// The tile and the address of word `index` of the buffer that `user` names, where it writes `count` words.
    pub fn buffer_word(&self, user: Op<'c>, index: i64, count: usize) -> Result<(Tile, u32)> {
        let name = user.reference("buffer").unwrap_or_default();
        let missing = || user.error(format!("buffer '{name}' not found in device"), "");
        let buffer = self.names.find(user, "buffer", "aie.buffer").ok_or_else(missing)?;
        let ((start, size), tile) = (super::program::extent(buffer, user)?, buffer.tile()?);
        // To a plain write the buffer is only a base address, and mlir-aie's users reach past it.
        let (room, limit) = match user.name() {
            "aiex.npu.rtp_write" => (size / 4, "it has"),
            _ => ((i64::from(self.model.memory_bytes(tile)) - start) / 4, "from there its tile has"),
        };
        let end = index + count as i64;
        user.require(end <= room, || format!("writes word {} of @{name}, but {limit} {room} words", end - 1))?;
        Ok((tile, (start + 4 * index) as u32))
    }

    /// The words that an `aiex.npu.blockwrite` writes.
    pub fn block_data(&self, write: Op<'c>) -> Result<Vec<u32>> {
        let global = self.names.find(write.made_by(0, "memref.get_global")?, "name", "memref.global");
        let values = global.and_then(|global| global.attribute("initial_value"));
        let values = values.ok_or_else(|| write.fault("needs a `memref.global` that has values"))?;
        let bytes = contents(values, MAX_BLOCK_BYTES).at(write)?;
        write.require(bytes.len() % 4 == 0, || format!("writes {} bytes, which is not whole words", bytes.len()))?;
        Ok(words(&bytes))
    }

    /// A `memref.get_global` of constant words, before `place`.
    pub fn constant_words(&mut self, words: &[u32], place: Op<'c>) -> Op<'c> {
        let memref = place.parse_type(&format!("memref<{}xi32>", words.len()));
        let global = self.data.get(words).copied().unwrap_or_else(|| {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let values =
                DenseElementsAttribute::raw_buffer(place.parse_type(&format!("tensor<{}xi32>", words.len())), &bytes);
            let top = place.ancestors().find(|op| op.parent() == Some(self.op)).expect("the place is in this device");
            let global = New::like(place, "memref.global")
                .string("sym_name", &self.names.fresh("blockwrite_data"))
                .string("sym_visibility", "private")
                .set("type", memref)
                .set("initial_value", Attribute::from(values))
                .set("constant", "unit")
                .before(top);
            self.data.insert(words.into(), global);
            self.names.insert(global)
        });
        let name = global.symbol().unwrap_or_default();
        New::like(place, "memref.get_global").reference("name", &name).gives(memref).before(place)
    }
}

/// The file that an operation names, relative to the design's own.
pub fn beside_design(op: Op<'_>, name: &str) -> std::path::PathBuf {
    let design = op.frames().pop().map(|frame| frame.file).unwrap_or_default();
    std::path::Path::new(&design).with_file_name("").join(name)
}
