//! Functions on tensors, and NumPy's archives.

use crate::launch::Folder;
use crate::support::{Run, choir, choir_in, devices, mlir_files, tests};
use npyz::NpyFile;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter};
use std::io::Write;

type Array = (Vec<u64>, Vec<f32>);

fn array(npy: &[u8]) -> Array {
    let file = NpyFile::new(npy).unwrap();
    (file.shape().into(), file.into_vec().unwrap())
}

impl Folder {
    fn model(&self, device: &str, line: &str) -> Run {
        self.run("models.mlir", device, line)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }

    fn result(&self, index: usize) -> Array {
        array(&self.read(&format!("out/result{index}.npy")))
    }

    fn archive(&self, method: CompressionMethod, names: &[&str]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut archive = ZipArchiveWriter::new(&mut bytes);
        for name in names {
            let (mut entry, config) = archive.new_file(*name).compression_method(method).start().unwrap();
            let packer: Box<dyn Write> = match method {
                CompressionMethod::STORE => Box::new(&mut entry),
                _ => Box::new(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::default())),
            };
            let mut writer = config.wrap(packer);
            writer.write_all(&self.read(name)).unwrap();
            let (packer, descriptor) = writer.finish().unwrap();
            drop(packer);
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap();
        bytes
    }
}

/// How many kernels the file's first function launches, and how many different ones.
fn launches(file: &str) -> (usize, usize) {
    let folder = Folder::new();
    let listing = choir_in(folder.0.path(), &["inspect", &folder.write("model.mlir", file)], b"").ok();
    let launched = listing.lines().find_map(|line| line.strip_prefix("  launches: ")).unwrap();
    (launched.split(", ").count(), listing.matches("entry: ").count())
}

#[choir_corpus::test]
fn exported_models_give_their_frameworks_results() {
    let folder = Folder::new();
    for model in mlir_files(&tests().join("../../../shared/corpus/models")) {
        let npz = model.with_extension("npz");
        let archive = ZipArchive::from_slice(std::fs::read(&npz).unwrap()).unwrap();
        let last = archive.entries().last().unwrap().unwrap().wayfinder();
        let (shape, expected) = array(archive.get_entry(last).unwrap().data());
        for device in devices() {
            folder.run(model.to_str().unwrap(), device, &format!("--arg {}", npz.display())).ok();
            let (own_shape, own) = folder.result(0);
            let is_near = own.iter().zip(&expected).all(|(own, theirs)| (own - theirs).abs() < 2e-5);
            assert!(own_shape == shape && is_near, "{} on {device}", model.display());
        }
    }
}

#[test]
fn main_takes_just_its_inputs_of_any_size() {
    let folder = Folder::new();
    folder.put("x.npy", "2, 2", [1.0, 1.0, -1.0, 0.0]);
    folder.put("none.npy", "0, 2", []);
    for device in devices() {
        folder.model(device, "--arg x.npy").ok();
        assert_eq!(folder.result(0), (vec![2, 3], vec![3.5, 7.25, 0.0, 0.0, 0.0, 6.0]));
    }
    assert_eq!(std::fs::read_dir(folder.0.path().join("out")).unwrap().count(), 1);
    folder.model("cpu", "--arg none.npy").ok();
    assert_eq!(folder.result(0), (vec![0, 3], vec![]));
    folder.model("cpu", "--arg x.npy --arg x.npy").fails(&["`main(tensor<?x2xf32>)` needs 1 `--arg`, and has 2"]);
    choir("run kernels/models.mlir --device cpu", "").fails(&["give each input with `--arg`"]);
}

#[test]
fn a_result_may_be_an_input_another_result_a_constant_or_a_number() {
    let folder = Folder::new();
    folder.put("x.npy", "3,", [1.0, 2.0, 3.0]);
    for device in devices() {
        folder.model(device, "--kernel aliases --arg x.npy --arg 9").ok();
        let results = [0, 1, 2, 3, 4].map(|index| folder.result(index).1);
        assert_eq!(results, [&[1.0, 2.0, 3.0][..], &[9.0, 2.0, 3.0], &[9.0, 2.0, 3.0], &[0.0, 1.0], &[1.0]]);
    }
}

