//! Seeded orders of events.

use super::{Launch, behaviour, choir_with, design, list, sample};
use crate::support::tests;
use regex_lite::Regex;

fn sums() -> Vec<i32> {
    list(8, |at| sample(0, at) + 5)
}

#[test]
fn a_sound_design_gives_the_same_in_every_order() {
    let flags = "--orders 40 --seed 41";
    assert_eq!(Launch::simulated(&design("addend"), flags, sample).output(1), sums());
    behaviour::check_layouts(&Launch::simulated(&design("layouts"), flags, sample));
    assert_eq!(Launch::simulated(&design("control"), flags, sample).output(5), [9, 8, 7, 6, 5, 4]);
    for name in ["links", "streams", "window"] {
        Launch::simulated(&design(name), flags, |_, at| at).run.ok();
    }
}

#[test]
fn a_core_that_releases_an_object_before_it_fills_it_is_found() {
    let release = "aie.objectfifo.release @out(Produce, 1)";
    let text = design("addend").replace(release, "").replace("linalg.add", &format!("{release}\nlinalg.add"));
    assert_eq!(Launch::simulated(&text, "", sample).output(1), sums());

    let search = Launch::simulated(&text, "--orders 20", sample);
    search.run.fails(&[
        "of argument 1 is",
        "written by the transfer started at <stdin>:29:5",
        "if only the core of tile (0, 2) is slow",
        "help: hold a lock",
    ]);
    let seed = &Regex::new(r"choir run --seed (\d+)").unwrap().captures(&search.run.errors).unwrap()[1];
    let wrong = Launch::simulated(&text, &format!("--seed {seed}"), sample).output(1);
    assert_ne!(wrong, sums());
    assert_eq!(Launch::with(&[format!("CHOIR_AIE_SEED={seed}")], &text, "--device aie-sim", sample).output(1), wrong);
}

#[test]
fn a_parameter_that_is_changed_while_a_core_uses_it_is_found() {
    let text = design("addend").replace("aiex.npu.dma_wait", "aiex.npu.rtp_write(@addend, 0, 6)\naiex.npu.dma_wait");
    let launch = Launch::with(&["CHOIR_AIE_ORDERS=20".into()], &text, "--device aie-sim", sample);
    launch.run.fails(&["race: in the order of seed", "if the sequence runs ahead of the array"]);
}

#[test]
fn orders_are_numbers_and_only_for_the_simulator() {
    let launch = Launch::with(&["CHOIR_AIE_ORDERS=many".into()], &design("staged"), "--device aie-sim", sample);
    launch.run.fails(&["CHOIR_AIE_ORDERS is `many`; make it a whole number"]);
    choir_with(&[], &tests(), "run - --device cpu --seed 1", "func.func @main() { return }").fails(&["for aie-sim"]);
}
