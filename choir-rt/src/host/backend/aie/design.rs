//! A design's runtime sequence, ready to run on one device.

use super::Simulator;
use super::sim::{HostBuffer, Job};
use crate::host::backend::{Driver, Executable, Handle, KernelLaunch, LoadRequest, Pointer};
use crate::host::{Error, Result};
use choir_abi::aie::{ArrayImage, ScalarUse, StoredSequence};
use choir_abi::{CpuEntry, Fault, Param, ParamKind, Slots};
use std::mem::MaybeUninit;

/// An NPU or its simulator.
pub(super) trait ArrayDevice: Driver {
    /// Gets ready for the sequence, and gives the form of it that this device takes.
    fn prepare(&self, sequence: &StoredSequence) -> Result<ArrayImage>;

    /// Configures so many columns of the array, and runs the job. The inner error is the design's fault.
    ///
    /// # Safety
    /// As for [`Job::simulate`].
    unsafe fn run(&self, job: &Job<'_>, columns: u32) -> Result<Result<(), String>>;
}

impl ArrayDevice for Simulator {
    fn prepare(&self, sequence: &StoredSequence) -> Result<ArrayImage> {
        sequence.simulated.clone().map_err(Error::unsupported)
    }

    unsafe fn run(&self, job: &Job<'_>, _: u32) -> Result<Result<(), String>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { job.simulate() })
    }
}

struct LoadedSequence<D: 'static> {
    device: &'static D,
    sequence: StoredSequence,
    image: ArrayImage,
    /// The cores' host code, if the kernel has any.
    cores: Option<CpuEntry>,
}

pub(super) fn load<D: ArrayDevice>(device: &'static D, request: &LoadRequest) -> Result<Box<dyn Executable>> {
    let sequence = request.decode(StoredSequence::from_bytes)?;
    let image = device.prepare(&sequence)?;
    Ok(Box::new(LoadedSequence { device, sequence, image, cores: request.cpu.first().copied() }))
}

impl<D: ArrayDevice> Executable for LoadedSequence<D> {
    unsafe fn launch(
        &self,
        KernelLaunch { loaded, arguments, .. }: &KernelLaunch<'_>,
        _: Handle,
        fault: Pointer,
    ) -> Result<()> {
        let StoredSequence { columns, faults, origins, .. } = &self.sequence;
        // SAFETY: the caller's promise.
        let outcome = match unsafe { Arguments::read(&self.sequence, &loaded.kernel.params, arguments) } {
            Ok(Arguments { buffers, scratchpad }) => {
                let job = Job {
                    pdi: self.image.pdi(),
                    instructions: &self.image.instructions,
                    buffers: &buffers,
                    scratchpad: &scratchpad,
                    cores: self.cores,
                    faults,
                    sites: &loaded.kernel.sites,
                    origins,
                };
                // SAFETY: the caller's promise, and the cores' code is from the same build as the rest.
                unsafe { self.device.run(&job, *columns)? }
            }
            Err(why) => Err(why),
        };
        let Err(why) = outcome else { return Ok(()) };
        let (name, place) = (&loaded.kernel.name, loaded.kernel.sites[0].place());
        let text = format!("kernel `{name}` at {place} failed on {}: {why}", loaded.device_name);
        // SAFETY: the caller's promise.
        unsafe { fault.host().cast::<Fault>().write(loaded.failures.record(0, text)) };
        Ok(())
    }
}

/// A launch's arguments, as the device takes them.
struct Arguments {
    buffers: Vec<HostBuffer>,
    scratchpad: Vec<u32>,
}

impl Arguments {
    /// # Safety
    /// `packed` has a value in each slot of `params`.
    unsafe fn read(sequence: &StoredSequence, params: &[Param], packed: &[MaybeUninit<u8>]) -> Result<Self, String> {
        let mut numbers = Slots::of(params).slots.into_iter().map(|slot| {
            let mut bytes = [0; 8];
            // SAFETY: the caller's promise, and a sequence takes only memrefs and numbers, which have no padding.
            bytes[..slot.size].copy_from_slice(unsafe { packed[slot.offset..][..slot.size].assume_init_ref() });
            u64::from_le_bytes(bytes)
        });
        let (mut buffers, mut scratchpad, mut scalars) = (Vec::new(), Vec::new(), sequence.scalars.iter());
        for (index, (param, bytes)) in params.iter().zip(&sequence.param_bytes).enumerate() {
            let first = numbers.next().unwrap_or_default();
            if let ParamKind::MemRef { words, writes } = param.kind {
                let bytes = numbers.by_ref().take(words.into()).fold(*bytes, u64::saturating_mul) as usize;
                buffers.push(HostBuffer { start: Pointer::on_both(first).host(), bytes, writes });
                continue;
            }
            match *scalars.next().expect("each scalar has a use") {
                ScalarUse::Fixed(bits) if bits == first => {}
                ScalarUse::Fixed(bits) => {
                    return Err(format!("it was compiled for {bits} as argument {index}, and is given {first}"));
                }
                ScalarUse::Scratchpad { shift } => scratchpad.push(u32::try_from(first << shift).map_err(|_| {
                    format!("argument {index} is {first:#x}, but only its low {} bits would reach a core", 32 - shift)
                })?),
            }
        }
        let packets = &sequence.packets;
        if !packets.is_empty() {
            buffers.push(HostBuffer { start: packets.as_ptr().cast_mut(), bytes: packets.len(), writes: false });
        }
        Ok(Self { buffers, scratchpad })
    }
}
