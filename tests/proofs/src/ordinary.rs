//! Launches whose buffers are just long enough, and the same with one that is not.

use crate::everyday::*;
use crate::kernels::*;
use choir_abi::CodeTarget;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Result};
use std::cell::Cell;

/// A kernel's name, and what it leaves in its output.
type Outcome = (&'static str, Result<Vec<f32>>);

/// Runs each kernel on a picture of this size. Of each one's buffers, the one numbered `short` lacks an element.
fn outcomes(dev: &Device, w: usize, h: usize, short: Option<usize>) -> Vec<Outcome> {
    let (n, grid) = (w * h, (w.div_ceil(32), h.div_ceil(8)));
    let made = Cell::new(0);
    // Small whole numbers, whose sums are the same in any order.
    let x = |len: usize| {
        let is_short = short == Some(made.replace(made.get() + 1));
        dev.upload(&Vec::from_iter((0..len.saturating_sub(is_short.into())).map(|i| (i * 7919 % 13) as f32)))
    };
    let mut outcomes = Vec::new();
    macro_rules! run {
        ($kernel:ident $(.$option:ident($value:expr))*, $out:ident[$len:expr], $($argument:expr),*) => {{
            let kernel = include_kernel!($kernel);
            assert_has_no_checks(kernel);
            let launch = || {
                let mut $out = x($len)?;
                kernel$(.$option($value))*.launch(dev, $($argument),*)?;
                $out.to_vec()
            };
            made.set(0);
            outcomes.push((stringify!($kernel), launch()));
        }};
    }
    let picture = Picture { w: w as u32, h: h as u32, s: 2.0, c: 3 };
    let bias = if w.is_multiple_of(2) { 0 } else { n };
    run!(streamed.grid(grid), y[9 * n], w, h, 2.0, &x(9 * n)?, &mut y);
    run!(wrapped, y[n], w, h, &x(n)?, &mut y);
    run!(clamped.grid(grid).block((32, 8)), y[n], w as i32, h as i32, 2, &x(n)?, &mut y);
    run!(halo_tested, y[n], &x(25)?, &x(n)?, y.shaped_mut(h, w)?);
    run!(inside, y[n], &x(n)?, y.shaped_mut(h, w)?);
    run!(signed, y[n], &x(n)?, y.shaped_mut(h, w)?);
    run!(halving.grid(3).block(128), y[3], n as u32, &x(n)?, &mut y);
    run!(by_rows, y[n], &x(n)?, y.shaped_mut(h, w)?);
    run!(by_warps.grid(h.div_ceil(4)), y[h], h, w, &x(n)?, &x(w)?, &mut y);
    run!(from_a_struct, y[n], picture, &x(3 * n)?, &mut y);
    run!(triangular, y[w], w, &x(w * w)?, &mut y);
    run!(permuted, y[6 * n], 3, h, w, &x(6 * n)?, &mut y);
    run!(halved, y[n], &x(w.div_ceil(2) * h.div_ceil(2) * 3)?, y.shaped_mut(h, w)?);
    run!(butterflies.grid(2), y[1024], 16, 1024, &mut y);
    run!(partners.grid(4), y[1024], 64, 128, &mut y);
    run!(ragged_tiles.grid((w.div_ceil(16), h.div_ceil(16))), y[n], h, w, 21, &x(21 * h)?, &x(21 * w)?, &mut y);
    run!(hashed, y[n], u64::MAX - 5, 3, &x(7)?, &x(bias)?, &mut y);
    run!(staged.grid(n.div_ceil(128)), y[n], n + 8, &x(9)?, &x(n + 8)?, &mut y);
    run!(pooled, y[n], 2 * w + 1, 3, 2, &x((2 * w + 1) * (2 * h + 1))?, y.shaped_mut(h, w)?);

    let (oh, ow) = (h.div_ceil(2) as i32, w.div_ceil(2) as i32);
    let filter = Filter { channels: 2, h: h as i32, w: w as i32, k: 3, stride: 2, pad: 1, oh, ow };
    run!(life, y[n], &x(n)?, y.shaped_mut(h, w)?);
    run!(padded, y[(3 * oh * ow) as usize], filter, &x(2 * n)?, &x(54)?, &mut y);
    run!(iterated, y[h], w, &x(n)?, &x(3 * w)?, &mut y);
    run!(wavefront.grid(h.div_ceil(64)), y[(w + 1) * (h + 1)], w + h, &x(h)?, &x(w)?, &mut y);
    run!(doubling.grid(n.div_ceil(96)).block(96), y[n], &x(n)?, 96, &mut y);
    run!(flagged, y[h], w.is_multiple_of(2), (h % 2) as u32, w, &x(n)?, &x(w)?, &x(h % 2 * h)?, &mut y);
    run!(bisecting, y[20], &x(n)?, &mut y);
    run!(warp_rows.grid(2), y[h], h as u32, w as u32, &x(n)?, &mut y);
    run!(packed, y[w], &x(w * (w + 1) / 2)?, &x(w)?, &mut y);
    run!(windowed, y[n], 3, &x(n)?, &mut y);
    run!(causal, y[4 * h * h], h, 4, 2, 6, &x(24 * h)?, &x(12 * h)?, &mut y);
    run!(unfolded, y[18 * n], h as u32, w as u32, 3, &x(2 * n)?, &mut y);
    run!(dilated, y[n], w, 2, &x(3)?, &x(n)?, y.shaped_mut(h, w)?);
    run!(broadcast, y[3 * n], [h, 3, w], [w, 0, 1], &x(n)?, &mut y);
    run!(but_one.grid(h), y[32 * h], 2, &x(32 * h)?, &mut y);
    outcomes
}

fn assert_has_no_checks<K: Kernel>(_: K) {
    let kernel = K::__image().kernel().unwrap();
    let has_traps = option_env!("CHOIR_INTERNAL_TRAPS").is_some();
    for code in kernel.code.iter().filter(|code| !has_traps && !CodeTarget::is_cpu(code.target)) {
        assert_eq!(code.checks.as_deref(), Some(&[][..]), "{} for {}", kernel.name, code.target);
    }
}

#[test]
fn each_kernel_gives_what_it_does_on_the_cpu() -> Result<()> {
    let (dev, cpu) = (Device::best()?, Device::open("cpu")?);
    for (w, h) in [(64, 32), (37, 45), (3, 2)] {
        for ((name, ours), (_, expected)) in outcomes(&dev, w, h, None).into_iter().zip(outcomes(&cpu, w, h, None)) {
            assert!(ours? == expected?, "{name} differs at {w} by {h}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_that_is_one_too_short_fails_if_it_does_on_the_cpu() -> Result<()> {
    let (dev, cpu) = (Device::best()?, Device::open("cpu")?);
    for short in 0..3 {
        let [ours, expected] = [&dev, &cpu].map(|dev| outcomes(dev, 19, 7, Some(short)));
        assert!(expected.iter().any(|outcome| outcome.1.is_err()));
        for ((name, ours), (_, expected)) in ours.into_iter().zip(expected) {
            let panics = |outcome: Result<Vec<f32>>| outcome.map_err(|error| error.to_string().contains(".rs:"));
            assert!(panics(ours) == panics(expected), "{name} differs when its buffer {short} is short");
        }
    }
    Ok(())
}

#[test]
fn each_launch_takes_the_fast_entry() {
    assert_eq!(crate::explanations("ordinary::each_kernel_gives"), "");
}
