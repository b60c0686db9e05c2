use std::process::Command;

fn output(program: &str) -> String {
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_request_gets_its_answer() {
    let said = output(env!("CARGO_BIN_EXE_async"));
    for (limit, number, steps) in [(10_000, 6171, 261), (100_000, 77_031, 350), (1_000_000, 837_799, 524)] {
        assert!(said.contains(&format!("up to {limit}, {number} takes the most steps: {steps}")), "{said}");
    }
}

#[test]
fn the_sums_follow_the_strides() {
    let columns = "down the columns:\n[[1, 2, 3],\n [5, 7, 9]]\n";
    let rows = "along the rows:\n[[1, 0, 3, 0, 6, 0],\n [4, 0, 9, 0, 15, 0]]\n";
    assert_eq!(output(env!("CARGO_BIN_EXE_ndarray")), [columns, rows].concat());
}
