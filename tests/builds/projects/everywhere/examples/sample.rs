#[choir_rt::kernel]
fn fill(numbers: choir_rt::Out<u32>) {
    numbers.into_iter().for_each(|(_, number)| *number = 2);
}

everywhere::program!(2);
