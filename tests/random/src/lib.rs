//! Random safe kernels, which the build script writes. Each `#[kernel]` must give the results of the same Rust on the
//! host, or one of its panics, and write nothing outside its views.

#![cfg(any(test, choir_device))]

#[cfg(test)]
mod compare;
mod device;
#[cfg(test)]
mod host;

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, arithmetic_overflow, unconditional_panic)]
mod kernels {
    use crate::device::{Place, Step, Team, stir};
    use choir_rt::{layout::Grid, prelude::*};

    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

#[cfg(test)]
#[allow(warnings, clippy::all, arithmetic_overflow, unconditional_panic)]
mod twins {
    use crate::device::{Place, Step, stir};
    use crate::host::{Memory, Team};

    include!(concat!(env!("OUT_DIR"), "/twins.rs"));
}
