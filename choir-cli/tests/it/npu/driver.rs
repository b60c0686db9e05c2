//! `npu:N`, against a stand-in for the driver that passes its work to the simulator.

use super::{Launch, behaviour, design, sample};

const NOTHING_LEFT: &str = "0 buffers, 0 contexts and 0 timelines are left";

fn launch(setting: &str, text: &str, flags: &str) -> Launch {
    let library = std::env::current_exe().unwrap().with_file_name("libchoir_npu_stand_in.so");
    assert!(library.exists(), "{} is not built", library.display());
    // A build with MPI links UCX, which would take `mmap` from the stand-in.
    let variables = [format!("LD_PRELOAD={}", library.display()), "UCX_MEM_EVENTS=no".into()]
        .into_iter()
        .chain(setting.split_whitespace().map(String::from));
    Launch::with(&variables.collect::<Vec<_>>(), text, flags, sample)
}

#[test]
fn a_design_without_cores_runs_and_gives_everything_back() {
    let layouts = launch("", &design("layouts"), "--device npu:0");
    behaviour::check_layouts(&layouts);
    assert!(layouts.run.errors.contains(NOTHING_LEFT), "{}", layouts.run.errors);
    assert_eq!(launch("STAND_IN_COLUMNS=8", &design("control"), "--device npu").output(5), [9, 8, 7, 6, 5, 4]);
}

#[test]
fn an_npu_is_the_default_where_there_is_one() {
    launch("", &design("streams"), "").run.fails(&["without the Peano compiler this design runs only on aie-sim"]);
    // A node that does not name its driver is no NPU.
    launch("STAND_IN_REFUSE=0", &design("streams"), "").run.ok();
}

#[test]
fn what_the_device_cannot_do_is_an_error() {
    let text = design("layouts");
    launch("", &text, "--device npu:1").run.fails(&["the last NPU is npu:0"]);
    launch("STAND_IN_COLUMNS=8", &text, "").run.fails(&["it is for 2 columns of npu1, and the device has 8 of npu2"]);
    let stuck = text.replace("[3, 1, 1, 12]", "[2, 1, 1, 12]");
    launch("", &stuck, "").run.fails(&["failed on npu:0: it timed out", NOTHING_LEFT]);
    for (request, purpose) in [(0x40, "make a context"), (0x42, "load the design"), (0x46, "start the sequence")] {
        let failed = format!("the amdxdna driver failed to {purpose}");
        launch(&format!("STAND_IN_REFUSE={request}"), &text, "").run.fails(&[&failed, NOTHING_LEFT]);
    }
}
