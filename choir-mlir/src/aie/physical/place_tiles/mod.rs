//! Replaces each `aie.logical_tile` by a tile of the array.
//!
//! Cores fill the columns from the left, as in mlir-aie. A memory tile or a shim goes as near as it can to those that it
//! streams to, and several share one tile while it has room. A tile with no place left makes earlier ones move.

mod needs;

use crate::aie::design::Design;
use crate::aie::model::{Kind, Model, Tile};
use choir_compiler::{Error, Result};
use needs::{Bond, Needs, Node};
use std::cmp::Reverse;
use std::collections::HashSet;

/// How many places are tried before the search gives up.
const MAX_TRIES: u32 = 200_000;

#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// How many of a column's cores may be used, from the bottom.
    pub cores_per_column: Option<u32>,
    /// Whether each memory tile and each shim gets a tile of its own.
    pub keeps_apart: bool,
}

struct Search<'a, 'c> {
    model: Model,
    rules: Rules,
    nodes: &'a [Node<'c>],
    places: Vec<Option<Tile>>,
    tries: u32,
    /// How many tiles the best attempt has placed.
    most_placed: usize,
}

pub fn run(design: &mut Design<'_>, rules: Rules) -> Result<()> {
    if design.op.children_named("aie.logical_tile").is_empty() {
        return Ok(());
    }
    let nodes = Needs::read(design)?;
    let places = nodes.iter().map(Node::pinned).collect();
    let mut search = Search { model: design.model, rules, nodes: &nodes, places, tries: 0, most_placed: 0 };
    let order = search.order();
    if !search.place(&order, 0) {
        return Err(search.refusal(order[search.most_placed]));
    }
    for (node, place) in nodes.iter().zip(search.places).filter(|(node, _)| node.op.is("aie.logical_tile")) {
        let tile = design.tile(place.expect("the search has placed all"), node.op);
        if node.op.is_before(tile) {
            tile.move_before(node.op);
        }
        for name in ["allocation_scheme", "controller_id"] {
            let Some(wanted) = node.op.attribute(name) else { continue };
            let agrees = tile.attribute(name).is_none_or(|other| other == wanted);
            node.op.require(agrees, || format!("shares its place with a tile that has another `{name}`"))?;
            tile.set(name, wanted);
        }
        node.op.replace(&[tile.output()]);
    }
    Ok(())
}

impl Search<'_, '_> {
    /// Cores come first, each followed by those that must be beside it. Of the rest, the busiest come first.
    fn order(&self) -> Vec<usize> {
        let mut open: Vec<_> = (0..self.nodes.len()).collect();
        open.sort_by_key(|&index| {
            let node = &self.nodes[index];
            let channels = if node.kind == Kind::Core { 0 } else { node.channels(0) + node.channels(1) };
            (
                Reverse(node.kind as usize),
                node.pinned().is_none(),
                node.column.or(node.row).is_none(),
                Reverse(channels),
            )
        });
        let mut order = Vec::new();
        let mut seen = HashSet::new();
        open.reverse();
        while let Some(index) = open.pop() {
            if !seen.insert(index) {
                continue;
            }
            order.extend(self.places[index].is_none().then_some(index));
            let is_tight = |&(other, bond): &(usize, Bond)| match bond {
                Bond::Stream => false,
                Bond::Feeds | Bond::FedBy => self.is_short_of_channels(index) || self.is_short_of_channels(other),
                _ => true,
            };
            open.extend(self.nodes[index].bonds.iter().copied().filter(is_tight).map(|(other, _)| other).rev());
        }
        order
    }

    /// Whether a core could not serve all of its FIFOs by DMA.
    fn is_short_of_channels(&self, index: usize) -> bool {
        !self.has_channels(index, |_| true)
    }

    /// `streams_to` says whether a FIFO with that other core needs a DMA.
    fn has_channels(&self, index: usize, streams_to: impl Fn(usize) -> bool) -> bool {
        let node = &self.nodes[index];
        let limit = self.model.channels(Tile { column: 0, row: self.model.rows - 1 }) as usize;
        [Bond::FedBy, Bond::Feeds].into_iter().enumerate().all(|(direction, wanted)| {
            let peers = node.bonds.iter().filter(|&&(other, bond)| bond == wanted && streams_to(other));
            node.channels(direction) + peers.count() <= limit
        })
    }

    fn place(&mut self, order: &[usize], placed: usize) -> bool {
        let Some(&index) = order.get(placed) else { return true };
        self.most_placed = self.most_placed.max(placed);
        for tile in self.candidates(index) {
            self.tries += 1;
            if self.tries > MAX_TRIES {
                break;
            }
            self.places[index] = Some(tile);
            if self.fits(index, tile) && self.place(order, placed + 1) {
                return true;
            }
        }
        self.places[index] = None;
        false
    }

