//! Builds what the compiler embeds.

mod dialects;
mod support;
mod support_bitcode;

fn main() {
    dialects::build();
    support::build();
}
