//! The 8-bit floats, on the host and on the device, against a search among their values.

use choir_rt::prelude::*;
use choir_rt::{F8E4M3, F8E5M2, Result};

/// The finite numbers with no sign, in the order of their bits.
fn magnitudes(places: u32, bias: i32, count: u32) -> Vec<f32> {
    let value = |bits: u32| {
        let (field, fraction) = ((bits >> places) as i32, (bits % (1 << places)) as f32 / (1 << places) as f32);
        if field == 0 { fraction * 2f32.powi(1 - bias) } else { (1.0 + fraction) * 2f32.powi(field - bias) }
    };
    (0..count).map(value).collect()
}

fn nearest(magnitudes: &[f32], value: f32) -> u8 {
    let size = f64::from(value.abs().min(1e5));
    let rank = |&bits: &usize| ((size - f64::from(magnitudes[bits])).abs().to_bits(), bits % 2);
    let bits = (0..magnitudes.len()).min_by_key(rank).unwrap() as u8;
    if value.is_nan() { 0x7f } else { bits | u8::from(value.is_sign_negative()) << 7 }
}

/// Each number, each tie, their neighbours in `f32`, and what is out of range.
fn inputs(magnitudes: &[f32]) -> Vec<f32> {
    let ties = magnitudes.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
    let far = [464.0, 480.0, 61440.0, 65536.0, f32::MAX, f32::MIN_POSITIVE, f32::NAN, f32::from_bits(0x7f80_0001)];
    let sizes = magnitudes.iter().copied().chain(ties).chain(far);
    sizes.flat_map(|it| [it.next_down(), it, it.next_up()]).flat_map(|it| [it, -it]).collect()
}

macro_rules! formats {
    ($($module:ident: $ty:ident, $magnitudes:expr, $infinity:expr;)*) => {$(
        mod $module {
            use super::*;

            #[kernel]
            fn convert(wide: &[f32], narrow: &[$ty], y: Out<$ty>, z: Out<f32>) {
                for (i, (y, z)) in y.zip(z) {
                    (*y, *z) = ($ty::from_f32(wide[i]), narrow[i % 256].to_f32());
                }
            }

            #[test]
            fn conversions_give_the_same_bits_everywhere() -> Result<()> {
                let (dev, magnitudes) = (crate::device(), $magnitudes);
                let (wide, narrow) = (inputs(&magnitudes), Vec::from_iter((0..=255).map($ty::from_bits)));
                let (mut y, mut z) = (dev.zeros(wide.len())?, dev.zeros(wide.len())?);
                include_kernel!(convert).launch(&dev, &dev.upload(&wide)?, &dev.upload(&narrow)?, &mut y, &mut z)?;
                for (value, rounded) in wide.into_iter().zip(y.to_vec()?) {
                    let expected = nearest(&magnitudes, value);
                    assert_eq!([rounded.to_bits(), $ty::from_f32(value).to_bits()], [expected; 2], "{value:e}");
                }
                for (value, widened) in narrow.into_iter().zip(z.to_vec()?) {
                    let (size, sign) = (value.to_bits() & 0x7f, u32::from(value.to_bits() >> 7) << 31);
                    let number = magnitudes.get(usize::from(size)).copied();
                    let number = number.or((Some(size) == $infinity).then_some(f32::INFINITY));
                    let expected = number.map_or(0x7fff_ffff, |it| it.to_bits() | sign);
                    assert_eq!([widened.to_bits(), value.to_f32().to_bits()], [expected; 2], "{:#x}", value.to_bits());
                    assert_eq!(value.is_nan(), number.is_none());
                }
                assert_eq!([$ty::ONE, $ty::MAX].map(f32::from), [1.0, magnitudes[magnitudes.len() - 1]]);
                Ok(())
            }

            #[test]
            fn nvidia_converts_in_hardware() {
                let (code, name) = (crate::ptx(include_kernel!(convert), "sm_90"), stringify!($module));
                assert!(code.contains(&format!("satfinite.{name}x2.f32")) && code.contains(&format!("f16x2.{name}x2")));
            }
        }
    )*};
}

formats! {
    e4m3: F8E4M3, magnitudes(3, 7, 0x7f), None;
    e5m2: F8E5M2, magnitudes(2, 15, 0x7c), Some(0x7c);
}
