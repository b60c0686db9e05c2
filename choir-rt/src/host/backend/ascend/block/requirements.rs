//! Applies the rules that the compiler left for run time.

use crate::host::backend::ascend::core::RunningCore;
use choir_abi::ascend::{LARGEST_ROW_STRIDE, Requirement};

pub(super) fn check(core: &RunningCore<'_>, requirement: Requirement) -> Result<(), String> {
    let valid = |tile: usize| core.tiles[tile].valid;
    let bytes = |tile: usize| {
        let start = core.tiles[tile].address?.byte;
        Some(start..start + core.tile(tile).bytes() as i64)
    };
    let found = match requirement {
        Requirement::SameValidShape { input, out } if valid(input) != valid(out) => {
            let [[rows, columns], [height, width]] = [input, out].map(valid);
            format!("an input's valid region is {rows}x{columns}, and the output's {height}x{width}")
        }
        Requirement::SameValidRows { input, out } if valid(input)[0] != valid(out)[0] => {
            format!("the input has {} valid rows, and the output {}", valid(input)[0], valid(out)[0])
        }
        Requirement::FitsWindow { tile, window } if core.extents(window) != valid(tile).map(u64::cast_signed) => {
            let [height, width] = core.extents(window);
            let [rows, columns] = valid(tile);
            format!("the window has {height}x{width} elements, and the tile's valid region {rows}x{columns}")
        }
        Requirement::NearRows { stride } if core.numbers[stride] > LARGEST_ROW_STRIDE => {
            format!("the window's row stride is {}", core.numbers[stride])
        }
        Requirement::SameAddress { sum, out } if bytes(sum) != bytes(out) => {
            "the first input and the output are at different addresses".into()
        }
        Requirement::Apart { input, out }
            if bytes(input).zip(bytes(out)).is_some_and(|(a, b)| a.start < b.end && b.start < a.end) =>
        {
            "the input and the output overlap".into()
        }
        _ => return Ok(()),
    };
    Err(format!("{found}: {}", requirement.rule()))
}
