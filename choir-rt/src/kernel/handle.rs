//! What `#[kernel]` expands to: a handle's methods, and the tie between an instance and its code.

use crate::host::Image;
use choir_abi::CpuEntry;

/// A kernel that was compiled. `#[kernel]` implements it for each listed instance, so generic host code can ask for
/// `where reduce<T>: Kernel`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a compiled kernel",
    label = "no such instance",
    note = "list these generic arguments on the kernel, as in `#[kernel(instances(<f32>, <u32>))]`"
)]
pub trait Kernel: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    fn __image() -> &'static Image;

    #[doc(hidden)]
    const __HANDLE: Self;
}

/// What `include_kernel!` expands to.
pub const fn handle<K: Kernel>() -> K {
    K::__HANDLE
}

/// One instance, as the build script lists it.
pub struct CompiledInstance {
    pub key: &'static str,
    /// Why it did not compile, or nothing.
    pub error: &'static str,
    pub words: &'static [u64],
    pub bundle: &'static [u8],
    pub cpu: &'static [CpuEntry],
    pub tables: &'static [&'static [u8]],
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
        "this kernel was not compiled: the build script does not see kernels under `cfg(test)` or in documentation; \
         move it to the library, a binary, an example or an integration test"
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
                Self: $crate::Kernel,
            {
                $crate::__private::info(<Self as $crate::Kernel>::__image(), device)
            }

            /// The targets whose code is embedded in this program.
            pub fn targets(self) -> ::std::vec::Vec<::std::string::String>
            where
                Self: $crate::Kernel,
            {
                $crate::__private::targets(<Self as $crate::Kernel>::__image())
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
        impl $crate::Kernel for $kernel {
            fn __image() -> &'static $crate::__private::Image {
                $image
            }

            const __HANDLE: Self = Self { config: $crate::__private::Config::NEW, types: ::core::marker::PhantomData };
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
    // The error comes only when code is generated, so that rustc's own errors come first and alone.
    ($kernel:ty, $name:literal, $index:literal, $w:literal, $l:literal, $a:literal, never $reason:literal) => {
        $crate::__impl_kernel!($kernel, {
            fn refuse<K>() -> &'static $crate::__private::Image {
                const { ::core::panic!("{}", $reason) }
            }
            #[used]
            static REFUSE: fn() -> &'static $crate::__private::Image = refuse::<$kernel>;
            REFUSE()
        });
    };
}
