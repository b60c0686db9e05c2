//! Slices of buffers, and the host's memory as views.

use crate::support::{emulated, fails, slow_rounds};
use choir_rt::ErrorKind::{InvalidArgument, Panic};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{churn, gather, mix, slow_copy};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

#[test]
fn a_buffer_on_the_cpu_lends_its_slice_after_its_work() -> Result<()> {
    let dev = Device::open("cpu")?;
    let (stream, rounds) = (dev.stream()?, 2_000_000);
    let (mut x, mut y) = (dev.upload(&[1, 2])?, dev.zeros(2)?);
    include_kernel!(slow_copy).launch(&stream, rounds, &x, &mut y)?;
    x.as_mut_slice()?.fill(9);
    assert_eq!(y.slice(1..)?.as_slice()?, [churn(rounds).wrapping_add(2)]);
    assert_eq!(y.as_slice()?.as_ptr() as u64, y.addr());

    let graph = dev.record(|graph| graph.fill(&mut y, 0))?;
    fails(y.as_slice(), InvalidArgument, &["a graph has it"]);
    drop(graph);
    include_kernel!(gather).launch(&stream, &x, &x, &mut y)?;
    fails(y.as_slice(), Panic, &["gather"]);
    Ok(())
}

#[test]
fn a_gpus_own_memory_has_no_slice() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        fails(Device::open("cuda:0")?.zeros::<u8>(1)?.as_slice(), InvalidArgument, &["cuda:0", "to_vec"]);
        let (dev, values) = (Device::open("cuda:0")?, [1u8; 4]);
        let twice = dev.scope(|host| host.wrap(&values).and(host.wrap(&values)).map(drop));
        fails(twice, choir_rt::ErrorKind::Driver, &["wrap it once"]);
        dev.scope(|host| host.wrap(&values).map(drop))?;
        drop(dev);
        driver.assert_clean();
        Ok(())
    })
}

#[test]
fn a_scope_waits_however_it_ends() -> Result<()> {
    let dev = Device::best()?;
    let rounds = if dev.backend() == Backend::Cpu { 2_000_000 } else { slow_rounds(&dev) };
    for ending in ["returns", "fails", "panics"] {
        let (x, mut y) = (vec![1, 2], vec![0; 2]);
        let address = y.as_ptr();
        let scope = AssertUnwindSafe(|| {
            dev.scope(|host| {
                let (stream, y) = (dev.stream()?, host.wrap_mut(&mut y)?);
                assert_eq!(y.as_slice()?.as_ptr(), address);
                include_kernel!(slow_copy).launch(&stream, rounds, host.wrap(&x)?, y)?;
                std::mem::forget((y.to_vec_async(), stream));
                match ending {
                    "panics" => std::panic::resume_unwind(Box::new(())),
                    "fails" => y.slice(9..).map(drop),
                    _ => Ok(()),
                }
            })
        });
        assert_eq!(matches!(catch_unwind(scope), Ok(Ok(()))), ending == "returns");
        assert_eq!(y, [1, 2].map(|x| churn(rounds).wrapping_add(x)), "when it {ending}");
    }
    Ok(())
}

#[test]
fn a_scope_reports_a_spoiled_slice_and_no_graph_outlives_it() -> Result<()> {
    let dev = Device::best()?;
    let (table, mut found) = (dev.upload(&[1])?, vec![0]);
    let spoiled = dev.scope(|host| include_kernel!(gather).launch(&dev, &table, &table, host.wrap_mut(&mut found)?));
    fails(spoiled, Panic, &["gather"]);
    let inside = dev.scope(|host| {
        let found = host.wrap_mut(&mut found)?;
        dev.record(|graph| graph.fill(found, 3))
    });
    fails(inside, InvalidArgument, &["a scope has borrowed"]);
    let outside = dev.record(|graph| dev.scope(|host| graph.fill(host.wrap_mut(&mut found)?, 3)));
    fails(outside, InvalidArgument, &["a scope has borrowed"]);
    dev.scope(|host| host.wrap_mut::<u32>(&mut [])?.fill(1))
}

#[test]
fn mapped_files_are_read_and_written_where_they_lie() -> Result<()> {
    let dev = Device::best()?;
    let [mut input, mut output] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    input.write_all(choir_rt::bytemuck::cast_slice(&[1u32, 2])).and(output.write_all(&[0; 8])).unwrap();
    // SAFETY: nothing else has the files.
    let (x, y) = unsafe { (memmap2::Mmap::map(&input).unwrap(), memmap2::MmapMut::map_mut(&output).unwrap()) };
    let address = x.as_ptr();
    let (x, mut y) = (dev.wrap(x)?, dev.wrap_mut(y)?);
    assert_eq!(x.as_slice()?.as_ptr(), address);
    include_kernel!(mix).launch(&dev.stream()?, 10, x.cast()?, y.cast_mut()?)?;
    assert_eq!(y.into_inner()?[..], [11, 0, 0, 0, 12, 0, 0, 0]);
    Ok(())
}

#[test]
fn an_owner_lives_as_long_as_any_work_or_graph_has_it() -> Result<()> {
    let dev = Device::best()?;
    let values: Arc<[u32]> = [4, 5].into();
    // An array's elements move with it, so they must be wrapped where they come to rest.
    let (x, mut y) = (dev.wrap(Arc::clone(&values))?, dev.wrap_mut([0; 2])?);
    let graph = dev.record(|graph| include_kernel!(mix).launch(graph, 0, &x, &mut y))?;
    fails(x.into_inner(), InvalidArgument, &["a graph has it"]);
    graph.replay(&dev.stream()?)?;
    assert_eq!(Arc::strong_count(&values), 2);
    drop(graph);
    assert_eq!((Arc::strong_count(&values), y.into_inner()?), (1, [4, 5]));
    Ok(())
}
