pub const IS_WIDE: bool = cfg!(feature = "wide");
