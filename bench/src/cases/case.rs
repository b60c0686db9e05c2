//! A kernel with its data.

use crate::harness::random;
use bytemuck::{Pod, cast_slice};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use std::rc::Rc;

pub type Maker = fn(&Device) -> Result<Case>;
type Launch = dyn Fn(&Device, &[Buffer<u32>], &mut View<u32>) -> Result<()>;
type RustPeer = dyn Fn(&[Vec<u32>], &mut [u32]);

pub struct Case {
    /// The scalar arguments of the peers in C and ISPC. Their buffers follow: the inputs, and then the output.
    pub values: Vec<u32>,
    /// As bits.
    pub inputs: Vec<Vec<u32>>,
    pub output: Vec<u32>,
    /// Those of the peer in OpenCL C. Without a block, PoCL chooses one.
    pub threads: [usize; 3],
    pub block: Option<[usize; 3]>,
    pub results: Results,
    pub ours: Box<Launch>,
    pub rayon: Rc<RustPeer>,
}

/// A size at which a case takes up to some milliseconds.
pub struct Size {
    /// The data stay in the last cache, since memory would hide the compilers.
    pub cpu: usize,
    /// The work fills a large GPU, and hides the launch.
    pub gpu: usize,
}

impl Size {
    pub fn on(&self, device: &Device) -> usize {
        if device.backend() == Backend::Cpu { self.cpu } else { self.gpu }
    }
}

/// What an output holds, and so how far a peer's may differ. Peers fuse products, order sums and round `exp` otherwise.
#[derive(Clone, Copy)]
pub enum Results {
    Integers,
    Floats,
    Doubles,
    /// Floats or counts that follow from comparisons of floats, so that one in a hundred may be anything.
    Chaotic,
}

impl Results {
    /// The first element that is wrong, if too many are.
    pub fn difference(self, ours: &[u32], peers: &[u32]) -> Option<usize> {
        let is_near = |x: f64, y: f64, tolerance: f64| (x - y).abs() <= tolerance * (1.0 + y.abs());
        let floats_agree =
            |(&x, &y): (&u32, &u32)| x == y || is_near(f32::from_bits(x).into(), f32::from_bits(y).into(), 1e-4);
        // A count reads as a subnormal float.
        let is_count = |bits: u32| f32::from_bits(bits).is_subnormal();
        let either_agree =
            |(x, y): (&u32, &u32)| if is_count(*x) || is_count(*y) { x == y } else { floats_agree((x, y)) };
        let mut pairs = ours.iter().zip(peers);
        match self {
            Self::Integers => pairs.position(|(x, y)| x != y),
            Self::Floats => pairs.position(|pair| !floats_agree(pair)),
            Self::Doubles => cast_slice(ours).iter().zip(cast_slice(peers)).position(|(&x, &y)| !is_near(x, y, 1e-10)),
            Self::Chaotic => {
                let wrong: Vec<usize> = (0..).zip(pairs).filter(|it| !either_agree(it.1)).map(|it| it.0).collect();
                wrong.first().copied().filter(|_| wrong.len() > ours.len() / 100)
            }
        }
    }
}

pub fn words<T: Pod>(values: &[T]) -> Vec<u32> {
    cast_slice::<T, u8>(values).as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
}

pub fn floats(len: usize, seed: u64) -> Vec<u32> {
    words(&random(len, seed))
}

pub fn doubles(len: usize, seed: u64) -> Vec<u32> {
    words(&random(len, seed).into_iter().map(f64::from).collect::<Vec<_>>())
}

pub fn sizes(sizes: &[usize]) -> Vec<u32> {
    sizes.iter().map(|&size| size as u32).collect()
}
