pub const FEATURE: u32 = if cfg!(feature = "two") { 2 } else { 1 };

pub fn value() -> u32 {
    20
}
