//! The comparisons that slices' `==` and `cmp` call.

// Each has its own loop: LLVM may rewrite a call of one as a call of the other.
macro_rules! comparison {
    ($name:ident) => {
        /// # Safety
        /// Both pointers must be readable for `length` bytes.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(left: *const u8, right: *const u8, length: usize) -> i32 {
            for offset in 0..length {
                // SAFETY: the offset is below `length`.
                let (left, right) = unsafe { (*left.add(offset), *right.add(offset)) };
                if left != right {
                    return i32::from(left) - i32::from(right);
                }
            }
            0
        }
    };
}

comparison!(memcmp);
comparison!(bcmp);
