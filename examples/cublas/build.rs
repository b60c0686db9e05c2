fn main() {
    if cfg!(feature = "cudarc") {
        choir_build::compile();
    }
}
