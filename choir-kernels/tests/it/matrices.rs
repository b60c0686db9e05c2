//! What the tests of the matrix kernels share.

use bytemuck::Pod;
use choir_kernels::tuning::Method;
use choir_rt::{Backend, Buffer, Device, DeviceCopy, View};
use std::ops::Range;

/// Whether the device is hardware, and so can take large sizes.
pub fn is_large_gpu(dev: &Device) -> bool {
    dev.backend() != Backend::Cpu && std::env::var_os("CHOIR_EMULATOR").is_none()
}

fn capability(dev: &Device) -> u32 {
    dev.properties().architecture.strip_prefix("sm_").map_or(0, |number| number.parse().unwrap())
}

/// The methods that the device must have, apart from `wgmma`.
pub fn methods(dev: &Device) -> Vec<Method> {
    let mut methods = vec![Method::Plain];
    methods.extend((capability(dev) >= 80 || dev.backend() == Backend::Hip).then_some(Method::SmallTiles));
    methods.extend((capability(dev) >= 80).then_some(Method::Pipelined));
    methods
}

pub fn wgmma_methods(dev: &Device) -> Option<Method> {
    if capability(dev) != 90 {
        choir_skip::skip("this needs sm_90");
        return None;
    }
    Some(Method::Warpgroup)
}

/// Those of [`methods`] that products have. RDNA 2 has no matrix cores.
pub fn product_methods(dev: &Device) -> Vec<Method> {
    if dev.properties().architecture.starts_with("gfx103") { vec![Method::Plain] } else { methods(dev) }
}

/// Values in the middle of a buffer, so that a read or a write past their ends shows.
pub struct Placed<T> {
    buffer: Buffer<T>,
    range: Range<usize>,
    margin: T,
}

impl<T: DeviceCopy + Pod> Placed<T> {
    pub fn new(dev: &Device, values: &[T], offset: usize, margin: T) -> Self {
        let buffer = dev.upload(&[&vec![margin; offset], values, &[margin; 1024]].concat()).unwrap();
        Self { buffer, range: offset..offset + values.len(), margin }
    }

    pub fn view(&self) -> &View<T> {
        self.buffer.slice(self.range.clone()).unwrap()
    }

    pub fn view_mut(&mut self) -> &mut View<T> {
        self.buffer.slice_mut(self.range.clone()).unwrap()
    }

    /// The values, once the margins have been checked.
    pub fn read(&self) -> Vec<T> {
        let mut all = self.buffer.to_vec().unwrap();
        let values = all.drain(self.range.clone()).collect();
        let is_intact = all.iter().all(|it| bytemuck::bytes_of(it) == bytemuck::bytes_of(&self.margin));
        assert!(is_intact, "a kernel wrote outside its view");
        values
    }
}
