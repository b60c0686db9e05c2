struct Strip;

impl shapes::Shape for Strip {
    fn area(side: u32) -> u32 {
        10 * side
    }
}

fn main() -> Result<(), choir_rt::Error> {
    println!("{:?} {:?}", shapes::squares()?, shapes::areas_of::<Strip>()?);
    Ok(())
}
