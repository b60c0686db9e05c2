//! The product of 4-bit weights and a vector.

use crate::matrices::{Placed, is_large_gpu};
use crate::{device, random};
use choir_kernels::matvec_int4;
use choir_rt::Device;
use half::f16;

fn check(dev: &Device, [rows, columns, group]: [usize; 3], offset: usize) {
    let (bytes, groups) = (columns.div_ceil(2), columns.div_ceil(group));
    let halves = |len, seed| random(len, seed).into_iter().map(f16::from_f32).collect::<Vec<_>>();
    let (scales, x, mut weights) = (halves(rows * groups, 1), halves(columns, 2), vec![0u8; rows * bytes]);
    fastrand::Rng::with_seed(3).fill(&mut weights);
    let [placed_scales, placed_x, mut y] =
        [&scales, &x, &vec![f16::NAN; rows]].map(|values| Placed::new(dev, values, offset, f16::NAN));
    let placed = Placed::new(dev, &weights, offset, 0xff);
    let shaped = (placed.view().shaped(rows, bytes).unwrap(), placed_scales.view().shaped(rows, groups).unwrap());
    matvec_int4(dev, shaped.0, shaped.1, group, placed_x.view(), y.view_mut()).unwrap();

    for (row, found) in y.read().into_iter().enumerate() {
        let term = |column: usize| {
            let byte = weights[row * bytes + column / 2];
            let weight = f64::from([byte % 16, byte / 16][column % 2]) - 8.0;
            weight * scales[row * groups + column / group].to_f64() * x[column].to_f64()
        };
        let exact: f64 = (0..columns).map(term).sum();
        let is_near = (found.to_f64() - exact).abs() <= exact.abs() / 2048.0 + 1e-6 * columns as f64;
        assert!(is_near, "{rows}×{columns} in groups of {group} at {offset}: row {row} is {found}, not {exact}");
    }
}

#[test]
fn any_size_group_and_alignment() {
    let dev = device();
    let shapes =
        [[0, 32, 32], [3, 0, 8], [1, 1, 1], [37, 45, 7], [1, 32, 32], [7, 2400, 128], [5, 192, 96], [4, 64, 1 << 40]];
    shapes.into_iter().for_each(|shape| check(&dev, shape, 0));
    check(&dev, [5, 64, 32], 1);
    if is_large_gpu(&dev) {
        check(&dev, [1001, 4096, 128], 16);
    }
}

#[test]
fn bad_shapes_are_errors() {
    let dev = device();
    let (weights, halves, mut y) = (dev.zeros(8).unwrap(), dev.zeros(8).unwrap(), dev.zeros(2).unwrap());
    let mut error = |rows: usize, group| {
        let (weights, scales) = (weights.shaped(rows, 8 / rows).unwrap(), halves.shaped(2, 4).unwrap());
        matvec_int4(&dev, weights, scales, group, &halves, &mut y).unwrap_err().to_string()
    };
    assert_eq!(error(2, 0), "matvec_int4: a group must have at least one weight");
    assert!(error(4, 2).starts_with("matvec_int4: `weights` is 4×2, and must be 2×4"));
    assert!(error(2, 4).starts_with("matvec_int4: `scales` is 2×4, and must be 2×2"));
}
