//! Drives the stand-in through its C interface, with a code object that LLVM makes.

use libloading::Library;
use std::path::Path;
use std::process::Command;

/// Calls a function whose arguments are all integers or pointers.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: each use passes what the function takes, and each argument travels in a register or a stack word.
        unsafe {
            type Function = unsafe extern "C" fn($(call!(@word $argument)),*) -> u32;
            $library.get::<Function>(stringify!($name).as_bytes()).unwrap()($($argument as usize),*)
        }
    };
    (@word $argument:expr) => { usize };
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run ./x test"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn code_object(processor: &str) -> Vec<u8> {
    let llc = Path::new(&std::env::var("LLVM_SYS_221_PREFIX").expect("run ./x test")).join("bin/llc");
    let linker =
        Path::new(output(Command::new("rustc").arg("--print=target-libdir")).trim()).with_file_name("bin/rust-lld");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/kernel.ll");
    let [object, linked] = ["o", "hsaco"].map(|kind| format!("{}/{processor}.{kind}", env!("CARGO_TARGET_TMPDIR")));
    output(Command::new(llc).args([source, "-filetype=obj", "-mcpu", processor, "-o", &object]));
    output(Command::new(linker).args(["-flavor", "gnu", "-shared", &object, "-o", &linked]));
    std::fs::read(linked).unwrap()
}

/// One test, since the library's state is the process's.
#[test]
fn checks_calls_and_launches() {
    let [cdna, rdna] = ["gfx942", "gfx11-generic"].map(code_object);
    // SAFETY: this is the only test of the process, and the library has no initialisers.
    let hip = unsafe {
        std::env::set_var("CHOIR_EMULATOR_HIP", "gfx942,gfx1100");
        Library::new(std::env::current_exe().unwrap().with_file_name("libchoir_hip_stand_in.so")).unwrap()
    };
    let [mut module, mut function, mut memory, mut stream, mut graph, mut executable] = [0usize; 6];

    assert_eq!(call!(hip, hipModuleLoadData(&raw mut module, c"not a code object".as_ptr())), 200);
    assert_eq!(call!(hip, hipModuleLoadData(&raw mut module, rdna.as_ptr())), 209);
    assert_eq!(call!(hip, hipModuleLoadData(&raw mut module, cdna.as_ptr())), 0);
    assert_eq!(call!(hip, hipModuleGetFunction(&raw mut function, module, c"load".as_ptr())), 500);
    assert_eq!(call!(hip, hipModuleGetFunction(&raw mut function, module, c"store".as_ptr())), 0);
    assert_eq!(call!(hip, hipMalloc(&raw mut memory, 8)), 0);

    let launch = |grid: u32, block: u32, shared: u32, to: usize| {
        let value = 0xBEEFu16;
        let params = [(&raw const value).addr(), (&raw const to).addr()];
        call!(hip, hipModuleLaunchKernel(function, grid, 1, 1, block, 1, 1, shared, 0, params.as_ptr(), 0))
    };
    assert_eq!(launch(3, 256, 16, memory), 0);
    let mut text = [0u8; 256];
    let len = call!(hip, choir_hip_last_launch(text.as_mut_ptr(), text.len())) as usize;
    let expected = format!("store<<<[3, 1, 1], [256, 1, 1], 16>>>(beef, {memory:016x})");
    assert_eq!(str::from_utf8(&text[..len]).unwrap(), expected);
    assert_eq!(launch(1, 257, 0, memory), 719, "past the kernel's own limit");
    assert_eq!(launch(1 << 24, 256, 0, memory), 9, "2^32 threads along x");
    assert_eq!(launch(0, 1, 0, memory), 9);
    assert_eq!(launch(1, 1, 65537, memory), 1);
    assert_eq!(launch(1, 1, 0, text.as_ptr().addr()), 700, "a host pointer");
    for (size, end, code) in [(16usize, 3, 0), (16, 0, 1), (10, 3, 1)] {
        let buffer = [7, memory];
        let extra = [1, buffer.as_ptr().addr(), 2, (&raw const size).addr(), end];
        assert_eq!(call!(hip, hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, 0, extra.as_ptr())), code);
    }

    let read = || {
        let mut bytes = [0u8; 8];
        assert_eq!(call!(hip, hipMemcpyDtoHAsync(bytes.as_mut_ptr(), memory, 8, 0)), 0);
        bytes
    };
    assert_eq!(call!(hip, hipStreamCreateWithFlags(&raw mut stream, 1)), 0);
    assert_eq!(call!(hip, hipStreamBeginCapture(stream, 2)), 0);
    assert_eq!(call!(hip, hipMemsetD16Async(memory + 2, 0x0201, 2, stream)), 0);
    assert_eq!(call!(hip, hipStreamEndCapture(stream, &raw mut graph)), 0);
    assert_eq!(call!(hip, hipGraphInstantiateWithFlags(&raw mut executable, graph, 0)), 0);
    assert_eq!(read(), [0xCD; 8]);
    assert_eq!(call!(hip, hipGraphLaunch(executable, stream)), 0);
    assert_eq!(read(), [0xCD, 0xCD, 1, 2, 1, 2, 0xCD, 0xCD]);
    assert_eq!(call!(hip, hipMemsetD8Async(memory + 4, 0, 5, 0)), 1, "out of bounds");

    let mut node = 0usize;
    assert_eq!(call!(hip, hipGraphCreate(&raw mut graph, 0)), 0);
    let mut add_copy = |len: usize, direction: u32| {
        call!(hip, hipGraphAddMemcpyNode1D(&raw mut node, graph, 0, 0, memory, memory + 4, len, direction))
    };
    assert_eq!([add_copy(0, 3), add_copy(4, 5), add_copy(4, 3)], [1, 1, 0]);
    assert_eq!(add_copy(4, 3), 1, "a node that does not follow the last");

    assert_eq!(call!(hip, hipSetDevice(1)), 0);
    assert_eq!(launch(1, 1, 0, memory), 400, "another device's function");
    assert_eq!(call!(hip, hipModuleLoadData(&raw mut module, rdna.as_ptr())), 0);
    assert_eq!(call!(hip, hipSetDevice(0)), 0);

    call!(hip, choir_hip_fail(c"hipFree".as_ptr(), 1, 999));
    assert_eq!(call!(hip, hipFree(memory)), 999);
    assert_eq!(call!(hip, choir_hip_count(c"allocations".as_ptr())), 1);
    assert_eq!(call!(hip, hipFree(memory)), 0);
    assert_eq!(call!(hip, choir_hip_count(c"allocations".as_ptr())), 0);
    assert_eq!(call!(hip, hipFree(memory)), 1);
    assert_eq!(call!(hip, hipGraphLaunch(executable, stream)), 1, "a graph that outlived its memory");
    assert_eq!(call!(hip, choir_hip_count(c"violations".as_ptr())), 14);
}
