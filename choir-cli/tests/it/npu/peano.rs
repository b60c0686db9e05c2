//! What Peano is handed, tried on LLVM 19 and lld, and the loading of what they give back.

use super::images::{bootgen, pdi, word};
use super::{choir_with, design};
use crate::support::tests;
use std::collections::BTreeMap;

pub fn stand_in() -> Vec<String> {
    vec![format!("PEANO_INSTALL_DIR={}", tests().join("npu/peano").display())]
}

/// The words that a PDI's block writes leave, by their addresses.
fn blocks(pdi: &[u8]) -> BTreeMap<usize, usize> {
    let (mut words, mut at, end) = (BTreeMap::new(), 0x164, 0x164 + 4 * word(pdi, 0x15C));
    while at < end {
        let (code, length) = (word(pdi, at) & 0xFFFF, word(pdi, at) >> 16);
        let (start, length) = if length == 255 { (at + 8, word(pdi, at + 4)) } else { (at + 4, length) };
        let data = (2..length).filter(|_| code == 0x105);
        words.extend(data.map(|index| (word(pdi, start + 4) + 4 * (index - 2), word(pdi, start + 4 * index))));
        at = start + 4 * length;
    }
    words
}

#[test]
fn llvm_19_reads_each_core_and_its_program_is_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let run = choir_with(&stand_in(), folder.path(), "compile - --target npu1 --keep-ir .", &design("streams"));
    run.ok();
    assert!(pdi(&run.bytes) == bootgen(folder.path()));
    let words = blocks(pdi(&run.bytes));
    for tile in [2 << 20, 1 << 25 | 2 << 20] {
        let start = [0, 4].map(|offset| words[&(tile + 0x2_0000 + offset)]);
        assert_eq!(start, [u32::from_le_bytes(*b"crt0") as usize, 0x7_0000], "the start-up code, and its stack");
    }
    let data =
        words.range(1 << 25 | 2 << 20..1 << 25 | 2 << 20 | 0x1_0000).map(|(address, word)| (address & 0xFFFF, *word));
    assert_eq!(data.collect::<Vec<_>>(), [(0x404, 100), (0x408, 200)], "the constants go after the buffer");

    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let (code, script) = (read("main_core_1_2.ll"), read("main_core_1_2.ld"));
    assert!(
        ["define void @core_1_2()", "@llvm.aie2.scd.read.vec", "@llvm.aie2.put.ms"].iter().all(|it| code.contains(it)),
        "{code}"
    );
    assert!(script.contains("the_factor_70400 = 0x70400;") && !code.contains("addrspace"), "{script}{code}");
}

#[test]
fn locks_and_buffers_are_numbered_as_the_core_sees_them() {
    let folder = tempfile::tempdir().unwrap();
    choir_with(&stand_in(), folder.path(), "compile - --target npu2 --keep-ir . -o out", &design("window")).ok();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    // The shared FIFO is in the memory to the south.
    let (code, script) = (read("main_core_0_3.ll"), read("main_core_0_3.ld"));
    assert!(
        code.contains("@llvm.aie2p.acquire(i32 3, i32 -1)") && code.contains("@llvm.aie2p.release(i32 49, i32 1)"),
        "{code}"
    );
    assert!(script.lines().any(|line| line.starts_with("shared_buff_0_4") && line.contains("= 0x4")), "{script}");
}

#[test]
fn a_missing_or_failing_peano_is_reported() {
    let (folder, text) = (tempfile::tempdir().unwrap(), design("streams"));
    let line = "compile - --target npu";
    choir_with(&["PEANO_INSTALL_DIR=nowhere".into()], folder.path(), line, &text)
        .fails(&["nowhere/bin/opt", "PEANO_INSTALL_DIR"]);
    let linked = text.replacen("aie.end\n  }", "aie.end\n  } {link_with = \"a b;.o\"}", 1);
    choir_with(&stand_in(), folder.path(), line, &linked).fails(&["is refused by Peano's clang", "a b;.o"]);
}

#[test]
fn a_core_is_linked_with_the_objects_of_the_functions_that_it_calls() {
    let text = "aie.device(npu2) {
        %tile = aie.tile(0, 2)
        func.func private @outer() { func.call @inner() : () -> ()
                                     return }
        func.func private @inner() attributes {link_with = \"called.o\"}
        func.func private @other() attributes {link_with = \"another.o\"}
        %lock = aie.lock(%tile)
        aie.core(%tile) { func.call @outer() : () -> ()
                          aie.use_lock(%lock, Release, 1)
                          aie.end }}";
    let run = choir_with(&stand_in(), tempfile::tempdir().unwrap().path(), "compile - --target npu", text);
    run.fails(&["is refused by Peano's clang", "called.o"]);
    assert!(!run.errors.contains("another.o"), "{}", run.errors);
}
