//! The flags of `choir compile` and `choir run` for a file with an `aie.device`.

use crate::failure::{Failure, Result, bail, write};
use choir_abi::aie::ScalarUse;
use choir_mlir::aie::DesignFile;
use choir_mlir::{SequenceValues, Source};
use choir_rt::__private::aie_sim::Orders;
use choir_rt::{Backend, Device};
use std::ffi::OsString;
use std::path::PathBuf;

/// The orders of events that `aie-sim` takes.
#[derive(clap::Args)]
pub struct OrderFlags {
    /// Look for a race: the orders of events with the seeds 1 to N must give the same results [default: CHOIR_AIE_ORDERS]
    #[arg(long, value_name = "N")]
    orders: Option<u64>,
    /// Take the order of events with this seed, and not the usual one [default: CHOIR_AIE_SEED]
    #[arg(long)]
    seed: Option<u64>,
}

impl OrderFlags {
    pub fn apply(&self, device: &Device) -> Result<()> {
        if self.orders.is_none() && self.seed.is_none() {
            return Ok(());
        } else if device.backend() != Backend::AieSim {
            bail!("`--orders` and `--seed` are for aie-sim, and the device is {}", device.name());
        }
        Orders { seed: self.seed, tries: self.orders.unwrap_or(0) }.choose();
        Ok(())
    }
}

fn whole_number(word: &str) -> Result<i64, String> {
    let flag = word.parse::<bool>().map(i64::from);
    flag.or_else(|_| word.parse()).map_err(|_| "write a whole number, `true` or `false`".into())
}

/// The numbers among the arguments of a launch of the kernel `name`.
pub fn values_in(name: Option<&str>, arguments: &[OsString]) -> SequenceValues {
    let values = arguments.iter().filter_map(|word| whole_number(word.to_str()?).ok()).collect();
    SequenceValues { name: name.map(String::from), values }
}

/// What a sequence is compiled for, and what is written beside the xclbin or the bundle.
#[derive(clap::Args)]
pub struct Outputs {
    /// For an NPU, the value of the sequence's next scalar argument
    #[arg(long = "arg", value_name = "NUMBER", allow_hyphen_values = true, value_parser = whole_number)]
    values: Vec<i64>,
    /// For an NPU, write the instruction stream here
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// For an NPU, write here the control packets that are the sequence's last argument
    #[arg(long, value_name = "FILE")]
    control_packets: Option<PathBuf>,
}

impl Outputs {
    pub fn is_wanted(&self) -> bool {
        self.instructions.is_some() || self.control_packets.is_some()
    }

    pub fn values(&self, name: Option<&str>) -> SequenceValues {
        SequenceValues { name: name.map(String::from), values: self.values.clone() }
    }

    /// Writes them for the sequence `name`, and gives its xclbin or its bundle.
    pub fn write(
        &self,
        file: &DesignFile,
        source: &Source,
        target: &str,
        name: Option<&str>,
        bundle: bool,
    ) -> Result<Vec<u8>> {
        let number = file.exports.find(name).map_err(Failure::within(source))?.kernels[0];
        let sequence = &file.sequences[number];
        let taken = sequence.rest.scalars.iter().filter(|scalar| matches!(scalar, ScalarUse::Fixed(_))).count();
        if self.values.len() > taken {
            bail!("the sequence has {taken} scalar arguments, and there are {} `--arg`", self.values.len());
        }
        let own = format!("npu{}", sequence.rest.generation);
        if target != "npu" && target != own {
            let mend = format_args!("change its `aie.device` to build for {target}");
            bail!("the design is for {own}; {mend}");
        }
        if bundle && !self.is_wanted() && sequence.simulated.is_ok() {
            return Ok(file.bundle(number));
        }
        let hardware = sequence.hardware.clone().map_err(Failure::within(source))?;
        self.instructions.iter().try_for_each(|path| write(path, &hardware.instructions))?;
        self.control_packets.iter().try_for_each(|path| write(path, &sequence.rest.packets))?;
        Ok(if bundle { file.bundle(number) } else { hardware.container })
    }
}
