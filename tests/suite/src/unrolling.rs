//! Unrolled loops and merged checks give the host's results, and its first panic, for every count of rounds.

use choir_rt::prelude::*;

#[cfg(test)]
const SHAPES: u32 = 19;

fn mix(total: u32, value: u32) -> u32 {
    total.wrapping_mul(31).wrapping_add(value)
}

const GATHER_AT: u32 = line!();
#[inline(always)]
fn walk(shape: u32, picks: &[u32], x: &[u32], z: &[u32], mut store: impl FnMut(usize, u32)) -> u32 {
    let indices = picks.iter().map(|&pick| pick as usize);
    match shape {
        0 => indices.fold(1, |total, j| mix(total, x[j])),
        1 => indices.fold(1, |total, j| mix(total, x[j] ^ z[j])),
        2 => indices.fold(1, |total, j| mix(total, x[3 * j] ^ x[3 * j + 1] ^ x[3 * j + 2])),
        3 => indices.fold(1, |total, j| mix(total, z[x[j] as usize])),
        4 => indices.fold(1, |total, j| if x[j] & 1 == 0 { mix(total, z[j]) } else { total + 1 }),
        5 => indices.rev().fold(1, |total, j| mix(total, x[j as i32 as usize])),
        6 => indices.enumerate().fold(1, |total, (at, j)| mix(total, x[at / 8 + j])),
        7 => (1..picks.len())
            .step_by(3)
            .fold(1, |total, at| mix(total, x[picks[at] as usize] ^ z[picks[at - 1] as usize])),
        8 => indices.enumerate().fold(1, |total, (at, j)| {
            store(at, total);
            mix(total, x[j])
        }),
        9 => indices.fold(1, |total, j| {
            gpu::unroll_by::<5>();
            mix(total, x[j])
        }),
        10 => indices.take_while(|&j| j != 7).fold(1, |total, j| {
            gpu::unroll_by::<3>();
            mix(total, x[j])
        }),
        11 => picks.first_chunk::<6>().map_or(0, |six| six.iter().fold(1, |total, &j| mix(total, x[j as usize]))),
        12 => indices.max().map_or(0, |j| x[2 * j] ^ z[j] ^ x[2 * j + 5] ^ x[2 * j + 1]),
        13 => indices.fold(1, |total, j| mix(total, x[j * (z.len() % 4) + z.len() % 7])),
        14 => indices.fold(1, |total, j| mix(total, x[j.wrapping_mul(z.len().wrapping_sub(24)).wrapping_add(z.len())])),
        15 => (0..picks.len()).fold(1, |total, at| mix(total, x[at * (z.len() % 7) + 1])),
        16 => (0..picks.len() as u32)
            .fold(1, |total, at| mix(total, x[(x.len() as u32).wrapping_sub(2 * at + 1) as usize])),
        17 => {
            let (centre, mut total) = (picks.first().map_or(9, |&pick| pick as i32), 1);
            for dy in -1..=1 {
                for dx in -1..=1 {
                    if dy != 0 || dx != 0 {
                        total = mix(total, x[centre.wrapping_add(4 * dy + dx) as usize]);
                    }
                }
            }
            total
        }
        _ => (0..picks.len() as i32 - 1).fold(1, |total, at| mix(total, picks[at as usize + 1])),
    }
}

#[kernel(block = 1)]
fn gathers(shape: u32, picks: &[u32], x: &[u32], z: &[u32], out: Scatter<u32>) {
    let total = walk(shape, picks, x, z, |at, value| out.store(at % 64, value));
    out.store(64, total);
}

#[kernel(block = 1, targets(sm_90))]
pub fn by_seven(x: &[u32], y: Scatter<u32>) {
    let mut total = 1;
    for &value in x {
        gpu::unroll_by::<7>();
        total = mix(total, value);
    }
    for &value in x {
        gpu::unroll_by::<1>();
        total = mix(total, value);
    }
    y.store(0, total);
}

