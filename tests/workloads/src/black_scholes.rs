//! The prices of European calls and puts, by the formula of Black and Scholes.

use choir_rt::prelude::*;

/// The normal distribution's share below `d`, as a polynomial that is good to seven places.
#[inline]
fn normal_below(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let polynomial = k * (0.31938154 + k * (-0.35656378 + k * (1.7814779 + k * (-1.821256 + k * 1.3302745))));
    let tail = 0.3989423 * (-0.5 * d * d).exp() * polynomial;
    if d > 0.0 { 1.0 - tail } else { tail }
}

/// The call's and the put's.
#[inline]
pub fn prices(spot: f32, strike: f32, years: f32, rate: f32, volatility: f32) -> (f32, f32) {
    let spread = volatility * years.sqrt();
    let d1 = ((spot / strike).ln() + (rate + 0.5 * volatility * volatility) * years) / spread;
    let (n1, n2) = (normal_below(d1), normal_below(d1 - spread));
    let discounted = strike * (-rate * years).exp();
    (spot * n1 - discounted * n2, discounted * (1.0 - n2) - spot * (1.0 - n1))
}

#[kernel]
pub fn black_scholes(
    rate: f32,
    volatility: f32,
    spots: &[f32],
    strikes: &[f32],
    years: &[f32],
    calls: Out<f32>,
    puts: Out<f32>,
) {
    for (i, (call, put)) in calls.zip(puts) {
        (*call, *put) = prices(spots[i], strikes[i], years[i], rate, volatility);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_prices() -> choir_rt::Result<()> {
        const OPTIONS: usize = 1001;
        let between = |low: f32, high: f32, seed| -> Vec<f32> {
            crate::floats(OPTIONS, seed).into_iter().map(|it| low + (high - low) * it).collect()
        };
        let (spots, strikes, years) = (between(5.0, 30.0, 1), between(1.0, 50.0, 2), between(0.25, 10.0, 3));

        let dev = Device::best()?;
        let (mut calls, mut puts) = (dev.zeros(OPTIONS)?, dev.zeros(OPTIONS)?);
        let on_device = (dev.upload(&spots)?, dev.upload(&strikes)?, dev.upload(&years)?);
        include_kernel!(black_scholes).launch(
            &dev,
            0.02,
            0.3,
            &on_device.0,
            &on_device.1,
            &on_device.2,
            &mut calls,
            &mut puts,
        )?;
        for (i, (call, put)) in calls.to_vec()?.into_iter().zip(puts.to_vec()?).enumerate() {
            let expected = prices(spots[i], strikes[i], years[i], 0.02, 0.3);
            assert!((call - expected.0).abs() < 1e-4 && (put - expected.1).abs() < 1e-4, "option {i}");
        }
        Ok(())
    }
}
