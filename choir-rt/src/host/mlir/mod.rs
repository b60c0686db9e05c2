//! Launches what an `.mlir` file defines: a kernel, or a function that is a sequence of launches.

mod temporaries;
mod weights;

use super::{Arg, Config, Error, Image, MemRef, MemRefMut, Queue, Result, launch};
use choir_abi::mlir::{Interface, Launch, Lifetimes, Operand, Type, evaluate, row_major};
use once_cell::sync::OnceCell;
use temporaries::Temporaries;

pub use half::{bf16, f16};

/// What a handle refers to.
pub struct Launchable {
    bytes: &'static [u8],
    /// The kernel of each launch.
    images: &'static [&'static Image],
    weights: &'static [u8],
    plan: OnceCell<Plan>,
}

struct Plan {
    interface: Interface,
    lifetimes: Lifetimes,
}

/// One argument, without its type.
#[derive(Clone)]
pub struct Argument<'a> {
    arg: Arg<'a>,
    /// A value's first bytes.
    bits: i64,
    sizes: Vec<u64>,
    strides: Vec<u64>,
    length: u64,
}

impl<'a> Argument<'a> {
    /// A value. Given a `[u8]`, it is the bytes of one.
    pub fn value<T: bytemuck::NoUninit>(lanes: &'a [T]) -> Self {
        let bytes: &[u8] = bytemuck::cast_slice(lanes);
        let bits = bytes.iter().take(8).rfold(0, |bits, byte| bits << 8 | i64::from(*byte));
        Self { bits, ..Self::memory(Arg::value(lanes), &[], &[], 0) }
    }

    pub fn read<T, const RANK: usize>(memref: MemRef<'a, T, RANK>) -> Self {
        Self::memory(Arg::read(memref.view), &memref.shape.sizes, &memref.shape.strides, memref.view.len() as u64)
    }

    pub fn write<T, const RANK: usize>(memref: MemRefMut<'a, T, RANK>) -> Self {
        let length = memref.view.len() as u64;
        Self::memory(Arg::write(memref.view), &memref.shape.sizes, &memref.shape.strides, length)
    }

    /// A view of `length` elements.
    fn memory(arg: Arg<'a>, sizes: &[u64], strides: &[u64], length: u64) -> Self {
        Self { arg, bits: 0, sizes: sizes.into(), strides: strides.into(), length }
    }

    /// A view that holds a row-major array, and no more.
    pub fn dense(arg: Arg<'a>, sizes: &[u64]) -> Self {
        Self { arg, bits: 0, sizes: sizes.into(), strides: row_major(sizes), length: count(sizes) }
    }

    fn fills_its_view(&self) -> bool {
        count(&self.sizes) == self.length
    }

    /// Its value, or one of its sizes.
    fn number(&self, dim: Option<usize>) -> i64 {
        dim.map_or(self.bits, |dim| self.sizes[dim] as i64)
    }

    /// It and the numbers that follow its address, as parameter `index` of type `wanted`.
    fn bind(&self, index: usize, wanted: &Type) -> Result<(Arg<'a>, Vec<u64>)> {
        let Some(layout) = &wanted.layout else { return Ok((self.arg, Vec::new())) };
        let refuse = |why| Error::invalid(format_args!("argument {index} is no `{}`: {why}", wanted.text));
        Ok((self.arg, layout.bind(&self.sizes, &self.strides, self.length).map_err(refuse)?))
    }
}

fn count(sizes: &[u64]) -> u64 {
    sizes.iter().copied().fold(1, u64::saturating_mul)
}

