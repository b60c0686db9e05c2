fn main() {
    println!("{}", environment::VERDICT.lines().find(|line| line.starts_with("error")).unwrap());
}
