//! The set of kernels on the CPU, beside rayon, PoCL and ISPC. All run on rayon's threads but PoCL, which has as many.

mod ispc;
mod opencl;

use crate::cases::{Case, Ours, wanted};
use crate::harness::{Outcome, Report, race_for};
use choir_rt::prelude::*;
use std::rc::Rc;
use std::time::Duration;

/// Some hundreds of rounds.
const RACE: Duration = Duration::from_millis(400);
const OPENCL_PEERS: [&str; 2] = [crate::textbook::PEERS, include_str!("../../peers/workloads.cl")];

pub fn vs_rayon(report: &mut Report) -> Outcome {
    for (name, make) in wanted(report) {
        let ours = Ours::new(Device::open("cpu")?, make)?;
        let (peer, inputs, mut output) =
            (Rc::clone(&ours.case.rayon), ours.case.inputs.clone(), ours.case.output.clone());
        peer(&inputs, &mut output);
        ours.check(name, &output)?;
        race(report, name, ours, || {
            peer(&inputs, &mut output);
            Ok(())
        })?;
    }
    Ok(())
}

pub fn vs_pocl(report: &mut Report) -> Outcome {
    let program = opencl::Program::build(&OPENCL_PEERS.concat())?;
    report.note(format_args!("  {}", program.version));
    for (name, make) in wanted(report) {
        let ours = Ours::new(Device::open("cpu")?, make)?;
        let Case { ref values, ref inputs, ref output, threads, block, .. } = ours.case;
        let launch = program.prepare(name, values, &[&inputs[..], std::slice::from_ref(output)].concat())?;
        // SAFETY: the sizes of the buffers follow from the same constants as the threads and the arguments.
        let peer = || unsafe { launch.run(threads, block) };
        let mut expected = output.clone();
        peer()?;
        launch.read(&mut expected)?;
        ours.check(name, &expected)?;
        race(report, name, ours, peer)?;
        launch.release()?;
    }
    Ok(())
}

/// Of ISPC's builds for different numbers of lanes, each kernel meets the one that is fastest for it.
pub fn vs_ispc(report: &mut Report) -> Outcome {
    let builds = ispc::Build::all()?;
    report.note(format_args!("  {}", ispc::version()?));
    for (name, make) in wanted(report).into_iter().filter(|(name, _)| builds[0].has(name)) {
        let mut ours = Ours::new(Device::open("cpu")?, make)?;
        let (values, inputs, initial) = (ours.case.values.clone(), ours.case.inputs.clone(), ours.case.output.clone());
        let mut outputs = vec![initial; builds.len()];
        // SAFETY: the sizes of the buffers follow from the same constants as the threads and the arguments.
        let run = |build: &ispc::Build, threads, output: &mut [u32]| unsafe {
            build.run(name, threads, &values, &inputs, output)
        };
        let threads = ours.case.threads;
        for (build, output) in builds.iter().zip(&mut outputs) {
            run(build, threads, output)?;
            ours.check(name, output)?;
        }
        let (mut our_time, mut peer_time) = (f64::MAX, f64::MAX);
        for (build, output) in builds.iter().zip(&mut outputs) {
            let times = race_for(RACE / 2, || ours.launch(), || run(build, threads, output))?;
            (our_time, peer_time) = (our_time.min(times.0), peer_time.min(times.1));
        }
        report.row(name, our_time, peer_time, "ms");
    }
    Ok(())
}

fn race(report: &mut Report, name: &str, mut ours: Ours, peer: impl FnMut() -> Outcome) -> Outcome {
    let (our_time, peer_time) = race_for(RACE, || ours.launch(), peer)?;
    report.row(name, our_time, peer_time, "ms");
    Ok(())
}
