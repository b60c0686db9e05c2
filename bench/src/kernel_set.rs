//! The kernels whose machine code is compared, each with its twin in CUDA C.

use crate::harness::{NotMeasured, Outcome};
use crate::{matrix, textbook};
use choir_abi::Code;
use choir_rt::__private::Image;
use choir_rt::{Kernel, include_kernel};

/// A kernel of ours, and the same algorithm in CUDA C.
pub struct Pair {
    pub name: &'static str,
    image: &'static Image,
    pub peer: Peer,
}

pub struct Peer {
    /// The name of its file, with no extension. Several peers may share one.
    pub file: &'static str,
    /// It includes no header, and leaves `WARP`, the number of a warp's lanes, to the command line.
    pub source: &'static str,
    pub entry: &'static str,
}

impl Pair {
    /// Our code for a target such as `sm_90`.
    pub fn code(&self, target: &str) -> Outcome<&'static Code<'static>> {
        let code = self.image.kernel()?.code.iter().find(|code| code.target.to_string() == target);
        Ok(code.ok_or_else(|| NotMeasured(format!("{} was not built for {target}", self.name)))?)
    }
}

fn image_of<K: Kernel>(_: K) -> &'static Image {
    K::__image()
}

/// The set, with its kernels taken from these two modules.
macro_rules! set {
    ($textbook:ident, $workloads:ident) => {
        set! {
            $textbook: saxpy gelu stencil mandelbrot matmul spmv block_sums block_scan transpose tiled_matmul histogram n_body;
            $workloads:
            "bvh" bvh::bvh bvh,
            "cg_spmv" cg::spmv spmv,
            "cg_dot" cg::dot dot,
            "cg_advance" cg::advance advance,
            "fft" fft::fft fft,
            "kmeans" kmeans::kmeans kmeans,
            "kmeans_soa" kmeans::kmeans_soa kmeans_soa,
            "stencil3d" stencil3d::stencil3d stencil3d_rows,
            "stencil3d_idx" stencil3d::stencil3d_idx stencil3d,
            "lattice_boltzmann" lattice_boltzmann::lattice_boltzmann lattice_boltzmann,
            "bitonic" bitonic::bitonic bitonic,
            "convolution" convolution::convolution convolution,
            "gemv" gemv::gemv gemv,
            "softmax" softmax::softmax softmax,
            "neighbours" neighbours::neighbours neighbours,
            "black_scholes" black_scholes::black_scholes black_scholes,
            "sobel" sobel::sobel sobel,
            "pathfinder" pathfinder::pathfinder pathfinder,
            "wave" wave::wave wave,
            "rms_norm" rms_norm::rms_norm rms_norm,
            "binary_search" binary_search::binary_search binary_search,
        }
    };
    ($textbook:ident: $($simple:ident)*; $workloads:ident: $($name:literal $module:ident::$kernel:ident $peer:ident,)*) => {
        vec![
            $(Pair {
                name: stringify!($simple),
                image: image_of(include_kernel!($textbook::$simple)),
                peer: Peer { file: "textbook", source: crate::textbook::PEERS, entry: stringify!($simple) },
            },)*
            $(Pair {
                name: $name,
                image: image_of(include_kernel!($workloads::$module::$kernel)),
                peer: Peer {
                    file: stringify!($module),
                    source: include_str!(concat!("../peers/cuda/", stringify!($module), ".cu")),
                    entry: stringify!($peer),
                },
            },)*
        ]
    };
}

/// The textbook kernels and the workloads', as they are written.
pub fn checked() -> Vec<Pair> {
    set!(textbook, choir_workloads)
}

/// The same, as the build script has copied them, with `unsafe(no_bounds_checks)`.
#[cfg(feature = "unchecked")]
pub fn unchecked() -> Vec<Pair> {
    use copies::textbook;
    set!(textbook, copies)
}

#[cfg(feature = "unchecked")]
#[allow(dead_code, reason = "some of the files' items are only for their tests")]
mod copies {
    include!(concat!(env!("OUT_DIR"), "/unchecked.rs"));
}

/// The kernels on `gpu::matrix`. Their peers are for AMD alone.
pub fn matrices() -> [Pair; 2] {
    let pair = |name, image| Pair { name, image, peer: Peer { file: "matrix", source: matrix::PEERS, entry: name } };
    [
        pair("matrix_direct", image_of(include_kernel!(matrix::matrix_direct))),
        pair("matrix_tiled", image_of(include_kernel!(matrix::matrix_tiled))),
    ]
}
