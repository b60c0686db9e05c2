//! What the tests share.

use choir_rt::{Backend, Device, Error, ErrorKind, Result};
use std::ffi::{CString, c_char};
use std::fmt::Debug;
use std::process::Command;

const CHILD: &str = "CHOIR_TEST_CHILD";

/// The error of `result`, which must be of this kind and hold all of `words`.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.expect_err("the call should fail");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "`{word}` is missing from: {error}");
    }
    error
}

pub fn skip(reason: &str) -> Result<()> {
    choir_skip::skip(reason);
    Ok(())
}

pub fn is_emulated() -> bool {
    std::env::var_os("CHOIR_EMULATOR").is_some()
}

/// Rounds of `slow_copy` that outlast the host's next calls. The emulator defers all work anyway.
pub fn slow_rounds(dev: &Device) -> u32 {
    if dev.backend() == Backend::Cpu || is_emulated() { 10 } else { 2_000_000 }
}

/// Whether this is the process that [`alone`] has started.
pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the calling test again in a process of its own, with `variables` set, and calls `body` there.
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Result<()> {
    alone_saying(variables, &[], body)
}

/// As [`alone`]. That process must write all of `words` to its standard error stream.
pub fn alone_saying(variables: &[(&str, &str)], words: &[&str], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_child() {
        return body();
    }
    let thread = std::thread::current();
    let test = thread.name().expect("the harness names a test's thread");
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", test, "--nocapture"]).env(CHILD, "1").envs(variables.iter().copied()).output();
    let output = output.unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains("1 passed"), "{}\n{stdout}\n{stderr}", output.status);
    assert!(words.iter().all(|word| stderr.contains(word)), "{words:?} are missing from: {stderr}");
    choir_skip::repeat_skips(&stderr);
    Ok(())
}

/// As [`alone`], if the stand-in drivers are in place. `body` gets the controls of the one for `backend`.
pub fn emulated(backend: Backend, variables: &[(&str, &str)], body: impl FnOnce(&StandIn) -> Result<()>) -> Result<()> {
    if !is_emulated() {
        return skip("this needs tests/emulator/run");
    }
    alone(variables, || body(&StandIn::open(backend)))
}

/// The controls of a stand-in driver.
pub struct StandIn {
    library: libloading::Library,
    prefix: &'static str,
}

impl StandIn {
    pub fn open(backend: Backend) -> Self {
        let hip = backend == Backend::Hip;
        let (name, prefix) = if hip { ("libamdhip64.so.6", "choir_hip") } else { ("libcuda.so.1", "choir_emulator") };
        // SAFETY: it is the library that the runtime loads.
        Self { library: unsafe { libloading::Library::new(name) }.unwrap(), prefix }
    }

    /// Live objects of a kind, or calls of a function so far.
    pub fn count(&self, what: &str) -> i64 {
        // SAFETY: this is the function's type.
        unsafe {
            let count = self.library.get::<unsafe extern "C" fn(*const c_char) -> i64>(&self.name("count")).unwrap();
            count(CString::new(what).unwrap().as_ptr())
        }
    }

    /// Makes the `nth` next call of `function` give `code`. An `nth` of 0 cancels that.
    pub fn fail(&self, function: &str, nth: u64, code: u32) {
        // SAFETY: this is the function's type.
        unsafe {
            let fail = self.library.get::<unsafe extern "C" fn(*const c_char, u64, u32)>(&self.name("fail")).unwrap();
            fail(CString::new(function).unwrap().as_ptr(), nth, code);
        }
    }

    fn name(&self, function: &str) -> Vec<u8> {
        format!("{}_{function}", self.prefix).into()
    }

    /// The objects that the driver still holds. Modules and the primary context stay for good, by design.
    pub fn held(&self) -> [(&'static str, i64); 5] {
        ["allocations", "pinned", "streams", "events", "graphs"].map(|what| (what, self.count(what)))
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.held(), self.held().map(|(what, _)| (what, 0)));
        assert_eq!(self.count("violations"), 0);
    }
}

/// What the kernel `mix` computes.
pub fn mix_on_host(k: u32, x: &[u32], y: &mut [u32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x).wrapping_add(k));
}
