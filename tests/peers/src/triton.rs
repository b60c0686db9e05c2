//! The kernels in `by_triton.py`, launched as Triton's own launcher would.

use crate::driver::Launch;
use crate::tools::{Tools, source};
use crate::{Result, Sizes};
use bytemuck::Pod;
use choir_rt::gpu::hopper::{Swizzle, TensorMap};
use choir_rt::{Device, DeviceCopy, F8E4M3, F8E5M2, View};
use half::{bf16, f16};
use serde_json::{Value, from_value, json};
use std::process::Command;

/// An element, with Triton's name for it.
pub trait TritonType: DeviceCopy + Pod {
    const NAME: &str;
}

macro_rules! triton_types {
    ($($ty:ty = $name:literal),*) => {$(
        impl TritonType for $ty {
            const NAME: &str = $name;
        }
    )*};
}
triton_types!(bf16 = "bf16", f16 = "fp16", f32 = "fp32", i8 = "i8", i32 = "i32", F8E4M3 = "fp8e4nv", F8E5M2 = "fp8e5");

fn descriptor_type<T: TritonType>([rows, columns]: [usize; 2]) -> String {
    format!("tensordesc<{}[{rows},{columns}]>", T::NAME)
}

/// A compiled kernel that is being given its arguments.
struct Call {
    launch: Launch<'static>,
    /// How Triton wants the tensor maps that are still to come.
    maps: std::vec::IntoIter<Value>,
    /// The bytes of global memory that each block needs for itself.
    scratch: usize,
}

impl Call {
    fn compile(tools: &Tools, name: &'static str, settings: Value, grid: [usize; 2]) -> Result<Self> {
        let mut python = Command::new("python3");
        python.arg("-B").arg(source("by_triton.py")).args([name, &settings.to_string(), "."]);
        python.env("PYTHONPATH", &tools.packages).env("TRITON_CACHE_DIR", "cache");
        let folder = tools.build(&["by_triton.py"], &mut python)?;
        let mut about: Value = serde_json::from_slice(&std::fs::read(folder.join("launch.json"))?)?;
        let launch = Launch {
            ptx: std::fs::read_to_string(folder.join("kernel.ptx"))?,
            name,
            grid: grid.map(|size| size as u32),
            threads: from_value(about["threads"].take())?,
            shared: from_value(about["shared"].take())?,
            arguments: Vec::new(),
        };
        Ok(Self {
            launch,
            scratch: from_value(about["scratch"].take())?,
            maps: from_value::<Option<Vec<Value>>>(about["maps"].take())?.unwrap_or_default().into_iter(),
        })
    }

    fn number(&mut self, value: impl Pod) {
        self.launch.arguments.push(bytemuck::bytes_of(&value).to_vec());
    }

    /// A descriptor is a tensor map, and then the sizes and the strides.
    fn descriptor<T: TritonType>(&mut self, view: &View<T>, shape: [usize; 2]) -> Result {
        let mut wanted = self.maps.next().ok_or("the kernel takes no more tensor maps")?;
        let swizzles = [Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128];
        let swizzle = swizzles[from_value::<usize>(wanted["swizzle"].take())?];
        let map = TensorMap::new(view, shape, from_value(wanted["block_size"].take())?, swizzle)?;
        // SAFETY: a map is 128 bytes with no padding.
        self.launch.arguments.push(unsafe { std::mem::transmute::<TensorMap<T>, [u8; 128]>(map) }.to_vec());
        shape.into_iter().for_each(|size| self.number(size as u32));
        [shape[1], 1].into_iter().for_each(|stride| self.number(stride as u64));
        Ok(())
    }

    /// # Safety
    /// It has been given the kernel's arguments.
    unsafe fn run(mut self, dev: &Device) -> Result {
        let blocks = self.launch.grid.iter().product::<u32>() as usize;
        let scratch = dev.zeros::<u8>(blocks * self.scratch)?;
        self.number(scratch.as_raw());
        // The profiler's memory.
        self.number(0u64);
        // SAFETY: the caller's promise.
        unsafe { self.launch.run(dev) }
    }
}

/// `C = A × B` by tensor copies and `wgmma`.
#[derive(Clone, Copy, Debug)]
pub struct TritonProduct {
    pub tile: Sizes,
    pub warps: u32,
    pub stages: u32,
    pub is_a_by_columns: bool,
    pub is_b_by_columns: bool,
}

