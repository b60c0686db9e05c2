fn main() {
    let gpus = ["sm_75", "sm_80", "sm_90", "sm_120", "gfx90a", "gfx942", "gfx950", "gfx10-3", "gfx11", "gfx12"];
    choir_build::Build::new().target("cpu").targets(gpus).compile();
}
