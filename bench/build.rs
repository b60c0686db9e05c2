fn main() {
    choir_build::Build::new().targets(["cpu", "sm_75", "sm_90", "gfx942", "gfx11"]).compile();
}
