//! Adds the flows that the firmware needs: from each tile's tokens, and to each tile's control port.

use crate::aie::build::packet_header;
use crate::aie::control_packet::ControlPacket;
use crate::aie::design::Design;
use crate::aie::model::Tile;
use crate::aie::ports::{Bundle, Port};
use crate::aie::read::coordinates;
use crate::ir::{New, Op};
use choir_compiler::Result;
use std::collections::BTreeSet;
use std::str::FromStr;

/// Whose tokens get a route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tokens {
    None,
    Shims,
    /// The shims', and those of each tile that a sequence waits for.
    Awaited,
    All,
}

impl FromStr for Tokens {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word {
            "disable" => Ok(Self::None),
            "shim-only" => Ok(Self::Shims),
            "all-tiles" => Ok(Self::All),
            _ => Err("it takes `shim-only`, `all-tiles` or `disable`"),
        }
    }
}

pub fn assign_ids(design: &mut Design<'_>) -> Result<()> {
    for tile in design.op.children_named("aie.tile") {
        if let (None, Some(id)) = (tile.attribute("controller_id"), design.model.controller_id(coordinates(tile))) {
            tile.set("controller_id", packet_header(tile, [0, id]));
        }
    }
    Ok(())
}

pub fn run(design: &mut Design<'_>, tokens: Tokens, control_packets: bool) -> Result<()> {
    let (model, device, ops) = (design.model, design.op, design.op.walk());
    if model.is_first_generation() {
        return Ok(());
    }
    let declared: BTreeSet<Tile> = device.children_named("aie.tile").into_iter().map(coordinates).collect();
    let mut senders: BTreeSet<Tile> = declared.iter().map(|tile| Tile { row: 0, ..*tile }).collect();
    match tokens {
        Tokens::None => senders.clear(),
        Tokens::Shims => {}
        Tokens::Awaited => senders.extend(ops.iter().flat_map(|op| awaited(*op))),
        Tokens::All => senders.extend(&declared),
    }
    senders.retain(|tile| model.contains(*tile) && model.has_dma(Tile { row: 0, ..*tile }));
    for &tile in &senders {
        design.tile(tile, device);
    }
    assign_ids(design)?;
    let (control, firmware) = (Bundle::Control.port(0), Bundle::South.port(0));
    for tile in senders {
        connect(design, &ops, tile, [(tile, control), (Tile { row: 0, ..tile }, firmware)]);
    }
    if !control_packets {
        return Ok(());
    }
    let packets = ops.iter().filter(|op| op.is("aiex.control_packet"));
    let addressed = packets.map(|op| ControlPacket::read(*op).tile()).collect();
    for tile in if tokens == Tokens::Awaited { addressed } else { declared } {
        let channel = model.control_channel(tile);
        let from = Bundle::Dma.port(channel.number);
        let is_rival =
            |op: &&Op<'_>| op.is("aie.flow") && op.source() == from && op.tile().is_ok_and(|its| its == channel.tile);
        if let Some(flow) = ops.iter().find(is_rival) {
            let message = format!("takes {channel}, which must carry the control packets for {tile}");
            return Err(flow.fault_with(message, "use a packet flow, the other channel, or another column"));
        }
        connect(design, &ops, tile, [(channel.tile, from), (tile, control)]);
        let name = format!("ctrlpkt_col{}_mm2s_chan{}", tile.column, channel.number);
        if design.names.get(&name).is_none() {
            let allocation = New::like(device, "aie.shim_dma_allocation")
                .operands(&[design.tile(channel.tile, device).output()])
                .string("sym_name", &name)
                .i32("channel_dir", channel.direction as i64)
                .i64("channel_index", channel.number);
            design.names.insert(allocation.into_body(device));
        }
    }
    Ok(())
}

/// The tiles from which an operation of a sequence wants tokens.
fn awaited(op: Op<'_>) -> Vec<Tile> {
    match op.name() {
        "aiex.npu.sync" => {
            let range = |first, count| (op.int(first) as u32..).take(op.int(count) as usize);
            let column = |column| range("row", "row_num").map(move |row| Tile { column, row });
            range("column", "column_num").flat_map(column).collect()
        }
        "aiex.dma_configure_task" if op.flag("issue_token") => op.tile().into_iter().collect(),
        "aiex.dma_start_bd_chain" if op.flag("issue_token") => {
            op.tile_at(op.operands().len() - 1).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Adds a flow under `owner`'s id, unless the design has set a switch's control port by hand or has the flow already.
fn connect<'c>(design: &mut Design<'c>, ops: &[Op<'c>], owner: Tile, ends: [(Tile, Port); 2]) {
    let (device, Some([_, id])) = (design.op, design.controller(owner)) else { return };
    let sends = ends[0].1.bundle == Bundle::Control;
    let on_owner = |op: Option<Op<'c>>| op.is_some_and(|op| op.tile().is_ok_and(|tile| tile == owner));
    let is_done = |op: &Op<'c>| match op.name() {
        "aie.packet_rules" => sends && op.source().bundle == Bundle::Control && on_owner(op.parent()),
        "aie.masterset" => !sends && op.destination().bundle == Bundle::Control && on_owner(op.parent()),
        "aie.packet_flow" if op.int("ID") == id => {
            let end = |end: Op<'c>| Some((end.tile().ok()?, end.port("bundle", "channel")));
            let has = |name, wanted| op.children_named(name).into_iter().any(|other| end(other) == Some(wanted));
            has("aie.packet_source", ends[0]) && (sends || has("aie.packet_dest", ends[1]))
        }
        _ => false,
    };
    if ops.iter().any(is_done) {
        return;
    }
    let source = design.tile(owner, device);
    let flow = New::like(source, "aie.packet_flow").signless("ID", 8, id).body();
    let flow = flow.flag("keep_pkt_header", true).flag("priority_route", true).into_body(device);
    for (name, (tile, port)) in ["aie.packet_source", "aie.packet_dest"].into_iter().zip(ends) {
        let tile = design.tile(tile, device).output();
        New::like(source, name).operands(&[tile]).port("bundle", "channel", port).into_body(flow);
    }
}
