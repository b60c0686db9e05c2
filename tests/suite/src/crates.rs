//! Kernels that call crates from crates.io, unchanged.

use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use glam::{Vec3, Vec3A};
use sha2::{Digest, Sha256};

#[kernel]
fn sha256(text: &[u8], ends: &[u32], digests: Scatter<[u8; 32]>) {
    let i = gpu::global_idx().x;
    if let Some(&end) = ends.get(i) {
        digests.store(i, Sha256::digest(&text[..end as usize]).into());
    }
}

/// rust-cuda#207. The lengths lie round the places where the padding takes another block.
#[test]
fn sha256_gives_the_hosts_digests() {
    let dev = crate::device();
    let text: Vec<u8> = (b'a'..=b'z').cycle().take(300).collect();
    let ends = [3u32, 0, 1, 55, 56, 63, 64, 65, 119, 120, 128, 300];
    let mut digests = dev.zeros::<[u8; 32]>(ends.len()).unwrap();
    let (on_device, ends_on_device) = (dev.upload(&text).unwrap(), dev.upload(&ends).unwrap());
    include_kernel!(sha256).grid(1).block(32).launch(&dev, &on_device, &ends_on_device, &mut digests).unwrap();
    let digests = digests.to_vec().unwrap();
    assert_eq!(digests[0][..4], [0xba, 0x78, 0x16, 0xbf], "the digest of \"abc\"");
    assert_eq!(digests, ends.map(|end| <[u8; 32]>::from(Sha256::digest(&text[..end as usize]))));
}

#[derive(Clone, Copy, DeviceCopy)]
enum Shape {
    Sphere {
        #[device_copy(pod)]
        centre: Vec3,
        radius: f32,
    },
    Floor(f32),
    Cuboid(#[device_copy(pod)] Vec3, #[device_copy(pod)] Vec3),
}

#[derive(Clone, Copy, DeviceCopy)]
enum Material {
    Matte(#[device_copy(pod)] Vec3),
    Chequered { size: f32 },
    Mirror,
}

/// `Vec3A` is made of SSE instructions on the host.
#[derive(Clone, Copy)]
struct Ray {
    origin: Vec3A,
    direction: Vec3A,
}

impl Shape {
    /// The distance to the surface, and its normal there.
    fn hit(self, Ray { origin, direction }: Ray) -> Option<(f32, Vec3A)> {
        let found = match self {
            Self::Sphere { centre, radius } => {
                let offset = origin - Vec3A::from(centre);
                let along = offset.dot(direction);
                let distance = -along - (along * along - offset.length_squared() + radius * radius).sqrt();
                (distance, (offset + direction * distance).try_normalize()?)
            }
            Self::Floor(height) => ((height - origin.y) / direction.y, Vec3A::Y),
            Self::Cuboid(low, high) => {
                let [low, high] = [low, high].map(|corner| (Vec3A::from(corner) - origin) / direction);
                let (entries, leaving) = (low.min(high), low.max(high).min_element());
                let distance = Some(entries.max_element()).filter(|&entering| entering <= leaving)?;
                let face = entries.cmpeq(Vec3A::splat(distance));
                (distance, Vec3A::select(face, -direction.signum(), Vec3A::ZERO))
            }
        };
        (found.0 > 1e-3).then_some(found)
    }
}

fn trace(scene: &[(Shape, Material)], [across, down]: [f32; 2]) -> [f32; 3] {
    let direction = Vec3A::new(2.0 * across - 1.0, 0.7 - 1.5 * down, 1.3).normalize();
    let (mut ray, mut strength) = (Ray { origin: Vec3A::ZERO, direction }, 1.0);
    let sun = Vec3A::new(1.0, 2.0, -1.0).normalize();
    for _ in 0..4 {
        let hits = scene.iter().filter_map(|&(shape, material)| Some((shape.hit(ray)?, material)));
        let Some(((distance, normal), material)) = hits.min_by(|a, b| a.0.0.total_cmp(&b.0.0)) else { break };
        let origin = ray.origin + ray.direction * distance;
        let colour = match material {
            Material::Matte(colour) => colour.into(),
            Material::Chequered { size } => {
                let cell = (origin / size).floor();
                Vec3A::splat(0.2 + 0.8 * (cell.x + cell.z).rem_euclid(2.0))
            }
            Material::Mirror => {
                (ray, strength) = (Ray { origin, direction: ray.direction.reflect(normal) }, strength * 0.8);
                continue;
            }
        };
        let shaded = scene.iter().any(|(shape, _)| shape.hit(Ray { origin, direction: sun }).is_some());
        return (colour * strength * if shaded { 0.1 } else { normal.dot(sun).clamp(0.1, 1.0) }).to_array();
    }
    (Vec3A::ONE.lerp(Vec3A::Z, ray.direction.abs().y) * strength).to_array()
}

#[kernel]
fn render(scene: &[(Shape, Material)], image: Out<[f32; 3], Grid>) {
    let (height, width) = (image.rows() as f32, image.columns() as f32);
    for ((row, column), pixel) in image {
        *pixel = trace(scene, [(column as f32 + 0.5) / width, (row as f32 + 0.5) / height]);
    }
}

#[test]
fn a_ray_tracer_gives_the_hosts_image_bit_for_bit() {
    let dev = crate::device();
    let scene = [
        (Shape::Floor(-1.0), Material::Chequered { size: 0.7 }),
        (Shape::Sphere { centre: Vec3::new(-1.1, 0.0, 4.0), radius: 1.0 }, Material::Mirror),
        (Shape::Sphere { centre: Vec3::new(0.3, -0.6, 2.5), radius: 0.4 }, Material::Matte(Vec3::X)),
        (Shape::Cuboid(Vec3::new(1.0, -1.0, 3.0), Vec3::new(2.0, 0.5, 4.0)), Material::Matte(Vec3::Y)),
    ];
    let (height, width) = (37, 50);
    let mut image = dev.zeros::<[f32; 3]>(height * width).unwrap();
    include_kernel!(render)
        .launch(&dev, &dev.upload(&scene).unwrap(), image.shaped_mut(height, width).unwrap())
        .unwrap();
    let image = image.to_vec().unwrap();
    for (index, pixel) in image.iter().enumerate() {
        let place = [((index % width) as f32 + 0.5) / width as f32, ((index / width) as f32 + 0.5) / height as f32];
        assert_eq!(*pixel, trace(&scene, place), "at {place:?}");
    }
    for channel in [0, 1] {
        assert!(image.iter().any(|pixel| pixel[channel] > 0.0 && pixel[2] == 0.0), "both matte shapes are in view");
    }
}
