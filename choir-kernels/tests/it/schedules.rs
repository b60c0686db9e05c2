//! The order that `ptxas` gives the `wgmma` kernels' instructions, on which their speed depends.

use crate::spills::kernels;
use choir_rt::Backend;
use std::path::PathBuf;
use std::process::Command;

/// The SASS of each entry of the kernels whose names have this text.
fn entries(name: &str) -> Vec<String> {
    let Some(tools) = std::env::var_os("CHOIR_CUDA_TOOLS").map(PathBuf::from) else {
        choir_skip::skip("this needs ptxas; run ./x test");
        return Vec::new();
    };
    if crate::device().backend() != Backend::Cpu {
        choir_skip::skip("the run on the CPU reads the library's code");
        return Vec::new();
    }
    let kernels = kernels();
    let mut entries = Vec::new();
    for code in kernels.iter().filter(|kernel| kernel.name.contains(name)).flat_map(|kernel| &kernel.code) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("kernel.ptx"), code.bytes.strip_suffix(b"\0").unwrap()).unwrap();
        let run = |tool: &str, arguments: &[&str]| {
            let output =
                Command::new(tools.join("bin").join(tool)).args(arguments).current_dir(&folder).output().unwrap();
            // `ptxas` says so if it serialises products, or adds a wait.
            assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        run("ptxas", &["--warn-on-spills", "-arch", "sm_90a", "kernel.ptx", "-o", "kernel.cubin"]);
        entries.extend(run("nvdisasm", &["--print-code", "kernel.cubin"]).split("\n.text.").skip(1).map(String::from));
    }
    if entries.is_empty() {
        choir_skip::skip("CHOIR_TARGETS leaves out sm_90a");
    }
    entries
}

/// What runs between the wait that leaves one group of products pending, and the wait for that one.
fn beside_a_product(entry: &str) -> &str {
    let (_, rest) = entry.split_once("WARPGROUP.DEPBAR.LE gsb0, 0x1").expect("a wait leaves a group pending");
    rest.split_once("WARPGROUP.DEPBAR.LE gsb0, 0x0").expect("a wait for all follows").0
}

#[test]
fn attention_takes_exponentials_beside_a_product() {
    for entry in entries("warpgroup_attention") {
        // A lane has 64 scores, and a factor for each of its two rows.
        assert_eq!(beside_a_product(&entry).matches("MUFU.EX2").count(), 66);
    }
}

#[test]
fn the_product_frees_a_stage_beside_the_next() {
    for entry in entries("warpgroup_product") {
        assert!(beside_a_product(&entry).contains("SYNCS.ARRIVE"));
    }
}
