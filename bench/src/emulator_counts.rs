//! What the library's kernels do in the PTX emulator, beside CUB's, CUTLASS's and Triton's: the sectors of global memory
//! that they ask for, their bank conflicts, and their instructions.

use crate::harness::{NotMeasured, Outcome, Report, random};
use choir_kernels::tuning::{Method, attention_by, matmul_by};
use choir_kernels::{Attention, attention, inclusive_scan, matmul, sort, sum};
use choir_peers::{Cub, Cutlass, CutlassKernel, Sizes, Tools, TritonAttention};
use choir_rt::{Buffer, Device};
use half::bf16;
use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::process::{Command, Stdio};

type Case = fn(&Tools, &Device) -> Outcome<Comparison>;

const CASES: &[(&str, Case)] = &[
    ("sum", sums),
    ("scan", scans),
    ("sort", sorts),
    ("f32 product", single_products),
    ("mma.sync product", |tools, dev| half_products(tools, dev, false)),
    ("wgmma product", |tools, dev| half_products(tools, dev, true)),
    ("mma.sync attention", |tools, dev| attentions(tools, dev, false)),
    ("wgmma attention", |tools, dev| attentions(tools, dev, true)),
];

/// Marks the process that runs in the emulator.
const INSIDE: &str = "CHOIR_BENCH_COUNTING";

pub fn run(report: &mut Report) -> Outcome {
    let tools = Tools::find().ok_or_else(|| NotMeasured("it needs Triton and CUTLASS; run `./x bench`".into()))?;
    for &(name, case) in CASES {
        if !report.wants(name) {
            continue;
        }
        if std::env::var_os(INSIDE).is_some() {
            case(&tools, &Device::open("cuda:0")?)?.show(report, name);
        } else {
            run_in_emulator(report, name)?;
        }
    }
    Ok(())
}

/// A process has one `libcuda.so.1`, so this takes another.
fn run_in_emulator(report: &mut Report, case: &str) -> Outcome {
    let run = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/emulator/run");
    if !run.exists() {
        return Err(NotMeasured("it needs the emulator in choir's repository".into()).into());
    }
    let mut child = Command::new(run);
    child.arg(std::env::current_exe()?).args(["--json", &format!("emulator-counts/{case}")]);
    let output = child.env(INSIDE, "1").env("CHOIR_EMULATOR_DEVICES", "90").stdin(Stdio::null()).output()?;
    let notes = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(notes.into());
    }
    for row in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>() {
        let row = row?;
        let ((case, unit), (ours, peer)) = (row["case"].as_str().zip(row["unit"].as_str()))
            .zip(row["ours"].as_f64().zip(row["peer"].as_f64()))
            .ok_or_else(|| format!("a row lacks a figure: {row}"))?;
        report.row(case, ours, peer, unit);
    }
    notes.lines().filter(|line| line.contains("Counts {")).for_each(|line| report.note(line));
    Ok(())
}

#[derive(Clone, Copy, Debug)]
struct Counts {
    sectors: i64,
    wavefronts: i64,
    conflicts: i64,
    instructions: i64,
    tensor_core: i64,
    fmas: i64,
}

/// What the kernels that `work` launches do.
fn counted<E: Into<Box<dyn std::error::Error>>>(dev: &Device, work: impl FnOnce() -> Result<(), E>) -> Outcome<Counts> {
    const NAMES: [&CStr; 6] =
        [c"sectors", c"wavefronts", c"bank_conflicts", c"instructions", c"tensor_instructions", c"fma_instructions"];
    type Count = unsafe extern "C" fn(*const c_char) -> i64;
    let count = dev.driver_symbol("choir_emulator_count").ok_or("the driver is not the emulator")?;
    // SAFETY: that is the function's type, and it takes any C string.
    let totals =
        || NAMES.map(|name| unsafe { std::mem::transmute::<*mut c_void, Count>(count.as_ptr())(name.as_ptr()) });
    dev.synchronize()?;
    let before = totals();
    work().map_err(Into::into)?;
    dev.synchronize()?;
    let after = totals();
    let [sectors, wavefronts, conflicts, instructions, tensor_core, fmas] =
        std::array::from_fn(|i| after[i] - before[i]);
    Ok(Counts { sectors, wavefronts, conflicts, instructions, tensor_core, fmas })
}

