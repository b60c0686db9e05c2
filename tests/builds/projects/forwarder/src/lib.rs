//! Stands in for `choir-build`, and becomes a build script that has the real one linked already.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub fn compile() {
    if env::var_os("CHOIR_REPLAY").is_none() {
        let mut script = Command::new(env::var_os("FORWARD_TO").unwrap());
        let own = env::current_exe().unwrap();
        panic!("{}", script.arg0(&own).env("FORWARDED_FROM", &own).exec());
    }
}
