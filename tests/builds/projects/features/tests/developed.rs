use choir_rt::prelude::*;

#[kernel]
fn report(features: Out<[bool; 3]>) {
    features.into_iter().for_each(|(_, features)| *features = dep::FEATURES);
}

#[test]
fn a_dev_dependencys_feature_reaches_all_kernels() {
    assert!(featured::features()[0]);
    let dev = Device::best().unwrap();
    let mut features = dev.filled(1, [false; 3]).unwrap();
    include_kernel!(report).launch(&dev, &mut features).unwrap();
    assert_eq!(features.to_vec().unwrap(), [dep::FEATURES]);
}
