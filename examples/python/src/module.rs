//! What Python sees.

use crate::protocol::{self, Array, failed};
use crate::{count, snake};
use choir_rt::include_kernel;
use pyo3::prelude::*;

/// Replaces each float32 `x` of an array by `x + sin²(alpha x) / alpha`, on the device that the array is on.
#[pyfunction]
#[pyo3(name = "snake_")]
fn snake_in_place(python: Python<'_>, array: &Bound<'_, PyAny>, alpha: f32) -> PyResult<()> {
    let mut array = protocol::take::<f32>(array)?;
    let dev = array.device().clone();
    let launch = || {
        include_kernel!(snake).launch(&dev, alpha, array.memref_mut()?)?;
        // After this the array's owner can use it in any stream.
        dev.synchronize()
    };
    python.detach(launch).map_err(failed)
}

/// The float32 numbers from 0 up to `len`, on a device such as "cpu" or "cuda:0", for any library's `from_dlpack`.
#[pyfunction]
fn ramp(python: Python<'_>, len: usize, device: &str) -> PyResult<Array> {
    let launch = || {
        let dev = protocol::open(device)?;
        let mut values = dev.zeros(len)?;
        include_kernel!(count).launch(&dev, &mut values)?;
        values.into_array(&[len])
    };
    python.detach(launch).map(Array::new).map_err(failed)
}

#[pymodule]
fn choir_example(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(snake_in_place, module)?)?;
    module.add_function(wrap_pyfunction!(ramp, module)?)
}
