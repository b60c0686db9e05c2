//! The passes, under mlir-aie's names.

mod assign_runtime_sequence_bd_ids;
mod coalesce_write32s;
mod create_cores;
mod create_locks;
pub mod ctrl_packet_infer_tiles;
mod ctrl_packet_to_dma;
pub mod decompose_large_dma_bd;
mod dma_tasks_to_npu;
mod dma_to_npu;
mod expand_load_pdi;
mod herd_routing;
mod legalize_ctrl_packet;
pub mod lower_broadcast_packet;
mod lower_core_reset;
mod lower_dma_channel_reset;
mod lower_memcpy;
pub mod lower_multicast;
pub mod lower_scratchpad_parameters;
mod lower_set_lock;
mod materialize_bd_chains;
mod materialize_runtime_sequences;
mod resets;
mod standard_lowering;
mod substitute_shim_dma_allocations;
mod transform_bfp_types;
mod txn_to_ctrl_packet;
mod unroll_runtime_sequence_loops;

use super::design::Design;
use super::spelling;
use crate::Pass;
use crate::ir::Op;
use choir_compiler::Result;

pub fn each_design<'c>(root: Op<'c>, run: impl Fn(&mut Design<'c>) -> Result<()>) -> Result<()> {
    spelling::keep(root, || Design::all(root)?.iter_mut().try_for_each(run))
}

/// A pass without options that takes one device at a time.
macro_rules! pass {
    ($name:literal, $file:ident, $summary:literal) => {
        Pass { name: $name, summary: $summary, options: &[], run: |root, _| each_design(root, $file::run) }
    };
}

pub(crate) const PASSES: &[Pass] = &[
    pass!("aie-create-cores", create_cores, "Turn calls with `aie.x` and `aie.y` into cores and buffers"),
    pass!("aie-create-locks", create_locks, "Turn tokens into locks"),
    pass!("aie-herd-routing", herd_routing, "Turn routes between herds into switch connections"),
    pass!("aie-lower-memcpy", lower_memcpy, "Turn each aiex.memcpy into a flow and two DMA programs"),
    pass!("aie-lower-multicast", lower_multicast, "Turn each multicast into a flow for each destination"),
    pass!("aie-lower-broadcast-packet", lower_broadcast_packet, "Turn each broadcast into a packet flow for each id"),
    pass!("aie-transform-bfp-types", transform_bfp_types, "Replace block floats by integers of their width"),
    Pass {
        name: "aiex-standard-lowering",
        summary: "Delete the aiex.npu operations",
        options: &[],
        run: |root, _| standard_lowering::run(root),
    },
    Pass {
        name: "aie-materialize-runtime-sequences",
        summary: "Inline aiex.run, and turn aiex.configure into a load of its device",
        options: &[],
        run: |root, _| materialize_runtime_sequences::run(root),
    },
    Pass {
        name: "aie-values-to-attributes",
        summary: "Spell a design in the older way, with attributes in place of constants",
        options: &[],
        run: |root, _| {
            spelling::to_attributes(root);
            Ok(())
        },
    },
    Pass {
        name: "aie-attributes-to-values",
        summary: "Spell a design in the newer way, with constants in place of attributes",
        options: &[],
        run: |root, _| {
            spelling::to_values(root);
            Ok(())
        },
    },
    Pass {
        name: "aie-lower-scratchpad-parameters",
        summary: "Number the parameters, and bring them to the cores that read them",
        options: &[],
        run: |root, _| spelling::keep(root, || lower_scratchpad_parameters::run(root)),
    },
    pass!(
        "aie-unroll-runtime-sequence-loops",
        unroll_runtime_sequence_loops,
        "Work out a sequence's loops, branches and arithmetic, where they depend on constants"
    ),
    pass!("aie-decompose-large-dma-bd", decompose_large_dma_bd, "Recast transfers whose sizes no descriptor holds"),
    pass!("aie-lower-core-reset", lower_core_reset, "Turn aiex.core_reset into register writes"),
    pass!("aie-lower-dma-channel-reset", lower_dma_channel_reset, "Turn resets of channels and FIFOs into writes"),
    pass!("aie-materialize-bd-chains", materialize_bd_chains, "Turn each start of a named chain into a task"),
    pass!(
        "aie-substitute-shim-dma-allocations",
        substitute_shim_dma_allocations,
        "Give tasks the tile and channel of the allocation that they name"
    ),
    Pass {
        name: "aie-assign-runtime-sequence-bd-ids",
        summary: "Number the descriptors of tasks",
        options: &["reuse-freed-last"],
        run: |root, options| {
            let rests_freed = options.get("reuse-freed-last")?.unwrap_or(false);
            each_design(root, |design| assign_runtime_sequence_bd_ids::run(design, rests_freed))
        },
    },
    pass!("aie-dma-tasks-to-npu", dma_tasks_to_npu, "Turn tasks into descriptor writes, queue pushes and waits"),
    pass!("aie-dma-to-npu", dma_to_npu, "Reduce transfers, descriptors and pushes to instructions"),
    pass!("aie-lower-set-lock", lower_set_lock, "Turn aiex.set_lock into a register write"),
    pass!("aie-txn-to-ctrl-packet", txn_to_ctrl_packet, "Turn block writes into control packets"),
    pass!("aie-legalize-ctrl-packet", legalize_ctrl_packet, "Cut control packets into pieces of four words"),
    pass!("aie-ctrl-packet-to-dma", ctrl_packet_to_dma, "Send control packets from a new last argument"),
    pass!("aie-ctrl-packet-infer-tiles", ctrl_packet_infer_tiles, "Declare the tiles that control packets go to"),
    Pass {
        name: "aie-expand-load-pdi",
        summary: "Replace each load of a device by resets and register writes",
        options: resets::OPTIONS,
        run: |root, options| {
            spelling::keep(root, || expand_load_pdi::run(root, &resets::Resets::from_options(options)?))
        },
    },
    Pass {
        name: "aie-coalesce-write32s",
        summary: "Drop overwritten writes, and join neighbours into block writes",
        options: &["min-writes-to-coalesce"],
        run: |root, options| {
            let shortest = options.get("min-writes-to-coalesce")?.unwrap_or(2);
            each_design(root, |design| coalesce_write32s::run(design, shortest))
        },
    },
];
