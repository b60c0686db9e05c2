fn main() {
    choir_build::compile();
}
