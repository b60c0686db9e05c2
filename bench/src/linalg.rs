//! Functions of linalg ops: on the CPU beside numpy, on a GPU beside cuBLAS or a copy, and their loops for `sm_90`.

use crate::beside_numpy::{Case, Maker, compare, floats};
use crate::cublas::{Cublas, Shape};
use crate::gpu_timing::{check_equal, medians};
use crate::harness::{NotMeasured, Outcome, Report, gpu, random};
use crate::{sass, vs_nvcc};
use choir_bench_linalg::{STAGES, Work};
use choir_rt::{Buffer, Device};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

/// A long sum of random numbers is small beside its terms, and so beside its rounding errors.
const TOLERANCE: f64 = 1e-4;

pub fn beside_numpy(report: &mut Report) -> Outcome {
    let case = |work: Work| {
        let work = Rc::new(work);
        (work.name.clone(), Box::new(move |dev: &Device| on_cpu(dev, work.clone())) as Maker)
    };
    compare(report, choir_bench_linalg::all().into_iter().map(case).collect())
}

fn on_cpu(dev: &Device, work: Rc<Work>) -> Outcome<Case> {
    let inputs = (1..).zip(&work.inputs).map(|(seed, shape)| floats(dev, shape, seed));
    let (buffers, arrays): (Vec<_>, Vec<_>) = inputs.collect::<Outcome<_>>()?;
    let (operation, uses_blas, output) = (work.operation, work.products.is_some(), dev.zeros(work.output_len)?);
    let case = Case::new(operation, arrays, TOLERANCE, output, move |dev, output| (work.launch)(dev, &buffers, output));
    Ok(Case { uses_blas, ..case })
}

/// A product of squares stands beside cuBLAS's, and another at the same rate as one of about its size. The rest stands
/// beside a copy that moves as many bytes. Results are checked against the CPU's.
pub fn on_gpu(report: &mut Report) -> Outcome {
    let (dev, cpu) = (&gpu()?, &Device::open("cpu")?);
    let cublas = Cublas::open(dev)?;
    for work in choir_bench_linalg::all() {
        if !report.wants(&work.name) {
            continue;
        }
        let (inputs, mut output) = (upload(dev, &work)?, dev.filled(work.output_len, f32::NAN)?);
        let elements = inputs.iter().map(|input| input.len()).sum::<usize>() + work.output_len;
        let mut ours = || Ok((work.launch)(dev, &inputs, &mut output)?);
        // With fewer products to an element, the time is that of memory.
        let (label, [ours, peer]) = if let Some(products) = work.products.filter(|products| *products > 16 * elements) {
            let side = ((products as f64).cbrt() / 64.0).round() as usize * 64;
            let (square, mut result) = (dev.upload(&random(side * side, 1))?, dev.zeros(side * side)?);
            let [ours, peer] =
                medians(dev, [&mut ours, &mut || cublas.multiply(Shape::square(side), &square, &square, &mut result)])?;
            (format!("cuBLAS {side}³"), [ours, peer * products as f64 / side.pow(3) as f64])
        } else {
            let (from, mut to) = (dev.zeros::<f32>(elements / 2)?, dev.zeros(elements / 2)?);
            ("a copy".into(), medians(dev, [&mut ours, &mut || Ok(to.copy_from_view(&from)?)])?)
        };
        let mut expected = cpu.zeros(work.output_len)?;
        (work.launch)(cpu, &upload(cpu, &work)?, &mut expected)?;
        check_equal(&work.name, &output.to_vec()?, &expected.to_vec()?, TOLERANCE)?;
        report.row(&format!("{}, vs {label}", work.name), ours * 1e3, peer * 1e3, "µs");
    }
    Ok(())
}

fn upload(dev: &Device, work: &Work) -> Outcome<Vec<Buffer<f32>>> {
    (1..).zip(&work.inputs).map(|(seed, shape)| Ok(dev.upload(&random(shape.iter().product(), seed))?)).collect()
}

/// The instructions of a product's loops, beside the fused multiply-adds among them.
pub fn hot_loops(report: &mut Report) -> Outcome {
    let folder = std::env::current_exe()?.with_file_name("sass");
    std::fs::create_dir_all(&folder)?;
    for function in ["square", "product", "linear", "channels_last", "channels_first"] {
        if !report.wants(function) {
            continue;
        }
        let entry = format!("{function}_kernel");
        let ptx = std::fs::read_to_string(Path::new(STAGES).join(format!("{entry}.sm_90.ptx")));
        let ptx = ptx.map_err(|_| NotMeasured("the kernels were not built for sm_90".into()))?;
        let listing = vs_nvcc::compile(&folder, "ptxas", &format!("{entry}.ptx"), &ptx)?;
        let listing = sass::kernel(&listing, &entry).ok_or("the product has no code")?;
        let code = sass::parse(listing);
        let fused = |span: &Range<usize>| code[span.clone()].iter().filter(|it| it.work.flops == 2).count();
        let branches = (0..code.len()).flat_map(|at| code[at].targets.iter().map(move |&to| to..at + 1));
        let mut loops: Vec<_> = branches.filter(|span| !span.is_empty() && fused(span) > 0).collect();
        loops.sort_by_key(Range::len);
        let [hot, .., stage] = &loops[..] else { return Err(format!("{entry} lacks its two loops").into()) };
        if sass::stores(listing)[hot.clone()].contains(&true) {
            return Err(format!("the hot loop of {entry} has a store").into());
        }
        report.row(
            &format!("{function}: the hot loop, vs its FFMA"),
            hot.len() as f64,
            fused(hot) as f64,
            "instructions",
        );
        // A stage goes twice round the hot loop.
        report.aside("a whole stage", (stage.len() + hot.len()) as f64, 2.0 * fused(hot) as f64, "instructions");
    }
    Ok(())
}
