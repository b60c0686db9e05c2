//! The assignment step of k-means, with the dimension known only at run time, in three styles.

use choir_rt::prelude::*;

#[inline(always)]
pub fn nearest(point: &[f32], centres: &[f32]) -> u32 {
    let distances =
        centres.chunks_exact(point.len()).map(|c| point.iter().zip(c).map(|(p, c)| (p - c) * (p - c)).sum::<f32>());
    distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 as u32
}

#[kernel]
pub fn kmeans(dims: usize, points: &[f32], centres: &[f32], labels: Out<u32>) {
    for (i, label) in labels {
        *label = nearest(&points[i * dims..][..dims], centres);
    }
}

#[kernel(fast_math)]
pub fn kmeans_fast(dims: usize, points: &[f32], centres: &[f32], labels: Out<u32>) {
    for (i, label) in labels {
        *label = nearest(&points[i * dims..][..dims], centres);
    }
}

// Feature-major, as Rodinia has it, so that a warp's loads coalesce.
#[kernel]
pub fn kmeans_soa(dims: usize, k: usize, points: &[f32], centres: &[f32], labels: Out<u32>) {
    let n = labels.len();
    for (i, label) in labels {
        let mut best = f32::MAX;
        for c in 0..k {
            let mut sum = 0.0;
            for d in 0..dims {
                let x = points[d * n + i] - centres[c * dims + d];
                sum += x * x;
            }
            if sum < best {
                (best, *label) = (sum, c as u32);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_gives_the_hosts_labels() -> choir_rt::Result<()> {
        const POINTS: usize = 500;
        const DIMS: usize = 34;
        const K: usize = 16;
        let (points, centres) = (crate::floats(POINTS * DIMS, 1), crate::floats(K * DIMS, 2));
        let by_feature: Vec<f32> = (0..POINTS * DIMS).map(|i| points[i % POINTS * DIMS + i / POINTS]).collect();
        let expected: Vec<u32> = points.chunks(DIMS).map(|point| nearest(point, &centres)).collect();

        let dev = Device::best()?;
        let (points, by_feature, centres) = (dev.upload(&points)?, dev.upload(&by_feature)?, dev.upload(&centres)?);
        let mut labels = dev.filled(POINTS, 99)?;
        include_kernel!(kmeans).launch(&dev, DIMS, &points, &centres, &mut labels)?;
        assert_eq!(labels.to_vec()?, expected);
        labels.fill(99)?;
        include_kernel!(kmeans_soa).launch(&dev, DIMS, K, &by_feature, &centres, &mut labels)?;
        assert_eq!(labels.to_vec()?, expected);
        // No point lies so nearly between two centres that the order of a sum matters.
        labels.fill(99)?;
        include_kernel!(kmeans_fast).launch(&dev, DIMS, &points, &centres, &mut labels)?;
        assert_eq!(labels.to_vec()?, expected);
        Ok(())
    }
}
