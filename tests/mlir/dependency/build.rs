fn main() {
    choir_build::Build::new().targets(["cpu", "sm_75", "gfx942"]).compile();
}
