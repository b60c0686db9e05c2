//! Builds what the compiler embeds.

mod dialects;
mod support;
mod support_bitcode;

fn main() {
    dialects::build();
    support::build();
    println!("cargo::rustc-env=CHOIR_LLVM_LIBRARIES={}", dialects::llvm_directory("--libdir").display());
}
