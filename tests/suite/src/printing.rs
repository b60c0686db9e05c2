//! `gpu::println!`. Each test runs itself again as a child process, to read what it prints.

use choir_rt::prelude::*;
use half::f16;
use std::process::Command;

/// What `action` prints, or `None` in the child that runs it.
fn output_of(action: impl FnOnce(&Device)) -> Option<String> {
    const MARK: &str = "<<output>>";
    if std::env::var_os("CHOIR_PRINTING_CHILD").is_some() {
        print!("{MARK}");
        action(&crate::device());
        print!("{MARK}");
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env("CHOIR_PRINTING_CHILD", "1");
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap().split(MARK).nth(1).unwrap().into())
}

/// On the host the macros are the standard library's, so this function is its own reference.
fn show_formats(n: i32, x: f32, width: usize, bytes: &[u8]) {
    let (wide, text) = (i128::from(n) << 90, if n < 0 { "minus \"é\"\n" } else { "plus" });
    gpu::print!("{{plain}} ");
    gpu::println!();
    gpu::println!("{} {n:+} {n:6}|{n:<6}|{n:*^7}|{n:06} {0:#x} {0:#010b} {0:o} {0:X?} {n:e} {wide}", n as i8);
    gpu::println!("{x} {x:?} {x:+.2} {x:09.3} {x:e} {x:>12.1E} {:?} {}", f64::from(x) * 1e20, f16::from_f32(x));
    gpu::println!("{x:width$.*}|{:1$}|{named:.width$}", width, width, named = text,);
    gpu::println!("{text:?} {text:→>12} {:5}|{:?} {1:3}|{:5?}|", n < 0, 'ß', ());
    gpu::println!("{bytes:02x?} {:5.1?} {:#?}", [x, -x], (bytes.first(), (n,), gpu::Dim3 { x: 1, y: width, z: 3 }));
    gpu::println!("{0:p} {0:#p} {0:?}", core::ptr::without_provenance::<u8>(width));
}

#[kernel]
fn formats(n: i32, x: f32, width: usize, bytes: &[u8]) {
    show_formats(n, x, width, bytes);
}

#[test]
fn formats_come_out_as_on_the_host() {
    let cases: [(i32, f32, usize, &[u8]); 3] = [(-42, 1.5, 3, &[1, 171]), (1200, -0.0, 9, &[]), (0, f32::NAN, 0, &[7])];
    let Some(output) = output_of(|device| {
        for (n, x, width, bytes) in cases {
            let bytes = device.upload(bytes).unwrap();
            include_kernel!(formats).grid(1).block(1).launch(device, n, x, width, &bytes).unwrap();
        }
        print!("<<host>>");
        cases.into_iter().for_each(|(n, x, width, bytes)| show_formats(n, x, width, bytes));
    }) else {
        return;
    };
    let (device, host) = output.split_once("<<host>>").unwrap();
    assert!(host.starts_with("{plain} \n-42 -42    -42|"), "{host}");
    assert_eq!(device, host);
}

#[kernel]
fn greet(payload: &[u64], limit: usize) {
    let i = gpu::global_idx().x;
    gpu::println!("thread {i} {payload:?}");
    assert!(i < limit, "too far");
}

#[test]
fn each_thread_prints_whole_lines_in_streams_and_graphs() {
    let Some(output) = output_of(|device| {
        let (payload, kernel) = (device.upload(&[5]).unwrap(), include_kernel!(greet).grid(3).block(70));
        kernel.launch(device.stream().unwrap(), &payload, 210).unwrap();
        let graph = device.record(|recorder| kernel.launch(recorder, &payload, 210)).unwrap();
        graph.replay(device).and_then(|()| graph.replay(device)).and_then(|()| device.synchronize()).unwrap();
    }) else {
        return;
    };
    let mut lines: Vec<&str> = output.lines().collect();
    let mut expected: Vec<String> = (0..3 * 210).map(|i| format!("thread {} [5]", i % 210)).collect();
    lines.sort_unstable();
    expected.sort_unstable();
    assert_eq!(lines, expected);
}

#[test]
fn what_precedes_a_panic_is_printed() {
    let Some(output) = output_of(|device| {
        include_kernel!(greet).grid(1).block(1).launch(device, &device.upload(&[]).unwrap(), 0).unwrap();
        print!("{}", device.synchronize().unwrap_err());
    }) else {
        return;
    };
    assert!(output.starts_with("thread 0 []\n") && output.contains("too far"), "{output}");
}

#[test]
fn a_full_log_counts_what_it_drops() {
    // Each line takes a little over 4096 of the log's 524,288 words.
    let Some(output) = output_of(|device| {
        include_kernel!(greet).grid(2).block(65).launch(device, &device.zeros(2048).unwrap(), 130).unwrap();
    }) else {
        return;
    };
    assert_eq!(output.lines().filter(|line| line.starts_with("thread") && line.ends_with("0]")).count(), 127);
    assert!(output.ends_with("[choir: 3 more prints did not fit in this launch's 4 MiB]\n"));
}
