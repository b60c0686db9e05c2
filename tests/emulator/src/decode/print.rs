//! `vprintf` and `__assertfail`.

use crate::failure::{Result, refusal, violation};
use crate::machine::Spaces;
use crate::machine::spaces::read;
use crate::ptx::Space;
use std::ffi::CString;

/// Gets the thread's local memory and the arguments.
pub type SystemCall = fn(&mut Spaces, &mut [u8], &[u64]) -> Result<u64>;

const MAX_ARGUMENTS: u64 = 32;

fn string(spaces: &mut Spaces, local: &mut [u8], address: u64) -> Result<CString> {
    if address == 0 {
        return Ok(c"(null)".into());
    }
    let mut bytes = Vec::new();
    loop {
        match spaces.access(local, Space::Generic, address + bytes.len() as u64, 1, false)?[0] {
            0 => return Ok(CString::new(bytes).expect("it stops at the first NUL")),
            byte => bytes.push(byte),
        }
    }
}

pub fn assert_fail(spaces: &mut Spaces, local: &mut [u8], arguments: &[u64]) -> Result<u64> {
    let (message, file) = (string(spaces, local, arguments[0])?, string(spaces, local, arguments[1])?);
    let (message, file, line) = (message.to_string_lossy(), file.to_string_lossy(), arguments[2]);
    Err(refusal!(ASSERT, "{file}:{line}: Assertion `{message}` failed"))
}

/// The host's C library formats each conversion, as it does for the real driver.
macro_rules! formatted {
    ($specification:expr, $value:expr) => {
        // SAFETY: the specification holds one conversion, whose type is the value's, and the length is the buffer's.
        unsafe {
            let len = libc::snprintf(std::ptr::null_mut(), 0, $specification.as_ptr(), $value).max(0) as usize;
            let mut text = vec![0u8; len + 1];
            libc::snprintf(text.as_mut_ptr().cast(), text.len(), $specification.as_ptr(), $value);
            text.truncate(len);
            text
        }
    };
}

pub fn vprintf(spaces: &mut Spaces, local: &mut [u8], arguments: &[u64]) -> Result<u64> {
    let format = string(spaces, local, arguments[0])?;
    let (mut rest, mut offset, mut count) = (format.to_bytes(), 0u64, 0);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        spaces.printed.extend(&rest[..start]);
        rest = &rest[start + 1..];
        let flags = rest.iter().take_while(|byte| b"#0- +.123456789".contains(byte)).count();
        let longs = rest[flags..].iter().take(2).take_while(|byte| b"lh".contains(byte)).count();
        let is_long = rest[flags..][..longs].contains(&b'l');
        let conversion = rest.get(flags + longs).copied().unwrap_or(0);
        let size = match conversion {
            b'%' => 0,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_long => 8,
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' => 4,
            b'p' | b's' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => 8,
            _ => return Err(violation!(ILLEGAL_INSTRUCTION, "a device cannot print the format {format:?}")),
        };
        let kept = if b"diouxX".contains(&conversion) { flags + longs } else { flags };
        let specification = CString::new([b"%", &rest[..kept], &[conversion]].concat()).expect("part of a C string");
        rest = &rest[flags + longs + 1..];
        if size == 0 {
            spaces.printed.push(b'%');
            continue;
        }
        (offset, count) = (offset.next_multiple_of(size) + size, count + 1);
        if count > MAX_ARGUMENTS {
            return Err(violation!(ILLEGAL_INSTRUCTION, "printf takes at most {MAX_ARGUMENTS} arguments"));
        }
        let value = read(spaces.access(local, Space::Generic, arguments[1] + offset - size, size as usize, false)?);
        let text = match conversion {
            b's' => {
                let text = string(spaces, local, value)?;
                formatted!(specification, text.as_ptr())
            }
            _ if b"eEfFgGaA".contains(&conversion) => formatted!(specification, f64::from_bits(value)),
            _ if size == 8 => formatted!(specification, value),
            _ => formatted!(specification, value as u32),
        };
        spaces.printed.extend(text);
    }
    spaces.printed.extend(rest);
    Ok(count)
}
