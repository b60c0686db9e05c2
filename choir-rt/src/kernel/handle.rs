//! What `#[kernel]` expands to: a handle's methods, and the tie between an instance and its code.

use crate::host::Image;
use choir_abi::instances::CompiledInstance;

/// A kernel's handle. Generic host code asks for `where reduce<T>: Kernel` if that kernel lists its instances.
pub trait Kernel: Compiled + Copy + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<K: Compiled + Copy + Send + Sync + 'static> Kernel for K {}

/// `#[kernel]` implements it for each listed instance, or for all if there is no list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a compiled kernel",
    label = "no such instance",
    note = "add these generic arguments to the kernel's `instances(..)`, or remove that list so that the launches decide"
)]
pub trait Compiled: Sized {
    /// Whether only the packages that launch it compile it.
    const __IS_UNLISTED: bool = false;

    fn __image() -> &'static Image;

    /// For a handle that is a type parameter. Any other has a `const fn` of this name.
    fn __handle() -> Self;
}

/// The default of a handle's type parameters that only a launch can name.
pub enum Inferred {}

/// What `include_kernel!` expands to.
pub const fn handle<K: Compiled>(handle: K) -> K {
    handle
}

/// The same, in a package with no build script.
pub const fn compiled_handle<K: Compiled>(handle: K) -> K {
    const {
        assert!(
            !K::__IS_UNLISTED,
            "nothing compiles this instance; add `choir-build` to `[build-dependencies]`, and a `build.rs` with \
             `fn main() {{ choir_build::compile(); }}`"
        );
    }
    handle
}

macro_rules! same {
    ($a:expr, $b:expr) => {{
        let (a, b, mut at) = ($a, $b, 0);
        while at < a.len() && at < b.len() && a[at] == b[at] {
            at += 1;
        }
        at == a.len() && at == b.len()
    }};
}

/// Finds an instance at compile time, and checks that the device pass saw the same signature as the host.
pub const fn find_image(mut entries: &[CompiledInstance], key: &str, words: &[u64]) -> Image {
    while let [entry, rest @ ..] = entries {
        if same!(entry.key.as_bytes(), key.as_bytes()) {
            assert!(entry.error.is_empty(), "{}", entry.error);
            // Prebuilt files of version 1 lack the last word.
            let without_identity = words.split_at(words.len() - 1).0;
            assert!(
                same!(entry.words, words) || same!(entry.words, without_identity),
                "this kernel's parameters have other types, or are laid out differently on the device; their types \
                 must not depend on `cfg(choir_device)`, `cfg(test)` or `cfg(debug_assertions)`"
            );
            return Image::new(entry.bundle, entry.cpu).with_tables(entry.tables);
        }
        entries = rest;
    }
    panic!(
        "this kernel was not compiled: the device pass does not see documentation, nor what is under \
         `cfg(not(choir_device))` or `cfg(debug_assertions)`; move it out of there"
    )
}

/// A fixed block size as the first of `choir_abi::words`.
pub const fn block_words(sizes: &[usize]) -> [u64; 3] {
    let [x, y, z] = match *sizes {
        [] => return [0; 3],
        [x] => [x, 1, 1],
        [x, y] => [x, y, 1],
        [x, y, z, ..] => [x, y, z],
    };
    let threads = x.saturating_mul(y).saturating_mul(z);
    assert!(threads >= 1 && threads <= 1024 && z <= 64, "a block has 1 to 1024 threads, and at most 64 in z");
    [x as u64, y as u64, z as u64]
}

