//! Lennard-Jones forces from neighbour lists. Entry `k` of atom `i` is at `k * atoms + i`, so that loads coalesce.

use choir_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Atom {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub kind: u32,
}

#[inline(always)]
pub fn force_on(i: usize, atoms: &[Atom], counts: &[u32], lists: &[u32], depths: &[f32]) -> [f32; 3] {
    let (own, mut force) = (atoms[i], [0.0; 3]);
    for k in 0..counts[i] as usize {
        let other = atoms[lists[k * atoms.len() + i] as usize];
        let (dx, dy, dz) = (own.x - other.x, own.y - other.y, own.z - other.z);
        let inverse = 1.0 / (dx * dx + dy * dy + dz * dz);
        let sixth = inverse * inverse * inverse;
        let strength = depths[other.kind as usize] * sixth * (sixth - 0.5) * inverse;
        force[0] += strength * dx;
        force[1] += strength * dy;
        force[2] += strength * dz;
    }
    force
}

#[kernel]
pub fn neighbours(atoms: &[Atom], counts: &[u32], lists: &[u32], depths: &[f32], forces: Out<[f32; 3]>) {
    for (i, force) in forces {
        *force = force_on(i, atoms, counts, lists, depths);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_forces() -> choir_rt::Result<()> {
        const ATOMS: usize = 150;
        const MOST: usize = 19;
        let mut rng = fastrand::Rng::with_seed(1);
        let atom = |_| Atom { x: rng.f32(), y: rng.f32(), z: rng.f32(), kind: rng.u32(..3) };
        let atoms: Vec<Atom> = (0..ATOMS).map(atom).collect();
        let counts: Vec<u32> = (0..ATOMS).map(|_| rng.u32(..=MOST as u32)).collect();
        let lists: Vec<u32> = (0..ATOMS * MOST).map(|at| ((at + rng.usize(1..ATOMS)) % ATOMS) as u32).collect();
        let depths = [1.0, 0.5, 2.0];
        let expected: Vec<f32> = (0..ATOMS).flat_map(|i| force_on(i, &atoms, &counts, &lists, &depths)).collect();

        let dev = Device::best()?;
        let (atoms, counts, lists) = (dev.upload(&atoms)?, dev.upload(&counts)?, dev.upload(&lists)?);
        let (depths, mut forces) = (dev.upload(&depths)?, dev.zeros::<f32>(3 * ATOMS)?);
        include_kernel!(neighbours).launch(&dev, &atoms, &counts, &lists, &depths, forces.as_chunks_mut()?)?;
        assert_eq!(forces.to_vec()?, expected);
        Ok(())
    }
}
