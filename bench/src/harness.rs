//! Timing, and the tables that figures go into.

use choir_rt::{Backend, Device};
use std::error::Error;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Why a suite cannot run here. It is a failure only with `--all-rows`.
#[derive(Debug)]
pub struct NotMeasured(pub String);

impl fmt::Display for NotMeasured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not measured: {}", self.0)
    }
}

impl Error for NotMeasured {}

/// One suite's table. Rows are printed as they come.
pub struct Report {
    suite: &'static str,
    cases: Vec<String>,
    json: bool,
    ratios: Vec<f64>,
    /// Rows that this kind of device does not have.
    inapplicable: usize,
}

impl Report {
    pub fn new(suite: &'static str, cases: Vec<String>, json: bool) -> Self {
        let report = Self { suite, cases, json, ratios: Vec::new(), inapplicable: 0 };
        report.note(format_args!("\n{suite:<44} {:>11} {:>11} {:<12} {:>6}", "ours", "peer", "unit", "ratio"));
        report
    }

    /// Whether the command line asks for this case. `SUITE/-TEXT` asks for those without the text.
    pub fn wants(&self, case: &str) -> bool {
        self.cases.iter().any(|text| text.strip_prefix('-').map_or(case.contains(text), |text| !case.contains(text)))
    }

    pub fn row(&mut self, case: &str, ours: f64, peer: f64, unit: &str) {
        self.ratios.push(ours / peer);
        if self.json {
            println!(
                "{}",
                serde_json::json!({"suite": self.suite, "case": case, "ours": ours, "peer": peer, "unit": unit})
            );
        } else {
            println!("  {case:<42} {ours:>11.3} {peer:>11.3} {unit:<12} {:>6.2}", ours / peer);
        }
    }

    /// The last row beside another peer. It stays out of the mean and the JSON.
    #[cfg(any(feature = "library", feature = "mlir"))]
    pub fn aside(&self, label: &str, ours: f64, peer: f64, unit: &str) {
        self.note(format_args!("    {label:<40} {ours:>11.3} {peer:>11.3} {unit:<12} {:>6.2}", ours / peer));
    }

    /// Whether the case is asked for, and applies. `needs` is what it needs, and whether the device is that.
    pub fn wants_if(&mut self, case: &str, (needs, is_met): (&str, bool)) -> bool {
        if self.wants(case) && !is_met {
            self.inapplicable += 1;
            self.note(format_args!("  {case}: it is only for {needs}"));
        }
        self.wants(case) && is_met
    }

    /// A line for people. It stays out of the JSON.
    pub fn note(&self, text: impl fmt::Display) {
        if self.json { eprintln!("{text}") } else { println!("{text}") }
    }

    /// Returns whether all went well.
    pub fn finish(self, outcome: Outcome, needs_all_rows: bool) -> bool {
        if self.ratios.len() > 2 {
            let mean = (self.ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / self.ratios.len() as f64).exp();
            self.note(format_args!("  {:<79} {mean:>6.2}", "geometric mean"));
            let worst = self.ratios.iter().copied().fold(0.0, f64::max);
            self.note(format_args!("  {:<79} {worst:>6.2}", "worst"));
        }
        let is_empty = self.ratios.is_empty() && self.inapplicable == 0;
        match outcome.and_then(|()| if needs_all_rows && is_empty { Err("it has no such row".into()) } else { Ok(()) })
        {
            Err(error) if error.is::<NotMeasured>() && !needs_all_rows => self.note(format_args!("  {error}")),
            Err(error) => {
                eprintln!("error in {}: {error}", self.suite);
                return false;
            }
            Ok(()) => {}
        }
        true
    }
}

/// The outcome of a C library's function, whose status is 0 if all went well.
pub fn check_status(function: &str, status: i32) -> Outcome {
    if status == 0 { Ok(()) } else { Err(format!("{function} gave status {status}").into()) }
}

/// The shortest time of each, in milliseconds. They take turns, so that both meet the same disturbances.
pub fn race(ours: impl FnMut() -> Outcome, peer: impl FnMut() -> Outcome) -> Outcome<(f64, f64)> {
    race_for(Duration::from_secs(1), ours, peer)
}

/// As [`race`], for this long or for five rounds.
pub fn race_for(
    duration: Duration,
    mut ours: impl FnMut() -> Outcome,
    mut peer: impl FnMut() -> Outcome,
) -> Outcome<(f64, f64)> {
    let time = |run: &mut dyn FnMut() -> Outcome| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    let (start, mut best, mut rounds) = (Instant::now(), (f64::MAX, f64::MAX), 0);
    while rounds < 5 || start.elapsed() < duration {
        best = (best.0.min(time(&mut ours)?), best.1.min(time(&mut peer)?));
        rounds += 1;
    }
    Ok(best)
}

/// The device that `CHOIR_DEVICE` names or the first GPU, if it is a real GPU.
pub fn gpu() -> Outcome<Device> {
    let device = Device::best()?;
    if device.backend() == Backend::Cpu || std::env::var_os("CHOIR_EMULATOR").is_some() {
        return Err(NotMeasured("there is no GPU".into()).into());
    }
    Ok(device)
}

/// One of NVIDIA's programs, from the folder that `./x` installs them in.
pub fn cuda_tool(name: &str) -> Outcome<PathBuf> {
    let folder =
        std::env::var_os("CHOIR_CUDA_TOOLS").ok_or_else(|| NotMeasured(format!("it needs {name}; run `./x bench`")))?;
    Ok(PathBuf::from(folder).join("bin").join(name))
}

/// A kernel's PTX for `sm_90`, with the name of the entry that a default launch takes.
pub fn ptx<K: choir_rt::Kernel>(_: K) -> Outcome<(&'static str, &'static str)> {
    let code = K::__image().kernel()?.code.iter().find(|code| code.target.to_string() == "sm_90");
    let code = code.ok_or_else(|| NotMeasured("the kernels were not built for sm_90".into()))?;
    Ok((str::from_utf8(code.bytes)?.trim_end_matches('\0'), code.fast.as_ref().map_or(&code.entry, |fast| &fast.entry)))
}

/// `len` seeded numbers between -1 and 1.
pub fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}
