//! Other crates' types as values and elements.

use choir_rt::num_complex::Complex32;
use choir_rt::{Plain, half::f16, prelude::*};
use core::num::Wrapping;
use glam::{DVec2, IVec3, Mat4, Quat, Vec3, Vec3A, Vec4};

fn of_complex(twiddle: Complex32, x: Complex32) -> Complex32 {
    (x * twiddle + x.conj()) / twiddle - x.norm_sqr() + Complex32::from_polar(1.0, x.arg()).exp().sqrt()
}

#[kernel(block = 8)]
fn complex(twiddle: Complex32, x: &[Complex32], y: Out<Complex32>, reversed: Scatter<Complex32>) {
    let (tile, thread) = (shared!([Complex32; 8]), gpu::thread_idx().x);
    tile.store(thread, x[thread]);
    gpu::barrier();
    reversed.store(thread, tile.load(7 - thread));
    y.into_iter().for_each(|(i, y)| *y = of_complex(twiddle, x[i]));
}

/// On the host most of these are made of SIMD instructions.
fn of_vectors(matrix: Mat4, turn: Quat, point: Vec3A, cell: IVec3) -> Vec4 {
    let moved = (matrix.inverse() * matrix.transpose()).project_point3a(turn * point).cross(cell.as_vec3a());
    let turned = turn.slerp(Quat::from_rotation_z(point.x), 0.3).normalize() * Vec3::from(moved);
    let bounded =
        turned.extend(DVec2::new(3.0, point.y.into()).length() as f32).clamp(Vec4::splat(-50.0), Vec4::splat(50.0));
    bounded + bounded.round().recip().min(Vec4::ONE).max(Vec4::NEG_ONE) + bounded.cmplt(Vec4::ZERO).bitmask() as f32
}

#[kernel(block = 8)]
fn vectors(matrix: Mat4, turn: Quat, cell: IVec3, x: &[Vec3A], y: Out<Vec4>, reversed: Scatter<Vec3A>) {
    let (tile, thread) = (shared!([Vec3A; 8]), gpu::thread_idx().x);
    tile.store(thread, x[thread]);
    gpu::barrier();
    reversed.store(thread, tile.load(7 - thread));
    y.into_iter().for_each(|(i, y)| *y = of_vectors(matrix, turn, x[i], cell));
}

type Byte = Plain<Wrapping<u8>>;

#[kernel]
fn wrapped(step: Byte, x: &[Byte], y: Out<Byte>, last: Scatter<Byte>, halves: Out<f16>) {
    for (i, (y, half)) in y.zip(halves) {
        **y = *x[i] + *step;
        *half = f16::from(y.0.0);
        last.store(i, x[i]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use choir_rt::Result;

    #[test]
    fn complex_numbers() -> Result<()> {
        let dev = crate::device();
        let x = Vec::from_iter((0..8).map(|at| Complex32::new(at as f32 - 2.5, 1.0 / (at + 1) as f32)));
        let (twiddle, mut y, mut reversed) = (Complex32::new(0.6, -0.8), dev.zeros(8)?, dev.zeros(8)?);
        include_kernel!(complex).launch(&dev, twiddle, &dev.upload(&x)?, &mut y, &mut reversed)?;
        assert!(reversed.to_vec()?.iter().rev().eq(&x));
        for (y, x) in y.to_vec()?.into_iter().zip(x) {
            assert!((y - of_complex(twiddle, x)).norm() < 1e-5, "{y} for {x}");
        }
        Ok(())
    }

    #[test]
    fn glams_vectors_and_matrices() -> Result<()> {
        let dev = crate::device();
        let x = Vec::from_iter((0..8).map(|at| Vec3A::new(0.3 * at as f32, 1.0 - at as f32, 2.0)));
        let (turn, cell) = (Quat::from_rotation_y(0.7), IVec3::new(1, -2, 3));
        let matrix = Mat4::from_scale_rotation_translation(Vec3::new(1.0, 2.0, 0.5), turn, Vec3::splat(0.01));
        let (mut y, mut reversed) = (dev.zeros(8)?, dev.zeros(8)?);
        include_kernel!(vectors).launch(&dev, matrix, turn, cell, &dev.upload(&x)?, &mut y, &mut reversed)?;
        assert!(reversed.to_vec()?.iter().rev().eq(&x));
        for (y, x) in y.to_vec()?.into_iter().zip(x) {
            assert!(y.abs_diff_eq(of_vectors(matrix, turn, x, cell), 1e-4), "{y} for {x}");
        }
        Ok(())
    }

    #[test]
    fn any_pod_type_in_the_wrapper() -> Result<()> {
        let dev = crate::device();
        let x = [1, 200, 255].map(Wrapping);
        let (mut y, mut last, mut halves) = (dev.zeros(3)?, dev.zeros(3)?, dev.zeros(3)?);
        let on_device = dev.upload(Plain::wrap_slice(&x))?;
        include_kernel!(wrapped).launch(&dev, Plain(Wrapping(100)), &on_device, &mut y, &mut last, &mut halves)?;
        assert_eq!(Plain::peel_vec(y.to_vec()?), [101, 44, 99].map(Wrapping));
        assert_eq!(Plain::peel_slice(&last.to_vec()?), x);
        assert_eq!(halves.to_vec()?, [101u8, 44, 99].map(f16::from));
        Ok(())
    }
}
