//! A crate that calls no macro of choir's, so that only the linker can give it its instances.

use choir_generics::{Step, advanced, filled, plus_size, three_sevens};

struct Triple;

impl Step for Triple {
    fn next(value: u32) -> u32 {
        3 * value
    }
}

#[test]
fn a_librarys_generic_functions_launch_at_this_crates_types() {
    assert_eq!(filled(0, -5i64).unwrap(), [-5; 3]);
    assert_eq!(advanced::<Triple>(2).unwrap(), 54);
    assert_eq!([plus_size::<u8>(1.0).unwrap(), plus_size::<[u8; 9]>(1.0).unwrap()], [2.0, 10.0]);
    assert_eq!(three_sevens().unwrap(), [7; 3]);
}
