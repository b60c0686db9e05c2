//! A path tracer over a BVH of spheres, with glam and an explicit stack.

use choir_rt::{layout::Grid, prelude::*};
use glam::Vec3;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Node {
    #[device_copy(pod)]
    pub low: Vec3,
    pub first: u32,
    #[device_copy(pod)]
    pub high: Vec3,
    pub count: u32,
}
#[derive(Clone, Copy, DeviceCopy)]
pub struct Sphere {
    #[device_copy(pod)]
    pub centre: Vec3,
    pub radius: f32,
}

#[inline(always)]
fn closest(nodes: &[Node], spheres: &[Sphere], o: Vec3, d: Vec3) -> Option<(f32, Vec3)> {
    let (inverse, mut stack, mut top) = (d.recip(), [0u32; 32], 1);
    let (mut nearest, mut hit) = (1e30f32, None);
    while top > 0 {
        top -= 1;
        let node = &nodes[stack[top] as usize];
        let (a, b) = ((node.low - o) * inverse, (node.high - o) * inverse);
        if a.min(b).max_element().max(0.0) > a.max(b).min_element().min(nearest) {
            continue;
        }
        if node.count == 0 {
            (stack[top], stack[top + 1]) = (node.first, node.first + 1);
            top += 2;
            continue;
        }
        for s in &spheres[node.first as usize..][..node.count as usize] {
            let oc = o - s.centre;
            let h = oc.dot(d);
            let disc = h * h - oc.length_squared() + s.radius * s.radius;
            if disc > 0.0 {
                let t = -h - disc.sqrt();
                if t > 1e-3 && t < nearest {
                    (nearest, hit) = (t, Some(s));
                }
            }
        }
    }
    hit.map(|s| (nearest, (o + nearest * d - s.centre) / s.radius))
}

#[inline(always)]
pub fn pixel(nodes: &[Node], spheres: &[Sphere], side: usize, x: usize, y: usize) -> f32 {
    let mut seed = (y * side + x) as u32;
    let mut next = || {
        seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
        (seed >> 8) as f32 / 16777216.0 - 0.5
    };
    let (mut o, mut d) = (
        Vec3::new(0.5, 0.5, -1.0),
        Vec3::new(x as f32 / side as f32 - 0.5, y as f32 / side as f32 - 0.5, 1.2).normalize(),
    );
    let mut light = 1.0;
    for _ in 0..4 {
        let Some((t, normal)) = closest(nodes, spheres, o, d) else { return light * (0.5 + 0.5 * d.y) };
        (o, d, light) = (o + t * d, (normal + Vec3::new(next(), next(), next())).normalize(), light * 0.7);
    }
    0.0
}

#[kernel]
pub fn bvh(nodes: &[Node], spheres: &[Sphere], image: Out<f32, Grid>) {
    let side = image.columns();
    for ((y, x), out) in image {
        *out = pixel(nodes, spheres, side, x, y);
    }
}

/// The tree over small spheres, whose centres are three numbers each.
pub fn scene(centres: &[f32]) -> (Vec<Node>, Vec<Sphere>) {
    let sphere = |centre: &[f32]| Sphere { centre: Vec3::from_slice(centre), radius: 0.015 };
    let mut spheres: Vec<Sphere> = centres.chunks(3).map(sphere).collect();
    let mut nodes = vec![Node { low: Vec3::ZERO, high: Vec3::ZERO, first: 0, count: 0 }];
    build(&mut nodes, 0, &mut spheres, 0, 0);
    (nodes, spheres)
}

/// Makes node `at` of `spheres`, the first of which is number `first`.
fn build(nodes: &mut Vec<Node>, at: usize, spheres: &mut [Sphere], first: usize, axis: usize) {
    let low = spheres.iter().fold(Vec3::MAX, |low, sphere| low.min(sphere.centre - sphere.radius));
    let high = spheres.iter().fold(Vec3::MIN, |high, sphere| high.max(sphere.centre + sphere.radius));
    if spheres.len() <= 4 {
        nodes[at] = Node { low, high, first: first as u32, count: spheres.len() as u32 };
        return;
    }
    spheres.sort_by(|a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    let child = nodes.len();
    nodes[at] = Node { low, high, first: child as u32, count: 0 };
    nodes.extend([nodes[at]; 2]);
    let (left, right) = spheres.split_at_mut(spheres.len() / 2);
    build(nodes, child, left, first, (axis + 1) % 3);
    build(nodes, child + 1, right, first + left.len(), (axis + 1) % 3);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_the_hosts_picture() -> choir_rt::Result<()> {
        const SIDE: usize = 24;
        let (nodes, spheres) = scene(&crate::floats(3 * 2000, 1));

        let dev = Device::best()?;
        let mut image = dev.zeros(SIDE * SIDE)?;
        include_kernel!(bvh).launch(
            &dev,
            &dev.upload(&nodes)?,
            &dev.upload(&spheres)?,
            image.shaped_mut(SIDE, SIDE)?,
        )?;
        let expected = (0..SIDE * SIDE).map(|at| pixel(&nodes, &spheres, SIDE, at % SIDE, at / SIDE));
        assert_eq!(image.to_vec()?, expected.collect::<Vec<_>>());
        Ok(())
    }
}
