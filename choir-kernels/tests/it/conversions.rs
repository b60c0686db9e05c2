//! Casts, and rows that move to and from a table.

use crate::device;
use crate::placed::{Placed, Real, assert_refused, for_floats};
use bytemuck::cast_slice;
use choir_kernels::{cast, embedding, scatter_rows};
use choir_rt::ErrorKind;
use half::{bf16, f16};

fn converted<S: Real, T: Real>(values: &[S]) -> Vec<T> {
    values.iter().map(|&value| T::round(Into::<f64>::into(value) as f32)).collect()
}

#[track_caller]
fn assert_same<T: Real>(found: &[T], expected: &[T]) {
    assert!(cast_slice::<T, u8>(found) == cast_slice::<T, u8>(expected));
}

fn check_pair<S: Real, T: Real>() {
    let dev = device();
    // Ties of both narrow types, their subnormal numbers, and what overflows them.
    let edges =
        [-0.0, 1.0 + 0.5f32.powi(8), 1.0 + 3.0 * 0.5f32.powi(11), 1e-7, 1e-39, 65520.0, f32::MAX, -f32::INFINITY];
    for (len, offset) in [(0, 0), (2048, 0), (301, 1)] {
        let values = [S::random(len, 1, 100.0).0, edges.map(S::round).into(), vec![S::round(f32::NAN)]].concat();
        let mut output = Placed::<T>::blank(&dev, offset, values.len());
        cast(&dev, Placed::new(&dev, offset, &values).view(), output.view_mut()).unwrap();
        let mut found = output.read();
        assert!(Into::<f64>::into(found.pop().unwrap()).is_nan());
        assert_same(&found, &converted(&values[..found.len()]));
    }
    for (ids, columns, offset) in [(&[][..], 4, 0), (&[1], 0, 0), (&[6], 576, 0), (&[6, 0, 3, 6, 2], 37, 1)] {
        let values = S::random(7 * columns, 2, 1.0).0;
        let row = |&id: &u32| converted::<S, T>(&values[id as usize * columns..][..columns]);
        let table = Placed::new(&dev, offset, &values);
        let mut output = Placed::<T>::blank(&dev, offset, ids.len() * columns);
        let rows = output.view_mut().shaped_mut(ids.len(), columns).unwrap();
        embedding(&dev, table.view().shaped(7, columns).unwrap(), &dev.upload(ids).unwrap(), rows).unwrap();
        assert_same(&output.read(), &ids.iter().flat_map(row).collect::<Vec<_>>());

        let mut larger = Placed::<T>::blank(&dev, offset, 9 * columns);
        let mut expected = larger.read();
        let places = [8, 0, 3, 4, 1, 7, 5];
        for (id, place) in (0..).zip(places) {
            expected[place as usize * columns..][..columns].copy_from_slice(&row(&id));
        }
        let target = larger.view_mut().shaped_mut(9, columns).unwrap();
        scatter_rows(&dev, table.view().shaped(7, columns).unwrap(), &dev.upload(&places).unwrap(), target).unwrap();
        assert_same(&larger.read(), &expected);
    }
}

fn check_source<S: Real>() {
    check_pair::<S, f32>();
    check_pair::<S, f16>();
    check_pair::<S, bf16>();
}
for_floats!(every_pair_of_types, check_source);

#[test]
fn a_bad_id_is_an_error() {
    let dev = device();
    let (mut table, mut row) = (dev.filled(12, 1.0f32).unwrap(), dev.zeros::<f32>(4).unwrap());
    let ids = |id| dev.upload(&[id]).unwrap();
    let assert_bad = |error: choir_rt::Error| {
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains("id 3 is past the end of a table of 3 rows"), "{error}");
    };
    embedding(&dev, table.shaped(3, 4).unwrap(), &ids(3), row.shaped_mut(1, 4).unwrap()).unwrap();
    assert_bad(row.to_vec().unwrap_err());
    embedding(&dev, table.shaped(3, 4).unwrap(), &ids(2), row.shaped_mut(1, 4).unwrap()).unwrap();
    assert_eq!(row.to_vec().unwrap(), [1.0; 4]);
    scatter_rows(&dev, row.shaped(1, 4).unwrap(), &ids(3), table.shaped_mut(3, 4).unwrap()).unwrap();
    assert_bad(table.to_vec().unwrap_err());
}

#[test]
fn wrong_shapes_are_refused() {
    let dev = device();
    let (six, mut four, ids) = (dev.zeros::<f16>(6).unwrap(), dev.zeros::<f32>(4).unwrap(), dev.zeros(2).unwrap());
    assert_refused(cast(&dev, &six, &mut four), "cast: the input has 6 elements, but the output has 4");
    assert_refused(
        embedding(&dev, six.shaped(2, 3).unwrap(), &ids, four.shaped_mut(2, 2).unwrap()),
        "embedding: for 2 ids and a table of (2, 3), the output must be (2, 3), but is (2, 2)",
    );
    assert_refused(
        scatter_rows(&dev, six.shaped(3, 2).unwrap(), &ids, four.shaped_mut(2, 2).unwrap()),
        "scatter_rows: for 2 ids and a table of (2, 2), the input must be (2, 2), but is (3, 2)",
    );
}
