//! Runs a design's sequence on an NPU.

use super::buffer::DriverBuffer;
use super::sys::{self, ConfigureContext, CreateContext, DestroyContext, DestroyTimeline, Execute, Wait};
use super::{Npu, address, ask};
use crate::host::backend::aie::design::ArrayDevice;
use crate::host::backend::aie::sim::{HostBuffer, Job};
use crate::host::{Error, Result};
use choir_abi::aie::{ArrayImage, ScalarUse, StoredSequence, TRANSLATED_ARGUMENTS};
use std::fs::File;

const CORE_ROWS: u32 = 4;
const OPERATIONS_PER_CYCLE: u32 = 2048;
/// The kernel's first argument, which says that its second is an instruction stream.
const RUN_STREAM: u64 = 3;
const NEW: u32 = 1;
const COMPLETED: u32 = 4;
const TIMED_OUT: u32 = 8;

struct HardwareContext<'a> {
    file: &'a File,
    handle: u32,
    timeline: u32,
}

impl Drop for HardwareContext<'_> {
    fn drop(&mut self) {
        // SAFETY: neither request holds an address.
        unsafe {
            drop(ask(self.file, DestroyContext { handle: self.handle, pad: 0 }));
            drop(ask(self.file, DestroyTimeline { handle: self.timeline, pad: 0 }));
        }
    }
}

impl ArrayDevice for Npu {
    fn prepare(&self, sequence: &StoredSequence) -> Result<ArrayImage> {
        let image = sequence.hardware.clone().map_err(Error::unsupported)?;
        if sequence.scalars.iter().any(|scalar| matches!(scalar, ScalarUse::Scratchpad { .. })) {
            return Err(Error::unsupported("it has a scratchpad, which only XRT's loader and aie-sim provide"));
        }
        if self.generation == sequence.generation && sequence.columns <= self.columns {
            return Ok(image);
        }
        let need = format_args!("{} columns of npu{}", sequence.columns, sequence.generation);
        let have = format_args!("{} of npu{}", self.columns, self.generation);
        Err(Error::unsupported(format_args!("it is for {need}, and the device has {have}; change its `aie.device`")))
    }

    /// Each job has a context of its own, so that it starts from the design's configuration whatever ran before.
    unsafe fn run(&self, job: &Job<'_>, columns: u32) -> Result<Result<(), String>> {
        let file = &self.file;
        let heap = self.heap.get_or_try_init(|| DriverBuffer::heap(file))?;
        let image = heap.carve(job.pdi)?;
        let instructions = heap.carve(job.instructions)?;
        let used = |buffer: &HostBuffer| if buffer.bytes == 0 { std::ptr::dangling_mut() } else { buffer.start };
        let mut buffers = Vec::new();
        for buffer in job.buffers {
            // SAFETY: the caller's promise.
            let bytes = unsafe { std::slice::from_raw_parts(used(buffer), buffer.bytes) };
            buffers.push(DriverBuffer::mapped(file, sys::AMDXDNA_BO_SHMEM, bytes)?);
        }
        let command = DriverBuffer::mapped(file, sys::AMDXDNA_BO_CMD, &command(job, &instructions, &buffers))?;
        let handles: Vec<u32> = [&instructions].into_iter().chain(&buffers).map(|buffer| buffer.handle).collect();

        let quality = sys::Quality::default();
        let unit = sys::ComputeUnit { cu_bo: image.handle, ..Default::default() };
        let units = sys::ComputeUnits { num_cus: 1, cu_configs: unit, ..Default::default() };
        let (num_tiles, max_opc) = (columns * CORE_ROWS, OPERATIONS_PER_CYCLE);
        // SAFETY: each address is of a local that outlives its request, and has the length given with it. The context
        // ends before any buffer does, and the NPU's work with it.
        unsafe {
            let request = CreateContext { qos_p: address(&quality), num_tiles, max_opc, ..Default::default() };
            let CreateContext { handle, syncobj_handle: timeline, .. } = ask(file, request)?;
            let context = HardwareContext { file, handle, timeline };
            let (param_val, param_val_size) = (address(&units), size_of_val(&units) as u32);
            let param_type = sys::DRM_AMDXDNA_HWCTX_CONFIG_CU;
            ask(file, ConfigureContext { handle, param_type, param_val, param_val_size, pad: 0 })?;
            let request = Execute {
                hwctx: handle,
                r#type: sys::AMDXDNA_CMD_SUBMIT_EXEC_BUF,
                cmd_handles: command.handle.into(),
                cmd_count: 1,
                args: address(&handles[..]),
                arg_count: handles.len() as u32,
                ..Default::default()
            };
            let point = ask(file, request)?.seq;
            // The driver's own watchdog ends a sequence that is stuck.
            let flags = sys::DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT;
            let wait = Wait { count_handles: 1, timeout_nsec: i64::MAX, flags, ..Default::default() };
            ask(file, Wait { handles: address(&context.timeline), points: address(&point), ..wait })?;
        }

        let mut header = [0; 4];
        command.read(&mut header);
        match u32::from_le_bytes(header) & 0xF {
            COMPLETED => {}
            TIMED_OUT => return Ok(Err("it timed out; on aie-sim a deadlock names what each tile waits for".into())),
            state => return Ok(Err(format!("the firmware left its command in state {state}"))),
        }
        for (buffer, copy) in job.buffers.iter().zip(&buffers).filter(|(buffer, _)| buffer.writes) {
            // SAFETY: the caller's promise.
            copy.read(unsafe { std::slice::from_raw_parts_mut(used(buffer), buffer.bytes) });
        }
        Ok(Ok(()))
    }
}

/// The command that starts compute unit 0, with the arguments that the xclbin declares.
fn command(job: &Job<'_>, instructions: &DriverBuffer, buffers: &[DriverBuffer]) -> Vec<u8> {
    let mut body = 1_u32.to_le_bytes().to_vec();
    body.extend([RUN_STREAM, instructions.address].map(u64::to_le_bytes).as_flattened());
    body.extend((job.instructions.len() as u32 / 4).to_le_bytes());
    for index in 0..buffers.len().max(TRANSLATED_ARGUMENTS) {
        body.extend(buffers.get(index).map_or(0, |buffer| buffer.address).to_le_bytes());
    }
    let header = 3 << 28 | (body.len() as u32 / 4) << 12 | NEW;
    [&header.to_le_bytes()[..], &body].concat()
}
