/// A `main` that launches its own crate's kernel `fill`, and prints what it wrote.
#[macro_export]
macro_rules! program {
    ($value:expr) => {
        fn main() -> choir_rt::Result<()> {
            let dev = choir_rt::Device::best()?;
            let mut numbers = dev.zeros(1)?;
            choir_rt::include_kernel!(fill).launch(&dev, &mut numbers)?;
            assert_eq!(numbers.to_vec()?, [$value]);
            println!("{}", $value);
            Ok(())
        }
    };
}
