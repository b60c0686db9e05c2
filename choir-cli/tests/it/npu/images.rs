//! The PDI against AMD's bootgen, and the xclbin against its format.

use super::{choir_with, design};
use crate::support::run;
use std::path::Path;

pub fn word(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap()) as usize
}

pub fn section(xclbin: &[u8], kind: usize) -> &[u8] {
    let header = (0..word(xclbin, 448)).map(|index| 456 + 40 * index).find(|at| word(xclbin, *at) == kind).unwrap();
    assert_eq!(word(xclbin, header + 24) % 8, 0);
    &xclbin[word(xclbin, header + 24)..][..word(xclbin, header + 32)]
}

/// As a loader finds it: through the partition's first record.
pub fn pdi(xclbin: &[u8]) -> &[u8] {
    let partition = section(xclbin, 32);
    let record = word(partition, 124);
    &partition[word(partition, record + 20)..][..word(partition, record + 16)]
}

/// What bootgen makes of the CDOs that a compilation kept in `folder`.
pub fn bootgen(folder: &Path) -> Vec<u8> {
    let files = "file=main_elfs.cdo file=main_init.cdo file=main_enable.cdo";
    let recipe = format!(
        "all:\n{{\nid_code = 0x14ca8093\nextended_id_code = 0x01\nimage\n{{\nname=aie_image, id=0x1c000000\n{{ type=cdo {files} }}\n}}\n}}\n"
    );
    std::fs::write(folder.join("design.bif"), recipe).unwrap();
    run("bootgen", folder, &["-arch", "versal", "-image", "design.bif", "-o", "theirs.pdi", "-w"], b"").ok();
    std::fs::read(folder.join("theirs.pdi")).unwrap()
}

fn compile(folder: &Path, text: &str) -> Vec<u8> {
    let run = choir_with(&[], folder, "compile - --target npu --keep-ir . --instructions insts.bin", text);
    run.ok();
    run.bytes
}

#[test]
fn the_pdi_is_bootgen_s_byte_for_byte() {
    // Blocks of each alignment, and on both sides of the longest that a command word can count.
    let buffer = |words: usize| format!("aie.buffer(%t) : memref<{words}xi32> = dense<{words}>\n");
    let at = |address| format!("aie.buffer(%t) {{address = {address} : i32}} : memref<2xi32> = dense<7>\n");
    let buffers = [1, 2, 3, 4, 252, 253, 254, 1000].map(buffer).concat() + &[32772, 32792, 32812].map(at).concat();
    let blocks = format!("aie.device(npu2) {{\n%t = aie.tile(3, 1)\n{buffers}}}");
    for text in [design("layouts"), design("links"), design("control"), blocks, "aie.device(npu1) {}".into()] {
        let folder = tempfile::tempdir().unwrap();
        let xclbin = compile(folder.path(), &text);
        assert!(pdi(&xclbin) == bootgen(folder.path()), "{text}");
    }
}

#[test]
fn an_xclbin_is_complete_and_the_same_each_time() {
    let (folder, text) = (tempfile::tempdir().unwrap(), design("control"));
    let xclbin = compile(folder.path(), &text);
    assert!(xclbin == compile(folder.path(), &text));
    assert_eq!((&xclbin[..8], word(&xclbin, 304), word(&xclbin, 448)), (&b"xclbin2\0"[..], xclbin.len(), 7));
    assert_ne!(xclbin[416..432], compile(folder.path(), &text.replace("DMA : 0, %shim", "DMA : 2, %shim"))[416..432]);

    let (partition, kernels) = (section(&xclbin, 32), section(&xclbin, 8));
    assert_eq!([32, 40, 120].map(|at| word(partition, at)), [1, 8, 1], "one column, in any of eight places; one PDI");
    let group = word(partition, word(partition, 124) + 28);
    assert_eq!(partition[word(partition, group)..][..4], *b"DPU\0");
    assert_eq!(word(partition, word(partition, group + 20)), word(kernels, 12) >> 16);
    assert!(kernels[24..].starts_with(b"MLIR_AIE:MLIRAIE\0"));
    // The stream, six arguments and the control packets.
    assert_eq!([7, 27].map(|kind| word(section(&xclbin, kind), 0)), [8, 16]);
    let metadata = String::from_utf8_lossy(section(&xclbin, 2)).into_owned();
    assert!(metadata.contains(r#"name="bo6" addressQualifier="1" id="9" size="0x8" offset="0x44""#), "{metadata}");

    let stream = std::fs::read(folder.path().join("insts.bin")).unwrap();
    assert_eq!((&stream[..6], word(&stream, 12)), (&[0, 1, 4, 6, 1, 1][..], stream.len()));
}

#[test]
fn inspect_shows_which_arguments_are_written_and_where_a_design_runs() {
    let folder = tempfile::tempdir().unwrap();
    choir_with(&[], folder.path(), "compile - --target npu2 --bundle -o design.bundle", &design("window")).ok();
    let text = choir_with(&[], folder.path(), "inspect design.bundle", "").ok();
    assert!(text.starts_with("sequence(arg0: memref<16xi32>, arg1: mut memref<6xi32>)"), "{text}");
    assert!(text.contains("npu2       not built: without the Peano") && text.contains("aie-sim    a PDI of"), "{text}");
}
