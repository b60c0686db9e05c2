//! The passes that make a design physical: they leave only buffers, locks, DMA programs and switches, all numbered.

mod assign_bd_ids;
mod assign_buffer_addresses;
mod assign_lock_ids;
mod canonicalize_device;
mod control_overlay;
mod fifos;
mod insert_trace_flows;
mod lower_cascade_flows;
pub mod place_tiles;
mod register_fifos;
mod routing;

pub use assign_buffer_addresses::{largest_gap, stack_size};
pub use routing::{Node, across};

use super::design::Design;
use super::passes::{
    ctrl_packet_infer_tiles, decompose_large_dma_bd, each_design, lower_broadcast_packet, lower_multicast,
    lower_scratchpad_parameters,
};
use super::spelling;
use crate::Pass;
use choir_compiler::Result;
use control_overlay::Tokens;

/// All of them, in order. Whatever the design has placed or numbered itself stays so.
pub fn lower(design: &mut Design<'_>) -> Result<()> {
    place_tiles::run(design, Default::default())?;
    decompose_large_dma_bd::run(design)?;
    register_fifos::run(design)?;
    lower_broadcast_packet::run(design)?;
    lower_multicast::run(design)?;
    fifos::run(design, false)?;
    insert_trace_flows::run(design)?;
    assign_lock_ids::run(design)?;
    assign_bd_ids::run(design)?;
    lower_cascade_flows::run(design)?;
    assign_buffer_addresses::run(design, None)?;
    if design.model.name.starts_with("npu") {
        ctrl_packet_infer_tiles::run(design)?;
        let has_packets = design.op.walk().into_iter().any(|op| op.is("aiex.control_packet"));
        control_overlay::run(design, Tokens::Awaited, has_packets)?;
    }
    routing::run(design, true, true)
}

pub(crate) const PASSES: &[Pass] = &[
    Pass {
        name: "aie-make-physical",
        summary: "Lower object FIFOs, number and place everything, and route",
        options: &[],
        run: |root, _| {
            spelling::keep(root, || lower_scratchpad_parameters::run(root))?;
            each_design(root, lower)
        },
    },
    Pass {
        name: "aie-place-tiles",
        summary: "Give each logical tile a place on the array",
        options: &["cores-per-col", "merge-logical-tiles"],
        run: |root, options| {
            let cores_per_column = options.get("cores-per-col")?;
            let keeps_apart = options.get("merge-logical-tiles")? == Some(false);
            each_design(root, |design| place_tiles::run(design, place_tiles::Rules { cores_per_column, keeps_apart }))
        },
    },
    Pass {
        name: "aie-insert-trace-flows",
        summary: "Turn traces into packet flows, and the writes that set up and start the trace units",
        options: &[],
        run: |root, _| each_design(root, insert_trace_flows::run),
    },
    Pass {
        name: "aie-canonicalize-device",
        summary: "Put a bare design in an xcvc1902 device",
        options: &[],
        run: |root, _| canonicalize_device::run(root),
    },
    Pass {
        name: "aie-register-objectFifos",
        summary: "Turn each registered process into loops in a core",
        options: &[],
        run: |root, _| each_design(root, register_fifos::run),
    },
    Pass {
        name: "aie-objectFifo-stateful-transform",
        summary: "Turn object FIFOs into buffers, locks, DMA programs and flows",
        options: &["packet-sw-objFifos", "dynamic-objFifos"],
        run: |root, options| {
            // Cores always choose their objects at run time.
            options.get::<bool>("dynamic-objFifos")?;
            let in_packets = options.get("packet-sw-objFifos")?.unwrap_or(false);
            each_design(root, |design| fifos::run(design, in_packets))
        },
    },
    Pass {
        name: "aie-assign-lock-ids",
        summary: "Number each tile's locks",
        options: &[],
        run: |root, _| each_design(root, assign_lock_ids::run),
    },
    Pass {
        name: "aie-assign-bd-ids",
        summary: "Number the descriptors of each tile's DMA program",
        options: &[],
        run: |root, _| each_design(root, assign_bd_ids::run),
    },
    Pass {
        name: "aie-lower-cascade-flows",
        summary: "Turn cascade flows into each tile's directions",
        options: &[],
        run: |root, _| each_design(root, lower_cascade_flows::run),
    },
    Pass {
        name: "aie-assign-buffer-addresses",
        summary: "Place each tile's buffers",
        options: &["alloc-scheme"],
        run: |root, options| {
            let scheme = options.get("alloc-scheme")?;
            each_design(root, |design| assign_buffer_addresses::run(design, scheme))
        },
    },
    Pass {
        name: "aie-assign-tile-controller-ids",
        summary: "Give each tile the packet id of its control port",
        options: &[],
        run: |root, _| each_design(root, control_overlay::assign_ids),
    },
    Pass {
        name: "aie-generate-column-control-overlay",
        summary: "Add the flows for tokens and for control packets",
        options: &["route-shim-to-tct", "route-shim-to-tile-ctrl"],
        run: |root, options| {
            let tokens = options.get("route-shim-to-tct")?.unwrap_or(Tokens::Shims);
            let packets = options.get("route-shim-to-tile-ctrl")?.unwrap_or(false);
            each_design(root, |design| control_overlay::run(design, tokens, packets))
        },
    },
    Pass {
        name: "aie-create-pathfinder-flows",
        summary: "Turn flows into the settings of switches",
        options: &["route-circuit", "route-packet"],
        run: |root, options| {
            let (circuits, packets) = (options.get("route-circuit")?, options.get("route-packet")?);
            each_design(root, |design| routing::run(design, circuits.unwrap_or(true), packets.unwrap_or(true)))
        },
    },
];
