pub fn value() -> u32 {
    10
}
