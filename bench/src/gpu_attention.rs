//! Attention beside PyTorch's flash attention, which runs just before it in a process of its own.

use crate::gpu_timing::{check_equal, gpus_with, medians};
use crate::harness::{NotMeasured, Outcome, Report, gpu, random};
use choir_kernels::Attention;
use choir_kernels::tuning::{Method, attention_by};
use half::bf16;
use std::fs;
use std::process::Command;

/// The queries, and the keys, of each head.
const LENGTH: usize = 4096;
/// The number of heads in the batch, times their size.
const WIDTH: usize = 4096;
/// The head size, and whether it is causal.
const SHAPES: [(usize, bool); 4] = [(64, false), (64, true), (128, false), (128, true)];
const METHODS: &[(&str, Method)] = &[("mma.sync", Method::Pipelined), ("wgmma", Method::Warpgroup)];
/// The script's status when PyTorch or its GPU is absent.
const ABSENT: i32 = 3;

fn case(method: &str, (size, causal): (usize, bool)) -> String {
    format!("{method}, {}×{LENGTH}×{size}{}", WIDTH / size, if causal { ", causal" } else { "" })
}

pub fn run(report: &mut Report) -> Outcome {
    if !SHAPES.iter().any(|&shape| METHODS.iter().any(|(name, _)| report.wants(&case(name, shape)))) {
        return Ok(());
    }
    let dev = gpu()?;
    let mut wanted = Vec::new();
    for shape in SHAPES {
        for &(name, method) in METHODS {
            let case = case(name, shape);
            wanted.extend(report.wants_if(&case, gpus_with(method, &dev)).then_some(case));
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }
    // Larger queries give weights that are far from even.
    let inputs = [(1, 4.0), (2, 1.0), (3, 1.0)].map(|(seed, gain): (u64, f32)| {
        random(LENGTH * WIDTH, seed).into_iter().map(|value| bf16::from_f32(gain * value)).collect::<Vec<_>>()
    });
    let peers = pytorch(&inputs)?;
    let (q, k, v) = (dev.upload(&inputs[0])?, dev.upload(&inputs[1])?, dev.upload(&inputs[2])?);
    for (&(size, causal), (peer, expected)) in SHAPES.iter().zip(peers) {
        let shape = Attention::new(WIDTH / size, LENGTH, LENGTH, size).causal(causal);
        for &(name, method) in METHODS {
            let (case, mut out) = (case(name, (size, causal)), dev.filled(q.len(), bf16::NAN)?);
            let mut attend = || attention_by(&[method], &dev, shape, [&q, &k, &v], &mut out);
            if !wanted.contains(&case) {
                continue;
            }
            let [ours] = medians(&dev, [&mut || Ok(attend()?)])?;
            check_equal(&case, &out.to_vec()?, &expected, 8e-3)?;
            report.row(&case, ours, peer, "ms");
        }
    }
    Ok(())
}

/// PyTorch's time and result for each shape.
fn pytorch(inputs: &[Vec<bf16>; 3]) -> Outcome<Vec<(f64, Vec<bf16>)>> {
    let folder = tempfile::tempdir()?;
    for (name, values) in ["q", "k", "v"].into_iter().zip(inputs) {
        fs::write(folder.path().join(name), bytemuck::cast_slice::<_, u8>(values))?;
    }
    let names = SHAPES.map(|(size, causal)| format!("{size}:{causal}"));
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("flash_attention.py")]).arg(folder.path()).arg(LENGTH.to_string()).args(&names);
    let output = python.output().map_err(|error| NotMeasured(format!("python3 does not start: {error}")))?;
    let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    match output.status.code() {
        Some(0) => {}
        Some(ABSENT) => return Err(NotMeasured(complaint).into()),
        _ => return Err(format!("PyTorch failed: {complaint}").into()),
    }
    let read = |(time, name): (&str, &String)| {
        let bytes = fs::read(folder.path().join(name))?;
        Ok((time.parse()?, bytes.as_chunks().0.iter().map(|&pair| bf16::from_ne_bytes(pair)).collect()))
    };
    let times: Vec<&str> = str::from_utf8(&output.stdout)?.lines().collect();
    if times.len() != names.len() {
        return Err(format!("PyTorch gave {} times for {} shapes", times.len(), names.len()).into());
    }
    times.into_iter().zip(&names).map(read).collect()
}
