//! Checks a launch's arguments against the kernel's parameters, packs them, and submits the launch.

use super::allocation::Allocation;
use super::backend::{Access, Command, KernelLaunch, LoadedKernel, MemoryKind, Mode};
use super::destination::Destination;
use super::engine::{Engine, OpenStream};
use super::{Config, Error, Image, MemRef, MemRefMut, Queue, Result, ShapedMut, View, cooperation, strides};
use choir_abi::{MAX_ARGUMENT_BYTES, MAX_PARAMS, MAX_REACH, OutputExtent, Param, ParamKind};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// One argument of a launch, without its type.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    kind: ArgKind<'a>,
    /// A tensor's sizes and strides, or a memref's dynamic sizes and strides.
    words: &'a [u64],
}

#[derive(Clone, Copy)]
enum ArgKind<'a> {
    Value { bytes: *const u8, size: usize, borrow: PhantomData<&'a ()> },
    View { allocation: &'a Allocation, offset: usize, bytes: usize, shape: [usize; 2], writes: bool },
    Shared(usize),
    Address(u64),
    Absent,
}

/// The arguments of a launch whose number the macro cannot count.
pub struct ArgList<'a> {
    args: [MaybeUninit<Arg<'a>>; MAX_PARAMS],
    len: usize,
}

impl<'a> ArgList<'a> {
    #[inline]
    pub fn empty() -> Self {
        Self { args: [const { MaybeUninit::uninit() }; MAX_PARAMS], len: 0 }
    }

    /// A kernel with too many leaves does not compile.
    #[inline]
    pub fn push(&mut self, arg: Arg<'a>) {
        self.args[self.len].write(arg);
        self.len += 1;
    }

    #[inline]
    pub fn as_slice(&self) -> &[Arg<'a>] {
        // SAFETY: this many were pushed.
        unsafe { self.args[..self.len].assume_init_ref() }
    }
}

impl<'a> Arg<'a> {
    /// What stands for an optional buffer that is not given. The kernel must not use it.
    pub const ABSENT: Self = Self { kind: ArgKind::Absent, words: &[] };

    #[inline]
    fn new(kind: ArgKind<'a>) -> Self {
        Self { kind, words: &[] }
    }

    #[inline]
    fn view<T>(view: &'a View<T>, shape: [usize; 2], writes: bool) -> Self {
        Self::new(ArgKind::View {
            allocation: view.allocation(),
            offset: view.offset(),
            bytes: view.bytes(),
            shape,
            writes,
        })
    }

    /// A value. Given a `[u8]`, it is the bytes of one.
    #[inline]
    pub fn value<T: ?Sized>(value: &'a T) -> Self {
        Self::new(ArgKind::Value {
            bytes: std::ptr::from_ref(value).cast(),
            size: size_of_val(value),
            borrow: PhantomData,
        })
    }

    #[inline]
    pub fn read<T>(view: &'a View<T>) -> Self {
        Self::view(view, [1, view.len()], false)
    }

    #[inline]
    pub fn write<T>(view: &'a mut View<T>) -> Self {
        Self::view(view, [1, view.len()], true)
    }

    #[inline]
    pub fn shaped<T>(matrix: ShapedMut<'a, T>) -> Self {
        let shape = [matrix.rows(), matrix.columns()];
        Self::view(matrix.into_view(), shape, true)
    }

    #[inline]
    pub fn tensor<T, const RANK: usize>(memref: &'a MemRef<'_, T, RANK>) -> Self {
        Self::read(memref.view).with_words(memref.shape.words())
    }

    #[inline]
    pub fn tensor_mut<T, const RANK: usize>(memref: &'a mut MemRefMut<'_, T, RANK>) -> Self {
        Self::write(memref.view).with_words(memref.shape.words())
    }

    /// `len` elements of dynamic shared memory.
    #[inline]
    pub fn shared(len: usize) -> Self {
        Self::new(ArgKind::Shared(len))
    }

    /// Device memory that choir does not track. It needs [`Arg::with_words`] for whatever follows the address.
    pub fn address(address: u64) -> Self {
        Self::new(ArgKind::Address(address))
    }

    /// The 64-bit numbers that follow the address of a memref, or of untracked memory.
    #[must_use]
    pub fn with_words(self, words: &'a [u64]) -> Self {
        Self { words, ..self }
    }

    /// Some of the bytes of a view, as elements of this size.
    pub(super) fn part(mut self, range: std::ops::Range<usize>, element: usize) -> Self {
        if let ArgKind::View { offset, bytes, shape, .. } = &mut self.kind {
            assert!(range.start <= range.end && range.end <= *bytes, "the part lies within the view");
            *offset += range.start;
            *bytes = range.len();
            *shape = [1, range.len() / element];
        }
        self
    }

    /// Forgets what a view for writing holds, and any failure there.
    pub(super) fn discard(&self, on: Destination<'_>) -> Result<()> {
        let ArgKind::View { allocation, offset, bytes, writes: true, .. } = self.kind else { return Ok(()) };
        allocation.expect_on(on.device.engine(), "a result")?;
        let Some(to) = allocation.region(offset, bytes) else { return Ok(()) };
        // SAFETY: the view is on the device and is borrowed for writing.
        unsafe { on.submit(Command::Discard { to }, [allocation].into_iter()) }
    }

    #[inline]
    fn allocation(&self) -> Option<&'a Allocation> {
        if let ArgKind::View { allocation, .. } = self.kind { Some(allocation) } else { None }
    }
}

