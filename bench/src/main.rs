//! `choir-bench [--json] [--all-rows] [SUITE[/CASE]…]`: runs the suites whose names start so, or all of them.
//!
//! Every figure stands beside a peer's from the same run, on equal results, and lower is better. With `--all-rows`, a
//! row that cannot be measured is a failure, unless this kind of GPU has no such row.

mod aie_scaling;
mod amd_listing;
#[cfg(any(feature = "library", feature = "mlir"))]
mod beside_numpy;
mod builds;
mod cases;
mod checker;
mod cpu;
#[cfg(feature = "library")]
mod cpu_library;
#[cfg(any(feature = "library", feature = "mlir"))]
mod cublas;
mod cuda_module;
#[cfg(feature = "library")]
mod emulator_counts;
#[cfg(feature = "library")]
mod gpu_attention;
#[cfg(feature = "library")]
mod gpu_bandwidth;
#[cfg(feature = "library")]
mod gpu_gemm;
mod gpu_timing;
mod gpu_vs_nvcc;
mod harness;
mod kernel_set;
mod launch;
#[cfg(feature = "mlir")]
mod linalg;
mod llm;
mod matrix;
#[cfg(feature = "mpi")]
mod ranks;
mod sass;
mod saxpy_ptx;
mod textbook;
mod thread_cost;
mod vs_clang;
mod vs_nvcc;

use harness::{Outcome, Report};
use std::process::ExitCode;

type Suite = fn(&mut Report) -> Outcome;

const SUITES: &[(&str, Suite)] = &[
    ("cpu-vs-pocl", cpu::vs_pocl),
    ("cpu-vs-rayon", cpu::vs_rayon),
    ("cpu-vs-ispc", cpu::vs_ispc),
    #[cfg(feature = "library")]
    ("cpu-library", cpu_library::run),
    #[cfg(feature = "mlir")]
    ("linalg", linalg::beside_numpy),
    #[cfg(feature = "mlir")]
    ("linalg-sass", linalg::hot_loops),
    ("checker-time", checker::time),
    ("checker-memory", checker::memory),
    ("llm", llm::run),
    #[cfg(feature = "mpi")]
    ("ranks", ranks::run),
    ("sass-vs-nvcc", vs_nvcc::whole_threads),
    ("sass-vs-nvcc-loops", vs_nvcc::hot_loops),
    #[cfg(feature = "unchecked")]
    ("sass-vs-nvcc-unchecked", vs_nvcc::unchecked),
    ("registers-vs-nvcc", vs_nvcc::registers),
    ("amd-vs-clang", vs_clang::hot_loops),
    ("amd-vs-clang-threads", vs_clang::whole_threads),
    ("amd-vs-clang-vgprs", vs_clang::registers),
    ("build", builds::kernel_edits),
    ("host-edit", builds::host_edit),
    ("gpu-vs-nvcc", gpu_vs_nvcc::run),
    ("gpu-launch", launch::on_gpu),
    ("launch-overhead", launch::on_emulator),
    ("saxpy-ptx", saxpy_ptx::run),
    #[cfg(feature = "library")]
    ("gpu-bandwidth", gpu_bandwidth::run),
    #[cfg(feature = "library")]
    ("gpu-gemm", gpu_gemm::run),
    #[cfg(feature = "library")]
    ("gpu-attention", gpu_attention::run),
    #[cfg(feature = "library")]
    ("emulator-counts", emulator_counts::run),
    #[cfg(feature = "mlir")]
    ("gpu-linalg", linalg::on_gpu),
    ("aie-scaling", aie_scaling::run),
];

fn main() -> ExitCode {
    #[cfg(feature = "mpi")]
    if let Some(outcome) = ranks::as_rank() {
        return outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let (flags, filters): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|it| it.starts_with('-'));
    let split = |filter: &'_ str| {
        filter.split_once('/').map_or((filter.to_owned(), String::new()), |(a, b)| (a.into(), b.into()))
    };
    let mut filters: Vec<(String, String)> = filters.iter().map(|filter| split(filter)).collect();
    let is_known = |(start, _): &(String, String)| SUITES.iter().any(|(name, _)| name.starts_with(start));
    if flags.iter().any(|flag| flag != "--json" && flag != "--all-rows") || !filters.iter().all(is_known) {
        let names: Vec<&str> = SUITES.iter().map(|(name, _)| *name).collect();
        eprintln!("usage: choir-bench [--json] [--all-rows] [SUITE[/CASE]…]\nsuites: {}", names.join(", "));
        return ExitCode::from(2);
    }
    if filters.is_empty() {
        filters.push(Default::default());
    }
    let has = |wanted: &str| flags.iter().any(|flag| flag == wanted);
    let mut code = ExitCode::SUCCESS;
    for &(name, suite) in SUITES {
        let cases: Vec<String> =
            filters.iter().filter(|(start, _)| name.starts_with(start)).map(|it| it.1.clone()).collect();
        if !cases.is_empty() {
            let mut report = Report::new(name, cases, has("--json"));
            let outcome = suite(&mut report);
            if !report.finish(outcome, has("--all-rows")) {
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
