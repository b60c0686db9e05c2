//! mlir-aie's own designs, against what their host programs check. A design of the same name in both collections
//! differs only in its syntax.

use super::{Launch, list, sample, trace};
use crate::support::mlir_files;
use std::path::Path;

/// Their cores call into objects that only AMD's compilers can make.
const NEED_OBJECTS: [&str; 9] = [
    "add_one_func_link_with_peano",
    "add_one_scale_func_link_with_peano",
    "cascade_flows",
    "matrix_multiplication_using_cascade__aie_bufferx4",
    "matrix_multiplication_using_cascade__aie_cascadex4",
    "matrix_multiplication_using_cascade__aie_plainx1",
    "tile_mapped_read",
    "vec_mul_event_trace",
    "vector_scalar_using_dma",
];
/// These count on timing, as docs/npu.md says. The others give the same in any order of events.
const RACY: [&str; 7] = [
    "add_one_ctrl_packet_4_cores",
    "ctrl_packet_reconfig_1x4_cores",
    "dynamic_conditional_passthrough",
    "dynamic_pingpong_trace",
    "packet_flow_fanin",
    "packet_flow_same_id_merge_3way",
    "shim_dma_bd_reuse",
];

struct Design {
    name: String,
    text: String,
}

fn x(at: i32) -> i32 {
    sample(0, at)
}

impl Design {
    fn read(path: &Path) -> Self {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let device = match &*name {
            "dma_op_pad_value_i32" | "objectfifo_pad_value_i32" | "add_one_two_runlist" => "npu2_1col",
            "add_12_i8_using_2d_dma_op_with_padding" | "add_one_using_dma" | "packet_flow_fanin" => "npu2_1col",
            "ctrl_packet_reconfig_1x4_cores" | "shim_dma_bd_reuse" | "vec_vec_add_memtile_init" => "npu2_1col",
            "add_multi_arg_runlist" | "many_buffers" => "npu2_4col",
            "add_one_ctrl_packet_4_cores" | "ctrl_packet_reconfig_4x1_cores" => "npu1",
            "dmabd_task_queue" => "npu1_3col",
            _ => "npu1_1col",
        };
        Self { name, text: std::fs::read_to_string(path).unwrap().replace("NPUDEVICE", device) }
    }

    /// An empty `arguments` stands for those of the first sequence.
    fn launch(&self, flags: &str, arguments: &str, input: impl Fn(usize, i32) -> i32) -> Launch {
        let flags = format!("{flags} --orders {}", if RACY.contains(&&*self.name) { 0 } else { 4 });
        match arguments {
            "" => Launch::simulated(&self.text, &flags, input),
            _ => Launch::taking(&self.text, &flags, arguments, input),
        }
    }

    #[track_caller]
    fn check(&self, flags: &str, result: usize, count: i32, expected: impl Fn(i32) -> i32) {
        let launch = self.launch(flags, "", sample);
        let wrap = |value: i32| if launch.widths[result] == 1 { (value as i8).into() } else { value };
        assert_eq!(launch.output(result)[..count as usize], list(count, |at| wrap(expected(at))));
    }

    #[track_caller]
    fn adds(&self, result: usize, count: i32, addend: i32) {
        self.check("", result, count, |at| x(at) + addend);
    }