/// Launches a kernel, asynchronously.
///
/// # Safety
/// Each argument has its parameter's type, and the kernel is sound for these arguments: at every replay, if it is
/// being recorded.
#[inline]
pub unsafe fn launch(on: impl Queue, image: &'static Image, config: &Config, args: &[Arg<'_>]) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch_on(on.destination(), image, config, args) }
}

/// # Safety
/// As for [`launch`].
unsafe fn launch_on(on: Destination<'_>, image: &'static Image, config: &Config, args: &[Arg<'_>]) -> Result<()> {
    // SAFETY: the caller's promise.
    let launched = image.on(on.device.engine()).and_then(|loaded| unsafe {
        if loaded.kernel.cooperation.is_grid() {
            submit_with_barrier(on, loaded, config, args)
        } else {
            pack_and_submit(on, loaded, config, args)
        }
    });
    launched.map_err(|error| on.failed(format_args!("launch {}", image.describe()), error))
}

/// # Safety
/// As for [`launch`]. `args` lacks the kernel's last parameter, which is the word of the grid's barrier.
#[cold]
unsafe fn submit_with_barrier(
    on: Destination<'_>,
    loaded: &'static LoadedKernel,
    config: &Config,
    args: &[Arg<'_>],
) -> Result<()> {
    let allocation = &*cooperation::barrier_word(on)?;
    let word = ArgKind::View { allocation, offset: 0, bytes: size_of::<u64>(), shape: [1, 1], writes: true };
    // SAFETY: the caller's promise, and nothing else has the word.
    unsafe { pack_and_submit(on, loaded, config, &[args, &[Arg::new(word)]].concat()) }
}

/// # Safety
/// As for [`launch`].
#[inline]
unsafe fn pack_and_submit(
    on: Destination<'_>,
    loaded: &'static LoadedKernel,
    config: &Config,
    args: &[Arg<'_>],
) -> Result<()> {
    let params = &loaded.kernel.params;
    if args.len() != params.len() {
        return Err(Error::invalid(format_args!("it takes {} arguments, not {}", params.len(), args.len())));
    }
    let (mut block, mut accesses) = ([MaybeUninit::uninit(); MAX_ARGUMENT_BYTES], [MaybeUninit::uninit(); MAX_PARAMS]);
    let mut packer = Packer {
        engine: on.device.engine(),
        offsets: &loaded.offsets,
        block: &mut block,
        slot: 0,
        accesses: &mut accesses,
        accessed: 0,
        outputs: OutputExtent::default(),
        shared: config.shared,
        elements: 0,
        updates_other_memory: false,
    };
    for (param, arg) in params.iter().zip(args) {
        // With the kind as a constant, the common cases fold down to a few stores.
        match param.kind {
            ParamKind::Value => packer.push(ParamKind::Value, param, arg),
            ParamKind::Slice => packer.push(ParamKind::Slice, param, arg),
            ParamKind::Out => packer.push(ParamKind::Out, param, arg),
            ParamKind::Scatter => packer.push(ParamKind::Scatter, param, arg),
            kind => packer.push(kind, param, arg),
        }?;
    }
    let Packer { slot, accessed, outputs, shared, elements, updates_other_memory, .. } = packer;
    loaded.reserve_shared(shared)?;
    let Some((dims, has_fast_shape)) = config.resolve(loaded, outputs, shared)? else { return Ok(()) };
    let arguments = &mut block[..usize::from(loaded.offsets[slot]) + 8];
    let fast = loaded.may_go_fast(arguments, &dims, has_fast_shape, updates_other_memory);

    let launch = KernelLaunch {
        loaded,
        fast,
        dims,
        shared: shared as u32,
        elements,
        arguments: (&*arguments).into(),
        // SAFETY: the packer has written this many.
        accesses: unsafe { accesses[..accessed].assume_init_ref() }.into(),
    };
    // On the CPU, the program may use untracked memory as soon as this call returns, and it is this call that fails
    // with what the checker finds.
    let is_tracked = |arg: &Arg<'_>| !matches!(arg.kind, ArgKind::Address(_));
    let has_backlog = on.stream.has_backlog && loaded.code.check.is_none() && args.iter().all(is_tracked);
    let on = Destination { stream: OpenStream { has_backlog, ..on.stream }, ..on };
    // SAFETY: the packer has checked that each view is on the device and is borrowed as its parameter needs.
    unsafe { on.submit(Command::Launch(launch), args.iter().filter_map(Arg::allocation)) }
}

struct Packer<'a> {
    engine: &'static Engine,
    offsets: &'static [u16],
    block: &'a mut [MaybeUninit<u8>; MAX_ARGUMENT_BYTES],
    slot: usize,
    accesses: &'a mut [MaybeUninit<Access>; MAX_PARAMS],
    accessed: usize,
    outputs: OutputExtent,
    shared: usize,
    /// The length of the longest view.
    elements: u64,
    /// Whether an atomic could reach memory that is not known to be the device's own.
    updates_other_memory: bool,
}

/// How much of a view, from its start, a kernel can get at.
struct Reached {
    bytes: usize,
    /// Whether some of those belong to no index.
    has_gaps: bool,
}

impl Packer<'_> {
    #[inline]
    fn next_slot(&mut self, size: usize) -> &mut [MaybeUninit<u8>] {
        self.slot += 1;
        &mut self.block[self.offsets[self.slot - 1].into()..][..size]
    }

    #[inline]
    fn word(&mut self, word: u64) {
        self.next_slot(8).write_copy_of_slice(&word.to_ne_bytes());
    }

    #[inline(always)]
    fn push(&mut self, kind: ParamKind, param: &Param, arg: &Arg<'_>) -> Result<()> {
        match arg.kind {
            ArgKind::Value { bytes, size, .. } if kind == ParamKind::Value && size as u64 == param.size => {
                if size > 0 {
                    // SAFETY: the value is borrowed, and its padding is copied as it is.
                    self.next_slot(size).copy_from_slice(unsafe { std::slice::from_raw_parts(bytes.cast(), size) });
                }
            }
            ArgKind::View { allocation, offset, bytes, shape, writes }
                if kind.is_buffer() && writes >= kind.writes() =>
            {
                if allocation.engine != self.engine {
                    return Err(allocation.elsewhere(format_args!("the argument `{}`", param.name)));
                }
                let address = allocation.memory.start.address + offset as u64;
                let [rows, columns] = shape.map(|size| size as u64);
                self.word(address);
                let reached = if kind.rank().is_some() {
                    self.axes(param, arg, address, rows * columns)?
                } else {
                    self.lengths(kind, param, arg, rows, columns)?;
                    self.outputs.note(kind, address, rows, columns);
                    self.elements = self.elements.max(rows * columns);
                    Reached { bytes, has_gaps: false }
                };
                if let Some(region) = allocation.region(offset, reached.bytes) {
                    let mode = match kind {
                        _ if kind.is_out() && param.overwrites && !reached.has_gaps => Mode::Overwrite,
                        _ if kind.writes() => Mode::Update,
                        _ => Mode::Read,
                    };
                    self.accesses[self.accessed].write(Access { span: region.span, mode });
                    self.accessed += 1;
                    self.updates_other_memory |=
                        kind.writes() && !kind.is_out() && allocation.memory.kind != MemoryKind::Device;
                }
            }
            ArgKind::Shared(len) if kind == ParamKind::Shared => {
                let offset = self.shared.checked_next_multiple_of((param.align as usize).max(16));
                let end =
                    offset.zip(len.checked_mul(param.size as usize)).and_then(|(at, bytes)| at.checked_add(bytes));
                let (Some(offset), Some(end)) = (offset, end) else {
                    return Err(mismatch(param, format_args!("{len} elements of shared memory, whose size overflows")));
                };
                self.shared = end;
                self.word(offset as u64);
                self.word(len as u64);
            }
            ArgKind::Address(address) if kind.is_buffer() && !kind.is_out() => {
                self.word(address);
                self.words(param, arg)?;
                self.outputs.note(kind, address, 1, 0);
                self.updates_other_memory = true;
            }
            ArgKind::Absent if kind.is_buffer() => {
                // An entry may assume that an address is not null, and is aligned.
                let address = param.align.max(16);
                self.word(address);
                (0..kind.lengths()).for_each(|_| self.word(0));
                self.outputs.note(kind, address, 0, 0);
            }
            ArgKind::Absent => return Err(mismatch(param, "nothing")),
            ArgKind::Value { size, .. } => return Err(mismatch(param, format_args!("a value of {size} bytes"))),
            ArgKind::View { writes: false, .. } => return Err(mismatch(param, "a read-only view")),
            ArgKind::View { .. } => return Err(mismatch(param, "a view")),
            ArgKind::Shared(_) => return Err(mismatch(param, "a length of shared memory")),
            ArgKind::Address(_) => return Err(mismatch(param, "a bare address")),
        }
        Ok(())
    }

    /// Packs what follows a view's address.
    #[inline(always)]
    fn lengths(&mut self, kind: ParamKind, param: &Param, arg: &Arg<'_>, rows: u64, columns: u64) -> Result<()> {
        match kind {
            ParamKind::Ref if rows * columns != 1 => {
                return Err(mismatch(param, format_args!("{} elements; slice it to exactly one", rows * columns)));
            }
            ParamKind::Slice | ParamKind::Out | ParamKind::Scatter => self.word(rows * columns),
            ParamKind::OutRows | ParamKind::OutGrid => [rows, columns].into_iter().for_each(|size| self.word(size)),
            _ => self.words(param, arg)?,
        }
        Ok(())
    }

    /// Packs a tensor's sizes and strides. Its view has `len` elements.
    fn axes(&mut self, param: &Param, arg: &Arg<'_>, address: u64, len: u64) -> Result<Reached> {
        let (sizes, strides) = arg.words.split_at(arg.words.len() / 2);
        let refuse = |why: &dyn std::fmt::Display| {
            Err(mismatch(param, format_args!("the shape {sizes:?} with the strides {strides:?}, {why}")))
        };
        if arg.words.len() != param.kind.lengths() {
            return refuse(&"which has another number of axes");
        }
        let reach = strides::reach(sizes, strides);
        let elements = sizes.iter().copied().fold(1, u64::saturating_mul);
        if reach > len {
            return refuse(&format_args!("which needs {reach} elements of a view that has {len}"));
        } else if elements.max(reach) > MAX_REACH {
            return refuse(&"whose number of elements overflows");
        } else if param.kind.is_out() && !strides::are_nested(sizes, strides) {
            return refuse(&"whose axes overlap; each element of an output must have one index, and so one thread");
        }
        sizes.iter().for_each(|&size| self.word(size));
        for (axis, &stride) in strides.iter().enumerate() {
            // A stride that leads to no element may be anything. A fast entry takes the last to be 1, and a kernel's
            // sums of the others must not overflow.
            let is_moot = sizes[axis] == 1 || reach == 0;
            self.word(if is_moot && axis + 1 == sizes.len() { 1 } else { stride.min(reach) });
        }
        self.outputs.note_tensor(param.kind, address, sizes, strides);
        self.elements = self.elements.max(elements);
        Ok(Reached { bytes: (reach * param.size) as usize, has_gaps: elements != reach })
    }

    #[inline]
    fn words(&mut self, param: &Param, arg: &Arg<'_>) -> Result<()> {
        let (given, needed) = (arg.words.len(), param.kind.lengths());
        if given != needed {
            return Err(mismatch(param, format_args!("{given} sizes and strides in place of {needed}")));
        }
        arg.words.iter().for_each(|&word| self.word(word));
        Ok(())
    }
}

#[cold]
fn mismatch(param: &Param, given: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("the parameter `{}: {}` was given {given}", param.name, param.type_name))
}