    /// The best come first.
    fn candidates(&self, index: usize) -> Vec<Tile> {
        let node = &self.nodes[index];
        let suits = |tile: &Tile| {
            self.model.kind(*tile) == node.kind
                && self.model.has_dma(*tile) == node.has_dma
                && node.column.is_none_or(|column| column == tile.column)
                && node.row.is_none_or(|row| row == tile.row)
                && self
                    .rules
                    .cores_per_column
                    .is_none_or(|most| tile.row.saturating_sub(self.model.memory_rows) <= most)
        };
        let mut tiles: Vec<_> = self.model.tiles().filter(suits).collect();
        if node.kind != Kind::Core {
            let columns: Vec<_> =
                node.bonds.iter().filter_map(|(other, _)| Some(self.places[*other]?.column)).collect();
            let sum: u32 = columns.iter().sum();
            // The distance from their mean, times their number.
            tiles.sort_by_key(|tile| (tile.column * columns.len() as u32).abs_diff(sum));
        }
        tiles
    }

    fn fits(&self, index: usize, tile: Tile) -> bool {
        let node = &self.nodes[index];
        let sees = |user, owner| self.model.window(user, owner).is_some();
        let cascades = |from: Tile, to| from.step(1, 0) == Some(to) || from.step(0, -1) == Some(to);
        let holds = |&(other, bond): &(usize, Bond)| {
            self.places[other].is_none_or(|there| match bond {
                Bond::Uses => sees(tile, there),
                Bond::UsedBy => sees(there, tile),
                Bond::CascadesTo => cascades(tile, there),
                Bond::CascadedFrom => cascades(there, tile),
                Bond::Feeds | Bond::FedBy => self.core_has_channels(other),
                Bond::Stream => true,
            })
        };
        let tenants = self.nodes.iter().zip(&self.places).filter(|(_, place)| **place == Some(tile));
        let tenants: Vec<_> = tenants.map(|(tenant, _)| tenant).collect();
        let has_room = match node.kind {
            Kind::Core => tenants.len() == 1 && self.core_has_channels(index),
            _ if self.rules.keeps_apart && tenants.len() > 1 => false,
            _ => self.can_share(tile, &tenants),
        };
        has_room && node.bonds.iter().all(holds)
    }

    /// A FIFO between two cores needs no channel if one of them sees the other's memory.
    fn core_has_channels(&self, index: usize) -> bool {
        self.has_channels(index, |other| {
            let both = self.places[index].zip(self.places[other]);
            both.is_some_and(|(here, there)| {
                self.model.window(here, there).or(self.model.window(there, here)).is_none()
            })
        })
    }

    fn can_share(&self, tile: Tile, tenants: &[&Node<'_>]) -> bool {
        let total = |need: &dyn Fn(&Node<'_>) -> i64| tenants.iter().map(|it| need(it)).fold(0, i64::saturating_add);
        let has_channels = |direction| total(&|it| it.channels(direction) as i64) <= self.model.channels(tile).into();
        let mut claims = HashSet::new();
        // A memory tile that is alone may still spill into its neighbours.
        let has_memory = tenants.len() == 1
            || self.model.kind(tile) == Kind::Shim
            || total(&|it| it.bytes()) <= self.model.memory_bytes(tile).into()
                && total(&|it| it.descriptors) <= self.model.descriptors(tile).into();
        has_channels(0)
            && has_channels(1)
            && has_memory
            && tenants.iter().flat_map(|tenant| &tenant.claims).all(|claim| claims.insert(claim))
    }

    fn refusal(&self, index: usize) -> Error {
        let node = &self.nodes[index];
        let name = self.model.name;
        let kind = ["shim", "memory", "core"][node.kind as usize];
        let places = self.candidates(index).len();
        let rivals = self.nodes.iter().filter(|other| other.kind == node.kind).count();
        let [inputs, outputs] = [0, 1].map(|direction| node.channels(direction));
        let message = format!(
            "finds no place on {name}: it needs {inputs} input and {outputs} output DMA channels, {places} tiles are \
             of its kind and at its coordinates, and the design has {rivals} {kind} tiles"
        );
        let help = "use a larger device, loosen the coordinates, or join and distribute in a memory tile";
        let near = node.bonds.iter().filter_map(|&(other, bond)| {
            let why = match bond {
                Bond::Uses | Bond::UsedBy => "it must share memory with this tile",
                Bond::CascadesTo | Bond::CascadedFrom => "it has a cascade with this tile, which runs east or south",
                Bond::Feeds | Bond::FedBy => "its FIFO with this tile takes a channel unless they are neighbours",
                Bond::Stream => return None,
            };
            Some(self.nodes[other].op.note(why))
        });
        near.fold(node.op.fault_with(message, help), Error::with)
    }
}
