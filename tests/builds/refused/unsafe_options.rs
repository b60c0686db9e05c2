use choir_rt::prelude::*;

#[kernel(no_bounds_checks)]
fn without_unsafe() {}

#[kernel(unsafe(fast_math))]
fn not_unsafe() {}

/// The option counts as unsafe code.
#[forbid(unsafe_code)]
mod safe {
    #[choir_rt::kernel(unsafe(no_bounds_checks))]
    fn unchecked() {}
}

fn main() {
    let _ = Device::best();
}
