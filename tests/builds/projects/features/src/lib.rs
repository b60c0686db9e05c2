use choir_rt::prelude::*;

#[kernel]
fn report(features: Out<bool>) {
    for (i, feature) in features {
        *feature = dep::FEATURES[i];
    }
}

/// The features, on which the host and the device must agree.
pub fn features() -> Vec<bool> {
    let dev = Device::best().unwrap();
    let mut features = dev.filled(3, false).unwrap();
    include_kernel!(report).launch(&dev, &mut features).unwrap();
    assert_eq!(features.to_vec().unwrap(), dep::FEATURES);
    dep::FEATURES.into()
}