#[doc(hidden)]
#[macro_export]
macro_rules! __handle_methods {
    ($name:ident [$($parameters:tt)*] [$($arguments:tt)*]) => {
        #[allow(dead_code)]
        impl<$($parameters)*> $name $($arguments)* {
            /// Sets the number of blocks: a `usize`, a pair or a triple.
            #[must_use]
            pub fn grid(self, blocks: impl $crate::Extent) -> Self {
                Self { config: self.config.grid(blocks), ..self }
            }

            /// Sets the threads in a block: a `usize`, a pair or a triple.
            #[must_use]
            pub fn block(self, threads: impl $crate::Extent) -> Self {
                Self { config: self.config.block(threads), ..self }
            }

            /// The resources that the kernel takes on `device`.
            pub fn info(self, device: &$crate::Device) -> $crate::Result<$crate::KernelInfo>
            where
                Self: $crate::__private::Compiled,
            {
                $crate::__private::info(<Self as $crate::__private::Compiled>::__image(), device)
            }

            /// The targets whose code is embedded in this program.
            pub fn targets(self) -> ::std::vec::Vec<::std::string::String>
            where
                Self: $crate::__private::Compiled,
            {
                $crate::__private::targets(<Self as $crate::__private::Compiled>::__image())
            }
        }

        #[allow(clippy::expl_impl_clone_on_copy)]
        impl<$($parameters)*> ::core::clone::Clone for $name $($arguments)* {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameters)*> ::core::marker::Copy for $name $($arguments)* {}

        impl<$($parameters)*> ::core::fmt::Debug for $name $($arguments)* {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.debug_tuple(::core::stringify!($name)).field(&self.config).finish()
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __impl_kernel {
    ($kernel:ty, $image:expr) => {
        impl $crate::__private::Compiled for $kernel {
            fn __image() -> &'static $crate::__private::Image {
                $image
            }

            fn __handle() -> Self {
                Self { config: $crate::__private::Config::NEW, types: ::core::marker::PhantomData }
            }
        }
    };
}

/// Declares a library's CPU entries and tables. As part of a macro, the block is allowed under `forbid(unsafe_code)`.
#[doc(hidden)]
#[macro_export]
macro_rules! __linked_symbols {
    ($library:literal [$($symbol:ident)*] [$($table:ident $size:literal)*]) => {
        // SAFETY: the compiler gives every entry the signature of `CpuEntry`, and every table that many constant bytes.
        #[link(name = $library, kind = "static")]
        unsafe extern "C" {
            $(fn $symbol(_: *const u8, _: *const $crate::__private::CpuDims, _: u64, _: u64, _: *mut u8);)*
            $(safe static $table: [u8; $size];)*
        }
    };
}

/// The name by which the host finds what the device pass exported. The line tells apart kernels in function bodies.
#[doc(hidden)]
#[macro_export]
macro_rules! __key {
    ($prefix:literal, $name:literal, $index:literal) => {
        ::core::concat!($prefix, ::core::module_path!(), "::", $name, "#", ::core::line!(), "#", $index)
    };
}

#[cfg(choir_device)]
#[doc(hidden)]
#[macro_export]
macro_rules! __instance {
    ($kernel:ty, $name:literal, $index:literal, $words:literal, $length:literal, $about:literal, $($source:tt)*) => {
        $crate::__impl_kernel!($kernel, ::core::unreachable!());
        const _: () = {
            #[unsafe(export_name = $crate::__key!("choir.entry:", $name, $index))]
            extern "C" fn entry(arguments: *const *const u8, partition: u32, chunk: usize) {
                <$kernel>::__choir_enter($crate::__private::Frame::new(arguments, partition, chunk));
            }

            #[unsafe(export_name = $crate::__key!("choir.words:", $name, $index))]
            static WORDS: [u64; $words] = <$kernel>::__CHOIR_WORDS;

            #[unsafe(export_name = $crate::__key!("choir.params:", $name, $index))]
            static PARAMS: &[$crate::__private::Description] = <$kernel>::__CHOIR_PARAMS;

            #[unsafe(export_name = $crate::__key!("choir.about:", $name, $index))]
            static ABOUT: [u8; $length] = *$about;
        };
    };
}

#[cfg(not(choir_device))]
#[doc(hidden)]
#[macro_export]
macro_rules! __instance {
    ($kernel:ty, $name:literal, $index:literal, $w:literal, $l:literal, $a:literal, entries $path:literal) => {
        $crate::__register_targets!();
        $crate::__impl_kernel!($kernel, {
            #[allow(unused_imports)]
            use $crate::__private::CompiledInstance;
            static IMAGE: $crate::__private::Image = $crate::__private::find_image(
                ::core::include!($path),
                $crate::__key!("", $name, $index),
                &<$kernel>::__CHOIR_WORDS,
            );
            &IMAGE
        });
    };
    ($kernel:ty, $name:literal, $index:literal, $w:literal, $l:literal, $a:literal, skipped) => {
        $crate::__impl_kernel!($kernel, {
            static IMAGE: $crate::__private::Image = $crate::__private::Image::new(&[], &[]);
            const _: &[u64] = &<$kernel>::__CHOIR_WORDS;
            &IMAGE
        });
    };
    ($kernel:ty, $name:literal, $index:literal, $w:literal, $l:literal, $a:literal, never $reason:literal) => {
        $crate::__impl_kernel!($kernel, ::core::unreachable!());
        $crate::__never!($reason);
    };
}

/// An error that comes only when code is generated, so that rustc's own errors come first and alone.
#[doc(hidden)]
#[macro_export]
macro_rules! __never {
    ($reason:literal) => {
        const _: () = {
            fn refuse<T>() {
                const { ::core::panic!("{}", $reason) }
            }
            #[used]
            static REFUSE: fn() = refuse::<()>;
        };
    };
}

/// Exports a `choir_abi::instances::MacroCall`.
#[cfg(choir_device)]
#[doc(hidden)]
#[macro_export]
macro_rules! __macro_call {
    ($start:literal) => {
        const _: () = {
            #[unsafe(export_name = ::core::concat!($start, ":", ::core::line!(), ":", ::core::column!()))]
            static CALL: u8 = 0;
        };
    };
}

#[cfg(not(choir_device))]
#[doc(hidden)]
#[macro_export]
macro_rules! __macro_call {
    ($start:literal) => {};
}
