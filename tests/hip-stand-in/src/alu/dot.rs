//! Dot products of the fields of two words.

use super::lane::{Brain, Float, Half};
use super::operation::{Operation, ternary};

fn of_floats<F: Float, Sum: Float>() -> Operation {
    ternary(|a: [F; 2], b: [F; 2], c: Sum| {
        Sum::nearest(c.wide() + a[0].wide() * b[0].wide() + a[1].wide() * b[1].wide())
    })
}

fn field(word: u32, index: u32, bits: u32, is_signed: bool) -> i64 {
    let top = word << (32 - bits * (index + 1));
    if is_signed { (top.cast_signed() >> (32 - bits)).into() } else { (top >> (32 - bits)).into() }
}

/// `name` is such as `dot4_i32_iu8`. For the kinds `iu8` and `iu4`, `signs` says which sources are signed.
pub fn dot_product(name: &str, signs: [bool; 2], clamp: bool) -> Option<Operation> {
    let (stem, types) = name.split_once('_')?;
    let operation = match types.split_once('_')? {
        ("f32", "f16") => of_floats::<Half, f32>(),
        ("f32", "bf16") => of_floats::<Brain, f32>(),
        ("f16", "f16") => of_floats::<Half, Half>(),
        ("bf16", "bf16") => of_floats::<Brain, Brain>(),
        (sum @ ("i32" | "u32"), element) => {
            let bits: u32 = element.trim_start_matches(['i', 'u']).parse().ok()?;
            let [is_a_signed, is_b_signed] =
                if element.starts_with("iu") { signs } else { [element.starts_with('i'); 2] };
            let is_signed = sum == "i32";
            let (least, most) = match (clamp, is_signed) {
                (false, _) => (i64::MIN, i64::MAX),
                (true, true) => (i32::MIN.into(), i32::MAX.into()),
                (true, false) => (0, u32::MAX.into()),
            };
            let operation = ternary(move |a: u32, b: u32, c: u32| {
                let product = |index| field(a, index, bits, is_a_signed) * field(b, index, bits, is_b_signed);
                ((0..32 / bits).map(product).sum::<i64>() + field(c, 0, 32, is_signed)).clamp(least, most) as u32
            });
            operation.saturating()
        }
        _ => return None,
    };
    Some(if stem.ends_with('c') { operation.accumulating() } else { operation })
}
