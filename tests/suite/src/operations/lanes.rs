//! Indices, votes and shuffles.

use super::{attendances, noise};
use choir_rt::gpu::combine::Add;
use choir_rt::gpu::warp::{self, Group};
use choir_rt::prelude::*;
use choir_rt::{Backend, ErrorKind, Result};

const FACTS: usize = 19;

#[kernel]
fn places(out: Scatter<[usize; FACTS]>) {
    let (t, b, g, size, grid) =
        (gpu::thread_idx(), gpu::block_idx(), gpu::global_idx(), gpu::block_dim(), gpu::grid_dim());
    let vendor =
        gpu::target::is_cpu() as usize + 2 * gpu::target::is_nvidia() as usize + 4 * gpu::target::is_amd() as usize;
    let (lane, id, lanes) = (warp::lane(), warp::id(), warp::size());
    out.store(
        (g.z * size.y * grid.y + g.y) * size.x * grid.x + g.x,
        [
            t.x, t.y, t.z, b.x, b.y, b.z, g.x, g.y, g.z, size.x, size.y, size.z, grid.x, grid.y, grid.z, lane, id,
            lanes, vendor,
        ],
    );
}

#[test]
fn every_index_in_three_dimensions() -> Result<()> {
    let dev = crate::device();
    let mut out = dev.zeros::<[usize; FACTS]>(10 * 12 * 21)?;
    include_kernel!(places).grid((2, 4, 3)).block((5, 3, 7)).launch(&dev, &mut out)?;
    let lanes = dev.properties().warp_size;
    let vendor = match dev.backend() {
        Backend::Cpu => 1,
        Backend::Cuda => 2,
        _ => 4,
    };
    for (i, facts) in out.to_vec()?.into_iter().enumerate() {
        let (x, y, z) = (i % 10, i / 10 % 12, i / 120);
        let t = (z % 7 * 3 + y % 3) * 5 + x % 5;
        let expected =
            [x % 5, y % 3, z % 7, x / 5, y / 3, z / 7, x, y, z, 5, 3, 7, 2, 4, 3, t % lanes, t / lanes, lanes, vendor];
        assert_eq!(facts, expected);
    }
    Ok(())
}

const RESULTS: usize = 18;

fn triple(x: u64) -> [u32; 3] {
    [x as u32, (x >> 32) as u32, (x >> 16) as u32]
}

fn fold(parts: [u32; 3]) -> u64 {
    u64::from(parts[0]) + 3 * u64::from(parts[1]) + 7 * u64::from(parts[2])
}

#[kernel]
fn exchanges(stays: &[u32], values: &[u64], distance: usize, out: Scatter<[u64; RESULTS]>) {
    let t = gpu::thread_idx().x;
    if stays[t] == 0 {
        return;
    }
    let (x, eights) = (values[t], Group::whole().width(8));
    let odd = warp::ballot(x % 2 == 1);
    let among_odd = if x % 2 == 1 { Group::of(odd).exclusive_scan(Add, 1u64) } else { u64::MAX };
    let tile = shared!([u64; 1024]);
    tile.store(t, x);
    warp::sync();
    let results = [
        odd,
        among_odd,
        warp::any(x.is_multiple_of(32)).into(),
        warp::all(!x.is_multiple_of(16)).into(),
        Group::active().mask() >> warp::lane() & 1,
        tile.load(t ^ 1),
        warp::shuffle(x, x as usize),
        warp::shuffle_up(x as u8, distance).into(),
        warp::shuffle_down(f64::from(x as u32), distance) as u64,
        fold(warp::shuffle_xor(triple(x), distance)),
        fold(warp::shuffle_xor(triple(x).map(|part| part as u16), 16).map(u32::from)),
        eights.shuffle(x, distance + 8),
        eights.shuffle_up(x, distance),
        eights.shuffle_down(x, distance),
        eights.shuffle_xor(x, distance),
        eights.shuffle_xor(x, 8),
        warp::shuffle_down(x, distance + 64),
        Group::whole().mask(),
    ];
    out.store(t, results);
}

