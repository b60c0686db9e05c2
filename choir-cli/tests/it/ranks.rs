//! AIR programs of several ranks.

use crate::support::{Run, assemble, choir, devices, file_check, run, tests};

fn program(name: &str) -> String {
    [name, "common"].map(|name| std::fs::read_to_string(tests().join(format!("air/{name}.mlir"))).unwrap()).concat()
}

fn check(name: &str, run: &Run, what: &str) {
    file_check(&tests().join(format!("air/{name}.mlir")), &run.ok(), what);
}

/// Runs a body on two ranks, with `%first` true on rank 0. The body is on line 5.
fn on_two(flags: &str, body: &str) -> Run {
    let file = format!(
        "air.channel @c [] {{channel_type = \"gpu_symmetric_heap\"}} func.func private @raise(i32) -> i32
         func.func @main() {{ %c2 = arith.constant 2 : index air.rank (%r) in (%n = %c2) {{
         %c0 = arith.constant 0 : index %first = arith.cmpi eq, %r, %c0 : index
         %m = memref.alloc() {{air.symmetric}} : memref<8xi32>
         {body}
         }} return }}"
    );
    choir(&format!("run - --device cpu {flags}"), file)
}

#[test]
fn each_program_prints_its_check_lines() {
    for (name, ranks) in [("dma", 3), ("host_channels", 3), ("kernels", 2), ("whole", 4)] {
        for device in devices() {
            // Each rank has a GPU of its own, as far as they go.
            let device = device.trim_end_matches(":0");
            check(name, &choir(&format!("run - --device {device} --ranks {ranks}"), program(name)), device);
        }
    }
}

#[test]
fn mlir_airs_passes_give_the_same_results() {
    let passes = "air-cross-rank-dma-to-mgpu,air-gpu-channel-to-mgpu,air-symmetric-alloc-to-mgpu,\
                  air-rank-to-mgpu{heap-size=4096}";
    for (name, ranks) in [("whole", 4), ("dma", 3)] {
        check(
            name,
            &choir(&format!("run - --device cpu --ranks {ranks} --pass-pipeline {passes}"), program(name)),
            "cpu",
        );
    }
}

#[test]
fn a_kernels_channel_acquires_and_releases_its_flag_across_the_system() {
    let ptx = choir("compile - --target sm_80", program("kernels")).ok();
    assert!(["ld.acquire.sys", "st.release.sys", "atom.relaxed.sys"].iter().all(|it| ptx.contains(it)), "{ptx}");
    assemble(&ptx, "sm_80");
    assert!(choir("compile - --target gfx942", program("kernels")).ok().starts_with("\x7fELF"));
}

#[test]
fn a_world_or_a_heap_that_does_not_fit_is_an_error() {
    on_two("--ranks 3", "").fails(&["<stdin>:2:", "needs a world size of 2, and the world has 3", "--ranks 2"]);
    on_two("--heap-size 64", "").fails(&["the world has 1"]);
    let alloc = |length: u32| format!("%s = memref.alloc() {{air.symmetric}} : memref<{length}xi8>");
    on_two("--ranks 2 --heap-size 1000", &alloc(745)).fails(&["<stdin>:5:", "heap is full", "1000 bytes", "745"]);
    on_two("--ranks 2", &format!("scf.if %first {{ {} }} else {{ {} }}", alloc(3), alloc(5)))
        .fails(&["allocations differ: rank 0 allocates 3 bytes, and rank 1 allocates 5 bytes"]);
    on_two("--ranks 2", &format!("scf.if %first {{ {} }}", alloc(3)))
        .fails(&["allocations differ", "rank 1 has ended"]);
    on_two("--ranks 2", "air.dma_memcpy_nd (%m[] [] [], %m[] [] []) {src_rank = 2} : (memref<8xi32>, memref<8xi32>)")
        .fails(&["<stdin>:5:", "no rank 2 in a world of 2"]);
}

