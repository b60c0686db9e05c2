//! Contexts.

use super::{Out, check_flags};
use crate::driver::{CONTEXT_STACK, Driver, Handle};
use crate::failure::{Result, refusal, violation};
use crate::settings::CUDA;
use choir_driver_core::calls::{memory, streams};

/// Changes the calling thread's stack of contexts, whose top is its first element.
fn edit_stack<T>(edit: impl FnOnce(&mut [Handle; 16]) -> T) -> T {
    let mut stack = CONTEXT_STACK.get();
    let result = edit(&mut stack);
    CONTEXT_STACK.set(stack);
    result
}

fn pop() -> Handle {
    edit_stack(|stack| {
        stack.rotate_left(1);
        std::mem::take(&mut stack[15])
    })
}

fn push(context: Handle) -> Result {
    if CONTEXT_STACK.get()[15] != 0 {
        return Err(violation!(OUT_OF_MEMORY, "16 contexts are pushed; is a pop missing?"));
    }
    edit_stack(|stack| {
        stack.rotate_right(1);
        stack[0] = context;
    });
    Ok(())
}

fn create(driver: &mut Driver, context: &Out<Handle>, device: i32) -> Result {
    let (device, handle) = (CUDA.device(device)?, driver.new_handle());
    context.set(handle)?;
    push(handle).map(|()| driver.create_context(handle, device))
}

api! {
    fn cuDevicePrimaryCtxRetain(driver, context: Out<Handle>, device: i32) {
        let (device, fresh) = (CUDA.device(device)?, driver.new_handle());
        let (handle, retained) = *driver.primaries.entry(device).or_insert((fresh, 0));
        context.set(handle)?;
        if !driver.contexts.0.contains_key(&handle) {
            driver.create_context(handle, device);
        }
        driver.primaries.insert(device, (handle, retained + 1));
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        let Some((handle, retained @ 1..)) = driver.primaries.get_mut(&CUDA.device(device)?) else {
            return Err(violation!(INVALID_CONTEXT, "the primary context is not retained"));
        };
        *retained -= 1;
        match (*handle, *retained) {
            (handle, 0) => driver.destroy_context(handle),
            _ => Ok(()),
        }
    }

    fn cuDevicePrimaryCtxReset_v2(driver, device: i32) {
        let device = CUDA.device(device)?;
        let Some(&(handle, 1..)) = driver.primaries.get(&device) else { return Ok(()) };
        driver.destroy_context(handle).map(|()| driver.create_context(handle, device))
    }

    fn cuDevicePrimaryCtxGetState(driver, device: i32, flags: Out<u32>, active: Out<u32>) {
        flags.set(0)?;
        active.set(matches!(driver.primaries.get(&CUDA.device(device)?), Some((_, 1..))).into())
    }

    fn cuDevicePrimaryCtxSetFlags_v2(_, device: i32, flags: u32) {
        CUDA.device(device).and(check_flags(flags, 0xFF))
    }

    fn cuCtxSetFlags(driver, flags: u32) {
        driver.current().and(check_flags(flags, 0xFF))
    }

    fn cuCtxCreate_v2(driver, context: Out<Handle>, _flags: u32, device: i32) {
        create(driver, &context, device)
    }

    fn cuCtxCreate_v4(driver, context: Out<Handle>, _params: usize, _flags: u32, device: i32) {
        create(driver, &context, device)
    }

    fn cuCtxDestroy_v2(driver, context: Handle) {
        if driver.primaries.values().any(|&(primary, _)| primary == context) {
            return Err(violation!(INVALID_CONTEXT, "a primary context is released, not destroyed"));
        }
        driver.destroy_context(context)?;
        if CONTEXT_STACK.get()[0] == context {
            pop();
        }
        Ok(())
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        if context == 0 {
            pop();
            return Ok(());
        }
        driver.require_live(context).map(|()| edit_stack(|stack| stack[0] = context))
    }

    fn cuCtxGetCurrent(_, context: Out<Handle>) {
        context.set(CONTEXT_STACK.get()[0])
    }

    fn cuCtxPushCurrent_v2(driver, context: Handle) {
        driver.require_live(context).and_then(|()| push(context))
    }

    fn cuCtxPopCurrent_v2(_, context: Out<Handle>) {
        match pop() {
            0 => Err(violation!(INVALID_CONTEXT, "this thread has no current context")),
            popped => context.set_if_wanted(popped),
        }
    }

    fn cuCtxGetDevice(driver, device: Out<u32>) {
        device.set(driver.current_even_if_ruined()?.device as u32)
    }

    fn cuCtxGetStreamPriorityRange(driver, least: Out<i32>, greatest: Out<i32>) {
        driver.current()?;
        least.set_if_wanted(0).and(greatest.set_if_wanted(0))
    }

    fn cuCtxSynchronize(driver) {
        streams::synchronize_context(driver)
    }

    fn cuCtxEnablePeerAccess(driver, peer: Handle, flags: u32) {
        memory::enable_peer(driver, peer, flags)
    }

    fn cuCtxDisablePeerAccess(driver, peer: Handle) {
        let context = driver.current()?.context;
        let removed = driver.contexts.get(context)?.peers.extract_if(.., |known| *known == peer).count();
        if removed > 0 { Ok(()) } else { Err(refusal!(PEER_ACCESS_NOT_ENABLED, "peer access is not enabled")) }
    }
}
