//! What each tile of a design needs of its place. The design may not have been checked yet.

use crate::aie::design::Design;
use crate::aie::fifo::{is_core_stream, needs_stream};
use crate::aie::model::{Direction, Kind, Tile};
use crate::aie::ports::{Bundle, Port};
use crate::aie::program::{HOLDERS, buffer_bytes};
use crate::aie::read::{bits, coordinates, logical_kind};
use crate::ir::{Op, TypeExt, Value, id, number, symbol_path, uses};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

/// What a tile has to do with another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bond {
    /// It uses the other's memory or locks.
    Uses,
    UsedBy,
    CascadesTo,
    CascadedFrom,
    /// A FIFO between two cores, which can be in shared memory.
    Feeds,
    FedBy,
    Stream,
}

/// What the design has numbered itself, so that two tiles which both have it cannot be one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Claim {
    Channel(Direction, i64),
    Lock(i64),
    Descriptor(i64),
    Address(i64),
    Switch,
}

/// A tile, logical or not.
pub struct Node<'c> {
    pub op: Op<'c>,
    pub kind: Kind,
    pub has_dma: bool,
    pub column: Option<u32>,
    pub row: Option<u32>,
    pub bonds: Vec<(usize, Bond)>,
    pub claims: HashSet<Claim>,
    /// About how many its FIFOs take.
    pub descriptors: i64,
    /// For each direction, the FIFOs whose channel is still to be chosen.
    open_channels: [usize; 2],
    fifo_bytes: [i64; 2],
    buffer_bytes: i64,
}

impl Node<'_> {
    pub fn pinned(&self) -> Option<Tile> {
        Some(Tile { column: self.column?, row: self.row? })
    }

    /// `direction` is a [`Direction`]'s number.
    pub fn channels(&self, direction: usize) -> usize {
        let goes_there = |claim: &&Claim| matches!(claim, Claim::Channel(its, _) if *its as usize == direction);
        self.open_channels[direction] + self.claims.iter().filter(goes_there).count()
    }

    /// A link's two sides share their objects.
    pub fn bytes(&self) -> i64 {
        self.buffer_bytes.saturating_add(self.fifo_bytes[0].max(self.fifo_bytes[1]))
    }
}

pub struct Needs<'a, 'c> {
    design: &'a Design<'c>,
    nodes: Vec<Node<'c>>,
    /// By the id of a tile's value.
    indices: HashMap<usize, usize>,
    /// The FIFOs in links.
    linked: HashSet<String>,
    /// The tiles to which FIFOs' objects are given.
    homes: HashMap<String, Value<'c>>,
}

