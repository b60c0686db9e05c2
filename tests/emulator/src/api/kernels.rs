//! Modules and functions.

use super::devices::{max_resident, max_shared, reserved_shared};
use super::{Array, Out, Text};
use crate::driver::{Driver, Function, Handle, MULTIPROCESSORS};
use crate::failure::{Result, refusal};
use crate::machine::program::Program;
use crate::settings::CUDA;
use std::sync::atomic::Ordering;

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;
/// No register allocation happens here, so every kernel claims this many.
const REGISTERS: u32 = 32;

fn load(driver: &mut Driver, module: &Out<Handle>, image: &[u8]) -> Result {
    if image.starts_with(b"\x7FELF") || image.starts_with(&[0x50, 0xED, 0x55, 0xBA]) {
        return Err(refusal!(NO_BINARY_FOR_GPU, "the emulator runs only PTX"));
    }
    let text = str::from_utf8(image).map_err(|_| refusal!(INVALID_IMAGE, "the image is not text"))?;
    module.set(crate::module::load(driver, text)?)
}

pub(super) fn resident_blocks(function: &Function, device: usize, threads: u32, dynamic_shared: u64) -> u32 {
    if threads == 0
        || threads > function.program::<Program>().max_threads
        || dynamic_shared > function.max_dynamic_shared
    {
        return 0;
    }
    let ((max_threads, max_blocks), reserved) = (max_resident(device), reserved_shared(device));
    let shared =
        ((function.program::<Program>().shared_size + dynamic_shared) as u32 + reserved).next_multiple_of(128).max(1);
    max_blocks.min(max_threads / threads.next_multiple_of(32)).min((max_shared(device) + reserved) / shared)
}

api! {
    fn cuModuleLoad(driver, module: Out<Handle>, path: Text) {
        let image = std::fs::read(path.get()?).map_err(|error| refusal!(FILE_NOT_FOUND, "{error}"))?;
        load(driver, &module, image.strip_suffix(b"\0").unwrap_or(&image))
    }

    fn cuModuleLoadData(driver, module: Out<Handle>, image: Text) {
        load(driver, &module, image.bytes()?)
    }

    fn cuModuleLoadDataEx(driver, module: Out<Handle>, image: Text, len: u32, keys: Array<u32>, values: Array<usize>) {
        let outcome = load(driver, &module, image.bytes()?);
        let error = outcome.as_ref().err().map_or("", |failure| &failure.message);
        // SAFETY: the caller passed `len` options, and each log is followed, in the enumeration, by its size.
        unsafe {
            let keys = keys.slice(len as usize)?;
            let value = |key| keys.iter().position(|&given| given == key).map(|index| values.0.add(index));
            for (log, text) in [(INFO_LOG, ""), (ERROR_LOG, error)] {
                if let (Some(buffer), Some(size)) = (value(log), value(log + 1)) {
                    *size = Array(*buffer as *mut u8).write_text(*size as u32 as usize, text);
                }
            }
        }
        outcome
    }

    fn cuModuleUnload(driver, module: Handle) {
        driver.unload_module(module)
    }

    fn cuModuleGetFunction(driver, function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.find_function(module, name.get()?)?)
    }

    fn cuModuleGetGlobal_v2(driver, address: Out<u64>, size: Out<u64>, module: Handle, name: Text) {
        let (start, len) = driver.find_variable(module, name.get()?)?;
        address.set_if_wanted(start).and(size.set_if_wanted(len))
    }

    fn cuFuncGetAttribute(driver, value: Out<u32>, attribute: u32, function: Handle) {
        let (function, device) = driver.own_function(function)?;
        let program = function.program::<Program>();
        value.set(match attribute {
            0 => program.max_threads,
            1 => program.shared_size as u32,
            3 => program.entry().frame_size as u32,
            4 => program.max_registers.map_or(REGISTERS, |most| most.min(REGISTERS)),
            5 => program.target,
            6 => CUDA.devices[device],
            8 => function.max_dynamic_shared as u32,
            10 => program.clusters.is_explicit.into(),
            11..=13 => program.clusters.required.map_or(0, |shape| shape[attribute as usize - 11]),
            14 => program.allows_large_clusters.load(Ordering::Relaxed).into(),
            _ => return Err(refusal!(INVALID_VALUE, "the emulator does not know function attribute {attribute}")),
        })
    }

    fn cuFuncSetAttribute(driver, function: Handle, attribute: u32, value: i32) {
        let (function, device) = driver.own_function(function)?;
        let most = i64::from(max_shared(device)) - function.program::<Program>().shared_size as i64;
        match attribute {
            8 if (0..=most).contains(&value.into()) => function.max_dynamic_shared = value as u64,
            8 => return Err(refusal!(INVALID_VALUE, "{value} bytes of dynamic shared memory; the most is {most}")),
            9 if (-1..=100).contains(&value) => {}
            14 => function.program::<Program>().allows_large_clusters.store(value != 0, Ordering::Relaxed),
            15 if (0..=2).contains(&value) => {}
            _ => return Err(refusal!(INVALID_VALUE, "function attribute {attribute} cannot be set to {value}")),
        }
        Ok(())
    }

    fn cuFuncGetParamInfo(driver, function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) {
        let program = driver.own_function(function)?.0.program::<Program>();
        let param = program.params.get(index);
        let param = param.ok_or_else(|| refusal!(INVALID_VALUE, "there is no parameter {index}"))?;
        offset.set(param.start).and(size.set_if_wanted(param.len()))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(driver, blocks: Out<u32>, of: Handle, threads: u32, shared: u64) {
        let (function, device) = driver.own_function(of)?;
        blocks.set(resident_blocks(function, device, threads, shared))
    }

    fn cuOccupancyMaxPotentialBlockSize(
        driver,
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        shared_for: Option<extern "C" fn(u32) -> u64>,
        shared: u64,
        limit: u32,
    ) {
        let (function, device) = driver.own_function(function)?;
        let limit = function.program::<Program>().max_threads.min(if limit == 0 { u32::MAX } else { limit });
        let blocks = |size| resident_blocks(function, device, size, shared_for.map_or(shared, |of| of(size)));
        let best = (32..limit).step_by(32).chain([limit]).max_by_key(|&size| size * blocks(size)).unwrap_or(limit);
        grid.set(blocks(best) * MULTIPROCESSORS).and(block.set(best))
    }
}
