fn main() {
    println!("{:?}", featured::features());
}