    fn run(&self) {
        let padded = |row: i32, column: i32, [rows, columns]: [i32; 2]| {
            ((0..rows).contains(&row) && (0..columns).contains(&column)).then(|| x(row * columns + column))
        };
        let kernels = |result: usize, kernels: [(&str, i32); 2]| {
            for (kernel, addend) in kernels {
                self.check(&format!("--kernel {kernel}"), result, 64, |at| x(at) + addend);
            }
        };
        // Each argument of an even number is sent to the next.
        let lanes = |flags: &str, count: usize, addend: i32| {
            let launch = self.launch(flags, "", sample);
            for lane in 0..count {
                assert_eq!(launch.output(2 * lane + 1), list(64, |at| sample(2 * lane, at) + addend));
            }
        };
        match &*self.name {
            "add_one_objFifo" | "add_one_objFifo_elf" => self.adds(2, 64, 41),
            "add_one_using_dma" | "add_one_cpp_aiecc" | "xrt_handle_lifetime" => self.adds(2, 64, 1),
            "add_256_using_dma_op_no_double_buffering" => self.adds(2, 64, 256),
            // After the block of addends, its sequence writes 42 over the fifth.
            "add_blockwrite" => self.check("", 2, 64, |at| x(at) + if at % 8 == 4 { 42 } else { at % 8 + 1 }),
            "static_L1_init" | "vec_vec_add_memtile_init" => self.check("", 2, 256, |at| x(at) + at),
            "add_one_two" => kernels(2, [("design1", 1), ("design2", 2)]),
            "add_one_two_txn" => kernels(1, [("add_one", 1), ("add_two", 102)]),
            "add_one_two_runlist" => kernels(1, [("aie_add_1", 1), ("aie_add_2", 2)]),
            "add_multi_arg_runlist" => (1..=2).for_each(|n| lanes(&format!("--kernel aie_add_{n}"), 3, n)),
            "many_buffers" => lanes("", 8, 0),

            "add_378_i32_using_dma_op_with_padding" => {
                self.check("", 2, 64, |at| padded(at / 16, at % 16 - 2, [4, 13]).unwrap_or(0) + 378);
            }
            "add_12_i8_using_2d_dma_op_with_padding" => {
                self.check("", 2, 4096, |at| padded(at / 64 - 2, at % 64 - 4, [61, 56]).unwrap_or(0) + 12);
            }
            "dma_op_pad_value_i32" | "objectfifo_pad_value_i32" => {
                self.check("", 1, 16, |at| padded(0, at - 2, [1, 13]).unwrap_or(42));
            }

            "dmabd_task_queue" => self.check("", 3, 9, |at| match at {
                0 => (0..5).map(x).sum(),
                _ => (12 * at - 12..12 * at).map(|at| sample(1, at) + sample(2, at)).sum(),
            }),
            "memtile_dmas__blockwrite_using_locks" | "memtile_dmas__writebd" => self.adds(2, 4096, 0),
            "tile_dmas__blockwrite_using_locks" | "tile_dmas__writebd_tokens" => self.adds(2, 4096, 0),
            "core_dmas__dma_configure_task_lock" => self.adds(1, 1024, 0),
            "memtile_dmas__dma_configure_task_lock" | "memtile_dmas__dma_configure_task_token" => {
                self.check("", 1, 4096, |at| x([2048, 0, 3072, 1024][at as usize / 1024] + at % 1024));
            }
            "shim_dma_bd_reuse" => {
                self.check("", 2, 5120, |at| sample(at as usize / 256 % 2, at / 512 * 256 + at % 256))
            }

            "packet_flow" => self.adds(2, 4096, 12),
            "packet_flow_fanin" => self.check("", 2, 8192, |at| x(at) + if at < 4096 { 12 } else { 7 }),
            "packet_flow_same_id_merge_3way" => {
                let mut bytes = self.launch("", "", sample).output(0);
                bytes.sort_unstable();
                assert_eq!(bytes, list(768, |at| 1 + at / 256));
            }

            "ctrl_packet_reconfig" => self.adds(1, 4096, 12),
            "ctrl_packet_reconfig_elf" => self.adds(1, 4096, 3),
            "ctrl_packet_reconfig_1x4_cores" | "ctrl_packet_reconfig_4x1_cores" => {
                self.check("", 1, 16384, |at| x(at) + 12 + at / 4096);
            }
            "loadpdi" => self.adds(0, 512, 2),
            "reconfigure_loadpdi" => {
                self.check("", 0, 512, |at| x(at) + [2, 3, 0, 5].get(at as usize / 4).unwrap_or(&0))
            }
            "reconfigure_loadpdi_persistent_memtile" => self.check("", 0, 8, |at| 11 * (1 + at % 4)),
            "local_reset__core" | "local_reset__core_reset_op" => self.check("", 0, 16, |at| at / 8),
            "local_reset__dma_channel_reset_op" => self.check("", 0, 8, |at| 100 + at),

            "add_one_ctrl_packet" | "add_one_ctrl_packet_4_cores" | "add_one_ctrl_packet_col_overlay" => {
                self.controlled()
            }
            "dynamic_conditional_passthrough" | "dynamic_pingpong_trace" => self.dynamic(),
            "scratchpad_params" => {
                // These are 12 and 10 in `bf16`.
                for (factors, product) in [("3 4", 0x4140), ("2 5", 0x4120)] {
                    assert_eq!(self.launch("", &format!("memref<2xbf16> {factors}"), |_, _| 0).output(0)[0], product);
                }
            }
            "scratchpad_regwrite" => {
                assert_eq!(self.launch("", &format!("memref<1xi32> {}", 42 << 2), sample).output(0), [42])
            }

            name => {
                assert!(NEED_OBJECTS.contains(&name), "nothing is known of it");
                self.launch("", "", sample).run.fails(&["which the file does not define"]);
            }
        }
    }

