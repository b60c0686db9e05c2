//! The work that a stream takes and a graph records: launches, copies and fills, checked and ready to run.

use super::{Effect, Engine, Port, Record, Span};
use crate::host::gpu::{Current, Handle};
use crate::host::image::{Loaded, Program};
use crate::host::{Result, cpu};
use choir_abi::{CpuDims, Fault, MAX_ARGUMENT_BYTES, MAX_PARAMS};
use std::borrow::Cow;
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// Only a value can take a slot of less than eight bytes.
const MAX_SLOTS: usize = MAX_ARGUMENT_BYTES / 8 + MAX_PARAMS;

/// A [`Span`], and where it lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub span: Span,
    pub address: u64,
    /// The host's address, or zero.
    pub host: usize,
}

impl Region {
    pub fn bytes(self) -> usize {
        self.span.end - self.span.start
    }

    pub fn host(self) -> Option<*mut u8> {
        (self.host != 0).then(|| std::ptr::with_exposed_provenance_mut(self.host))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// The kernel may write any of it.
    Write,
    /// The kernel has each element in hand.
    Out,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub span: Span,
    pub mode: Mode,
}

#[derive(Clone)]
pub(crate) struct Launch<'a> {
    pub loaded: &'static Loaded,
    pub fast: bool,
    pub dims: CpuDims,
    pub shared: u32,
    /// CPU only: a measure that grows with the work.
    pub size: u64,
    /// The packed block. Its last slot, the address of the fault record, is left open.
    pub arguments: Cow<'a, [MaybeUninit<u8>]>,
    pub accesses: Cow<'a, [Access]>,
}

#[derive(Clone)]
pub(crate) enum Command<'a> {
    Launch(Launch<'a>),
    Copy {
        to: Region,
        from: Region,
    },
    /// On a GPU the pattern has 1, 2 or 4 bytes, and the address is a multiple of that.
    Fill {
        to: Region,
        pattern: Cow<'a, [u8]>,
    },
}