/// What instructions are divided by.
enum Useful {
    Elements(usize),
    Fmas,
    TensorCore,
}

struct Comparison {
    ours: Counts,
    peer: Counts,
    useful: Useful,
}

impl Comparison {
    fn show(&self, report: &mut Report, case: &str) {
        let mut row = |what: &str, unit: &str, figure: &dyn Fn(Counts) -> f64| {
            report.row(&format!("{case}: {what}"), figure(self.ours), figure(self.peer), unit);
        };
        row("sectors", "thousand", &|counts| counts.sectors as f64 / 1e3);
        // A peer may have no conflicts at all, so they count as what they add to the passes over the banks.
        row("bank conflicts", "passes", &|counts| {
            1.0 + counts.conflicts as f64 / (counts.wavefronts - counts.conflicts).max(1) as f64
        });
        match self.useful {
            Useful::Elements(len) => {
                row("instructions", "per 32", &|counts| counts.instructions as f64 * 32.0 / len as f64)
            }
            Useful::Fmas => row("instructions", "per FMA", &|counts| counts.instructions as f64 / counts.fmas as f64),
            Useful::TensorCore => {
                row("instructions", "per MMA", &|counts| counts.instructions as f64 / counts.tensor_core as f64)
            }
        }
        report.note(format_args!("    ours {:?}\n    peer {:?}", self.ours, self.peer));
    }
}

fn check_near(
    ours: impl IntoIterator<Item: Into<f64>>,
    peer: impl IntoIterator<Item: Into<f64>>,
    allowed: f64,
) -> Outcome {
    let pairs = ours.into_iter().map(Into::into).zip(peer.into_iter().map(Into::into));
    let is_near = |(ours, peer): (f64, f64)| (ours - peer).abs() <= allowed * peer.abs().max(1.0);
    if pairs.into_iter().all(is_near) { Ok(()) } else { Err("the results differ".into()) }
}

fn words(dev: &Device, len: usize) -> Outcome<Buffer<u32>> {
    let mut random = fastrand::Rng::with_seed(1);
    Ok(dev.upload(&(0..len).map(|_| random.u32(..)).collect::<Vec<_>>())?)
}

fn halves(dev: &Device, len: usize, seed: u64) -> Outcome<Buffer<bf16>> {
    Ok(dev.upload(&random(len, seed).into_iter().map(bf16::from_f32).collect::<Vec<_>>())?)
}

fn sums(tools: &Tools, dev: &Device) -> Outcome<Comparison> {
    const LEN: usize = 1 << 22;
    let (mut cub, input) = (Cub::open(tools, dev)?, dev.upload(&random(LEN, 1))?);
    let (mut total, mut expected) = (dev.zeros(1)?, dev.zeros(1)?);
    let ours = counted(dev, || sum(dev, &input, &mut total))?;
    let peer = counted(dev, || cub.sum(&input, &mut expected))?;
    check_near(total.to_vec()?, expected.to_vec()?, 1e-3)?;
    Ok(Comparison { ours, peer, useful: Useful::Elements(LEN) })
}

fn scans(tools: &Tools, dev: &Device) -> Outcome<Comparison> {
    const LEN: usize = 1 << 20;
    let (mut cub, input) = (Cub::open(tools, dev)?, words(dev, LEN)?);
    let (mut output, mut expected) = (dev.zeros(LEN)?, dev.zeros(LEN)?);
    let ours = counted(dev, || inclusive_scan(dev, &input, &mut output))?;
    let peer = counted(dev, || cub.inclusive_scan(&input, &mut expected))?;
    check_near(output.to_vec()?, expected.to_vec()?, 0.0)?;
    Ok(Comparison { ours, peer, useful: Useful::Elements(LEN) })
}

