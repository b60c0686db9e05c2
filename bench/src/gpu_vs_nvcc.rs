//! The kernel set on an NVIDIA GPU, beside its twins in CUDA C, which nvcc compiles for that GPU.

use crate::cases::{self, Case, Ours};
use crate::cuda_module::{CudaKernel, Handle};
use crate::gpu_timing::medians;
use crate::harness::{NotMeasured, Outcome, Report, cuda_tool, gpu};
use crate::kernel_set::{self, Peer};
use choir_rt::{Backend, Device};
use rayon::prelude::*;
use std::collections::HashMap;
use std::process::Command;
use std::{fs, ptr};

pub fn run(report: &mut Report) -> Outcome {
    let (device, cases) = (gpu()?, cases::wanted(report));
    let needs = ("CUDA", device.backend() == Backend::Cuda);
    let cases: Vec<_> = cases.into_iter().filter(|(name, _)| report.wants_if(name, needs)).collect();
    if cases.is_empty() {
        return Ok(());
    }
    let peers: HashMap<&str, Peer> = kernel_set::checked().into_iter().map(|pair| (pair.name, pair.peer)).collect();
    let sources = cases.iter().map(|(name, _)| (peers[name].file, peers[name].source)).collect();
    // Fused products send a ray tracer's rays elsewhere, so results are compared without them. nvcc's default is timed.
    let (usual, unfused) = (compile(&device, &sources, "-fmad=true")?, compile(&device, &sources, "-fmad=false")?);
    let mut wrong = Vec::new();
    for (name, make) in cases {
        let peer = &peers[name];
        let mut ours = Ours::new(device.clone(), make)?;
        let twin = Twin::of(name, &ours.case);
        let inputs = ours.case.inputs.iter().map(|words| device.upload(words)).collect::<Result<Vec<_>, _>>()?;
        let mut output = device.upload(&ours.case.output)?;
        let timed = CudaKernel::load(&device, &usual[peer.file], peer.entry)?;
        let compared = CudaKernel::load(&device, &unfused[peer.file], peer.entry)?;

        let (inputs, start) = inputs.split_at(inputs.len() - usize::from(twin.works_in_place));
        let part_bytes = (output.len() * size_of::<u32>() / twin.outputs) as u64;
        let outputs = (0..twin.outputs as u64).map(|part| output.as_raw() + part * part_bytes);
        let mut addresses: Vec<u64> = inputs.iter().map(|input| input.as_raw()).chain(outputs).collect();
        let mut values = twin.values.clone();
        let mut arguments: Vec<Handle> = values.iter_mut().map(|value| ptr::from_mut(value).cast()).collect();
        arguments.extend(addresses.iter_mut().map(|address| ptr::from_mut(address) as Handle));
        let mut launch_peer = |kernel: &CudaKernel, output: &mut choir_rt::Buffer<u32>| {
            start.iter().try_for_each(|start| output.copy_from_view(start))?;
            // SAFETY: the sizes of the buffers follow from the same constants as the threads and the arguments. The
            // kernel is dropped before them, and waits.
            unsafe { kernel.launch(twin.grid(), twin.block.map(|side| side as u32), &mut arguments) }
        };

        launch_peer(&compared, &mut output)?;
        wrong.extend(ours.check(name, &output.to_vec()?).err().map(|error| error.to_string()));
        let [our_time, peer_time] =
            medians(&device, [&mut || ours.launch(), &mut || launch_peer(&timed, &mut output)])?;
        report.row(name, our_time * 1e3, peer_time * 1e3, "us");
    }
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("; ").into()) }
}

/// The cubin of each file.
fn compile<'a>(device: &Device, sources: &HashMap<&'a str, &str>, fusing: &str) -> Outcome<HashMap<&'a str, Vec<u8>>> {
    let nvcc = cuda_tool("nvcc").unwrap_or("nvcc".into());
    Command::new(&nvcc)
        .arg("--version")
        .output()
        .map_err(|error| NotMeasured(format!("nvcc does not start: {error}")))?;
    let (folder, architecture) = (tempfile::tempdir()?, format!("-arch={}", device.properties().architecture));
    let compile = |(&file, &source): (&&'a str, &&str)| {
        let (text, cubin) = (folder.path().join(format!("{file}.cu")), folder.path().join(file));
        fs::write(&text, source)?;
        let run = Command::new(&nvcc)
            .args(["-cubin", "-DWARP=32", fusing, &architecture, "-o"])
            .args([&cubin, &text])
            .output()?;
        if !run.status.success() {
            return Err(std::io::Error::other(format!("nvcc failed: {}", String::from_utf8_lossy(&run.stderr))));
        }
        Ok((file, fs::read(cubin)?))
    };
    Ok(sources.into_par_iter().map(compile).collect::<Result<_, _>>()?)
}

/// How a kernel in CUDA C is launched.
struct Twin {
    values: Vec<u32>,
    threads: [usize; 3],
    block: [usize; 3],
    /// It takes the output in this many equal parts.
    outputs: usize,
    /// The last input is no argument, but what the output starts as.
    works_in_place: bool,
}

impl Twin {
    /// As the case's peer in OpenCL C, where that has the same parameters, and with the usual block for its axes.
    fn of(name: &str, case: &Case) -> Self {
        let block = case.block.unwrap_or(match case.threads {
            [_, 1, 1] => [256, 1, 1],
            [_, _, 1] => [32, 8, 1],
            _ => [32, 4, 2],
        });
        let same =
            Self { values: case.values.clone(), threads: case.threads, block, outputs: 1, works_in_place: false };
        let [width, height, _] = case.threads;
        match name {
            "cg_advance" | "black_scholes" => Self { outputs: 2, ..same },
            "fft" | "bitonic" => Self { works_in_place: true, ..same },
            "softmax" => Self { block: [128, 1, 1], ..same },
            "sobel" => Self { block: [16, 16, 1], ..same },
            "rms_norm" => Self { threads: [width * height, 1, 1], ..same },
            "binary_search" => Self { values: [&[width as u32], &case.values[..]].concat(), ..same },
            _ => same,
        }
    }

    fn grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[axis].div_ceil(self.block[axis]) as u32)
    }
}