impl Command<'_> {
    pub fn into_owned(self) -> Command<'static> {
        match self {
            Self::Launch(launch) => Command::Launch(Launch {
                arguments: launch.arguments.into_owned().into(),
                accesses: launch.accesses.into_owned().into(),
                ..launch
            }),
            Self::Copy { to, from } => Command::Copy { to, from },
            Self::Fill { to, pattern } => Command::Fill { to, pattern: pattern.into_owned().into() },
        }
    }

    /// Calls `visit` with each block that the command uses, and whether it writes there.
    #[inline]
    pub fn each_block(&self, mut visit: impl FnMut(usize, bool) -> Result<()>) -> Result<()> {
        match self {
            Self::Launch(launch) => {
                launch.accesses.iter().try_for_each(|to| visit(to.span.block, to.mode != Mode::Read))
            }
            Self::Copy { to, from } => visit(from.span.block, false).and_then(|()| visit(to.span.block, true)),
            Self::Fill { to, .. } => visit(to.span.block, true),
        }
    }

    pub fn kernel(&self) -> Option<&'static Loaded> {
        if let Self::Launch(launch) = self { Some(launch.loaded) } else { None }
    }

    #[inline]
    pub fn can_panic(&self) -> bool {
        self.kernel().is_some_and(|loaded| !loaded.kernel.sites.is_empty())
    }

    #[inline]
    pub fn prints(&self) -> bool {
        self.kernel().is_some_and(|loaded| loaded.kernel.prints)
    }

    /// Tells `log` what the command does to memory. Until a panic has been reported, an `Out` mends nothing.
    #[inline]
    pub fn effects(&self, record: Record, mends: bool, mut log: impl FnMut(Effect)) {
        match self {
            Self::Launch(launch) => {
                if mends {
                    launch
                        .accesses
                        .iter()
                        .filter(|to| to.mode == Mode::Out)
                        .for_each(|to| log(Effect::Rewrote(to.span)));
                }
                if self.can_panic() {
                    let mut written = launch.accesses.iter().filter(|to| to.mode != Mode::Read).map(|to| to.span);
                    log(Effect::Ran(record, launch.loaded, written.next()));
                    written.for_each(|span| log(Effect::Wrote(span)));
                }
            }
            Self::Copy { to, from } => log(Effect::Copied { from: from.span, to: to.span }),
            Self::Fill { to, .. } => log(Effect::Overwrote(to.span)),
        }
    }

    /// Puts the command in a GPU's stream.
    ///
    /// # Safety
    /// The stream is ordered after every conflicting use of the command's memory, which lives until it is complete.
    /// A kernel is safe to run with its arguments, and `fault` is the device's address of a zeroed record.
    #[inline]
    pub unsafe fn enqueue(&self, gpu: Current<'_>, stream: Handle, mut fault: u64) -> Result<()> {
        // SAFETY: the caller's promise. A launch's pointers are to its slots, which the driver copies at once.
        unsafe {
            match self {
                Self::Launch(Launch { loaded, fast, dims, shared, arguments, .. }) => {
                    let Program::Gpu(module) = &loaded.program else { unreachable!("a GPU's kernel is a module") };
                    let function = module.fast.as_ref().filter(|_| *fast).unwrap_or(&module.general);
                    let mut pointers = [MaybeUninit::<*mut c_void>::uninit(); MAX_SLOTS];
                    for (pointer, &offset) in pointers.iter_mut().zip(&loaded.offsets) {
                        pointer.write(arguments.as_ptr().add(offset.into()).cast_mut().cast());
                    }
                    pointers[loaded.offsets.len() - 1].write((&raw mut fault).cast());
                    gpu.launch(*function, (dims.grid, dims.block), *shared, stream, pointers.as_mut_ptr().cast())
                }
                Self::Copy { to, from } => match (to.host(), from.host()) {
                    (None, None) => gpu.copy_within(to.address, from.address, to.bytes(), stream),
                    (None, Some(host)) => gpu.copy_in(to.address, host, to.bytes(), stream),
                    (Some(host), None) => gpu.copy_out(host, from.address, to.bytes(), stream),
                    (Some(_), Some(_)) => gpu.copy_any(to.address, from.address, to.bytes(), stream),
                },
                Self::Fill { to, pattern } => {
                    let word = pattern.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
                    gpu.set(to.address, word, pattern.len(), to.bytes(), stream)
                }
            }
        }
    }

    /// Runs the command on the CPU.
    ///
    /// # Safety
    /// Nothing else uses the command's memory in a way that conflicts. A kernel is safe to run with its arguments.
    unsafe fn run(&self, fault: *mut Fault) -> Result<()> {
        let host = |region: &Region| std::ptr::with_exposed_provenance_mut(region.host);
        // SAFETY: the caller's promise. The block has room for the arguments, whose last slot has eight bytes.
        unsafe {
            match self {
                Self::Launch(Launch { loaded, dims, arguments, .. })
                    if let Program::Ascend(model) = &loaded.program =>
                {
                    fault.write(model.run(arguments, &loaded.offsets, dims.grid[0]));
                }
                Self::Launch(Launch { loaded, arguments, .. }) if let Program::Aie(design) = &loaded.program => {
                    fault.write(design.run(arguments)?);
                }
                Self::Launch(Launch { loaded, fast, dims, shared, size, arguments, .. }) => {
                    let Program::Cpu(entries) = &loaded.program else { unreachable!("the CPU's kernel is linked") };
                    let mut block = [MaybeUninit::uninit(); MAX_ARGUMENT_BYTES];
                    block[..arguments.len()].copy_from_slice(arguments);
                    block.as_mut_ptr().add(arguments.len() - 8).cast::<*mut Fault>().write_unaligned(fault);
                    return entries.run(*fast, block.as_ptr().cast(), dims, *shared as usize, *size);
                }
                Self::Copy { to, from } => cpu::copy(host(to), host(from), to.bytes()),
                Self::Fill { to, pattern } => cpu::fill(host(to), pattern, to.bytes()),
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Puts a command in a GPU's stream, or runs it on the CPU.
    ///
    /// # Safety
    /// The command's memory is this engine's, and is borrowed as the command uses it. On the CPU, no graph that has
    /// it is being replayed by another thread. A kernel is safe to run with its arguments.
    #[inline]
    pub unsafe fn submit(&self, port: Port, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if command.prints() { self.submit_and_print(port, command) } else { self.submit_with(port, command, None) }
        }
    }

    /// # Safety
    /// As for [`Self::submit`]. `own` is a zeroed record and its device address, valid until the command is complete.
    #[inline]
    pub(super) unsafe fn submit_with(
        &self,
        port: Port,
        command: &Command<'_>,
        own: Option<(Record, u64)>,
    ) -> Result<()> {
        let Some(gpu) = self.enter()? else {
            let mut fault = Fault::default();
            // SAFETY: the caller's promise.
            return unsafe { self.run(port, command, own.map_or(Record(&raw mut fault), |own| own.0)) };
        };
        let mut turn = self.begin(gpu, port)?;
        command.each_block(|block, writes| turn.access(block, writes))?;
        let (record, address) = own.unwrap_or_else(|| turn.record());
        // SAFETY: the turn has ordered the stream, and the pool keeps a block until its uses are complete.
        unsafe { command.enqueue(gpu, port.stream, address)? };
        command.effects(record, turn.has_reported(), |effect| turn.log(effect));
        if let Some(loaded) = command.kernel() {
            turn.ran(&loaded.kernel.name);
        }
        turn.finish();
        Ok(())
    }

    /// # Safety
    /// As for [`Self::submit`].
    unsafe fn run(&self, port: Port, command: &Command<'_>, record: Record) -> Result<()> {
        // SAFETY: the caller's borrows rule out other users, since no work on the CPU outlives its call.
        unsafe { command.run(record.0)? };
        let mut state = self.lock();
        let (reports, mut panic) = (state.panics.reports, None);
        command.effects(record, reports != 0, |effect| state.apply(port.lane, &effect, reports, &mut panic));
        Ok(())
    }
}
