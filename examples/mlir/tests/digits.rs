//! The exported model must read its displays.

use std::process::Command;

#[test]
fn the_model_reads_its_displays() {
    let output = Command::new(env!("CARGO_BIN_EXE_digits")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let digits: Vec<u8> = output.stdout.split(|byte| *byte == b'\n').flat_map(<[u8]>::first).copied().collect();
    assert_eq!(digits, b"3145");
}
