//! The values that can cross between host and device.

use super::roles::Roles;
use core::marker::PhantomData;
use core::mem::offset_of;

/// A type whose bytes mean the same on the host and on a device.
///
/// It covers numbers, `bool`, `char`, `half`'s types, arrays, tuples and `Option`. Derive it for structs and enums.
/// A field of a foreign [`bytemuck::Pod`] type takes `#[device_copy(pod)]`, and [`Plain`](crate::Plain) wraps such a type
/// anywhere else. The features `num-complex` and `glam` add those crates' types.
///
/// ```
/// use choir_rt::DeviceCopy;
///
/// #[derive(Clone, Copy, DeviceCopy)]
/// enum Shape {
///     Circle { radius: f32 },
///     Box([f32; 2]),
/// }
/// ```
///
/// # Safety
/// The type holds no reference, pointer or other address, and nothing else that is valid in one process only.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a device",
    label = "not `DeviceCopy`",
    note = "a struct or an enum needs `#[derive(Clone, Copy, DeviceCopy)]`, and a foreign `Pod` field `#[device_copy(pod)]`",
    note = "pass a collection in a buffer: `&[T]` to read it, `Out<T>` or `Scatter<T>` to write it; a struct of buffers needs `#[derive(KernelArgs)]`",
    note = "wrap another crate's `Pod` type in `choir_rt::Plain`; choir-rt's features `num-complex` and `glam` add those crates' types"
)]
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {
    /// A hash of the layout. The host's and the device pass's must agree.
    #[doc(hidden)]
    const LAYOUT: u64 = layout_of::<Self>();

    /// A hash of what the bytes mean, which tells `f16` from `bf16`. It too must agree. It is not part of `LAYOUT`,
    /// whose values are in released files.
    #[doc(hidden)]
    const IDENTITY: u64 = 0;

    #[doc(hidden)]
    const ROLES: Roles = Roles::DATA;
}

/// Folds one more fact into a layout's hash.
pub const fn mix_layout(hash: u64, fact: u64) -> u64 {
    (hash.rotate_left(23) ^ fact).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The hash of a type's size and alignment.
pub const fn layout_of<T>() -> u64 {
    mix_layout(mix_layout(1, size_of::<T>() as u64), align_of::<T>() as u64)
}

/// The hash of a name, and of the identities of the types and numbers that go with it.
pub const fn identity_of(name: &str, mut parts: &[u64]) -> u64 {
    let mut hash = 1;
    let mut letters = name.as_bytes();
    while let [letter, rest @ ..] = letters {
        hash = mix_layout(hash, *letter as u64);
        letters = rest;
    }
    while let [part, rest @ ..] = parts {
        hash = mix_layout(hash, *part);
        parts = rest;
    }
    hash
}

/// The constants of a field's type. If it is a foreign `Pod` type and not `DeviceCopy`, those of [`Opaque`] show through.
pub struct Field<T>(PhantomData<T>);

impl<T: DeviceCopy> Field<T> {
    pub const IDENTITY: u64 = T::IDENTITY;
    pub const ROLES: Roles = T::ROLES;
}

pub trait Opaque {
    const IDENTITY: u64 = 0;
    const ROLES: Roles = Roles::DATA;
}

impl<T> Opaque for Field<T> {}

/// The hash of a foreign field, which must be plain bytes.
pub const fn pod_layout<T: bytemuck::Pod + Send + Sync>() -> u64 {
    layout_of::<T>()
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        // SAFETY: a scalar holds no address.
        unsafe impl DeviceCopy for $ty {
            const IDENTITY: u64 = identity_of(stringify!($ty), &[]);
        }
    )*};
}
scalars!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char, ());
scalars!(half::f16, half::bf16);

// SAFETY: it holds only `T`s.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const LAYOUT: u64 = mix_layout(T::LAYOUT, N as u64);
    const IDENTITY: u64 = identity_of("array", &[T::IDENTITY]);
    const ROLES: Roles = T::ROLES.repeated::<T>(N);
}

// SAFETY: it holds only a `T` and a tag.
unsafe impl<T: DeviceCopy> DeviceCopy for Option<T> {
    const LAYOUT: u64 = mix_layout(layout_of::<Self>(), T::LAYOUT);
    const IDENTITY: u64 = identity_of("Option", &[T::IDENTITY]);
    const ROLES: Roles = Roles::of_enum::<Self>();
}

// SAFETY: it holds nothing.
unsafe impl<T: ?Sized + Send + Sync + 'static> DeviceCopy for PhantomData<T> {}

macro_rules! tuples {
    ([$($done:ident $at:tt)*]) => {};
    ([$($done:ident $at:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        // SAFETY: it holds only its fields.
        unsafe impl<$($done: DeviceCopy,)* $next: DeviceCopy> DeviceCopy for ($($done,)* $next,) {
            const LAYOUT: u64 = {
                let hash = layout_of::<Self>();
                $(let hash = mix_layout(mix_layout(hash, $done::LAYOUT), offset_of!(Self, $at) as u64);)*
                mix_layout(mix_layout(hash, $next::LAYOUT), offset_of!(Self, $index) as u64)
            };
            const IDENTITY: u64 = identity_of("tuple", &[$($done::IDENTITY,)* $next::IDENTITY]);
            const ROLES: Roles = Roles::PADDING
                $(.with_field::<$done>(offset_of!(Self, $at), &$done::ROLES))*
                .with_field::<$next>(offset_of!(Self, $index), &$next::ROLES);
        }
        tuples!([$($done $at)* $next $index] $($rest)*);
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
