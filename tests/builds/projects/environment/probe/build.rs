fn main() {
    println!("cargo::rustc-env=LEAK={}", std::env::var("CARGO_FEATURE_OUTER").unwrap_or_default());
}
