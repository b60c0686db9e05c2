//! `choir compile` and `choir inspect`.

use crate::support::{assemble, choir, choir_in, has_cuda};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

#[test]
fn the_ptx_runs_through_plain_cudarc() {
    let ptx = choir("compile kernels/scale.mlir --target sm_70", "").ok();
    assemble(&ptx, "sm_80");
    if !has_cuda() {
        return choir_skip::skip("this needs CUDA");
    }
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let scale = context.load_module(Ptx::from_src(ptx)).unwrap().load_function("scale").unwrap();
    let values: Vec<f32> = (0..15u8).map(f32::from).collect();
    let (x, mut y) = (stream.clone_htod(&values).unwrap(), stream.alloc_zeros::<f32>(15).unwrap());
    let mut fault = stream.alloc_zeros::<u8>(size_of::<choir_abi::Fault>()).unwrap();
    let mut launch = stream.launch_builder(&scale);
    launch.arg(&x).arg(&3u64).arg(&5u64).arg(&2f32).arg(&mut y).arg(&mut fault);
    // SAFETY: the arguments follow the documented layout, and the grid covers the arrays exactly.
    unsafe { launch.launch(LaunchConfig { grid_dim: (3, 1, 1), block_dim: (5, 1, 1), shared_mem_bytes: 0 }) }.unwrap();
    assert_eq!(stream.clone_dtoh(&y).unwrap(), values.iter().map(|x| 2.0 * x).collect::<Vec<_>>());
}

#[test]
fn one_output_holds_every_kernel() {
    let entries = |ptx: &str| ptx.matches(".entry ").count();
    let all = choir("compile kernels/functions.mlir --target sm_80", "").ok();
    assemble(&all, "sm_80");
    assert_eq!(entries(&all), 11);
    assert_eq!(entries(&choir("compile kernels/functions.mlir --target sm_80 --kernel matmul", "").ok()), 3);
    for target in ["gfx942", "cpu"] {
        let object = choir(&format!("compile kernels/functions.mlir --target {target}"), "").ok();
        assert!(object.starts_with("\x7fELF") && object.contains("negate_kernel") && object.contains("centre_kernel"));
    }
}

/// This is what keeps the time in proportion to the number of kernels.
#[test]
fn a_kernel_is_lowered_without_its_neighbours() {
    let lowered = |count| {
        let kernel = |index| {
            format!(
                "func.func @f{index}() {{ return }}\ngpu.func @k{index}() kernel {{ func.call @f{index}() : () -> ()\ngpu.return }}\n"
            )
        };
        let file = format!("gpu.module @m {{\n{}}}", (0..count).map(kernel).collect::<String>());
        let folder = tempfile::tempdir().unwrap();
        let line = ["compile", "-", "--target", "sm_80", "--kernel", "k0", "--keep-ir", "ir"];
        choir_in(folder.path(), &line, file.as_bytes()).ok();
        std::fs::read_to_string(folder.path().join("ir/k0.sm_80.mlir")).unwrap()
    };
    assert_eq!(lowered(1), lowered(50));
}

#[test]
fn inspect_shows_signatures_and_what_is_written() {
    let listed = choir("inspect kernels/scale.mlir", "").ok();
    let expected = "scale(arg0: memref<?x?xf32>, arg1: f32, arg2: mut memref<3x5xf32>)
  entry: scale
  arguments: arg0 address, arg0 u64, arg0 u64, arg1 (4 bytes), arg2 address, fault record
";
    assert_eq!(listed, expected);
    let functions = choir("inspect kernels/functions.mlir", "").ok();
    assert!(
        functions
            .contains("matmul(arg0: memref<?x?xf32>, arg1: memref<?x?xf32>, arg2: f32, arg3: mut memref<?x?xf32>)")
    );
}

