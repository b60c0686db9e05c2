//! Other crates' types that are `DeviceCopy` as they stand, each behind its feature.
//!
//! Another package may turn a feature on for the host alone. So as a `#[device_copy(pod)]` field, such a type must describe
//! itself as it does with no `DeviceCopy`: none has an `IDENTITY`.

#![allow(unused_imports, unused_macros, reason = "each is for some feature")]

use super::DeviceCopy;
use super::device_copy::{layout_of, mix_layout};
use super::roles::Roles;

#[cfg(feature = "num-complex")]
// SAFETY: it holds only two `T`s.
unsafe impl<T: DeviceCopy> DeviceCopy for num_complex::Complex<T> {
    const LAYOUT: u64 = mix_layout(layout_of::<Self>(), T::LAYOUT);
    const ROLES: Roles = T::ROLES.repeated::<T>(2);
}

macro_rules! glam_types {
    ($glam:ident) => {
        glam_types!($glam:
            Vec2 Vec3 Vec3A Vec4 Quat Mat2 Mat3 Mat3A Mat4 Affine2 Affine3A
            DVec2 DVec3 DVec4 DQuat DMat2 DMat3 DMat4 DAffine2 DAffine3
            I8Vec2 I8Vec3 I8Vec4 U8Vec2 U8Vec3 U8Vec4 I16Vec2 I16Vec3 I16Vec4 U16Vec2 U16Vec3 U16Vec4
            IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 I64Vec2 I64Vec3 I64Vec4 U64Vec2 U64Vec3 U64Vec4
            BVec2 BVec3 BVec4 BVec3A BVec4A
        );
    };
    ($glam:ident: $($name:ident)*) => {$(
        // SAFETY: it holds only numbers.
        unsafe impl DeviceCopy for $glam::$name {}
    )*};
}

#[cfg(feature = "glam")]
glam_types!(glam);
#[cfg(feature = "glam-033")]
glam_types!(glam_033);
#[cfg(feature = "glam-032")]
glam_types!(glam_032);
#[cfg(feature = "glam-031")]
glam_types!(glam_031);
#[cfg(feature = "glam-030")]
glam_types!(glam_030);
