//! Three requests and a clock share one of tokio's threads. The clock ticks while the kernels run.

use choir_rt::prelude::*;
use std::error::Error;
use std::time::Duration;
use tokio::task::JoinSet;

/// The steps that the Collatz sequence takes from `first + i` to 1.
#[kernel]
fn collatz(first: u64, steps: Out<u32>) {
    for (i, steps) in steps {
        let mut number = first + i as u64;
        *steps = 0;
        while number > 1 {
            number = if number.is_multiple_of(2) { number / 2 } else { 3 * number + 1 };
            *steps += 1;
        }
    }
}

/// The number from 1 to `limit` with the longest sequence.
async fn longest(dev: Device, limit: usize) -> choir_rt::Result<String> {
    // A stream's work runs after the call that gives it, on the CPU too.
    let stream = dev.stream()?;
    let mut steps = stream.zeros(limit)?;
    include_kernel!(collatz).launch(&stream, 1, &mut steps)?;
    let steps = stream.download(&steps).await?;
    let (most, number) = steps.into_iter().zip(1..).max().unwrap_or_default();
    Ok(format!("up to {limit}, {number} takes the most steps: {most}"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let dev = Device::best()?;
    let mut requests: JoinSet<_> =
        [1_000_000, 100_000, 10_000].map(|limit| longest(dev.clone(), limit)).into_iter().collect();
    let mut clock = tokio::time::interval(Duration::from_millis(5));
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut ticks = 0;
    while !requests.is_empty() {
        tokio::select! {
            _ = clock.tick() => ticks += 1,
            Some(answer) = requests.join_next() => println!("tick {ticks}: {}", answer??),
        }
    }
    Ok(())
}
