//! Our xclbins and instruction streams, read by XRT's own tools.

use super::images::{pdi, section, word};
use super::{choir_with, design, peano};
use crate::support::{run, tests};
use object::{Object, ObjectSection, ObjectSymbol};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::path::Path;

/// The sections that xclbinutil can turn into JSON and back, with their kinds.
const SECTIONS: [(&str, usize); 4] =
    [("MEM_TOPOLOGY", 6), ("CONNECTIVITY", 7), ("IP_LAYOUT", 8), ("AIE_PARTITION", 32)];
/// The kernel's arguments that come before the sequence's.
const FIXED_ARGUMENTS: usize = 3;

fn tool(name: &str, folder: &Path, line: &str) -> String {
    let tools = std::env::var_os("CHOIR_XRT_TOOLS").expect("CHOIR_XRT_TOOLS is unset; run ./x test --full");
    run(Path::new(&tools).join(name), folder, &line.split_whitespace().collect::<Vec<_>>(), b"").ok()
}

/// Compiles each design in a folder of its own, to `ours.xclbin` and `insts.bin`.
fn for_each_design(check: impl Fn(&Path, &str)) {
    let product = std::fs::read_to_string(tests().join("../../examples/mlir/kernels/matmul_array.mlir")).unwrap();
    let own = ["addend", "control", "layouts", "links", "staged", "streams", "window"].map(|name| (name, design(name)));
    for (name, text) in own.into_iter().chain([("matmul_array", product)]) {
        let folder = tempfile::tempdir().unwrap();
        let line = "compile - --target npu -o ours.xclbin --instructions insts.bin";
        choir_with(&peano::stand_in(), folder.path(), line, &text).ok();
        check(folder.path(), name);
    }
}

#[test]
#[ignore = "it needs XRT's tools, and runs in `./x test --full`"]
fn xclbinutil_reads_each_section_and_writes_the_same_again() {
    for_each_design(|folder, name| {
        let info = tool("xclbinutil", folder, "--info --input ours.xclbin");
        assert!(
            info.contains("EMBEDDED_METADATA") && SECTIONS.iter().all(|(it, _)| info.contains(it)),
            "{name}: {info}"
        );

        let each = |flag: &str| {
            SECTIONS.map(|(section, _)| format!("--{flag}-section {section}:JSON:{section}.json")).join(" ")
        };
        tool("xclbinutil", folder, &format!("--input ours.xclbin {}", each("dump")));
        tool("xclbinutil", folder, &format!("--output theirs.xclbin {}", each("add")));
        let [ours, theirs] =
            ["ours", "theirs"].map(|it| std::fs::read(folder.join(it).with_extension("xclbin")).unwrap());
        assert!(pdi(&ours) == pdi(&theirs), "{name}");
        for (title, kind) in SECTIONS {
            assert!(section(&ours, kind) == section(&theirs, kind), "{title} of {name}");
        }
    });
}

/// aiebu-asm succeeds even on a stream that is cut short, so this looks at what it understood.
#[test]
#[ignore = "it needs XRT's tools, and runs in `./x test --full`"]
fn aiebu_finds_each_instruction_and_each_argument() {
    let instruction = Regex::new(r"(?m)^XAIE_IO_\w+\s").unwrap();
    let patch = Regex::new(r"DDR_PATCH\s+@\w+, #(\d+)").unwrap();
    for_each_design(|folder, name| {
        let stream = std::fs::read(folder.join("insts.bin")).unwrap();
        tool("aiebu-asm", folder, "-t aie2txn -c insts.bin -o insts.elf");
        let listing = tool("aiebu-dump", folder, "-d -m aie2txn insts.elf");
        assert_eq!(instruction.find_iter(&listing).count(), word(&stream, 8), "{name}: {listing}");

        let bytes = std::fs::read(folder.join("insts.elf")).unwrap();
        let elf = object::File::parse(&*bytes).unwrap();
        assert_eq!(elf.section_by_name(".ctrltext").unwrap().size(), stream.len() as u64, "{name}");
        let patched: Vec<usize> = patch.captures_iter(&listing).map(|it| it[1].parse().unwrap()).collect();
        assert!(!patched.is_empty() && elf.dynamic_relocations().unwrap().count() == patched.len(), "{name}");
        let symbols: BTreeSet<usize> = elf.dynamic_symbols().filter_map(|it| it.name().ok()?.parse().ok()).collect();
        assert_eq!(symbols, patched.iter().map(|argument| FIXED_ARGUMENTS + argument).collect(), "{name}");
    });
}
