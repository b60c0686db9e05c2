pub const SAW_A_LEAK: bool = !env!("LEAK").is_empty();