impl<'a, 'c> Needs<'a, 'c> {
    pub fn read(design: &'a Design<'c>) -> Result<Vec<Node<'c>>> {
        let tiles = design.op.children().into_iter().filter(|op| op.is("aie.tile") || op.is("aie.logical_tile"));
        let nodes: Vec<_> = tiles.map(|op| node(design, op)).collect();
        let indices = nodes.iter().map(|node| id(node.op.output())).zip(0..).collect();
        let links = design.op.children_named("aie.objectfifo.link");
        let sides = links.iter().flat_map(|link| [link.array("fifoIns"), link.array("fifoOuts")].concat());
        let allocations = design.op.children_named("aie.objectfifo.allocate");
        let homes = allocations.iter().filter_map(|op| Some((op.reference("objFifo_name")?, op.input(0)))).collect();
        let mut needs = Self { design, nodes, indices, linked: sides.flat_map(symbol_path).collect(), homes };
        design.op.walk().into_iter().try_for_each(|op| needs.add(op))?;
        Ok(needs.nodes)
    }

    fn index(&self, tile: Value<'c>) -> Option<usize> {
        self.indices.get(&id(tile)).copied()
    }

    fn claim(&mut self, tile: Value<'c>, claim: Option<Claim>) {
        if let Some(index) = self.index(tile) {
            self.nodes[index].claims.extend(claim);
        }
    }

    fn claim_port(&mut self, tile: Value<'c>, direction: Direction, port: Port) {
        self.claim(tile, (port.bundle == Bundle::Dma).then_some(Claim::Channel(direction, port.channel.into())));
    }

    fn bind(&mut self, [from, to]: [Value<'c>; 2], [forth, back]: [Bond; 2]) {
        if let (Some(from), Some(to)) = (self.index(from), self.index(to))
            && from != to
        {
            self.nodes[from].bonds.push((to, forth));
            self.nodes[to].bonds.push((from, back));
        }
    }

    fn add(&mut self, op: Op<'c>) -> Result<()> {
        let channel = |direction, number| Some(Claim::Channel(Direction::numbered(op.int(direction)), op.int(number)));
        match op.name() {
            "aie.objectfifo" => self.fifo(op),
            "aie.flow" => {
                self.claim_port(op.input(0), Direction::Mm2s, op.source());
                self.claim_port(op.input(1), Direction::S2mm, op.destination());
                self.bind([op.input(0), op.input(1)], [Bond::Stream; 2]);
            }
            "aie.packet_source" => self.claim_port(op.input(0), Direction::Mm2s, op.port("bundle", "channel")),
            "aie.packet_dest" => {
                self.claim_port(op.input(0), Direction::S2mm, op.port("bundle", "channel"));
                for source in op.parent().into_iter().flat_map(|flow| flow.children_named("aie.packet_source")) {
                    self.bind([source.input(0), op.input(0)], [Bond::Stream; 2]);
                }
            }
            "aie.cascade_flow" => self.bind([op.input(0), op.input(1)], [Bond::CascadesTo, Bond::CascadedFrom]),
            "aie.switchbox" => self.claim(op.input(0), Some(Claim::Switch)),
            "aie.shim_dma_allocation" => self.claim(op.input(0), channel("channel_dir", "channel_index")),
            "aie.dma_start" | "aie.dma" if let Some(tile) = agent_tile(op) => {
                self.claim(tile, channel("channel_dir", "channel_index"));
            }
            "aie.dma_bd" if let Some(tile) = agent_tile(op).or_else(|| self.shim_of(op.parent()?, "alloc")) => {
                self.claim(tile, op.number("bd_id").map(Claim::Descriptor));
            }
            "aiex.npu.dma_memcpy_nd" if let Some(tile) = self.shim_of(op, "metadata") => {
                self.claim(tile, Some(Claim::Descriptor(op.int("id"))));
            }
            "aie.lock" => {
                self.claim(op.input(0), op.number("lockID").map(Claim::Lock));
                self.share(op);
            }
            "aie.buffer" => {
                self.claim(op.input(0), op.number("address").map(Claim::Address));
                self.share(op);
                if let Some(index) = self.index(op.input(0)) {
                    self.nodes[index].buffer_bytes = self.nodes[index].buffer_bytes.saturating_add(buffer_bytes(op)?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whoever uses a buffer or a lock must see its tile.
    fn share(&mut self, owned: Op<'c>) {
        for user in uses(owned.output()).into_iter().filter_map(|(user, _)| agent_tile(user)) {
            let pair = self.index(user).zip(self.index(owned.input(0)));
            if pair.is_some_and(|(user, owner)| !self.nodes[user].bonds.contains(&(owner, Bond::Uses))) {
                self.bind([user, owned.input(0)], [Bond::Uses, Bond::UsedBy]);
            }
        }
    }

    /// The shim of the allocation or the FIFO that `user` names.
    fn shim_of(&self, user: Op<'c>, attribute: &str) -> Option<Value<'c>> {
        let is_shim = |tile: &Value<'c>| self.index(*tile).is_some_and(|index| self.nodes[index].kind == Kind::Shim);
        self.design.names.get(&user.reference(attribute)?)?.operands().into_iter().find(is_shim)
    }

    fn fifo(&mut self, op: Op<'c>) {
        let ends = op.operands();
        let name = op.symbol().unwrap_or_default();
        let is_core = |tile: &Value<'c>| self.index(*tile).is_some_and(|index| self.nodes[index].kind == Kind::Core);
        let can_share = ends.iter().all(is_core) && !needs_stream(op) && !self.linked.contains(&name);
        if can_share && let [producer, consumer] = ends[..] {
            match self.homes.get(&name).copied() {
                Some(home) => ends.iter().for_each(|end| self.bind([*end, home], [Bond::Uses, Bond::UsedBy])),
                None => self.bind([producer, consumer], [Bond::Feeds, Bond::FedBy]),
            }
            return;
        }
        let object_bytes = op.type_attribute("elemType").and_then(TypeExt::inner).and_then(bits).unwrap_or(0) / 8;
        let pinned =
            [vec![op.number("prod_dma_channel").unwrap_or(-1)], op.integers("cons_dma_channels").unwrap_or_default()];
        for (end, &tile) in ends.iter().enumerate() {
            self.bind([ends[0], tile], [Bond::Stream; 2]);
            let Some(index) = self.index(tile).filter(|_| !is_core_stream(op, end)) else { continue };
            let node = &mut self.nodes[index];
            let direction = if end == 0 { Direction::Mm2s } else { Direction::S2mm };
            match pinned.iter().flatten().nth(end).filter(|channel| **channel >= 0) {
                Some(&channel) => _ = node.claims.insert(Claim::Channel(direction, channel)),
                None => node.open_channels[direction as usize] += 1,
            }
            let depth = op.number("elemNumber").or_else(|| number(*op.array("elemNumber").get(end)?)).unwrap_or(0);
            let bytes = &mut node.fifo_bytes[direction as usize];
            *bytes = bytes.saturating_add(depth.saturating_mul(object_bytes));
            // The one side of a join or a distribution has a descriptor for each part of the other.
            node.descriptors = node.descriptors.saturating_add(depth.saturating_mul(2));
        }
    }
}

fn node<'c>(design: &Design<'c>, op: Op<'c>) -> Node<'c> {
    let (kind, has_dma) = match op.name() {
        "aie.tile" => (design.model.kind(coordinates(op)), design.model.has_dma(coordinates(op))),
        _ => logical_kind(op),
    };
    Node {
        op,
        kind,
        has_dma,
        column: op.number("col").map(|column| column as u32),
        row: op.number("row").map(|row| row as u32),
        bonds: Vec::new(),
        claims: HashSet::new(),
        descriptors: 0,
        open_channels: [0; 2],
        fifo_bytes: [0; 2],
        buffer_bytes: 0,
    }
}

/// The tile of the core, the DMA program or the task that `op` is in.
fn agent_tile(op: Op<'_>) -> Option<Value<'_>> {
    let is_agent = |op: &Op<'_>| op.is("aie.core") || op.is("aiex.dma_configure_task") || HOLDERS.contains(&op.name());
    op.ancestors().find(is_agent).map(|agent| agent.input(0))
}
