//! Launches under the checker, beside the same source without it.

#[path = "../checked/src/cases.rs"]
mod plain;

use crate::harness::{NotMeasured, Outcome, Report, race_for};
use choir_bench_checked as checked;
use choir_rt::{Buffer, Device};
use std::time::Duration;

/// A factor of ten apart.
const LENGTHS: [usize; 2] = [128 * plain::MULTIPLE, 1280 * plain::MULTIPLE];

struct Buffers {
    device: Device,
    x: Buffer<u32>,
    y: Buffer<u32>,
    counters: Buffer<u32>,
}

impl Buffers {
    fn new(len: usize) -> Outcome<Self> {
        let (device, mut random) = (Device::open("cpu")?, fastrand::Rng::with_seed(1));
        let x = device.upload(&Vec::from_iter((0..len).map(|_| random.u32(..256))))?;
        let (y, counters) = (device.upload(&vec![1; len])?, device.zeros(len / 512 + 256)?);
        Ok(Self { device, x, y, counters })
    }

    fn run(&mut self, launch: plain::Launch) -> Outcome {
        self.counters.fill(0)?;
        launch(&self.device, &self.x, &mut self.y, &mut self.counters)?;
        Ok(self.device.synchronize()?)
    }

    fn mebibytes(&self) -> f64 {
        ((self.x.len() + self.y.len() + self.counters.len()) * size_of::<u32>()) as f64 / f64::from(1 << 20)
    }
}

/// Calls `measure` with the length, and the checked and the plain launch, for each row that is wanted.
fn for_each_case(
    report: &mut Report,
    measure: impl Fn(usize, plain::Launch, plain::Launch) -> Outcome<(f64, f64)>,
    unit: &str,
) -> Outcome {
    for ((name, checked), (_, plain)) in checked::all().into_iter().zip(plain::all()) {
        for len in LENGTHS {
            let case = format!("{name}, {} Mi elements", len >> 20);
            if report.wants(&case) {
                let (ours, peer) = measure(len, checked, plain)?;
                report.row(&case, ours, peer, unit);
            }
        }
    }
    Ok(())
}

pub fn time(report: &mut Report) -> Outcome {
    let measure = |len, checked, plain| {
        let (mut ours, mut peer) = (Buffers::new(len)?, Buffers::new(len)?);
        let times = race_for(Duration::from_millis(200), || ours.run(checked), || peer.run(plain))?;
        let agree = ours.y.to_vec()? == peer.y.to_vec()? && ours.counters.to_vec()? == peer.counters.to_vec()?;
        if agree { Ok(times) } else { Err("the checked launch has other results".into()) }
    };
    for_each_case(report, measure, "ms")
}

/// The buffers and what a checked launch adds to the process's peak, beside the buffers alone.
pub fn memory(report: &mut Report) -> Outcome {
    let measure = |len, checked, _| {
        let mut buffers = Buffers::new(len)?;
        reset_peak()?;
        let before = peak_mebibytes()?;
        buffers.run(checked)?;
        Ok((buffers.mebibytes() + peak_mebibytes()? - before, buffers.mebibytes()))
    };
    for_each_case(report, measure, "MiB")
}

/// Memory that the allocator has kept from an earlier launch would hide this one's.
fn reset_peak() -> Outcome {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(kept: usize) -> i32;
        }
        malloc_trim(0);
    }
    std::fs::write("/proc/self/clear_refs", "5").map_err(|_| NotMeasured("it needs Linux's /proc".into()).into())
}

fn peak_mebibytes() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the peak is not given")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}