fn sorts(tools: &Tools, dev: &Device) -> Outcome<Comparison> {
    const LEN: usize = 1 << 18;
    let (mut cub, mut keys, mut expected) = (Cub::open(tools, dev)?, words(dev, LEN)?, dev.zeros(LEN)?);
    let peer = counted(dev, || cub.sort(&keys, &mut expected))?;
    let ours = counted(dev, || sort(dev, &mut keys))?;
    check_near(keys.to_vec()?, expected.to_vec()?, 0.0)?;
    Ok(Comparison { ours, peer, useful: Useful::Elements(LEN) })
}

fn single_products(tools: &Tools, dev: &Device) -> Outcome<Comparison> {
    let sizes @ Sizes { m, n, k } = Sizes { m: 512, n: 512, k: 512 };
    let (a, b) = (dev.upload(&random(m * k, 1))?, dev.upload(&random(k * n, 2))?);
    let (mut c, mut expected) = (dev.zeros(m * n)?, dev.zeros(m * n)?);
    let mut cutlass = Cutlass::open(tools, dev)?;
    let ours = counted(dev, || matmul(dev, a.shaped(m, k)?, b.shaped(k, n)?, c.shaped_mut(m, n)?))?;
    let peer = counted(dev, || cutlass.singles(sizes, [&a, &b], &mut expected))?;
    check_near(c.to_vec()?, expected.to_vec()?, 1e-4)?;
    Ok(Comparison { ours, peer, useful: Useful::Fmas })
}

fn half_products(tools: &Tools, dev: &Device, by_wgmma: bool) -> Outcome<Comparison> {
    let sizes @ Sizes { m, n, k } = Sizes { m: 512, n: 512, k: 2048 };
    let (a, b) = (halves(dev, m * k, 1)?, halves(dev, k * n, 2)?);
    let (mut c, mut expected) = (dev.zeros(m * n)?, dev.zeros(m * n)?);
    let mut cutlass = Cutlass::open(tools, dev)?;
    let ours = counted(dev, || {
        let (a, b, c) = (a.shaped(m, k)?, b.shaped(k, n)?, c.shaped_mut(m, n)?);
        if by_wgmma { matmul_by(&[Method::Warpgroup], dev, a, b, c) } else { matmul(dev, a, b, c) }
    })?;
    let kernel = if by_wgmma { CutlassKernel::Cooperative } else { CutlassKernel::MmaSync };
    let peer = counted(dev, || cutlass.halves(kernel, sizes, [&a, &b], &mut expected))?;
    check_near(c.to_vec()?, expected.to_vec()?, 1e-2)?;
    Ok(Comparison { ours, peer, useful: Useful::TensorCore })
}

fn attentions(tools: &Tools, dev: &Device, by_wgmma: bool) -> Outcome<Comparison> {
    const LENGTH: usize = 1024;
    const HEAD: usize = 128;
    let (q, k, v) = (halves(dev, LENGTH * HEAD, 1)?, halves(dev, LENGTH * HEAD, 2)?, halves(dev, LENGTH * HEAD, 3)?);
    let (mut out, mut expected) = (dev.zeros(q.len())?, dev.zeros(q.len())?);
    let shape = Attention::new(1, LENGTH, LENGTH, HEAD);
    let ours = counted(dev, || match by_wgmma {
        true => attention_by(&[Method::Warpgroup], dev, shape, [&q, &k, &v], &mut out),
        false => attention(dev, shape, &q, &k, &v, &mut out),
    })?;
    // The tiles of FlashAttention for each kind of GPU.
    let (capability, keys, warps) = if by_wgmma { (90, 128, 8) } else { (80, 64, 4) };
    let kernel =
        TritonAttention { capability, by_maps: by_wgmma, head_size: HEAD, queries: 128, keys, warps, stages: 2 };
    let peer = counted(dev, || kernel.run(tools, LENGTH, [&q, &k, &v], &mut expected))?;
    check_near(out.to_vec()?, expected.to_vec()?, 1e-3)?;
    Ok(Comparison { ours, peer, useful: Useful::TensorCore })
}
