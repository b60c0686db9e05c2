//! What a warm launch costs the host, beside a bare `cuLaunchKernel` of the same kernel through the same library.

use crate::cuda_module::CudaKernel;
use crate::harness::{NotMeasured, Outcome, Report, gpu};
use choir_rt::__private::Compiled;
use choir_rt::Backend;
use choir_rt::prelude::*;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Fewer launches than a driver queues, so that the host never waits for the GPU, and enough to hold the event that
/// choir records now and then.
const BATCH: u32 = 512;
const ROUNDS: usize = 201;

const HOST_TIME: &str = "host time, vs cuLaunchKernel";
const SAME_SIZES: &str = "proof of a 3-D stencil, vs none";
const NEW_SIZES: &str = "the same, with new sizes each time";
const GRAPH: &str = "kernel in a graph, vs cuLaunchKernel";

#[kernel]
fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

pub fn on_gpu(report: &mut Report) -> Outcome {
    if !report.wants(HOST_TIME) && !report.wants(GRAPH) {
        return Ok(());
    }
    let dev = gpu()?;
    let needs = ("CUDA", dev.backend() == Backend::Cuda);
    if report.wants_if(HOST_TIME, needs) {
        host_time(&dev, report)?;
    }
    if report.wants_if(GRAPH, needs) {
        graph(&dev, report)?;
    }
    Ok(())
}

/// With a driver whose launches do nothing, the difference is choir's own time, free of a real driver's noise.
pub fn on_emulator(report: &mut Report) -> Outcome {
    if std::env::var_os("CHOIR_EMULATOR_LAUNCH").is_some_and(|mode| mode == "skip") {
        let dev = Device::open("cuda:0")?;
        return host_time(&dev, report).and_then(|()| proofs(&dev, report));
    }
    let run = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/emulator/run");
    if !run.exists() {
        return Err(NotMeasured("it needs the emulator in choir's repository".into()).into());
    }
    if ![HOST_TIME, SAME_SIZES, NEW_SIZES].into_iter().any(|case| report.wants(case)) {
        return Ok(());
    }
    // A process has one `libcuda.so.1`, so this takes another.
    let mut child = Command::new(run);
    child.arg(std::env::current_exe()?).args(["--json", "launch-overhead"]).env("CHOIR_EMULATOR_LAUNCH", "skip");
    let output = child.stdin(Stdio::null()).output()?;
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut figures = rows.filter_map(|row| row.ok().and_then(|row| row["ours"].as_f64().zip(row["peer"].as_f64())));
    for case in [HOST_TIME, SAME_SIZES, NEW_SIZES] {
        let (ours, peer) = figures.next().ok_or(String::from_utf8_lossy(&output.stderr))?;
        show(report, case, ours, peer);
    }
    Ok(())
}

fn show(report: &mut Report, case: &str, ours: f64, peer: f64) {
    report.row(case, ours, peer, "ns");
    let what = if case == HOST_TIME { "choir" } else { "the proof" };
    report.note(format_args!("  {what} adds {:.0} ns to a launch", ours - peer));
}

/// A launch whose grid does not cover its output takes the general entry, and tests nothing.
fn proofs(dev: &Device, report: &mut Report) -> Outcome {
    const SIDE: usize = 32;
    let (x, mut y) = (dev.zeros::<f32>(SIDE.pow(3))?, dev.zeros::<f32>(SIDE.pow(3))?);
    let kernel = include_kernel!(choir_workloads::stencil3d::stencil3d);
    for (case, sizes) in [(SAME_SIZES, 1), (NEW_SIZES, 2)] {
        let mut batch = |kernel: choir_workloads::stencil3d::stencil3d| {
            let start = Instant::now();
            for launch in 0..BATCH as usize {
                let planes = SIDE - launch % sizes;
                kernel.launch(dev, SIDE, planes, 1.0, 1.0, &x, y.shaped_mut(SIDE * SIDE, SIDE)?)?;
            }
            dev.synchronize().map(|()| start.elapsed())
        };
        let [ours, peer] = medians(|| Ok([batch(kernel)?, batch(kernel.grid(1))?]))?;
        show(report, case, ours, peer);
    }
    Ok(())
}