    /// The host sends control packets, which set locks and read memory.
    fn controlled(&self) {
        let odd = |word: i32| word | i32::from(word.count_ones().is_multiple_of(2)) << 31;
        let lock = |id: i32| odd(0x1_F000 + 16 * id);
        let read = |address: i32| odd(2 << 24 | 1 << 22 | 3 << 20 | address);
        // The third buffer of 32 bytes above the stack.
        let packets = [lock(0), 2, lock(2), 2, read(0x440), read(0x450), 0, 0];
        let input =
            |period: usize| move |argument, at: i32| if argument == 1 { packets[at as usize % period] } else { 0 };
        if self.name == "add_one_ctrl_packet" {
            let launch = self.launch("", "", input(8));
            return assert_eq!([launch.output(2), launch.output(0)], [list(8, |at| 7 + at), list(8, |at| 8 + at)]);
        }
        let overlay = "--pass-pipeline aie-generate-column-control-overlay{route-shim-to-tile-ctrl=true}";
        let flags = if self.name.ends_with("overlay") { overlay } else { "" };
        // The sequence sends 16 words from an argument that it declares to have 8.
        let launch = self.launch(flags, "memref<8xi32> memref<16xi32> memref<32xi32>", input(4));
        assert_eq!(launch.output(2), list(32, |at| 7 + at % 8));
    }

    /// The input is sent a given number of times.
    fn dynamic(&self) {
        let launch = |rest: &str, tiles: i32| {
            let launch =
                self.launch("", &format!("memref<256xi32> memref<4096xi32> {rest}"), |argument, at| match argument {
                    3 => 0,
                    _ => sample(argument, at),
                });
            assert!(
                launch.output(1) == list(4096, |at| if at < 256 * tiles { x(at % 256) } else { sample(1, at) }),
                "{rest}"
            );
            launch
        };
        for tiles in [2, 8] {
            if self.name.ends_with("trace") {
                let bytes = launch(&format!("{tiles} memref<8192xi8>"), tiles).output(3);
                // Slot 3 has the core's releases, of which there are two for each tile.
                let releases = trace::events(&bytes, 1).into_iter().filter(|slot| *slot == 3);
                assert_eq!(releases.count() as i32, 2 * tiles);
            } else {
                launch(&format!("{tiles} true"), tiles);
                launch(&format!("{tiles} false"), 0);
            }
        }
    }
}

/// Each design has a thread of its name, so that all that fail are told.
fn run_all(folder: &Path) {
    let designs: Vec<Design> = mlir_files(folder).iter().map(|path| Design::read(path)).collect();
    let failed = designs.iter().filter(|design| {
        let thread = std::thread::Builder::new().name(design.name.clone());
        std::thread::scope(|scope| thread.spawn_scoped(scope, || design.run()).unwrap().join().is_err())
    });
    let failed: Vec<&str> = failed.map(|design| &*design.name).collect();
    assert!(failed.is_empty() && !designs.is_empty(), "{failed:?}");
}

#[choir_corpus::test]
fn each_design_in_the_older_syntax_gives_its_result() {
    run_all(&crate::aie::corpus::folder().join("designs"));
}

#[choir_corpus::test]
fn each_design_of_august_2026_gives_its_result() {
    run_all(&crate::aie::corpus::folder().with_file_name("aie-2026"));
}
