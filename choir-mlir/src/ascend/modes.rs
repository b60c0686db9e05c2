//! The attributes of `pto.tcvt`.

use super::syntax::case;
use crate::ir::Op;
use choir_abi::ascend::{Conversion, Rounding};
use choir_compiler::Result;

/// Each one's name in a file, and after `CAST_` in C++.
pub(super) const ROUNDINGS: [(&str, Rounding); 6] = [
    ("RINT", Rounding::TiesToEven),
    ("ROUND", Rounding::TiesAway),
    ("FLOOR", Rounding::Down),
    ("CEIL", Rounding::Up),
    ("TRUNC", Rounding::TowardZero),
    ("ODD", Rounding::ToOdd),
];

pub(super) fn conversion(op: Op<'_>) -> Result<Conversion> {
    let word = |name| case(op, name).map(str::to_uppercase);
    let unknown = |name, help: &str| op.error(format!("choir does not implement this value of `{name}`"), help);
    let rounding = match word("rmode") {
        None => Conversion::DEFAULT.rounding,
        Some(word) => {
            let named = ROUNDINGS.iter().find(|(name, _)| *name == word.trim_start_matches("CAST_"));
            let help = "write `#pto.round_mode<RINT>`, or `ROUND`, `FLOOR`, `CEIL`, `TRUNC` or `ODD` there";
            named.ok_or_else(|| unknown("rmode", help))?.1
        }
    };
    let saturates = match (word("sat_mode").as_deref(), op.integer("sat_mode")) {
        (None, _) => Conversion::DEFAULT.saturates,
        // `true` reads as all ones.
        (Some("ON"), _) | (_, Some(1 | -1)) => true,
        (Some("OFF"), _) | (_, Some(0)) => false,
        _ => return Err(unknown("sat_mode", "write `#pto.saturation_mode<ON>`, or `OFF` there")),
    };
    Ok(Conversion { rounding, saturates })
}
