//! Rows that are walked more than once.

use choir_rt::{layout::Rows, prelude::*};

#[kernel]
fn softmax(rows: Out<f32, Rows>) {
    for (_, mut row) in rows {
        let greatest = gpu::block::max(row.iter().fold(f32::MIN, |most, (_, x)| most.max(*x)));
        let mut part = 0.0;
        for (_, x) in &mut row {
            *x = (*x - greatest).exp();
            part += *x;
        }
        let total = gpu::block::sum(part);
        for (_, x) in row {
            *x /= total;
        }
    }
}

/// The first walk uses only the columns.
#[kernel]
fn shares(adds_total: bool, a: Out<u32, Rows>, b: Out<u32, Rows>) {
    for (_, mut row) in a.zip(b) {
        let total = gpu::block::sum(row.iter().map(|(column, _)| column as u32).sum::<u32>());
        row.iter_mut().for_each(|(column, (a, b))| (*a, *b) = (total, column as u32 + *b));
        if adds_total {
            row.iter_mut().for_each(|(_, (a, b))| *b += *a);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn softmax_works_in_place() -> choir_rt::Result<()> {
        let dev = crate::device();
        let usual = include_kernel!(softmax);
        for (kernel, columns) in [(usual, 1), (usual, 300), (usual.grid(2).block(32), 77)] {
            let values = Vec::from_iter((0..3 * columns).map(|at| 100.0 + (at * 7 % 11) as f32));
            let mut rows = dev.upload(&values)?;
            kernel.launch(&dev, rows.shaped_mut(3, columns)?)?;
            for (found, given) in rows.to_vec()?.chunks(columns).zip(values.chunks(columns)) {
                let total: f64 = given.iter().map(|&x| f64::from(x).exp()).sum();
                let is_near =
                    |(&found, &x): (&f32, &f32)| (f64::from(found) * total / f64::from(x).exp() - 1.0).abs() < 1e-5;
                assert!(found.iter().zip(given).all(is_near), "{columns} columns");
            }
        }
        Ok(())
    }

    #[test]
    fn zipped_rows_are_walked_again() -> choir_rt::Result<()> {
        let dev = crate::device();
        let (mut a, mut b) = (dev.zeros(8)?, dev.upload(&[10; 8])?);
        include_kernel!(shares).launch(&dev, true, a.shaped_mut(2, 4)?, b.shaped_mut(2, 4)?)?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![6; 8], [16, 17, 18, 19].repeat(2)));
        Ok(())
    }
}
