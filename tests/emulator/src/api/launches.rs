//! Launches, and the shapes that they may have.

use super::control::SKIP_LAUNCHES;
use super::kernels::resident_blocks;
use super::{Array, Out};
use crate::driver::{Driver, Function, Handle, MULTIPROCESSORS, Work};
use crate::failure::{Result, refusal, violation};
use crate::machine::Launch;
use crate::machine::program::Program;
use crate::settings::CUDA;
use choir_driver_core::calls::cooperative;
use choir_driver_core::calls::graphs::Params;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The most blocks in a cluster, unless the function has opted in to twice as many.
const PORTABLE_CLUSTER: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// As the launch gives it. The kernel may have one of its own.
    pub cluster: Option<[u32; 3]>,
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    stream: Handle,
    attributes: Array<Attribute>,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Config {
    fn geometry(&self) -> Result<Geometry> {
        let Self { grid, block, dynamic_shared, .. } = *self;
        let mut geometry = Geometry { grid, block, dynamic_shared, cluster: None };
        // SAFETY: the caller passed that many.
        let attributes = unsafe { self.attributes.slice(self.attribute_count as usize)? };
        for &Attribute { id, value: [x, y, z, ..], .. } in attributes {
            match id {
                4 => geometry.cluster = Some([x, y, z]),
                // Padding, and hints: where clusters go, overlap with the last kernel, priority, the cache's size.
                0 | 5 | 6 | 8 | 14 => {}
                _ => return Err(refusal!(INVALID_VALUE, "the emulator does not know launch attribute {id}")),
            }
        }
        Ok(geometry)
    }
}

fn largest_cluster(program: &Program, device: usize) -> u32 {
    let allowed = PORTABLE_CLUSTER << u32::from(program.allows_large_clusters.load(Ordering::Relaxed));
    if CUDA.devices[device] < 90 { 1 } else { allowed.min(program.clusters.max_blocks.unwrap_or(allowed)) }
}

/// The launch's cluster or the kernel's, if either has one.
fn check_cluster(program: &Program, device: usize, geometry: Geometry) -> Result<Option<[u32; 3]>> {
    let (grid, required) = (geometry.grid, program.clusters.required);
    let Some(cluster) = geometry.cluster.or(required) else {
        return match program.clusters.is_explicit {
            true => Err(violation!(INVALID_CLUSTER_SIZE, "the kernel must be launched with a cluster size")),
            false => Ok(None),
        };
    };
    let most = largest_cluster(program, device);
    if let Some(required) = required.filter(|&required| required != cluster) {
        Err(violation!(INVALID_CLUSTER_SIZE, "the cluster is {cluster:?}, and the kernel requires {required:?}"))
    } else if !(1..=most).contains(&cluster.into_iter().fold(1, u32::saturating_mul)) {
        Err(violation!(INVALID_CLUSTER_SIZE, "the cluster is {cluster:?}, and may have from 1 to {most} blocks"))
    } else if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
        Err(violation!(INVALID_CLUSTER_SIZE, "the grid {grid:?} is no multiple of the cluster {cluster:?}"))
    } else {
        Ok(Some(cluster))
    }
}

fn check_geometry(function: &Function, geometry: Geometry) -> Result {
    let Geometry { grid, block, dynamic_shared: shared, .. } = geometry;
    let within = |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]));
    let Program { max_threads, required_block, .. } = *function.program();
    if !within(grid, [i32::MAX as u32, 65535, 65535]) {
        Err(violation!(INVALID_VALUE, "the grid {grid:?} is past the device's limits"))
    } else if !within(block, [1024, 1024, 64]) || block.iter().product::<u32>() > max_threads {
        Err(violation!(INVALID_VALUE, "the block {block:?} is past the limits; the kernel takes {max_threads} threads"))
    } else if let Some(required) = required_block.filter(|&required| required != block) {
        Err(violation!(INVALID_VALUE, "the block is {block:?}, and the kernel requires {required:?}"))
    } else if u64::from(shared) > function.max_dynamic_shared {
        Err(violation!(
            INVALID_VALUE,
            "{shared} bytes of dynamic shared memory; {} are allowed",
            function.max_dynamic_shared
        ))
    } else {
        Ok(())
    }
}

