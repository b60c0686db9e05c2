//! A Python extension. `pip install .` builds it, and then:
//!
//! ```python
//! import choir_example, numpy, torch
//!
//! x = numpy.ones((3, 4), numpy.float32)
//! choir_example.snake_(x[:, ::2], 2.0)                       # in place, with the strides
//! choir_example.snake_(torch.ones(5, device="cuda"), 2.0)    # on the tensor's own GPU
//! numpy.from_dlpack(choir_example.ramp(5, "cpu"))            # choir's memory, with no copy
//! ```

use choir_rt::layout::Dims;
use choir_rt::prelude::*;

#[cfg(not(choir_device))]
mod module;
#[cfg(not(choir_device))]
mod protocol;

/// The Snake activation. An array of fewer axes gets leading ones of size 1.
#[kernel]
fn snake(alpha: f32, values: Out<f32, Dims<4>>) {
    for (_, x) in values {
        *x += (alpha * *x).sin().powi(2) / alpha;
    }
}

#[kernel]
fn count(values: Out<f32>) {
    for (i, value) in values {
        *value = i as f32;
    }
}
