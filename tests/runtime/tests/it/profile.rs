//! `CHOIR_PROFILE`. Each test works in a process of its own, and reads what that leaves at its exit.

use crate::support::{StandIn, alone, alone_saying, fails, is_child, is_emulated, skip};
use choir_rt::__private::{Arg, Compiled, Config, Image, launch};
use choir_rt::ErrorKind::InvalidArgument;
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{add, mix, saxpy};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

const ADD: &str = "choir_runtime_tests::add";
const MIX: &str = "choir_runtime_tests::mix";

/// Runs `body` under the profiler, whose table must hold `words`, and gives `check` the slices.
fn profiled(words: &[&str], body: impl FnOnce() -> Result<()>, check: impl FnOnce(&[Value])) -> Result<()> {
    if is_child() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    std::fs::write(&path, "an earlier trace ".repeat(1000)).unwrap();
    let start = Instant::now();
    alone_saying(&[("CHOIR_PROFILE", path.to_str().unwrap())], words, body)?;
    let slices = read(&path);
    assert!(slices.iter().all(|slice| end(slice) < start.elapsed().as_nanos() as u64));
    check(&slices);
    Ok(())
}

fn nanoseconds(microseconds: &Value) -> u64 {
    (microseconds.as_f64().unwrap() * 1e3).round() as u64
}

fn end(slice: &Value) -> u64 {
    nanoseconds(&slice["ts"]) + nanoseconds(&slice["dur"])
}

/// The slices, by their starts. Each must be on a named track, where no other overlaps it.
fn read(path: &Path) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).expect("the trace is JSON");
    let (mut slices, names): (Vec<Value>, Vec<Value>) =
        trace["traceEvents"].as_array().unwrap().iter().cloned().partition(|event| event["ph"] == "X");
    slices.sort_by_key(|slice| (nanoseconds(&slice["ts"]), end(slice)));
    let mut track_ends = HashMap::new();
    for slice in &slices {
        let name = |what: &str, key: &str| {
            let event = names.iter().find(|event| event["name"] == what && event[key] == slice[key]);
            event.unwrap()["args"]["name"].as_str().unwrap()
        };
        assert_eq!(name("process_name", "pid"), slice["args"]["device"]);
        assert!(name("thread_name", "tid").starts_with(&format!("stream {}", slice["args"]["stream"])));
        let before = track_ends.insert(slice["tid"].as_u64(), end(slice)).unwrap_or(0);
        assert!(before <= nanoseconds(&slice["ts"]), "{slice} overlaps the one before");
    }
    slices
}

fn names(slices: &[Value]) -> Vec<&str> {
    slices.iter().map(|slice| slice["name"].as_str().unwrap()).collect()
}

#[test]
fn each_operation_is_a_slice_in_its_stream() -> Result<()> {
    let body = || {
        let dev = Device::best()?;
        let stream = dev.stream()?;
        let mut x = dev.upload(&[1u32; 2000])?;
        x.slice_mut(..3)?.copy_from(&[2, 3, 4])?;
        let mut y = dev.zeros(2000)?;
        dev.synchronize()?;
        include_kernel!(mix).grid(3).block(64).launch(&stream, 1, &x, &mut y)?;
        stream.copy(&y, &mut x)?;
        assert_eq!(x.slice(..4)?.to_vec()?, [3, 4, 5, 2]);
        Ok(())
    };
    profiled(&["choir: time on ", MIX, "(upload, 8.01 kB)", "(download, 16 B)", "trace.json"], body, |slices| {
        assert_eq!(names(slices), ["upload", "upload", "fill", MIX, "copy", "download"]);
        let field = |key: &str| Value::from_iter(slices.iter().map(|slice| slice["args"][key].clone()));
        assert_eq!(field("stream"), json!([0, 0, 0, 1, 1, 0]));
        assert_eq!(field("bytes"), json!([8000, 12, 8000, null, 8000, 16]));
        let launch = &slices[3];
        assert_eq!([&launch["args"]["grid"], &launch["args"]["block"]], [&json!([3, 1, 1]), &json!([64, 1, 1])]);
        assert!(launch["cat"] == "kernel" && nanoseconds(&launch["dur"]) > 0);
    })
}