impl Launchable {
    /// `weights` are those of the whole file.
    pub const fn new(interface: &'static [u8], images: &'static [&'static Image], weights: &'static [u8]) -> Self {
        Self { bytes: interface, images, weights, plan: OnceCell::new() }
    }

    /// Launches it, asynchronously.
    ///
    /// # Safety
    /// Each argument has its parameter's element type, and the kernels are sound for these arguments and this grid.
    pub unsafe fn launch(&self, on: impl Queue, config: Config, arguments: &[Argument<'_>]) -> Result<()> {
        let Plan { interface, lifetimes } = self.plan.get_or_try_init(|| Plan::read(self.bytes))?;
        let destination = on.destination();
        let failed = |error| destination.failed(format_args!("launch `{}`", interface.name), error);
        let values = check(interface, arguments).map_err(failed)?;
        let weights = weights::on_device(destination, self.weights)?;
        let mut temporaries = Temporaries::new(destination, interface, lifetimes, &values).map_err(failed)?;
        // A result is written in full, so it owes nothing to a failure that its memory held.
        for result in arguments[interface.inputs().len()..].iter().filter(|result| result.fills_its_view()) {
            result.arg.discard(destination).map_err(failed)?;
        }

        for (number, (plan, image)) in interface.launches.iter().zip(self.images).enumerate() {
            let temporaries = temporaries.for_launch(destination, number)?;
            let bind = |(index, (operand, wanted)): (usize, &(Operand, Type))| match *operand {
                Operand::Param(param) => arguments[param].bind(index, wanted),
                Operand::Temporary(temporary) => {
                    let (arg, sizes) = temporaries(temporary);
                    Argument::dense(arg, sizes).bind(index, wanted)
                }
                Operand::Weight(offset) => Ok((weights::part(weights, offset, wanted)?, Vec::new())),
                Operand::Step(step) => {
                    let bytes = &bytemuck::bytes_of(&values[step])[..wanted.element.size().min(8) as usize];
                    Ok((Arg::value(bytes), Vec::new()))
                }
            };
            let bound = plan.arguments.iter().enumerate().map(bind).collect::<Result<Vec<_>>>().map_err(failed)?;
            let args: Vec<Arg<'_>> = bound.iter().map(|(arg, words)| arg.with_words(words)).collect();
            // SAFETY: the caller's promise, and each view has the shape of its parameter.
            unsafe { launch(&on, image, &configure(config, plan, &values).map_err(failed)?, &args) }?;
        }
        Ok(())
    }
}

impl Plan {
    fn read(bytes: &[u8]) -> Result<Self> {
        let missing = || Error::invalid("this build has no code for its .mlir kernels");
        let interface = Interface::from_bytes(bytes).ok_or_else(missing)?;
        Ok(Self { lifetimes: Lifetimes::of(&interface), interface })
    }
}

/// The sizes that each result of a function has for these inputs.
pub fn result_sizes(interface: &Interface, inputs: &[Argument<'_>]) -> Result<Vec<Vec<u64>>> {
    interface.result_sizes(|param, dim| inputs[param].number(dim)).map_err(Error::invalid)
}

/// Checks the arguments, and gives the value of each step.
fn check(interface: &Interface, arguments: &[Argument<'_>]) -> Result<Vec<i64>> {
    for (index, (argument, wanted)) in arguments.iter().zip(&interface.params).enumerate() {
        argument.bind(index, wanted)?;
    }
    let results = arguments[interface.inputs().len()..].iter().zip(result_sizes(interface, arguments)?);
    if let Some((index, (result, sizes))) = results.enumerate().find(|(_, (result, sizes))| result.sizes != *sizes) {
        let given = &result.sizes;
        return Err(Error::invalid(format_args!(
            "these inputs give result {index} the shape {sizes:?}, not {given:?}"
        )));
    }
    let values = evaluate(&interface.steps, |param, dim| arguments[param].number(dim));
    let values = values.ok_or_else(|| Error::invalid("these arguments lead to a division by zero"))?;
    match interface.checks.iter().find(|check| values[check.condition] == 0) {
        Some(check) => Err(Error::invalid(&check.message)),
        None => Ok(values),
    }
}

/// The caller's settings, or else the file's.
fn configure(mut config: Config, launch: &Launch, values: &[i64]) -> Result<Config> {
    let sizes = |steps: [usize; 3]| steps.map(|step| values[step] as u64);
    config.grid = config.grid.or(launch.shape.grid.map(sizes));
    config.block = config.block.or(launch.shape.block.map(sizes));
    config.shared = launch.shape.shared_bytes.map_or(config.shared, |step| values[step] as usize);
    // No default is safe for a kernel that checks no bounds.
    match (config.grid, config.block) {
        (None, _) => Err(Error::invalid("the file does not fix its grid; give one with `.grid(..)`")),
        (_, None) => Err(Error::invalid("the file does not fix its block size; give one with `.block(..)`")),
        _ => Ok(config),
    }
}