/// # Safety
/// `params` and `extra` are as `cuLaunchKernel` requires for this kernel.
unsafe fn read_params(program: &Program, params: &Array<Array<u8>>, extra: &Array<usize>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; program.param_size()];
    // SAFETY: the caller's promise: one pointer for each parameter, or else a list of pairs that ends in 0.
    unsafe {
        if extra.0.is_null() {
            for (range, value) in program.params.iter().zip(params.slice(program.params.len())?) {
                bytes[range.clone()].copy_from_slice(value.slice(range.len())?);
            }
            return Ok(bytes);
        }
        let (mut buffer, mut size, mut next) = (Array(std::ptr::null_mut()), 0, extra.0);
        while *next != 0 {
            match *next {
                1 => buffer = Array(*next.add(1) as *mut u8),
                2 => size = *(*next.add(1) as *const usize),
                marker => return Err(violation!(INVALID_VALUE, "`extra` holds the unknown marker {marker}")),
            }
            next = next.add(2);
        }
        if !params.0.is_null() || size < bytes.len() {
            return Err(violation!(INVALID_VALUE, "`extra` must stand alone, and hold {} bytes", bytes.len()));
        }
        Ok(buffer.slice(bytes.len())?.to_vec())
    }
}

/// A checked launch.
///
/// # Safety
/// As for [`read_params`].
pub(super) unsafe fn launch_work(
    driver: &mut Driver,
    function: Handle,
    geometry: Geometry,
    params: &Array<Array<u8>>,
    extra: &Array<usize>,
) -> Result<Work> {
    let (function, device) = driver.own_function(function)?;
    check_geometry(function, geometry)?;
    let program = function.program();
    let cluster = check_cluster(&program, device, geometry)?;
    let Geometry { grid, block, dynamic_shared, .. } = geometry;
    // SAFETY: the caller's promise.
    let params = unsafe { read_params(&program, params, extra)? };
    let room = resident_blocks(function, device, block.iter().product(), dynamic_shared.into()) * MULTIPROCESSORS;
    Ok(Work::Launch(Arc::new(Launch { program, grid, block, cluster, dynamic_shared, params, room })))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: Handle,
    params: Array<Array<u8>>,
    extra: Array<usize>,
) -> u32 {
    if SKIP_LAUNCHES.load(Ordering::Relaxed) {
        return 0;
    }
    super::call("cuLaunchKernel", &mut |driver| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let geometry = Geometry { grid, block, dynamic_shared, cluster: None };
        let stream = driver.own_stream(stream)?;
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, function, geometry, &params, &extra)? };
        driver.enqueue(stream, work, Vec::new()).map(drop)
    })
}

api! {
    fn cuLaunchKernelEx(driver, config: Params<Config>, function: Handle, params: Array<Array<u8>>, extra: Array<usize>) {
        let config = config.get()?;
        let stream = driver.own_stream(config.stream)?;
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, function, config.geometry()?, &params, &extra)? };
        driver.enqueue(stream, work, Vec::new()).map(drop)
    }

    fn cuLaunchCooperativeKernel(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared: u32,
        stream: Handle,
        params: Array<Array<u8>>,
    ) {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let geometry = Geometry { grid, block, dynamic_shared, cluster: None };
        let stream = driver.own_stream(stream)?;
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, function, geometry, &params, &Array(std::ptr::null_mut()))? };
        cooperative::check(&work)?;
        driver.enqueue(stream, work, Vec::new()).map(drop)
    }

    fn cuOccupancyMaxActiveClusters(driver, clusters: Out<u32>, function: Handle, config: Params<Config>) {
        let (function, device) = driver.own_function(function)?;
        let geometry = config.get()?.geometry()?;
        let cluster = check_cluster(&function.program::<Program>(), device, geometry)?;
        let cluster = cluster.ok_or_else(|| violation!(INVALID_VALUE, "neither the kernel nor the launch has a cluster"))?;
        let each = resident_blocks(function, device, geometry.block.iter().product(), geometry.dynamic_shared.into());
        // The emulator has few multiprocessors, but runs a cluster of any legal size.
        clusters.set((each * MULTIPROCESSORS / cluster.iter().product::<u32>()).max(each.min(1)))
    }

    fn cuOccupancyMaxPotentialClusterSize(driver, size: Out<u32>, function: Handle, config: Params<Config>) {
        let (function, device) = driver.own_function(function)?;
        config.get()?.geometry()?;
        let program = function.program::<Program>();
        size.set(program.clusters.required.map_or(largest_cluster(&program, device), |shape| shape.iter().product()))
    }
}
