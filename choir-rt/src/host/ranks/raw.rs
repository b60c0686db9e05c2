//! The heap by offsets, and untyped collectives, for MLIR's host code.

pub use super::environment::MAX_LOCAL_RANKS;

use super::link::{Call, departure};
use super::{World, environment};
use crate::host::{Device, Error, Result, choice};

/// [`super::device`], with a name that comes before `CHOIR_DEVICE`.
pub fn device(name: Option<&str>) -> Result<Device> {
    let from_environment = std::env::var("CHOIR_DEVICE").ok();
    let wanted = name.or(from_environment.as_deref()).filter(|name| !name.is_empty());
    let as_named = || name.map_or_else(Device::best, Device::open);
    let place = environment::local_rank()?;
    if place == 0 || wanted.is_some_and(|name| !["cuda", "hip"].contains(&name)) {
        return as_named();
    }
    let mut gpus = Device::list();
    let Some(vendor) = wanted.or(gpus[0].split_once(':').map(|(vendor, _)| vendor)).map(String::from) else {
        return as_named();
    };
    gpus.retain(|name| name.starts_with(&vendor));
    let Some(own) = place.checked_rem(gpus.len()) else { return as_named() };
    let device = Device::open(&gpus[own])?;
    if wanted.is_none() && choice::unserved(device.engine()).is_some() { Device::best() } else { Ok(device) }
}

/// The device's address for each rank's heap. Across machines it has one only for its own.
pub fn bases(world: &World) -> &[Option<u64>] {
    &world.0.bases
}

/// Waits for all ranks, and gives each one's words.
pub fn exchange(world: &World, [a, b, c, d]: [u64; 4]) -> Result<Vec<[u64; 4]>> {
    let calls = world.linked(|link| link.meet(Call([Call::EXCHANGE, a, b, c, d])))?;
    Ok(calls.into_iter().map(|Call([_, words @ ..])| words).collect())
}

/// Gives every rank the bytes of `root`. It is collective.
pub fn broadcast(world: &World, root: usize, bytes: &mut [u8]) -> Result<()> {
    let parts: Vec<_> = (0..world.size()).map(|rank| 0..if rank == root { bytes.len() } else { 0 }).collect();
    world.linked(|link| link.share(Call::on::<u8>(Call::BROADCAST, bytes.len(), root as u64), bytes, &parts))
}

/// Reads a heap that has no base here.
pub fn read(world: &World, rank: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
    check_range(world, rank, offset, bytes.len())?;
    world.remotely(|window| window.read(rank, offset, bytes))
}

/// Writes a heap that has no base here.
///
/// # Safety
/// As for [`Symmetric::put`](super::Symmetric::put).
pub unsafe fn write(world: &World, rank: usize, offset: usize, bytes: &[u8]) -> Result<()> {
    check_range(world, rank, offset, bytes.len())?;
    world.remotely(|window| window.write(rank, offset, bytes))
}

/// Fails if a rank is known to have gone. It leaves that to a collective call that another thread is in.
pub fn check_peers(world: &World) -> Result<()> {
    let departed = world.0.connection.try_lock().map(|connection| connection.0.departed()).unwrap_or_default();
    if departed.is_empty() { Ok(()) } else { Err(departure(&departed)) }
}

pub fn check_range(world: &World, rank: usize, offset: usize, bytes: usize) -> Result<()> {
    world.check_rank(rank)?;
    if offset.checked_add(bytes).is_some_and(|end| end <= world.0.heap_bytes) {
        return Ok(());
    }
    Err(Error::invalid(format_args!("the memory to reach on rank {rank} is not in the symmetric heap")))
}
