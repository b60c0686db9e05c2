fn main() {
    choir_build::Build::new().host_features(["wgmma"]).compile();
}