#[test]
fn a_get_that_cannot_be_served_is_an_error() {
    let put = "air.channel.put @c[] (%m[] [] []) : (memref<8xi32>)";
    let get = |size: u32| format!("air.channel.get @c[%c0] (%m[0] [{size}] [1]) : (memref<8xi32>)");
    on_two("--ranks 2", &format!("{put} {}", get(3))).fails(&["this get takes 12 bytes, and the message has 32"]);
    on_two("--ranks 2", &format!("scf.if %first {{ {put} }} else {{ {0} {0} }}", get(8)))
        .fails(&["rank 1 waits for message 1", "rank 0 has ended"]);
}

#[test]
fn a_rank_that_dies_is_named_even_while_a_kernel_waits_for_it() {
    let die = "%kill = arith.constant 9 : i32 %0 = func.call @raise(%kill) : (i32) -> i32";
    let segment = |end: &str| {
        format!("air.segment args(%s = %m) : memref<8xi32> {{ air.channel.{end} @c[] (%s[] [] []) : (memref<8xi32>) }}")
    };
    let in_kernel = format!("scf.if %first {{ {die} {} }} else {{ {} }}", segment("put"), segment("get"));
    for body in [format!("scf.if %first {{ {die} }}"), in_kernel] {
        on_two("--ranks 2", &body).fails(&["rank 0 died or left the job", "rank 0 failed with signal: 9"]);
    }
}

#[test]
fn a_rank_that_never_comes_is_named() {
    let job = format!("CHOIR_JOB=absent-{}", std::process::id());
    let variables = [&job, "RANK=1", "WORLD_SIZE=3", "CHOIR_RANK_TIMEOUT=0.1"];
    let command = [&variables[..], &[env!("CARGO_BIN_EXE_choir"), "run", "-", "--device", "cpu"]].concat();
    run("env", &tests(), &command, program("dma").as_bytes()).fails(&["ranks 0, 2 did not arrive within 0.1 s"]);
}

#[cfg(feature = "mpi")]
#[test]
fn across_machines_only_peer_pointers_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let apart = |name: &str, ranks: &str, device: &str| {
        std::fs::write(folder.path().join("program.mlir"), program(name)).unwrap();
        let variables = ["MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo"];
        let launcher = ["mpiexec.mpich", "-n", ranks, env!("CARGO_BIN_EXE_choir")];
        let command = ["run", "program.mlir", "--heap-size", "65536", "--device", device];
        run("env", folder.path(), &[&variables[..], &launcher, &command].concat(), b"")
    };
    for device in devices() {
        ["dma", "host_channels"].into_iter().for_each(|name| check(name, &apart(name, "3", device), device));
    }
    let refused = apart("kernels", "2", "cpu");
    assert!(refused.code != Some(0) && refused.errors.contains("peer pointers cannot cross"), "{}", refused.errors);
}

#[test]
fn an_asynchronous_get_may_come_before_the_put_that_it_needs() {
    let swap = "%got = air.channel.get async @c[%peer] (%s[4] [4] [1]) : (memref<8xi32>)
                %sent = air.channel.put async @c[] (%s[0] [4] [1]) : (memref<8xi32>)
                air.wait_all [%got, %sent]";
    let in_kernel = format!("air.segment args(%s = %m, %peer = %other) : memref<8xi32>, index {{ {swap} }}");
    for swap in [swap.replace("%s[", "%m[").replace("%peer", "%other"), in_kernel] {
        let body = format!(
            "%c1 = arith.constant 1 : index %other = arith.subi %c1, %r : index
             %own = arith.index_cast %r : index to i32 affine.store %own, %m[0] : memref<8xi32> {swap}
             scf.if %first {{ %0 = affine.load %m[4] : memref<8xi32> vector.print %0 : i32 }}"
        );
        assert_eq!(on_two("--ranks 2", &body).ok().trim(), "1");
    }
}
