//! The cheapest ways down a grid of costs, with a launch for each row. A step goes straight down, or one to the side too.

use choir_rt::prelude::*;

#[kernel]
pub fn pathfinder(row: usize, costs: &[i32], previous: &[i32], next: Out<i32>) {
    let columns = previous.len();
    for (x, next) in next {
        let mut cheapest = previous[x];
        if x > 0 {
            cheapest = cheapest.min(previous[x - 1]);
        }
        if x + 1 < columns {
            cheapest = cheapest.min(previous[x + 1]);
        }
        *next = cheapest + costs[row * columns + x];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_totals() -> choir_rt::Result<()> {
        const ROWS: usize = 9;
        const COLUMNS: usize = 1003;
        let costs: Vec<i32> = crate::floats(ROWS * COLUMNS, 1).into_iter().map(|it| (100.0 * it) as i32).collect();
        let expected = costs.chunks(COLUMNS).fold(vec![0; COLUMNS], |totals, costs| {
            let cheapest = |x: usize| *totals[x.saturating_sub(1)..COLUMNS.min(x + 2)].iter().min().unwrap();
            (0..COLUMNS).map(|x| cheapest(x) + costs[x]).collect()
        });

        let dev = Device::best()?;
        let costs = dev.upload(&costs)?;
        let (mut previous, mut next) = (dev.zeros(COLUMNS)?, dev.zeros(COLUMNS)?);
        for row in 0..ROWS {
            include_kernel!(pathfinder).launch(&dev, row, &costs, &previous, &mut next)?;
            std::mem::swap(&mut previous, &mut next);
        }
        assert_eq!(previous.to_vec()?, expected);
        Ok(())
    }
}
