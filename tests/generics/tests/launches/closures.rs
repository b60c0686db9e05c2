//! Closures as arguments.

use choir_generics::{device, map, mapped};
use choir_rt::prelude::*;
use choir_rt::{Result, closure};

#[test]
fn two_closures_of_one_function_keep_their_own_code_and_captures() -> Result<()> {
    let dev = device();
    let mut y = dev.upload(&[1.0, 4.0])?;
    for scale in [2.0, 8.0] {
        include_kernel!(map).launch(&dev, closure!([scale] |v: f32| v * scale), &mut y)?;
    }
    let scale = 1.0;
    include_kernel!(map).launch(&dev, closure!([scale] | v | v.sqrt() + scale), &mut y)?;
    assert_eq!(y.to_vec()?, [5.0, 9.0]);
    Ok(())
}

#[test]
fn two_from_one_macro_call_do_too() -> Result<()> {
    macro_rules! each {
        ($($factor:literal),*) => { [$(mapped(1.0, closure!(|v| v * $factor))?),*] };
    }
    assert_eq!(each!(2.0, 3.0), [2.0, 3.0]);

    macro_rules! twice {
        ($launch:expr) => {
            [$launch, $launch]
        };
    }
    assert_eq!(twice!(mapped(1.0, closure!(|v| v + 4.0))?), [5.0; 2]);
    Ok(())
}

#[test]
#[allow(deprecated)]
fn one_that_a_cfg_hides_never_takes_its_neighbours_code() -> Result<()> {
    #[cfg(not(choir_device))]
    {
        let error = mapped(1.0, closure!(|v| v + 100.0)).unwrap_err().to_string();
        assert!(error.contains("was not compiled"), "{error}");
    }
    assert_eq!(mapped(1.0, closure!(|v| v + 1.0))?, 2.0);

    // Even their tokens are the same.
    macro_rules! each {
        ($(#[$only:meta] $factor:literal),*) => {$(
            #[$only]
            {
                const FACTOR: f32 = $factor;
                let error = mapped(1.0, closure!(|v| v * FACTOR)).unwrap_err().to_string();
                assert!(error.contains("makes copies of its closure"), "{error}");
            }
        )*};
    }
    each!(
        #[cfg(not(choir_device))]
        2.0,
        #[cfg(true)]
        3.0
    );
    Ok(())
}

#[derive(Clone, Copy, DeviceCopy)]
struct Line {
    slope: f64,
    is_flipped: bool,
}

#[test]
fn captures_of_any_layout_arrive_whole() -> Result<()> {
    let (byte, table) = (3u8, [10u16, 20, 30]);
    let settings = (Line { slope: 0.5, is_flipped: true }, String::new());
    let f = closure!([byte, line = settings.0, table] move |v: f32| -> f32 {
        let y = (line.slope * f64::from(v)) as f32 + f32::from(table[usize::from(byte) - 1]);
        if line.is_flipped {
            return -y;
        }
        y
    });
    assert_eq!([mapped(4.0, f)?, f(4.0)], [-32.0; 2]);
    Ok(())
}

#[test]
fn one_closure_captures_another() -> Result<()> {
    let scale = 3.0;
    let inner = closure!([scale] |v: f32| v * scale);
    assert_eq!(mapped(2.0, closure!([inner] | v | inner(inner(v)) + 1.0))?, 19.0);
    Ok(())
}

#[kernel]
fn scan_rows<T, F>(rows: &[[T; 3]], mut fold: F, keeps: impl Fn(&T) -> bool + Copy, y: Out<T>)
where
    F: FnMut(&mut T, T),
{
    for (index, y) in y {
        rows[index].into_iter().filter(keeps).for_each(|value| fold(y, value));
    }
}

#[test]
fn a_kernel_takes_several_with_any_bound() -> Result<()> {
    let (dev, least) = (device(), 2);
    let (rows, mut y) = (dev.upload(&[[1, 2, 3], [4, 0, 6]])?, dev.zeros(2)?);
    let kernel = include_kernel!(scan_rows::<i32, _>).block(32);
    kernel.launch(
        &dev,
        &rows,
        closure!(|sum, value| *sum += value),
        closure!([least] | &value | value >= least),
        &mut y,
    )?;
    assert_eq!(y.to_vec()?, [5, 10]);
    Ok(())
}

#[test]
fn a_graph_replays_the_captures_that_it_recorded() -> Result<()> {
    let (dev, step) = (device(), 3.0);
    let mut y = dev.upload(&[0.0])?;
    let graph = dev.record(|on| include_kernel!(map).launch(on, closure!([step] | v | v + step), &mut y))?;
    (0..2).try_for_each(|_| graph.replay(&dev))?;
    drop(graph);
    assert_eq!(y.to_vec()?, [6.0]);
    Ok(())
}