/// Nanoseconds for one launch of each of two kinds: medians over batches that take turns.
fn medians(mut batches: impl FnMut() -> Outcome<[Duration; 2]>) -> Outcome<[f64; 2]> {
    let mut rounds = (0..ROUNDS).map(|_| batches()).collect::<Outcome<Vec<_>>>()?;
    Ok([0, 1].map(|kind| {
        rounds.sort_by_key(|round| round[kind]);
        rounds[ROUNDS / 2][kind].as_nanos() as f64 / f64::from(BATCH)
    }))
}

fn host_time(dev: &Device, report: &mut Report) -> Outcome {
    if !report.wants(HOST_TIME) {
        return Ok(());
    }
    let (x, mut y) = (dev.filled(256, 1.0f32)?, dev.zeros::<f32>(256)?);
    let bare = Bare::new(dev, &x, &y)?;
    let [ours, peer] = medians(|| {
        let start = Instant::now();
        for _ in 0..BATCH {
            include_kernel!(saxpy).launch(dev, 2.0, &x, &mut y)?;
        }
        let launching = start.elapsed();
        // The bookkeeping that choir leaves to the next wait counts too, but the GPU's time does not.
        bare.kernel.wait()?;
        let start = Instant::now();
        dev.synchronize()?;
        Ok([launching + start.elapsed(), bare.batch()?])
    })?;
    show(report, HOST_TIME, ours, peer);
    Ok(())
}

/// From the first call until the GPU is done.
fn graph(dev: &Device, report: &mut Report) -> Outcome {
    const KERNELS: u32 = 32;
    let (x, mut y) = (dev.filled(256, 1.0f32)?, dev.zeros::<f32>(256)?);
    let bare = Bare::new(dev, &x, &y)?;
    let graph =
        dev.record(|graph| (0..KERNELS).try_for_each(|_| include_kernel!(saxpy).launch(graph, 2.0, &x, &mut y)))?;
    let [ours, peer] = medians(|| {
        let start = Instant::now();
        (0..BATCH / KERNELS).try_for_each(|_| graph.replay(dev))?;
        dev.synchronize()?;
        let middle = Instant::now();
        bare.batch()?;
        Ok([middle - start, middle.elapsed()])
    })?;
    if y.to_vec()? != [(ROUNDS * 4 * BATCH as usize) as f32; 256] {
        return Err("a launch was lost".into());
    }
    report.row(GRAPH, ours, peer, "ns");
    Ok(())
}

/// `saxpy`, loaded and launched with the driver's own functions.
struct Bare {
    kernel: CudaKernel,
    /// The words after `a`: both slices, and a fault record that is never written.
    words: [u64; 5],
}

impl Bare {
    fn new(dev: &Device, x: &View<f32>, y: &View<f32>) -> Outcome<Self> {
        let target = include_kernel!(saxpy).info(dev)?.target;
        let codes = &saxpy::__image().kernel()?.code;
        let code = codes.iter().find(|code| code.target.to_string() == target).expect("the target is the bundle's");
        let kernel = CudaKernel::load(dev, code.bytes, &code.fast.as_ref().expect("saxpy has a fast entry").entry)?;
        Ok(Self { kernel, words: [x.as_raw(), x.len() as u64, y.as_raw(), y.len() as u64, 0] })
    }

    /// The host's time for a batch, which is complete on return.
    fn batch(&self) -> Outcome<Duration> {
        let (mut a, mut words) = (2.0f32, self.words);
        let [x, x_len, y, y_len, fault] = words.each_mut().map(|word| std::ptr::from_mut(word).cast());
        let mut arguments = [(&raw mut a).cast(), x, x_len, y, y_len, fault];
        let start = Instant::now();
        for _ in 0..BATCH {
            // SAFETY: these are the kernel's arguments and its default block. The buffers outlive the wait below.
            unsafe { self.kernel.launch([1; 3], [256, 1, 1], &mut arguments) }?;
        }
        let launching = start.elapsed();
        self.kernel.wait()?;
        Ok(launching)
    }
}
