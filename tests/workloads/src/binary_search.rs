//! The place in a sorted table at which each key would go, with a thread for each key.

use choir_rt::prelude::*;

#[kernel]
pub fn binary_search(table: &[u32], keys: &[u32], places: Out<u32>) {
    for (i, place) in places {
        let key = keys[i];
        let (mut low, mut high) = (0, table.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if table[middle] < key {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        *place = low as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_places() -> choir_rt::Result<()> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut table: Vec<u32> = (0..777).map(|_| rng.u32(10..990)).collect();
        table.sort_unstable();
        let keys: Vec<u32> = (0..1001).collect();
        let on_host = |key: &u32| table.partition_point(|entry| entry < key) as u32;

        let dev = Device::best()?;
        let mut places = dev.zeros(keys.len())?;
        include_kernel!(binary_search).launch(&dev, &dev.upload(&table)?, &dev.upload(&keys)?, &mut places)?;
        assert!(places.to_vec()?.into_iter().eq(keys.iter().map(on_host)));
        Ok(())
    }
}
