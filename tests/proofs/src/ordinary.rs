//! Launches whose buffers are just long enough.

use crate::kernels::{self, Picture};
use choir_abi::CodeTarget;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Result};

/// Small whole numbers, whose sums are the same in any order.
fn numbers(dev: &Device, len: usize) -> Result<Buffer<f32>> {
    dev.upload(&Vec::from_iter((0..len).map(|i| (i * 7919 % 13) as f32)))
}

/// What each kernel leaves in its output, for a picture of this size.
fn results(dev: &Device, w: usize, h: usize) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let (n, grid) = (w * h, (w.div_ceil(32), h.div_ceil(8)));
    let x = |len: usize| numbers(dev, len);
    let mut results = Vec::new();
    macro_rules! run {
        ($kernel:ident $(.$option:ident($value:expr))*, $out:ident[$len:expr], $($argument:expr),*) => {{
            let mut $out = x($len)?;
            let kernel = include_kernel!(kernels::$kernel);
            assert_has_no_checks(kernel);
            kernel$(.$option($value))*.launch(dev, $($argument),*)?;
            results.push((stringify!($kernel), $out.to_vec()?));
        }};
    }
    let picture = Picture { w: w as u32, h: h as u32, s: 2.0, c: 3 };
    let bias = if w.is_multiple_of(2) { 0 } else { n };
    run!(streamed.grid(grid), y[9 * n], w, h, 2.0, &x(9 * n)?, &mut y);
    run!(wrapped, y[n], w, h, &x(n)?, &mut y);
    run!(clamped.grid(grid).block((32, 8)), y[n], w as i32, h as i32, 2, &x(n)?, &mut y);
    run!(halo_tested, y[n], &x(25)?, &x(n)?, y.shaped_mut(h, w)?);
    run!(inside, y[n], &x(n)?, y.shaped_mut(h, w)?);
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
    Ok(results)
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
        for (ours, expected) in results(&dev, w, h)?.into_iter().zip(results(&cpu, w, h)?) {
            assert!(ours == expected, "{} differs at {w} by {h}", ours.0);
        }
    }
    Ok(())
}

#[test]
fn each_launch_takes_the_fast_entry() {
    assert_eq!(crate::explanations("ordinary::each_kernel_gives"), "");
}