/// Sums each stride's worth of neighbours, by a nest that counts by shifts.
#[kernel(block = 32)]
pub fn by_shifts(x: &[u32], y: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 32]), gpu::thread_idx().x);
    let (mut value, mut size) = (x[t], 2);
    while size <= 32 {
        let mut stride = size / 2;
        while stride > 0 {
            tile.store(t, value);
            gpu::barrier();
            value = mix(value, tile.load(t ^ stride) ^ x[size + stride]);
            gpu::barrier();
            stride /= 2;
        }
        size *= 2;
    }
    y.store(t, value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    fn on_host(shape: u32, picks: &[u32], x: &[u32], z: &[u32]) -> Result<Vec<u32>, String> {
        let mut out = vec![0; 65];
        let total = catch_unwind(AssertUnwindSafe(|| walk(shape, picks, x, z, |at, value| out[at % 64] = value)));
        out[64] = total.map_err(|payload| *payload.downcast::<String>().unwrap())?;
        Ok(out)
    }

    fn on_device(dev: &Device, shape: u32, picks: &[u32], x: &[u32], z: &[u32]) -> choir_rt::Result<Vec<u32>> {
        let mut out = dev.zeros(65)?;
        let (picks, x, z) = (dev.upload(picks)?, dev.upload(x)?, dev.upload(z)?);
        include_kernel!(gathers).grid(1).launch(dev, shape, &picks, &x, &z, &mut out)?;
        out.to_vec()
    }

    #[test]
    fn gathers_give_the_hosts_values_or_its_first_panic() {
        let (dev, mut rng) = (crate::device(), fastrand::Rng::with_seed(3));
        for shape in 0..SHAPES {
            let mut panics = 0;
            for (count, faults) in (0..42).flat_map(|count| [(count, 0), (count, 1), (count, 3)]) {
                // The lengths differ, so that a message tells which check has failed.
                let x_len = if faults == 3 && count % 8 == 0 { 0 } else { rng.u32(60..63) };
                let mut x: Vec<u32> = (0..x_len).map(|_| rng.u32(..23)).collect();
                let z: Vec<u32> = (0..23).map(|_| rng.u32(..)).collect();
                let mut picks: Vec<u32> = (0..count).map(|_| rng.u32(..20)).collect();
                for _ in 0..faults.min(count) {
                    let bad = [20, 22, 23, 28, 30, x_len, x_len.saturating_sub(1), 1 << 31, u32::MAX / 3 + 1, u32::MAX];
                    picks[rng.usize(..count)] = rng.choice(bad).unwrap();
                    x.get_mut(rng.usize(..40)).into_iter().for_each(|value| *value += 23);
                }
                let found = on_device(&dev, shape, &picks, &x, &z).map_err(|error| error.to_string());
                match (on_host(shape, &picks, &x, &z), found) {
                    (Err(wanted), Err(found)) if found.contains(&format!("{wanted} (")) => panics += 1,
                    (wanted, found) => assert_eq!(found, wanted, "shape {shape} of {picks:?} in {x:?}"),
                }
            }
            assert!(panics > 0 || shape == SHAPES - 1, "shape {shape} never panicked");
        }
    }

    #[test]
    fn a_panic_inside_a_trip_has_its_line() {
        let picks: Vec<u32> = (0..32).map(|at| if at == 13 { 9 } else { 1 }).collect();
        let error = on_device(&crate::device(), 1, &picks, &[0; 10], &[0; 9]).unwrap_err().to_string();
        let message = "index out of bounds: the len is 9 but the index is 9";
        assert!(error.contains(&format!("unrolling.rs:{}:59: {message}", GATHER_AT + 6)), "{error}");
    }

    #[test]
    fn unroll_by_gives_so_many_loads() {
        let ptx = crate::ptx(include_kernel!(by_seven), "sm_90");
        // A trip, what is left over of it, and the loop that stays as it is.
        assert_eq!(ptx.rsplit(".entry").next().unwrap().matches("ld.global.nc").count(), 7 + 1 + 1, "{ptx}");
    }

    #[test]
    fn a_nest_with_barriers_is_unrolled() -> choir_rt::Result<()> {
        let x: Vec<u32> = (0..49).map(|i| i * i).collect();
        let mut expected = x[..32].to_vec();
        for (size, stride) in (1..=5).flat_map(|log| (0..log).rev().map(move |step| (1 << log, 1 << step))) {
            expected = (0..32).map(|t| mix(expected[t], expected[t ^ stride] ^ x[size + stride])).collect();
        }
        let dev = crate::device();
        let mut y = dev.zeros(32)?;
        include_kernel!(by_shifts).grid(1).launch(&dev, &dev.upload(&x)?, &mut y)?;
        assert_eq!(y.to_vec()?, expected);
        include_kernel!(by_shifts).grid(1).launch(&dev, &dev.upload(&x[..40])?, &mut y)?;
        assert!(y.to_vec().unwrap_err().to_string().contains("the len is 40 but the index is 48"));

        let ptx = crate::ptx(include_kernel!(by_shifts), "sm_90");
        assert_eq!(ptx.rsplit(".entry").next().unwrap().matches("st.shared").count(), 15, "{ptx}");
        Ok(())
    }
}