#[test]
fn a_replay_spans_its_commands() -> Result<()> {
    let body = || {
        let dev = Device::best()?;
        let (step, mut y) = (dev.upload(&[2])?, dev.upload(&[0u32; 4])?);
        let graph = dev.record(|graph| {
            graph.fill(&mut y, 5)?;
            include_kernel!(add).launch(graph, &step, &mut y)
        })?;
        let stream = dev.stream()?;
        graph.replay(&dev)?;
        (0..2).try_for_each(|_| graph.replay(&stream))?;
        assert_eq!(y.to_vec()?, [7; 4]);
        Ok(())
    };
    profiled(&["(graph replay)", ADD], body, |slices| {
        let named = |name: &str| Vec::from_iter(slices.iter().filter(|slice| slice["name"] == name));
        let [replays, fills, launches] = ["graph replay", "fill", ADD].map(named);
        assert_eq!([replays.len(), fills.len(), launches.len()], [3; 3]);
        // A GPU's times are rounded.
        let within = |inner: &Value, outer: &Value| {
            nanoseconds(&outer["ts"]) <= nanoseconds(&inner["ts"]) + 500 && end(inner) <= end(outer) + 500
        };
        assert!((0..3).all(|round| within(fills[round], replays[round]) && within(launches[round], replays[round])));
    })
}

#[test]
fn threads_that_share_a_stream_lose_nothing() -> Result<()> {
    let body = || {
        let dev = Device::best()?;
        let work = || {
            let (x, mut y) = (dev.zeros(64)?, dev.zeros(64)?);
            (0..300).try_for_each(|_| include_kernel!(saxpy).launch(&dev, 2.0, &x, &mut y))
        };
        std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|it| it.join().unwrap())
        })
    };
    profiled(&["    1200 "], body, |slices| assert_eq!(slices.len(), 4 * (2 + 300)))
}

#[test]
fn work_that_nobody_waits_for_is_there_with_each_device() -> Result<()> {
    let body = || {
        for dev in [Device::open("cpu")?, Device::best()?] {
            let (step, mut y) = (dev.upload(&[2])?, dev.upload(&[0u32; 4])?);
            let stream = dev.stream()?;
            include_kernel!(add).launch(&stream, &step, &mut y)?;
            std::mem::forget((dev, stream, step, y));
        }
        Ok(())
    };
    profiled(&["choir: time on cpu"], body, |slices| {
        let launches = slices.iter().filter(|slice| slice["name"] == ADD);
        let mut devices = Vec::from_iter(launches.map(|slice| slice["args"]["device"].as_str().unwrap()));
        devices.sort_unstable();
        assert_eq!(devices, ["cpu", Device::best().unwrap().name()]);
    })
}

#[test]
fn a_name_stays_text() -> Result<()> {
    const NAME: &str = "\"},{\"ph\":\"X\"\\\n\u{1b}[2J</script>é\u{2028}";
    if Device::best()?.backend() == Backend::Cpu {
        return skip("a bundle that is made at run time needs a GPU");
    }
    let body = || {
        let mut kernel = add::__image().kernel()?.clone();
        kernel.name = NAME.into();
        let image = Image::leak(kernel.to_bundle(), Vec::new());
        let dev = Device::best()?;
        let (step, mut y) = (dev.upload(&[2u32])?, dev.upload(&[0u32; 4])?);
        let arguments = [Arg::read(&step), Arg::write(&mut y)];
        // SAFETY: the arguments are those of `add`, whose code this is.
        unsafe { launch(&dev, image, &Config::NEW, &arguments) }
    };
    profiled(&["\\n\\u{1b}[2J"], body, |slices| assert_eq!(names(slices), ["upload", "upload", NAME]))
}

#[test]
fn the_file_is_whole_while_the_program_runs_and_events_are_used_again() -> Result<()> {
    let body = || {
        let dev = Device::best()?;
        let mut y = dev.zeros::<u32>(4)?;
        for round in 0..1000 {
            y.fill(round)?;
            dev.synchronize()?;
        }
        assert!(read(Path::new(&std::env::var("CHOIR_PROFILE").unwrap())).len() > 100);
        if is_emulated() && dev.backend() != Backend::Cpu {
            let driver = StandIn::open(dev.backend());
            assert!(driver.count("events") < 100 && driver.count("violations") == 0);
        }
        Ok(())
    };
    profiled(&[], body, |slices| assert_eq!(slices.len(), 1001))
}

#[test]
fn a_second_program_takes_a_file_of_its_own() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    std::fs::write(&path, "the first program's").unwrap();
    let first = std::fs::File::open(&path).unwrap();
    first.lock().unwrap();
    let body = || Device::best()?.zeros::<u8>(1).map(drop);
    alone_saying(&[("CHOIR_PROFILE", path.to_str().unwrap())], &["trace.1.json"], body)?;
    if !is_child() {
        assert_eq!(names(&read(&folder.path().join("trace.1.json"))), ["fill"]);
        assert_eq!(std::fs::read_to_string(path).unwrap(), "the first program's");
    }
    Ok(())
}

#[test]
fn a_file_that_cannot_be_written_is_an_error_at_the_start() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    alone(&[("CHOIR_PROFILE", folder.path().join("missing/trace.json").to_str().unwrap())], || {
        fails(Device::best(), InvalidArgument, &["missing/trace.json", "CHOIR_PROFILE"]);
        Ok(())
    })
}
