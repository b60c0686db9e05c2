pub const VALUE: u32 = 30;
