fn main() {
    let generated = std::env::var("OUT_DIR").unwrap() + "/generated.rs";
    std::fs::write(generated, "const GENERATED: u32 = 40;").unwrap();
    println!("cargo::rustc-check-cfg=cfg(from_script)");
    println!("cargo::rustc-cfg=from_script");
    choir_build::compile();
}
