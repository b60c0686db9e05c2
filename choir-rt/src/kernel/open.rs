//! Generic kernels with no list of instances: what a launch tells the device pass, and asks of the program.

use super::frame::Frame;
use crate::host::Image;
use choir_abi::Description;

/// `#[kernel]` implements it for all instances at once.
pub trait Open {
    const INSTANCE: OpenInstance;

    fn enter(frame: Frame);
}

/// `choir-compiler/src/rust/instances.rs` reads the fields in this order.
#[repr(C)]
pub struct OpenInstance {
    /// `path#line#version`.
    pub kernel: &'static str,
    pub type_name: fn() -> &'static str,
    pub words: &'static [u64],
    #[cfg(choir_device)]
    pub about: &'static str,
    #[cfg(choir_device)]
    pub params: &'static [Description],
    #[cfg(choir_device)]
    pub entry: extern "C" fn(*const *const u8, u32, usize),
}

impl OpenInstance {
    #[cfg_attr(not(choir_device), expect(unused_variables))]
    pub const fn of<K: Open>(
        kernel: &'static str,
        words: &'static [u64],
        about: &'static str,
        params: &'static [Description],
    ) -> Self {
        Self {
            kernel,
            type_name: core::any::type_name::<K>,
            words,
            #[cfg(choir_device)]
            about,
            #[cfg(choir_device)]
            params,
            #[cfg(choir_device)]
            entry: entry::<K>,
        }
    }
}

#[cfg(choir_device)]
extern "C" fn entry<K: Open>(arguments: *const *const u8, partition: u32, chunk: usize) {
    K::enter(Frame::new(arguments, partition, chunk));
}

/// The compiler finds instances by this name, which is `choir_abi::instances::DESCRIBER`.
#[cfg_attr(choir_device, inline(never))]
#[cfg_attr(not(choir_device), inline)]
fn describe_choir_instance<K: Open>() -> &'static OpenInstance {
    const { &K::INSTANCE }
}

#[inline]
pub fn open_image<K: Open>() -> &'static Image {
    let instance = describe_choir_instance::<K>();
    crate::host::instances::image(instance.kernel, instance.type_name, instance.words, (&raw const *instance).addr())
}

#[doc(hidden)]
#[macro_export]
macro_rules! __open_kernel {
    (
        [$($parameters:tt)*] $kernel:ty, [$($bounds:tt)*] $name:literal $about:literal $is_unlisted:literal
        $(, $listed:ty)*
    ) => {
        impl $($parameters)* $crate::__private::Open for $kernel $($bounds)* {
            const INSTANCE: $crate::__private::OpenInstance = $crate::__private::OpenInstance::of::<Self>(
                ::core::concat!(
                    ::core::module_path!(), "::", $name, "#", ::core::line!(), "#", ::core::env!("CARGO_PKG_VERSION")
                ),
                &Self::__CHOIR_WORDS,
                $about,
                Self::__CHOIR_PARAMS,
            );

            fn enter(frame: $crate::__private::Frame) {
                Self::__choir_enter(frame);
            }
        }

        impl $($parameters)* $crate::__private::Compiled for $kernel $($bounds)* {
            const __IS_UNLISTED: bool = $is_unlisted;

            #[inline]
            fn __image() -> &'static $crate::__private::Image {
                $crate::__private::open_image::<Self>()
            }

            fn __handle() -> Self {
                Self { config: $crate::__private::Config::NEW, types: ::core::marker::PhantomData }
            }
        }

        // The device pass compiles functions that nothing calls.
        const _: () = {
            fn _listed() {
                $($crate::__private::open_image::<$listed>();)*
            }
        };
    };
}