#[test]
fn inspect_finds_bundles_in_a_program() {
    let folder = tempfile::tempdir().unwrap();
    let scale = include_bytes!("../kernels/scale.mlir");
    choir_in(folder.path(), &["compile", "-", "--target", "gfx942", "--bundle", "-o", "bundle"], scale).ok();
    let bundle = std::fs::read(folder.path().join("bundle")).unwrap();
    let inspect = |bytes: &[u8]| {
        std::fs::write(folder.path().join("file"), bytes).unwrap();
        choir_in(folder.path(), &["inspect", "file"], b"")
    };
    let listed = inspect(&[b"\x7fELF", &choir_abi::MAGIC[..], &bundle].concat()).ok();
    assert!(listed.starts_with("scale(arg0: ") && listed.contains("gfx942") && listed.contains("VGPRs"), "{listed}");
    inspect(&bundle[..100]).fails(&["cut short"]);
    inspect(b"\x7fELF").fails(&["holds no kernel"]);
    inspect(&choir("compile - --target sm_80", scale).bytes).fails(&["is plain PTX"]);
    choir("inspect /dev/zero", "").fails(&["larger than the limit"]);
    assert!(choir("inspect -", scale).ok().starts_with("scale(arg0: "));
}

#[test]
fn an_amd_chip_stands_for_its_family() {
    let code = |target| choir(&format!("compile kernels/scale.mlir --target {target}"), "").ok();
    assert_eq!(code("gfx1101"), code("gfx11"));
}

#[test]
fn cpu_threads_with_loops_share_vectors() {
    let halving = "gpu.module @m { gpu.func @halve(%values: memref<?xf32>) kernel {
        %t = gpu.thread_id x
        %start = memref.load %values[%t] : memref<?xf32>
        %end = scf.while (%x = %start) : (f32) -> f32 {
          %half = arith.constant 0.5 : f32
          %next = arith.mulf %x, %half : f32
          %again = arith.cmpf ogt, %next, %half : f32
          scf.condition(%again) %next : f32
        } do { ^bb0(%x: f32): scf.yield %x : f32 }
        memref.store %end, %values[%t] : memref<?xf32>
        gpu.return
    } }";
    let object = choir("compile - --target x86-64-v3", halving);
    let objdump = std::path::Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin/llvm-objdump");
    let listing = crate::support::run(objdump, &crate::support::tests(), &["-d", "-"], &object.bytes).ok();
    // Threads that fill no group of lanes go one at a time.
    assert!(listing.contains("vmulps") && listing.matches("vmulss").count() <= 1, "{listing}");
}

#[test]
fn a_kernel_may_have_any_name() {
    let names = ["WARP_SZ", "A7", "function_name", "inlined_at", "_", "k", "k_param_0", "alone_param_0"];
    let kernel = |name| {
        let body = "%one = arith.constant 1 : i32\nmemref.store %one, %to[] : memref<i32>\ngpu.return";
        format!("gpu.func @{name}(%to: memref<i32>) kernel {{ {body} }}\n")
    };
    let ptx = choir("compile - --target sm_80", format!("gpu.module @m {{ {} }}", names.map(kernel).concat())).ok();
    assemble(&ptx, "sm_80");
    for entry in ["WARP_SZ_", "k", "k_param_0_", "alone_param_0"] {
        assert!(ptx.contains(&format!(".entry {entry}(")), "{entry}");
    }
}

#[test]
fn inspect_prints_the_code_in_a_bundle() {
    let folder = tempfile::tempdir().unwrap();
    let scale = include_bytes!("../kernels/scale.mlir");
    for (target, instruction) in
        [("sm_80", "st.global"), ("gfx942", "s_endpgm"), ("gfx11", "s_endpgm"), ("x86-64", "retq"), ("aarch64", "ret")]
    {
        choir_in(folder.path(), &["compile", "-", "--target", target, "--bundle", "-o", "bundle"], scale).ok();
        let inspect = |options: &[&str]| choir_in(folder.path(), &[&["inspect", "bundle"], options].concat(), b"");
        let code = inspect(&["--emit", target, "--kernel", "scale"]).ok();
        assert!(code.starts_with(&format!("// scale for {target}\n")), "{code}");
        assert!(code.contains(instruction) && !code.contains(".byte"), "{code}");
        inspect(&["--emit", "sm_90"]).fails(&["no code for sm_90", target]);
    }
    choir("inspect kernels/scale.mlir --emit sm_90", "").fails(&["choir compile"]);
}
