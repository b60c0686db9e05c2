fn main() {
    choir_build::Build::new().target("cpu").check(true).compile();
}
