//! Gives a device a file's weights. They are copied once, and stay for the life of the process.

use crate::host::destination::Destination;
use crate::host::engine::Engine;
use crate::host::{Arg, Buffer, Error, Result, View, lock};
use choir_abi::mlir::Type;
use std::sync::Mutex;

/// The program holds each file's weights once, so all its handles find the same copy.
static UPLOADED: Mutex<Vec<Uploaded>> = Mutex::new(Vec::new());

struct Uploaded {
    weights: &'static [u8],
    engine: &'static Engine,
    copy: &'static View<u8>,
}

/// Nothing if there are none.
pub(super) fn on_device(on: Destination<'_>, weights: &'static [u8]) -> Result<Option<&'static View<u8>>> {
    if weights.is_empty() {
        return Ok(None);
    }
    let engine = on.device.engine();
    let mut uploaded = lock(&UPLOADED);
    if let Some(known) = uploaded.iter().find(|known| std::ptr::eq(known.weights, weights) && known.engine == engine) {
        return Ok(Some(known.copy));
    }
    // While a graph is recorded, a new buffer gets its first value at once, and replays do not repeat that.
    let copy: &Buffer<u8> = Box::leak(Box::new(Buffer::upload(on, weights)?));
    uploaded.push(Uploaded { weights, engine, copy });
    Ok(Some(copy))
}

/// The constant of this type that starts `offset` bytes into the weights.
pub(super) fn part(weights: Option<&'static View<u8>>, offset: usize, wanted: &Type) -> Result<Arg<'static>> {
    let weights = weights.ok_or_else(|| Error::unsupported("its weights are not linked into this program"))?;
    let element = wanted.element.size() as usize;
    let count: i64 = wanted.layout.iter().flat_map(|layout| layout.sizes.iter().flatten()).product();
    Ok(Arg::read(weights).part(offset..offset + count as usize * element, element))
}
