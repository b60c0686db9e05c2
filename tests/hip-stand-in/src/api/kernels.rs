//! Modules and launches.

use super::devices::MAX_RESIDENT_THREADS;
use super::error::INVALID_CONFIGURATION;
use crate::code_object::{self, Metadata};
use crate::machine::{Launch, Program};
use crate::module;
use crate::settings::HIP;
use choir_driver_core::calls::cooperative;
use choir_driver_core::driver::{Driver, Function, Handle, MULTIPROCESSORS, Work};
use choir_driver_core::failure::{Failure, Result, refusal, violation};
use choir_driver_core::pointers::{Array, Out, Text};
use std::sync::Arc;

/// The two ways to pass a kernel's arguments.
pub struct Arguments<'a> {
    pub params: &'a Array<Array<u8>>,
    pub extra: &'a Array<usize>,
}

impl Arguments<'_> {
    /// The kernel's segment, with zeros for the hidden arguments.
    ///
    /// # Safety
    /// Both are as `hipModuleLaunchKernel` requires for this kernel.
    unsafe fn read(&self, metadata: &Metadata) -> Result<Vec<u8>> {
        let mut segment = vec![0; metadata.segment_size];
        let explicit: Vec<_> = metadata.arguments.iter().filter(|it| !it.kind.starts_with("hidden_")).collect();
        // SAFETY: the caller's promise.
        unsafe {
            if self.extra.0.is_null() {
                for (argument, value) in explicit.iter().zip(self.params.slice(explicit.len())?) {
                    segment[argument.bytes.clone()].copy_from_slice(value.slice(argument.bytes.len())?);
                }
                return Ok(segment);
            }
            let &[1, buffer, 2, size, 3] = self.extra.slice(5)? else {
                return Err(violation!(INVALID_VALUE, "`extra` must be 1, the buffer, 2, its size's address, and 3"));
            };
            let needed = explicit.last().map_or(0, |last| last.bytes.end);
            if !self.params.0.is_null() || *(size as *const usize) < needed {
                return Err(violation!(INVALID_VALUE, "`extra` must stand alone, and hold {needed} bytes"));
            }
            segment[..needed].copy_from_slice(Array(buffer as *mut u8).slice(needed)?);
        }
        Ok(segment)
    }
}

fn check_geometry(function: &Function, grid: [u32; 3], block: [u32; 3], shared: u32) -> Result {
    let Metadata { max_threads, required_block, .. } = function.program::<Program>().kernel.metadata;
    let fits = |axis: usize| block[axis] <= 1024 && grid[axis].checked_mul(block[axis]).is_some_and(|all| all > 0);
    if !(0..3).all(fits) {
        let message = format_args!("the grid {grid:?} or the block {block:?} is past the limits");
        Err(Failure::new(INVALID_CONFIGURATION, true, message))
    } else if block.iter().product::<u32>() > max_threads {
        Err(violation!(LAUNCH_FAILED, "the block {block:?} has over {max_threads} threads"))
    } else if let Some(required) = required_block.filter(|&required| required != block) {
        Err(violation!(INVALID_VALUE, "the block is {block:?}, and the kernel requires {required:?}"))
    } else if u64::from(shared) > function.max_dynamic_shared {
        let most = function.max_dynamic_shared;
        Err(violation!(INVALID_VALUE, "{shared} bytes of dynamic shared memory; {most} are allowed"))
    } else {
        Ok(())
    }
}

/// On one compute unit.
fn resident_blocks(function: &Function, device: usize, threads: u32, dynamic_shared: u64) -> u32 {
    let chip = &HIP.devices[device];
    let shared = dynamic_shared.saturating_add(function.program::<Program>().kernel.descriptor.shared.into());
    let by_threads = MAX_RESIDENT_THREADS / chip.wave_size() / threads.div_ceil(chip.wave_size());
    by_threads.min((chip.max_shared() / shared.max(1)) as u32)
}

/// A checked launch.
///
/// # Safety
/// As for [`Arguments::read`].
pub unsafe fn launch_work(
    driver: &mut Driver,
    function: Handle,
    [grid, block]: [[u32; 3]; 2],
    dynamic_shared: u32,
    arguments: &Arguments<'_>,
) -> Result<Work> {
    let (function, device) = driver.own_function(function)?;
    check_geometry(function, grid, block, dynamic_shared)?;
    let program = function.program::<Program>();
    if u64::from(program.kernel.descriptor.shared) > HIP.devices[device].max_shared() {
        return Err(violation!(INVALID_VALUE, "the kernel has more shared memory than the device"));
    }
    // SAFETY: the caller's promise.
    let arguments = unsafe { arguments.read(&program.kernel.metadata)? };
    let room = resident_blocks(function, device, block.iter().product(), dynamic_shared.into()) * MULTIPROCESSORS;
    Ok(Work::Launch(Arc::new(Launch { program, grid, block, dynamic_shared, arguments, room })))
}

api! {
    fn hipModuleLoadData(driver, handle: Out<Handle>, image: *const u8) {
        // SAFETY: the caller passed a code object.
        let file = unsafe { code_object::file_at(image) };
        handle.set(module::load(driver, file.ok_or_else(|| violation!(INVALID_IMAGE, "it is no ELF file"))?)?)
    }

    fn hipModuleUnload(driver, module: Handle) {
        driver.unload_module(module)
    }

    fn hipModuleGetFunction(driver, function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.find_function(module, name.get()?)?)
    }

    fn hipModuleGetGlobal(driver, address: Out<u64>, size: Out<u64>, module: Handle, name: Text) {
        let (start, len) = driver.find_variable(module, name.get()?)?;
        address.set_if_wanted(start).and(size.set_if_wanted(len))
    }

    fn hipFuncGetAttribute(driver, value: Out<u32>, attribute: u32, function: Handle) {
        let (function, _) = driver.own_function(function)?;
        let kernel = &function.program::<Program>().kernel;
        value.set(match attribute {
            0 => kernel.metadata.max_threads,
            1 => kernel.descriptor.shared,
            3 => kernel.descriptor.private,
            4 => kernel.metadata.registers,
            8 => function.max_dynamic_shared as u32,
            _ => return Err(refusal!(INVALID_VALUE, "the emulator does not know function attribute {attribute}")),
        })
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(driver, blocks: Out<u32>, of: Handle, size: u32, extra: u64) {
        let (function, device) = driver.own_function(of)?;
        if size == 0 {
            return Err(violation!(INVALID_VALUE, "a block of no threads"));
        }
        blocks.set(resident_blocks(function, device, size, extra))
    }

    fn hipModuleLaunchCooperativeKernel(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle,
        params: Array<Array<u8>>,
    ) {
        let sizes = [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]];
        let stream = driver.own_stream(stream)?;
        let arguments = Arguments { params: &params, extra: &Array(std::ptr::null_mut()) };
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, function, sizes, shared, &arguments)? };
        cooperative::check(&work)?;
        driver.enqueue(stream, work, Vec::new()).map(drop)
    }

    fn hipModuleLaunchKernel(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Handle,
        params: Array<Array<u8>>,
        extra: Array<usize>,
    ) {
        let sizes = [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]];
        let stream = driver.own_stream(stream)?;
        let arguments = Arguments { params: &params, extra: &extra };
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, function, sizes, shared, &arguments)? };
        driver.enqueue(stream, work, Vec::new()).map(drop)
    }
}