#[test]
fn votes_and_shuffles_leave_out_absent_lanes() -> Result<()> {
    if crate::skips_if_checked(include_kernel!(exchanges)) {
        return Ok(());
    }
    let dev = crate::device();
    let size = dev.properties().warp_size;
    for stays in attendances() {
        let values: Vec<u64> = (0..stays.len()).map(noise).collect();
        let mut out = dev.zeros::<[u64; RESULTS]>(stays.len())?;
        let kernel = include_kernel!(exchanges).grid(1).block(stays.len());
        kernel.launch(&dev, &dev.upload(&stays)?, &dev.upload(&values)?, 3, &mut out)?;

        for (t, results) in out.to_vec()?.into_iter().enumerate().filter(|&(t, _)| stays[t] == 1) {
            let (lane, x) = (t % size, values[t]);
            let at = |other: usize| (stays.get(t - lane + other) == Some(&1)).then(|| values[t - lane + other]);
            let ballot =
                |vote: fn(u64) -> bool| (0..size).filter(|&l| at(l).is_some_and(vote)).map(|l| 1 << l).sum::<u64>();
            let odd = ballot(|x| x % 2 == 1);
            let expected = [
                Some(odd),
                Some(if x % 2 == 1 { (odd & ((1 << lane) - 1)).count_ones().into() } else { u64::MAX }),
                Some((ballot(|x| x % 32 == 0) != 0).into()),
                Some((ballot(|x| x % 16 == 0) == 0).into()),
                Some(1),
                at(lane ^ 1),
                at(x as usize % size),
                at(if lane >= 3 { lane - 3 } else { lane }).map(|x| x & 0xff),
                at(if lane + 3 < size { lane + 3 } else { lane }).map(|x| x & 0xffff_ffff),
                at(lane ^ 3).map(|x| fold(triple(x))),
                at(lane ^ 16).map(|x| fold(triple(x).map(|part| part & 0xffff))),
                at(lane / 8 * 8 + 3),
                at(if lane % 8 >= 3 { lane - 3 } else { lane }),
                at(if lane % 8 < 5 { lane + 3 } else { lane }),
                at(lane ^ 3),
                Some(x),
                Some(x),
                Some(u64::MAX >> (64 - size)),
            ];
            for (index, (result, expected)) in results.into_iter().zip(expected).enumerate() {
                assert_eq!(result, expected.unwrap_or(result), "result {index} of thread {t} in {}", stays.len());
            }
        }
    }
    Ok(())
}

/// Lists shuffles by constants, each with the lane that it reads in a warp of `size`.
macro_rules! fixed_shuffles {
    (|$x:ident, $lane:ident, $size:ident| $($shuffle:expr => $source:expr,)*) => {
        const FIXED: usize = [$(stringify!($source)),*].len();

        fn shuffled($x: u32, $lane: usize, $size: usize) -> [u32; FIXED] {
            [$($shuffle),*]
        }

        #[cfg(test)]
        fn sources($lane: usize, $size: usize) -> [usize; FIXED] {
            [$($source),*]
        }
    };
}

fn within(width: usize) -> Group {
    Group::whole().width(width)
}

// There is one for each of the instructions that AMD's GPUs can do them with.
fixed_shuffles! { |x, lane, size|
    warp::shuffle_xor(x, 1) => lane ^ 1,
    warp::shuffle_xor(x, 4) => lane ^ 4,
    warp::shuffle_xor(x, 7) => lane ^ 7,
    warp::shuffle_xor(x, 8) => lane ^ 8,
    warp::shuffle_xor(x, 15) => lane ^ 15,
    warp::shuffle_xor(x, 21) => lane ^ 21,
    warp::shuffle(x, 9) => 9,
    warp::shuffle_up(x, 1) => lane.saturating_sub(1),
    warp::shuffle_down(x, 1) => (lane + 1).min(size - 1),
    warp::shuffle(x, lane + 1) => (lane + 1) % size,
    warp::shuffle(x, lane + size - 1) => (lane + size - 1) % size,
    within(32).shuffle_down(x, 16) => lane | 16,
    within(32).shuffle_down(x, 5) => if lane % 32 < 27 { lane + 5 } else { lane },
    within(32).shuffle_up(x, 6) => if lane % 32 >= 6 { lane - 6 } else { lane },
    within(16).shuffle_down(x, 3) => if lane % 16 < 13 { lane + 3 } else { lane },
    within(16).shuffle(x, lane + 5) => lane / 16 * 16 + (lane + 5) % 16,
    within(16).shuffle(x, lane * 3) => lane / 16 * 16 + lane * 3 % 16,
    within(16).shuffle(x, 11) => lane / 16 * 16 + 11,
    within(8).shuffle_up(x, 2) => if lane % 8 >= 2 { lane - 2 } else { lane },
    within(8).shuffle(x, 6) => lane / 8 * 8 + 6,
    within(4).shuffle_down(x, 1) => if lane % 4 < 3 { lane + 1 } else { lane },
}

