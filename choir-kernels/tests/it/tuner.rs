//! The tuner, and its file.

use crate::device;
use crate::product_cases::{Case, Prepared};
use choir_kernels::Tuner;
use choir_rt::{Device, ErrorKind};
use std::fs;
use std::path::Path;

/// It adds to `c`, so a trial that wrote there would show.
fn product(dev: &Device, m: usize) -> Prepared {
    Case { gap: 1, ..Case::plain([m, 3, 2]) }.ending(1).on(dev)
}

fn choices(path: &Path) -> usize {
    fs::read_to_string(path).map_or(0, |text| text.matches("\tmatmul\t").count())
}

#[test]
fn a_choice_is_made_once_for_each_class_and_kept() {
    let (dev, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("new/choices");
    let [first, second] = [(); 2].map(|()| Tuner::open(&path).unwrap());
    first.during(|| [3, 4].map(|m| product(&dev, m).run_and_check(&dev)));
    assert_eq!(choices(&path), 1);
    second.during(|| product(&dev, 1).run_and_check(&dev));
    assert_eq!(choices(&path), 2, "one tuner dropped the other's choice");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);

    let later = Tuner::open(&path).unwrap();
    fs::remove_file(&path).unwrap();
    later.during(|| [1, 3].map(|m| product(&dev, m).run_and_check(&dev)));
    product(&dev, 9).run_and_check(&dev);
    assert!(!path.exists(), "it timed again, or was left on");
}

#[test]
fn a_damaged_file_is_replaced() {
    let (dev, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("choices");
    fs::write(&path, b"choices of \xff\xfe\0\tmatmul\t\n").unwrap();
    Tuner::open(&path).unwrap().during(|| product(&dev, 2).run_and_check(&dev));
    assert_eq!(choices(&path), 1);
}

#[test]
fn nothing_is_timed_while_a_graph_is_recorded() {
    let (dev, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("choices");
    let mut prepared = product(&dev, 2);
    let (product, c) = prepared.arguments();
    let graph = Tuner::open(&path).unwrap().during(|| dev.record(|_| product.run(&dev, c))).unwrap();
    assert!(!path.exists());
    graph.replay(&dev).unwrap();
    prepared.check("a graph");
}

#[test]
fn a_path_that_cannot_be_a_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = Tuner::open(folder.path()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_eq!(
        error.to_string(),
        format!("the tuner cannot write {}: it is not a plain file", folder.path().display())
    );
}
