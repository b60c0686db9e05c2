use choir_rt::prelude::*;

/// It gives this package a device pass that compiles the dependency's host code too.
#[kernel]
pub fn double(values: Out<i32>) {
    for (_, value) in values {
        *value *= 2;
    }
}

#[cfg(test)]
mod ascend;
#[cfg(test)]
mod models;
#[cfg(test)]
mod npu;
#[cfg(test)]
mod tests;
