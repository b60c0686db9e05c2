//! Kernels under the checker. Most have a switch, so that one is tried both with its bug and mended.

#![cfg(any(test, choir_device))]

/// Declares `found`, for the calling file's tags.
macro_rules! tagged_in {
    ($file:literal) => {
        #[cfg(test)]
        #[track_caller]
        fn found(launch: choir_rt::Result<()>, tag: &str, words: &[&str]) -> String {
            let source = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $file));
            crate::expect::finding(launch, ($file, source), tag, words)
        }
    };
}

mod blocks;
mod bounds;
mod copies;
#[cfg(test)]
mod expect;
mod fences;
#[cfg(test)]
mod mlir;
mod shared;
mod warps;
