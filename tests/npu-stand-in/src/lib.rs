//! Under `LD_PRELOAD` this is all of `/dev/accel`: node 0 is another vendor's, and node 1 an NPU.
//!
//! `STAND_IN_COLUMNS` is how many columns it reports, 5 unless set. `STAND_IN_REFUSE` is the number of a request that
//! fails. At exit it prints what was not given back.

mod driver;

use driver::Driver;
use libc::{c_char, c_int, c_ulong, c_void};
use std::ffi::CStr;
use std::sync::Mutex;

static DRIVER: Mutex<Driver> = Mutex::new(Driver::NEW);

/// Each node is a file in memory, whose name says which it is.
fn node_of(file: c_int) -> Option<u8> {
    let link = std::fs::read_link(format!("/proc/self/fd/{file}")).ok()?;
    link.to_str()?.strip_prefix("/memfd:accel")?.bytes().next().map(|digit| digit - b'0')
}

fn fail(code: c_int) -> c_int {
    // SAFETY: the C library gives this thread's own variable.
    unsafe { *libc::__errno_location() = code };
    -1
}

extern "C" fn report() {
    eprintln!("stand-in: {}", DRIVER.lock().unwrap().leftovers());
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    static REPORTS: std::sync::Once = std::sync::Once::new();
    // SAFETY: the caller's promise, and the name of the file in memory is the end of the same string.
    unsafe {
        match CStr::from_ptr(path).to_bytes().strip_prefix(b"/dev/accel/") {
            Some(name @ (b"accel0" | b"accel1")) => {
                REPORTS.call_once(|| _ = libc::atexit(report));
                libc::memfd_create(name.as_ptr().cast(), libc::MFD_CLOEXEC)
            }
            Some(_) => fail(libc::ENOENT),
            None => libc::openat(libc::AT_FDCWD, path, flags, mode),
        }
    }
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let Some(node) = node_of(file) else {
        // SAFETY: the caller's promise.
        return unsafe { libc::syscall(libc::SYS_ioctl, file, request, argument) } as c_int;
    };
    if std::env::var("STAND_IN_REFUSE").is_ok_and(|number| number == (request & 0xFF).to_string()) {
        return fail(libc::ENOSPC);
    }
    // SAFETY: the request has the size of its argument, and the addresses in that are the caller's promise.
    let outcome = unsafe {
        let words = std::slice::from_raw_parts_mut(argument.cast::<u32>(), (request >> 16 & 0x3FFF) as usize / 4);
        DRIVER.lock().unwrap().request(file, node, request, words)
    };
    outcome.map_or_else(
        |why| {
            eprintln!("stand-in: request {request:#x} is wrong: {why}");
            fail(libc::EINVAL)
        },
        |()| 0,
    )
}

/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mmap(
    at: *mut c_void,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let start = unsafe { libc::syscall(libc::SYS_mmap, at, bytes, access, flags, file, offset) };
    if file >= 0 && node_of(file).is_some() {
        DRIVER.lock().unwrap().mapped(offset as u64, start as u64);
    }
    start as *mut c_void
}
