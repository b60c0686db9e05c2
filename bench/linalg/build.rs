fn main() {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    choir_build::Build::new().targets(["cpu", "sm_75", "sm_90", "gfx942"]).keep_mlir(out.join("stages")).compile();
}