#[test]
fn results_have_the_sizes_that_the_inputs_give_and_views_are_checked() {
    let folder = Folder::new();
    folder.put("a.npy", "4,", [0.0, 1.0, 2.0, 3.0]);
    folder.put("b.npy", "2,", [4.0, 5.0]);
    let run = |device, rest| folder.model(device, &format!("--kernel shapes --arg a.npy --arg b.npy {rest}"));
    for device in devices() {
        run(device, "--arg 2 --arg 0.6").ok();
        assert_eq!(folder.result(0), (vec![3, 2], vec![0.0, 3.0, 1.0, 4.0, 2.0, 5.0]));
        assert_eq!(folder.result(1), (vec![3], vec![0.0, 1.0, 2.0]));
    }
    run("cpu", "--arg 4 --arg 1").fails(&["models.mlir:", "dimension 0 does not divide into the new shape"]);
    run("cpu", "--arg 2 --arg 1.1").fails(&["the slice does not lie within dimension 0"]);
    run("cpu", "--arg 2 --arg -1").fails(&["would give result 1 the shape [-4]"]);
}

#[test]
fn sizes_are_followed_through_views_of_views() {
    let folder = Folder::new();
    folder.put("x.npy", "3, 2", [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    folder.model("cpu", "--kernel views --arg x.npy").ok();
    assert_eq!(folder.result(0).1, [1.0, 3.0, 5.0]);

    let turned = "memref<?x?xf32, strided<[1, ?]>>";
    let file = format!(
        "func.func @main(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %first: i1) {{
           %either = arith.select %first, %x, %y : memref<?x?xf32>
           %turned = memref.transpose %either (i, j) -> (j, i) : memref<?x?xf32> to {turned}
           linalg.copy ins(%turned : {turned}) outs(%y : memref<?x?xf32>)
           return }}"
    );
    folder.put("y.npy", "2, 3", [0.0; 6]);
    let file = folder.write("turn.mlir", file);
    folder.run(&file, "cpu", "--arg x.npy --arg y.npy --arg false").fails(&["must have the size of"]);
    folder.run(&file, "cpu", "--arg x.npy --arg y.npy --arg true").ok();
    assert_eq!(folder.saved(1).1, [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
}

#[test]
fn an_index_is_checked_if_the_host_can_work_it_out() {
    let folder = Folder::new();
    folder.put("x.npy", "4,", [5.0, 6.0, 7.0, 8.0]);
    folder.model("cpu", "--kernel element --arg x.npy --arg 3").ok();
    assert_eq!(folder.result(0).1, [8.0]);
    folder.model("cpu", "--kernel element --arg x.npy --arg 4").fails(&["the index does not lie within dimension 0"]);
    folder.model("cpu", &format!("--kernel wide --arg x.npy --arg {}", 3u64 << 32)).ok();
    assert_eq!([folder.result(0).1, folder.result(1).1], [[8.0]; 2]);
}

#[test]
fn a_carried_tensor_keeps_its_sizes() {
    let folder = Folder::new();
    folder.put("x.npy", "2,", [1.0, 2.0]);
    folder.put("none.npy", "0,", []);
    folder.model("cpu", "--kernel grows --arg x.npy --arg none.npy --arg 2").ok();
    assert_eq!(folder.result(0).1, [1.0, 2.0]);
    folder.model("cpu", "--kernel grows --arg x.npy --arg x.npy --arg 2").fails(&["the same sizes in each trip"]);
}

#[test]
fn other_dialects_are_lowered_first() {
    let folder = Folder::new();
    folder.put("x.npy", "3,", [1.0, -2.0, 3.0]);
    folder.model("cpu", "--kernel dialects --arg x.npy").ok();
    assert_eq!([folder.result(0).1, folder.result(1).1], [&[1.0, 2.0, 3.0][..], &[3.0]]);
}

#[test]
fn loops_and_branches_carry_tensors() {
    let folder = Folder::new();
    folder.put("a.npy", "2,", [2.0, 0.0]);
    folder.put("b.npy", "2,", [3.0, 1.0]);
    for device in devices() {
        folder.model(device, "--kernel scan --arg a.npy --arg b.npy").ok();
        assert_eq!(folder.result(0).1, [8.0, 2.0]);
        assert_eq!(folder.result(1).1, [-1.0, -1.0, 5.0, 1.0, 8.0, 2.0, 13.0, 3.0]);
        folder.model(device, "--kernel branches --arg a.npy").ok();
        assert_eq!(folder.result(0).1, [-16.0, 0.0]);
    }
    folder.model("cpu", "--kernel branches --arg b.npy").ok();
    assert_eq!(folder.result(0).1, [12.0, 4.0]);
}

#[test]
fn an_assertion_on_an_element_is_made_on_the_device() {
    let folder = Folder::new();
    folder.put("x.npy", "1,", [f32::NAN]);
    folder.model("cpu", "--kernel branches --arg x.npy").fails(&["the first element must be positive"]);
}

#[test]
fn the_floats_of_ml_dtypes_are_read_as_it_saves_them() {
    let folder = Folder::new();
    // 1.5 and -2 in each type.
    let (bfloats, e5m2) = ([0xc0, 0x3f, 0x00, 0xc0], [0x3e, 0xc0]);
    folder.raw("a.npy", "<V2", "False", "2,", &bfloats);
    folder.raw("b.npy", "<V1", "False", "2,", &[0x3c, 0xc0]);
    folder.raw("c.npy", "<f1", "False", "2,", &e5m2);
    folder.model("cpu", "--kernel narrow --arg a.npy --arg b.npy --arg c.npy").ok();
    assert_eq!(folder.result(0).1, [4.5, -6.0]);
    for (file, code, bytes) in [("out/result1.npy", "'<V2'", &bfloats[..]), ("out/result2.npy", "'<u1'", &e5m2)] {
        let saved = folder.read(file);
        assert!(String::from_utf8_lossy(&saved).contains(code) && saved.ends_with(bytes), "{file}");
    }
}

#[test]
fn an_archive_gives_its_arrays_in_order_or_by_key() {
    let folder = Folder::new();
    folder.put("z.npy", "2,", [2.0, 0.0]);
    folder.put("y.npy", "2,", [3.0, 1.0]);
    folder.put("x.npy", "1,", [0.0]);
    let run = |arguments| folder.model("cpu", &format!("--kernel scan {arguments}"));
    folder.write("stored.npz", folder.archive(CompressionMethod::STORE, &["z.npy", "y.npy", "x.npy"]));
    folder.write("packed.npz", folder.archive(CompressionMethod::DEFLATE, &["y.npy", "z.npy"]));
    let whole = run("--arg stored.npz");
    assert!(whole.errors.contains("no parameter is left for `x`"), "{}", whole.errors);
    assert_eq!(folder.result(0).1, [8.0, 2.0]);
    run("--arg packed.npz:y --arg stored.npz:z").ok();
    assert_eq!(folder.result(0).1, [7.0, 1.0]);
    // This is what `numpy.savez(file, z, y=y)` writes.
    folder.write("arr_0.npy", folder.read("z.npy"));
    folder.write("MIXED.NPZ", folder.archive(CompressionMethod::STORE, &["y.npy", "arr_0.npy"]));
    for arguments in ["--arg MIXED.NPZ", "--arg MIXED.NPZ:arr_0 --arg y.npy"] {
        run(arguments).ok();
        assert_eq!(folder.result(0).1, [8.0, 2.0]);
    }

    run("--arg packed.npz:w").fails(&["has no array `w`; it has `y`, `z`"]);
    run("--arg packed.npz --arg z.npy").fails(&["needs 2 `--arg`, and has 3"]);
    run("--arg z.npy --arg stored.npz:x").fails(&["argument 1", "stored.npz:x does not fit"]);
    let mut damaged = folder.read("stored.npz");
    let element = damaged.windows(4).position(|bytes| bytes == 3f32.to_le_bytes()).unwrap();
    damaged[element] ^= 1;
    for bytes in [&damaged[..], &damaged[..100], &[]] {
        folder.write("damaged.npz", bytes);
        run("--arg damaged.npz").fails(&["damaged.npz is not a whole .npz file"]);
    }
}

#[test]
fn element_wise_work_is_fused_up_to_a_kernel_s_limit() {
    let sum_of = |count: usize| {
        let params: Vec<String> = (0..count).map(|index| format!("%x{index}: tensor<2xf32>")).collect();
        let add = |index| format!("%s{index} = arith.addf %s{}, %x{index} : tensor<2xf32>\n", index - 1);
        let (params, sums, last) = (params.join(", "), String::from_iter((1..count).map(add)), count - 1);
        let first = "%s0 = math.absf %x0 : tensor<2xf32>";
        format!("func.func @main({params}) -> tensor<2xf32> {{ {first}\n{sums}return %s{last} : tensor<2xf32> }}")
    };
    assert_eq!(launches(&sum_of(10)), (1, 1));
    let folder = Folder::new();
    folder.put("x.npy", "2,", [1.0, 2.0]);
    folder.run(&folder.write("wide.mlir", sum_of(70)), "cpu", &["--arg x.npy"; 70].join(" ")).ok();
    assert_eq!(folder.result(0).1, [70.0, 140.0]);
}

#[test]
fn layers_share_their_kernels_and_weights_are_no_part_of_the_code() {
    const TYPE: &str = "tensor<64x64xf32>";
    let layer = |number: u32| {
        let weights: String = (0..64 * 64).map(|index| format!("{:08X}", index * number + 1)).collect();
        format!(
            "%w{number} = arith.constant dense<\"0x{weights}\"> : {TYPE}
             %p{number} = linalg.matmul ins(%x{}, %w{number} : {TYPE}, {TYPE}) outs(%zeros : {TYPE}) -> {TYPE}
             %x{number} = math.absf %p{number} : {TYPE}\n",
            number - 1
        )
    };
    let model = |layers: u32| {
        let (zeros, body) =
            (format!("%zeros = arith.constant dense<0.0> : {TYPE}"), String::from_iter((1..=layers).map(layer)));
        format!("func.func @main(%x0: {TYPE}) -> {TYPE} {{ {zeros}\n{body}return %x{layers} : {TYPE} }}")
    };
    let (launched, kernels) = launches(&model(2));
    assert_eq!(launches(&model(8)), (4 * launched, kernels));
    assert!(!choir("compile - --target sm_80", model(1)).ok().contains(" = {"));
}

#[test]
fn a_large_constant_of_a_function_on_memrefs_is_data_too() {
    let elements: String =
        (0..1024u16).flat_map(|index| f32::from(index).to_le_bytes()).map(|byte| format!("{byte:02X}")).collect();
    let file = format!(
        "memref.global constant @table : memref<1024xf32> = dense<\"0x{elements}\">
         func.func @main(%y: memref<1024xf32>) {{
           %table = memref.get_global @table : memref<1024xf32>
           linalg.add ins(%table, %y : memref<1024xf32>, memref<1024xf32>) outs(%y : memref<1024xf32>)
           return }}"
    );
    assert!(!choir("compile - --target sm_80", &file).ok().contains(" = {"));
    let folder = Folder::new();
    folder.put("y.npy", "1024,", [1.0; 1024]);
    folder.run(&folder.write("table.mlir", file), "cpu", "--arg y.npy").ok();
    assert_eq!(folder.saved(0).1, Vec::from_iter((1..=1024u16).map(f32::from)));
}

#[test]
fn constants_stay_in_a_kernel_that_has_no_room_for_them() {
    const TYPE: &str = "memref<1024xf32>";
    let each = |line: &dyn Fn(usize) -> String| String::from_iter((0..35).map(line));
    let globals = each(&|n| format!("memref.global constant @g{n} : {TYPE} = dense<{n}.0>\n"));
    let sums = each(&|n| {
        format!(
            "%g{n} = memref.get_global @g{n} : {TYPE}
             %v{n} = memref.load %g{n}[%i] : {TYPE}
             %s{} = arith.addf %s{n}, %v{n} : f32\n",
            n + 1
        )
    });
    let file = format!(
        "{globals}func.func @main(%y: {TYPE}) {{
           scf.forall (%i) in (1024) {{
             %s0 = memref.load %y[%i] : {TYPE}
             {sums}memref.store %s35, %y[%i] : {TYPE}
           }}
           return }}"
    );
    let folder = Folder::new();
    folder.put("y.npy", "1024,", [5.0; 1024]);
    folder.run(&folder.write("tables.mlir", file), "cpu", "--arg y.npy").ok();
    assert_eq!(folder.saved(0).1, [600.0; 1024]);
}

