fn main() {
    let baseline = std::env::var("CARGO_CFG_TARGET_ARCH").unwrap().replace('_', "-");
    choir_build::Build::new()
        .targets([&*baseline, "sm_80"])
        .check(true)
        .check_warp64(true)
        .check_strictly(true)
        .compile();
}
