//! A large constant is in a program once, whatever the number of kernels and targets.

use crate::project::{Project, succeeds, target_folder};
use std::fs;

const SIZE: u64 = 16 << 20;

#[test]
fn a_table_of_16_mib_costs_its_size() {
    let project = Project::new("tables", "tables");
    project.write("table.bin", Vec::from_iter((0..SIZE).map(|index| (index % 251) as u8)));
    let for_default_targets = |arguments: &str| {
        let mut cargo = project.cargo(arguments);
        succeeds(cargo.env_remove("CHOIR_TARGETS").env("CHOIR_PREBUILD", "tables")).output
    };
    assert_eq!(for_default_targets("run"), "[0, 16, 124]\n[0, 16, 124]\n[124, 108, 0]");

    let program = fs::metadata(target_folder().join("debug/tables")).unwrap().len();
    assert!((SIZE..2 * SIZE).contains(&program), "the program has {program} bytes");
    let prebuilt = fs::read_dir(project.folder.join("prebuilt")).unwrap().next().unwrap().unwrap();
    let prebuilt = prebuilt.metadata().unwrap().len();
    assert!((SIZE..SIZE + SIZE / 16).contains(&prebuilt), "the prebuilt file has {prebuilt} bytes");
}
