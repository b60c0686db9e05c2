//! A GPU's fast entry has no checks, and 32-bit indices. Ordinary launches must take it, and get what the CPU gives,
//! which proves nothing at the launch. Others must not take it.

pub mod everyday;
pub mod kernels;
#[cfg(test)]
mod ordinary;
mod refused;

/// What the runtime says of the launches that keep their checks, when the tests of this name run.
#[cfg(test)]
fn explanations(tests: &str) -> String {
    let mut run = std::process::Command::new(std::env::current_exe().unwrap());
    let output = run.args([tests, "--nocapture"]).env("CHOIR_EXPLAIN", "1").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{errors}");
    errors.lines().filter(|line| line.starts_with("choir: ")).collect()
}
