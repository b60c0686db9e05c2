//! What the functions with several kernels do when the driver cannot load the fastest.

use crate::device;
use choir_kernels::matmul;
use choir_rt::{Backend, ErrorKind};
use std::env;
use std::process::Command;

const FAIL: &str = "CHOIR_EMULATOR_FAIL";

#[test]
fn a_failed_load_is_an_error() {
    let dev = device();
    if dev.backend() != Backend::Cuda || env::var_os("CHOIR_EMULATOR").is_none() {
        return choir_skip::skip("this needs tests/emulator/run");
    }
    // A failure is for the whole process, so the test runs again in one of its own.
    if env::var_os(FAIL).is_none() {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", "loading::a_failed_load_is_an_error"]).env(FAIL, "cuModuleLoadDataEx:1:218");
        let output = again.output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let square = dev.upload(&[1.0f32; 72 * 72]).unwrap();
    let mut product = dev.upload(&[0.0f32; 72 * 72]).unwrap();
    let factor = || square.shaped(72, 72).unwrap();
    let error = matmul(&dev, factor(), factor(), product.shaped_mut(72, 72).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Driver);
    assert!(error.to_string().contains("single_product"), "{error}");
}