#[test]
fn what_cannot_run_is_refused_with_the_mend() {
    let giving = |r#type: &str, body: &str| {
        format!("func.func @main(%n: tensor<index>) -> {type} {{\n{body}\nreturn %y : {type} }}")
    };
    let weights = "%y = arith.constant dense_resource<w> : tensor<2xf32>";
    let state = "%y = ml_program.global_load @seed : tensor<index>\nml_program.global_store @seed = %n : tensor<index>";
    let cases = [
        (giving("tensor<2xf32>", weights), "without eliding large constants"),
        (
            giving("tensor<2xf32>", weights) + r#"{-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}"#,
            "needs 8 bytes, and the file holds 4",
        ),
        (
            giving(
                "tensor<?xf32>",
                "%size = tensor.extract %n[] : tensor<index>\n%y = tensor.empty(%size) : tensor<?xf32>",
            ),
            "pad the result to a fixed size",
        ),
        (
            giving("tensor<index>", state)
                + "ml_program.global private mutable @seed(dense<0> : tensor<index>) : tensor<index>",
            "take the state as an input",
        ),
        (
            giving("tensor<index>", "%y = call @f(%n) : (tensor<index>) -> tensor<index>")
                + "func.func private @f(tensor<index>) -> tensor<index>",
            "the callee must have a body",
        ),
        (giving("tensor<2xi4>", "%y = tensor.empty() : tensor<2xi4>"), "result 0 of `main` cannot have the type"),
        (
            giving(
                "tensor<ui32>",
                "%x = arith.index_cast %n : tensor<index> to tensor<i32>\n%y = tensor.bitcast %x : tensor<i32> to tensor<ui32>",
            ),
            "does not implement `tensor.bitcast` on tensors",
        ),
        (giving("!torch.vtensor<[2],f32>", ""), "linalg-on-tensors"),
        (giving("tensor<index>", "%y = stablehlo.abs %n : tensor<index>"), "--iree-stablehlo-input-transformation"),
        (giving("tensor<index>", "%y = tm_tensor.scan"), "--tm-tensor-to-loops"),
    ];
    for (file, mend) in cases {
        choir("compile - --target sm_80", file).fails(&[mend, "<stdin>:"]);
    }
    // Another function does not stand in for it.
    let other = "func.func @other(%n: tensor<index>) -> tensor<index> { return %n : tensor<index> }";
    choir("run - --device cpu --arg 1", giving("tensor<2xf32>", weights) + other).fails(&["without eliding"]);
}
