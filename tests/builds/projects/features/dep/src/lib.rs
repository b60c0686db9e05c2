pub const FEATURES: [bool; 3] = [cfg!(feature = "precise"), inner::IS_WIDE, macros::is_loud!()];