impl TritonProduct {
    pub fn run<T: TritonType, C: TritonType>(
        self,
        tools: &Tools,
        sizes: Sizes,
        [a, b]: [&View<T>; 2],
        c: &mut View<C>,
    ) -> Result {
        let a_shape = |Sizes { m, k, .. }| if self.is_a_by_columns { [k, m] } else { [m, k] };
        let b_shape = |Sizes { n, k, .. }| if self.is_b_by_columns { [n, k] } else { [k, n] };
        let tile = self.tile;
        let settings = json!({
            "capability": 90,
            "warps": self.warps,
            "stages": self.stages,
            "types": [
                descriptor_type::<T>(a_shape(tile)),
                descriptor_type::<T>(b_shape(tile)),
                descriptor_type::<C>([tile.m, tile.n]),
                "i32",
            ],
            "constants": {
                "ROWS": tile.m,
                "COLUMNS": tile.n,
                "STEP": tile.k,
                "A_BY_COLUMNS": self.is_a_by_columns,
                "B_BY_COLUMNS": self.is_b_by_columns,
            },
        });
        let mut call = Call::compile(tools, "product", settings, [sizes.m.div_ceil(tile.m), sizes.n.div_ceil(tile.n)])?;
        call.descriptor(a, a_shape(sizes))?;
        call.descriptor(b, b_shape(sizes))?;
        call.descriptor(c, [sizes.m, sizes.n])?;
        call.number(sizes.k as u32);
        // SAFETY: those are its arguments.
        unsafe { call.run(c.device()) }
    }
}

/// `C += A × B`, with tensor maps that the kernel makes. All three are row-major.
pub fn triton_add_product(
    tools: &Tools,
    Sizes { m, n, k }: Sizes,
    [a, b]: [&View<bf16>; 2],
    c: &mut View<f32>,
) -> Result {
    const SIDE: usize = 64;
    assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
    let settings = json!({
        "capability": 90,
        "warps": 4,
        "stages": 2,
        "types": ["*bf16", "*bf16", "*fp32", "i32", "i32", "i32"],
        "constants": {"SIDE": SIDE},
    });
    let mut call = Call::compile(tools, "add_product", settings, [m.div_ceil(SIDE), n.div_ceil(SIDE)])?;
    [a.as_raw(), b.as_raw(), c.as_raw()].into_iter().for_each(|address| call.number(address));
    [m, n, k].into_iter().for_each(|size| call.number(size as u32));
    // SAFETY: those are its arguments.
    unsafe { call.run(c.device()) }
}

/// Attention without a mask, on arrays of `[heads, length, head_size]`.
#[derive(Clone, Copy, Debug)]
pub struct TritonAttention {
    /// 80 for `mma.sync`, or 90 for `wgmma`.
    pub capability: u32,
    /// It uses tensor copies, and not `cp.async`.
    pub by_maps: bool,
    pub head_size: usize,
    /// In a tile.
    pub queries: usize,
    pub keys: usize,
    pub warps: u32,
    pub stages: u32,
}

impl TritonAttention {
    pub fn run(self, tools: &Tools, length: usize, [q, k, v]: [&View<bf16>; 3], out: &mut View<bf16>) -> Result {
        let Self { head_size, queries, keys, by_maps, .. } = self;
        let rows = out.len() / head_size;
        assert!(length.is_multiple_of(queries) && length.is_multiple_of(keys) && rows.is_multiple_of(length));
        assert_eq!([q, k, v].map(View::len), [rows * head_size; 3]);
        let array = |rows| if by_maps { descriptor_type::<bf16>([rows, head_size]) } else { "*bf16".into() };
        let settings = json!({
            "capability": self.capability,
            "warps": self.warps,
            "stages": self.stages,
            "types": [array(queries), array(keys), array(keys), array(queries), "i32"],
            "constants": {"HEAD": head_size, "QUERIES": queries, "KEYS": keys, "BY_MAPS": by_maps},
        });
        let mut call = Call::compile(tools, "attention", settings, [length / queries, rows / length])?;
        for view in [q, k, v, out] {
            if by_maps { call.descriptor(view, [rows, head_size])? } else { call.number(view.as_raw()) }
        }
        call.number(length as u32);
        // SAFETY: those are its arguments.
        unsafe { call.run(out.device()) }
    }
}
