//! Shared arrays of two dimensions.

use choir_rt::prelude::*;

#[kernel(block = (8, 8))]
pub fn across(reach: usize, y: Scatter<u32>) {
    let (tile, wide, t) = (shared!([[u32; 9]; 8]), shared!([[u32; 100]; 8]), gpu::thread_idx());
    tile.row(t.y).store(t.x, (t.y * 8 + t.x) as u32);
    wide.row(t.y).store(90 + t.x, t.x as u32);
    gpu::barrier();
    let row = tile.load(t.x);
    let pair = row[t.y / 2] + row[t.y / 2 + 1];
    y.store(t.y * 8 + t.x, pair + wide.load(t.x)[90 + t.y] + tile.row(t.y).load(t.x + reach));
}

/// A row that was loaded is a copy.
#[kernel(block = 8)]
fn overwritten(y: Scatter<u32>) {
    let (tile, t) = (shared!([[u32; 8]; 8]), gpu::thread_idx().x);
    tile.store(t, [t as u32; 8]);
    let before = tile.load(t);
    tile.row(t).store(t, 99);
    y.store(t, before[t]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_indexed_in_place() -> choir_rt::Result<()> {
        let dev = crate::device();
        let mut y = dev.zeros(64)?;
        include_kernel!(across).grid(1).launch(&dev, 0, &mut y)?;
        let expected = (0..64).map(|at| 2 * (at % 8 * 8 + at / 16) + 1 + at / 8 + at);
        assert_eq!(y.to_vec()?, Vec::from_iter(expected));
        let ptx = crate::ptx(include_kernel!(across), "sm_90");
        assert!(!ptx.contains(".local"), "{ptx}");

        include_kernel!(across).grid(1).launch(&dev, 2, &mut y)?;
        let error = y.to_vec().unwrap_err().to_string();
        assert!(error.contains("rows.rs") && error.contains("the len is 9 but the index is 9"), "{error}");
        Ok(())
    }

    #[test]
    fn a_loaded_row_keeps_its_values() -> choir_rt::Result<()> {
        let dev = crate::device();
        let mut y = dev.zeros(8)?;
        include_kernel!(overwritten).grid(1).launch(&dev, &mut y)?;
        assert_eq!(y.to_vec()?, Vec::from_iter(0..8));
        Ok(())
    }
}
