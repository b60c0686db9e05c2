fn main() {
    let baseline = std::env::var("CARGO_CFG_TARGET_ARCH").unwrap().replace('_', "-");
    choir_build::Build::new().target(baseline).check(true).compile();
}
