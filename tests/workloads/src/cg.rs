//! Conjugate gradients in f64 on a CSR Laplacian. The scalars stay on the device, and a graph holds an iteration.

use choir_rt::prelude::*;

#[kernel]
pub fn spmv(starts: &[u32], columns: &[u32], values: &[f64], x: &[f64], y: Out<f64>) {
    for (row, y) in y {
        let span = starts[row] as usize..starts[row + 1] as usize;
        *y = columns[span.clone()].iter().zip(&values[span]).map(|(&c, v)| v * x[c as usize]).sum();
    }
}

#[kernel(block = 256)]
pub fn dot(a: &[f64], b: &[f64], total: Scatter<f64>) {
    let part: f64 = (gpu::global_idx().x..a.len()).step_by(gpu::grid_dim().x * 256).map(|i| a[i] * b[i]).sum();
    let sum = gpu::block::sum(part);
    if gpu::thread_idx().x == 0 {
        total.fetch_add(0, sum);
    }
}

#[kernel]
pub fn advance(rr: &f64, pap: &f64, p: &[f64], ap: &[f64], x: Out<f64>, r: Out<f64>) {
    for (i, (x, r)) in x.zip(r) {
        *x += rr / pap * p[i];
        *r -= rr / pap * ap[i];
    }
}

#[kernel]
pub fn turn(new: &f64, old: &f64, r: &[f64], p: Out<f64>) {
    for (i, p) in p {
        *p = r[i] + new / old * *p;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDE: usize = 12;
    const N: usize = SIDE * SIDE;

    /// The columns and values of one row of the matrix.
    fn row(i: usize) -> impl Iterator<Item = (usize, f64)> {
        let columns = [i.wrapping_sub(SIDE), i.wrapping_sub(1), i, i + 1, i + SIDE].into_iter().filter(|&j| j < N);
        columns.map(move |j| (j, if i == j { 8.0 } else { -1.0 }))
    }

    #[test]
    fn solves_the_system() -> choir_rt::Result<()> {
        let dev = Device::best()?;
        let starts: Vec<u32> = (0..=N).map(|i| (0..i).flat_map(row).count() as u32).collect();
        let (columns, values): (Vec<u32>, Vec<f64>) = (0..N).flat_map(row).map(|(j, value)| (j as u32, value)).unzip();
        let (starts, columns, values) = (dev.upload(&starts)?, dev.upload(&columns)?, dev.upload(&values)?);
        let b: Vec<f64> = crate::floats(N, 1).into_iter().map(f64::from).collect();
        let (mut r, mut p) = (dev.upload(&b)?, dev.upload(&b)?);
        let (mut x, mut ap) = (dev.zeros(N)?, dev.zeros(N)?);
        let (mut rr, mut new, mut pap) = (dev.zeros(1)?, dev.zeros(1)?, dev.zeros(1)?);

        let dot = include_kernel!(dot).grid(2);
        dot.launch(&dev, &r, &r, &mut rr)?;
        let iteration = dev.record(|graph| {
            graph.fill(&mut pap, 0.0)?;
            graph.fill(&mut new, 0.0)?;
            include_kernel!(spmv).launch(graph, &starts, &columns, &values, &p, &mut ap)?;
            dot.launch(graph, &p, &ap, &mut pap)?;
            include_kernel!(advance).launch(graph, &rr, &pap, &p, &ap, &mut x, &mut r)?;
            dot.launch(graph, &r, &r, &mut new)?;
            include_kernel!(turn).launch(graph, &new, &rr, &r, &mut p)?;
            graph.copy(&new, &mut rr)
        })?;
        for _ in 0..18 {
            iteration.replay(&dev)?;
        }

        let solution = x.to_vec()?;
        for (i, wanted) in b.into_iter().enumerate() {
            let found: f64 = row(i).map(|(j, value)| value * solution[j]).sum();
            assert!((found - wanted).abs() < 1e-8, "row {i} gives {found} for {wanted}");
        }
        Ok(())
    }
}
