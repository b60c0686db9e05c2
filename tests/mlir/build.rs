fn main() {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    let fold = |text: &str| match text.contains("arith.constant 12345") || !text.contains("@marked") {
        true => Ok(text.replace("arith.constant 12345", "arith.constant 7")),
        false => Err("the pipeline did not run first"),
    };
    let mut build = choir_build::Build::new();
    build.targets(["cpu", "sm_75", "gfx942"]).keep_mlir(out.join("stages"));
    build.mlir_pipeline("canonicalize").mlir_pass("fold", fold).compile();
}
