//! Modules and launches.

use crate::code_object::{CodeObject, Kernel};
use crate::devices::{DEVICES, MAX_RESIDENT_THREADS, MAX_SHARED, warp_size};
use crate::error::{Error, INVALID_IMAGE, INVALID_VALUE, NO_BINARY, NOT_FOUND, Result};
use crate::pointers::{Out, Text};
use crate::state::{CURRENT_DEVICE, Handle, Object, State};
use crate::streams::Work;

impl State {
    fn kernel(&mut self, function: Handle) -> Result<&Kernel> {
        self.require_current(function)?;
        self.find(function, |object| if let Object::Function(kernel) = object { Some(&*kernel) } else { None })
    }

    fn functions(&mut self, module: Handle) -> Result<Vec<Handle>> {
        self.find(module, |object| if let Object::Module(functions) = object { Some(functions.clone()) } else { None })
    }
}

fn check_geometry(kernel: &Kernel, grid: [u64; 3], block: [u64; 3], shared: u64) -> Result {
    let fits = |axis: usize| block[axis] <= 1024 && (1..1 << 32).contains(&(grid[axis] * block[axis]));
    require!((0..3).all(fits), INVALID_CONFIGURATION, "the grid {grid:?} or the block {block:?} is past the limits");
    let most = kernel.max_threads;
    require!(block.iter().product::<u64>() <= most, LAUNCH_FAILURE, "the block {block:?} has over {most} threads");
    let required = kernel.required_block.as_deref().unwrap_or(&block);
    require!(required == block, INVALID_VALUE, "the block is {block:?}, and the kernel requires {required:?}");
    require!(kernel.shared + shared <= MAX_SHARED, INVALID_VALUE, "over {MAX_SHARED} bytes of shared memory");
    Ok(())
}

/// The bytes of each argument.
///
/// # Safety
/// `params` and `extra` are as `hipModuleLaunchKernel` requires for this kernel.
unsafe fn arguments<'a>(kernel: &Kernel, params: *const *const u8, extra: *const usize) -> Result<Vec<&'a [u8]>> {
    require!(params.is_null() || extra.is_null(), INVALID_VALUE, "both `kernelParams` and `extra` are given");
    let needed = kernel.arguments.last().map_or(0, |last| last.bytes.end);
    require!(needed == 0 || !params.is_null() || !extra.is_null(), INVALID_VALUE, "the kernel takes arguments");
    // SAFETY: the caller's promise.
    unsafe {
        if !extra.is_null() {
            let is_well_formed = *extra == 1 && *extra.add(2) == 2 && *extra.add(4) == 3;
            require!(is_well_formed, INVALID_VALUE, "`extra` must be 1, the buffer, 2, its size's address, and 3");
            let size = *(*extra.add(3) as *const usize);
            require!(size >= needed, INVALID_VALUE, "{size} bytes of arguments; the kernel takes {needed}");
        }
        let read = |(index, argument): (usize, &crate::code_object::Argument)| {
            let start = if extra.is_null() { *params.add(index) } else { (*extra.add(1) + argument.bytes.start) as _ };
            require!(!start.is_null(), INVALID_VALUE, "argument {index} is missing");
            Ok(std::slice::from_raw_parts(start, argument.bytes.len()))
        };
        kernel.arguments.iter().enumerate().map(read).collect()
    }
}

/// Bytes as one little-endian number.
fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect()
}

/// A checked launch. `sizes` are those of the grid and of the block.
///
/// # Safety
/// As for [`arguments`].
pub unsafe fn launch_work(
    state: &mut State,
    function: Handle,
    sizes: [[u32; 3]; 2],
    shared: u32,
    params: *const *const u8,
    extra: *const usize,
) -> Result<Work> {
    let [grid, block] = sizes.map(|sizes| sizes.map(u64::from));
    let kernel = state.kernel(function)?;
    check_geometry(kernel, grid, block, shared.into())?;
    // SAFETY: the caller's promise.
    let values = unsafe { arguments(kernel, params, extra)? };
    let buffers = kernel.arguments.iter().zip(&values).filter(|(argument, _)| argument.is_buffer);
    let buffers = buffers.filter_map(|(_, bytes)| Some(usize::from_le_bytes(*bytes.first_chunk()?))).collect();
    let values = values.into_iter().map(hexadecimal).collect::<Vec<_>>().join(", ");
    let description = format!("{}<<<{grid:?}, {block:?}, {shared}>>>({values})", kernel.name);
    Ok(Work::Launch { description, buffers })
}

api! {
    fn hipModuleLoadData(state, module: Out<Handle>, image: *const u8) {
        // SAFETY: the caller passed a code object.
        let object = unsafe { CodeObject::read(image) }.ok_or(Error::Refusal(INVALID_IMAGE))?;
        let device = CURRENT_DEVICE.get();
        if !object.runs_on(&DEVICES[device]) {
            return Err(Error::Refusal(NO_BINARY));
        }
        let size = warp_size(device);
        let agrees = object.kernels.iter().all(|kernel| kernel.warp_size == size);
        require!(agrees, INVALID_IMAGE, "the device reports warps of {size}, and the code has others");
        let functions = object.kernels.into_iter().map(|kernel| state.create(Object::Function(kernel))).collect();
        module.set(state.create(Object::Module(functions)))
    }

    fn hipModuleUnload(state, module: Handle) {
        state.functions(module)?.into_iter().chain([module]).try_for_each(|handle| state.destroy(handle, |_| true))
    }

    fn hipModuleGetFunction(state, function: Out<Handle>, module: Handle, name: Text) {
        for handle in state.functions(module)? {
            if state.kernel(handle)?.name == name.get() {
                return function.set(handle);
            }
        }
        Err(Error::Refusal(NOT_FOUND))
    }

    fn hipFuncGetAttribute(state, value: Out<u32>, attribute: u32, function: Handle) {
        let kernel = state.kernel(function)?;
        value.set(match attribute {
            0 => kernel.max_threads,
            1 => kernel.shared,
            3 => kernel.private,
            4 => kernel.registers,
            8 => MAX_SHARED.saturating_sub(kernel.shared),
            _ => return Err(Error::Refusal(INVALID_VALUE)),
        } as u32)
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(state, blocks: Out<u32>, of: Handle, size: u32, extra: u64) {
        let kernel = state.kernel(of)?;
        require!(size > 0, INVALID_VALUE, "a block of no threads");
        let by_threads = MAX_RESIDENT_THREADS / u64::from(size).next_multiple_of(kernel.warp_size);
        blocks.set(by_threads.min(MAX_SHARED / kernel.shared.saturating_add(extra).max(1)) as u32)
    }

    fn hipModuleLaunchKernel(
        state,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle,
        params: *const *const u8,
        extra: *const usize,
    ) {
        let sizes = [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]];
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(state, function, sizes, shared, params, extra)? };
        state.submit(stream, work)
    }
}
