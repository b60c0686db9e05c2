//! The kernel set with data to run it on, for the suites that time it.

mod case;
mod plain_rust;
mod textbook;
mod workloads;

pub use case::Case;

use crate::harness::{Outcome, Report};
use case::Maker;
use choir_rt::prelude::*;

pub fn wanted(report: &Report) -> Vec<(&'static str, Maker)> {
    textbook::CASES.iter().chain(workloads::CASES).copied().filter(|(name, _)| report.wants(name)).collect()
}

/// A case on a device.
pub struct Ours {
    pub case: Case,
    device: Device,
    inputs: Vec<Buffer<u32>>,
    output: Buffer<u32>,
    /// The output after the first launch. Some kernels go on from what is there.
    first_result: Vec<u32>,
}

impl Ours {
    pub fn new(device: Device, make: Maker) -> Outcome<Self> {
        let case = make(&device)?;
        let inputs = case.inputs.iter().map(|words| device.upload(words)).collect::<choir_rt::Result<_>>()?;
        let mut this = Self { inputs, output: device.upload(&case.output)?, case, device, first_result: Vec::new() };
        this.launch()?;
        this.first_result = this.output.to_vec()?;
        Ok(this)
    }

    pub fn launch(&mut self) -> Outcome {
        Ok((self.case.ours)(&self.device, &self.inputs, &mut self.output)?)
    }

    pub fn check(&self, name: &str, peers: &[u32]) -> Outcome {
        let difference = self.case.results.difference(&self.first_result, peers);
        difference.map_or(Ok(()), |at| Err(format!("{name}: the results differ at element {at}").into()))
    }
}