#[kernel]
pub fn fixed_exchanges(stays: &[u32], out: Scatter<[u32; FIXED]>) {
    let t = gpu::thread_idx().x;
    if stays[t] != 0 {
        out.store(t, shuffled(t as u32 + 1000, warp::lane(), warp::size()));
    }
}

#[test]
fn shuffles_by_constants_need_only_their_sources() -> Result<()> {
    if crate::skips_if_checked(include_kernel!(fixed_exchanges)) {
        return Ok(());
    }
    let dev = crate::device();
    let size = dev.properties().warp_size;
    for stays in attendances() {
        let mut out = dev.zeros::<[u32; FIXED]>(stays.len())?;
        include_kernel!(fixed_exchanges).grid(1).block(stays.len()).launch(&dev, &dev.upload(&stays)?, &mut out)?;
        for (t, results) in out.to_vec()?.into_iter().enumerate().filter(|&(t, _)| stays[t] == 1) {
            for (index, lane) in sources(t % size, size).into_iter().enumerate() {
                let source = t / size * size + lane;
                if stays.get(source) == Some(&1) {
                    assert_eq!(
                        results[index],
                        source as u32 + 1000,
                        "shuffle {index} of thread {t} in {}",
                        stays.len()
                    );
                }
            }
        }
    }
    Ok(())
}

#[kernel]
fn chosen_group(mask: u64, width: usize, out: Scatter<u32>) {
    out.store(0, Group::of(mask).width(width).shuffle(7u32, 0));
}

#[test]
fn a_group_that_the_hardware_forbids_is_a_panic() -> Result<()> {
    let dev = crate::device();
    for (mask, width, message) in [(2, 1, "must be in the mask"), (1, 3, "power of two"), (1, 128, "power of two")] {
        let mut out = dev.zeros::<u32>(1)?;
        include_kernel!(chosen_group).grid(1).block(1).launch(&dev, mask, width, &mut out)?;
        let error = out.to_vec().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains(message) && error.to_string().contains("lanes.rs"), "{error}");
    }
    Ok(())
}

#[kernel(block = 64)]
fn totals_in_a_branch(out: Scatter<[u32; 3]>) {
    let is_chosen = matches!(warp::lane(), 3 | 7 | 20);
    let (mask, lane) = (warp::ballot(is_chosen), warp::lane() as u32);
    if is_chosen {
        let group = Group::of(mask);
        out.store(gpu::thread_idx().x, [group.sum(lane), group.min(lane), group.max(lane)]);
    }
}

#[test]
fn a_group_has_its_own_sum_and_extremes() -> Result<()> {
    let dev = crate::device();
    let mut out = dev.zeros(64)?;
    include_kernel!(totals_in_a_branch).grid(1).launch(&dev, &mut out)?;
    let out = out.to_vec()?;
    assert_eq!([out[3], out[7], out[20]], [[30, 3, 20]; 3]);
    Ok(())
}

#[kernel]
fn matches(stays: &[u32], values: &[[u32; 3]], out: Scatter<[u64; 3]>) {
    let t = gpu::thread_idx().x;
    if stays[t] != 0 {
        let value = values[t];
        out.store(t, [warp::match_any(value[0] as u8), warp::match_any(fold(value) << 31), warp::match_any(value)]);
    }
}

#[test]
fn lanes_find_those_with_the_same_value() -> Result<()> {
    let dev = crate::device();
    let lanes = dev.properties().warp_size;
    for stays in attendances() {
        let len = stays.len();
        let values = Vec::from_iter((0..len).map(|t| triple(noise(t)).map(|part| part % 3)));
        let mut out = dev.zeros(len)?;
        let kernel = include_kernel!(matches).grid(1).block(len);
        kernel.launch(&dev, &dev.upload(&stays)?, &dev.upload(&values)?, &mut out)?;
        for (t, masks) in out.to_vec()?.into_iter().enumerate().filter(|&(t, _)| stays[t] != 0) {
            let peers = (0..len).filter(|&peer| peer / lanes == t / lanes && stays[peer] != 0);
            let same = |key: fn([u32; 3]) -> u64| {
                let equal = peers.clone().filter(|&peer| key(values[peer]) == key(values[t]));
                equal.map(|peer| 1 << (peer % lanes)).sum::<u64>()
            };
            let all = |[a, b, c]: [u32; 3]| u64::from(9 * a + 3 * b + c);
            assert_eq!(masks, [same(|value| value[0].into()), same(fold), same(all)], "thread {t} of {len}");
        }
    }
    Ok(())
}
