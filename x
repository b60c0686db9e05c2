#!/usr/bin/env bash
# The project's commands. Each installs what it needs first, and says so.
set -euo pipefail

root=$(cd "$(dirname "$0")" && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
manifest=(--manifest-path "$root/Cargo.toml")

# As --release, but build scripts keep the settings of the tests, so that the MLIR bindings are built only once.
optimised=(--config profile.dev.opt-level=3)
for setting in debug-assertions overflow-checks incremental; do
    optimised+=(--config "profile.dev.$setting=false" --config "profile.dev.build-override.$setting=true")
done

usage() {
    cat >&2 <<'END'
usage: ./x demo [INPUT [OUTPUT]]      find the edges in a picture, on the best device
       ./x llm [OPTION...] [MESSAGE]  ask a small language model, on the best device; --help lists the options
       ./x test [--full]              run the tests on the CPU and in the emulators; --full adds the long ones
       ./x bench [--json] [SUITE...]  print the benchmark tables
       ./x env                        install MLIR, and print the `export` lines that a build with .mlir files needs
       ./x tools                      print the `export` lines that the tests need as well
       ./x emulate COMMAND...         run a command with emulators as its CUDA and HIP drivers; see docs/emulator.md
       ./x operations                 lower the device operations into the file that choir-compiler ships
       ./x package                    prebuild the kernel library, and put every crate's package in target/package
       ./x gpu-check                  pack the demo, tests and benchmarks into gpu-check/, for a machine with a GPU
END
    exit 2
}

# Runs scripts that print `export` lines, and takes those on.
use() {
    local script exports
    for script in "$@"; do
        exports=$("$root/scripts/$script")
        eval "$exports"
    done
}

# logged WHERE COMMAND...: runs tests, and keeps what they print for `count_skips`.
logged() {
    "${@:2}" 2>&1 | tee "$logs/$1"
}

count_skips() {
    local where
    for where in "on the CPU" "in the PTX emulator" "in the AMD emulator"; do
        [[ ! -e $logs/$where ]] || "$root/scripts/count-skips" "$where" <"$logs/$where"
    done
    rm -r "$logs"
}

case ${1:-} in
env)
    "$root/scripts/llvm"
    ;;
tools)
    "$root/scripts/llvm"
    "$root/scripts/cuda-tools"
    "$root/scripts/driver-headers"
    "$root/scripts/vendor-libraries"
    "$root/scripts/mpich"
    ;;
demo)
    # Kernels are optimised in every profile. The plain loop that they are timed against must be too.
    cargo run "${manifest[@]}" --config profile.dev.package.choir-examples.opt-level=3 \
        --config profile.dev.package.choir-examples.overflow-checks=false \
        --config profile.dev.package.choir-examples.debug-assertions=false -p choir-examples --bin edges -- "${@:2}"
    ;;
llm)
    # The library takes minutes to compile for each kind of GPU, so only those whose driver is here get code.
    if [[ -z ${CHOIR_TARGETS:-} ]]; then
        CHOIR_TARGETS=$("$root/scripts/best-cpu")
        [[ ! -e /dev/nvidiactl && ! -e /dev/dxg ]] || CHOIR_TARGETS+=,sm_75,sm_80
        [[ ! -e /dev/kfd ]] || CHOIR_TARGETS+=,gfx90a,gfx942,gfx950,gfx10-3,gfx11,gfx12
        export CHOIR_TARGETS
    fi
    cargo run "${manifest[@]}" --release -p choir-llm --features hub -- "${@:2}"
    ;;
test)
    use llvm cuda-tools driver-headers vendor-libraries mpich
    "$root/scripts/apt" clang-22 llvm-19 xilinx-bootgen z3
    "$root/scripts/check-packages" "${@:2}"
    if [[ ${2:-} != --full && -z ${CHOIR_TARGETS:-} ]]; then
        # Only the CPU's best code runs, and the suite covers every kind of GPU.
        cpu=$("$root/scripts/best-cpu")
        export CHOIR_TARGETS_CHOIR_SUITE=$cpu,sm_75,sm_80,sm_90,sm_120,gfx90a,gfx942,gfx11,gfx12
        export CHOIR_TARGETS_CHOIR_EXAMPLES=$cpu,sm_90 CHOIR_TARGETS_CHOIR_MLIR_EXAMPLES=$cpu,sm_90 CHOIR_TARGETS_CHOIR_BENCH_CHECKED=$cpu
        for package in EXAMPLE_INTEROP GENERICS KERNELS PROOFS RANDOM WORKLOADS; do
            export "CHOIR_TARGETS_CHOIR_$package=$cpu,sm_90,gfx942,gfx11"
        done
    fi
    packages=(--workspace --features mpi)
    cargo test "${manifest[@]}" "${packages[@]}" --no-run
    logs=$(mktemp -d)
    trap count_skips EXIT
    CHOIR_DEVICE=cpu logged "on the CPU" cargo test "${manifest[@]}" "${packages[@]}" --no-fail-fast
    CHOIR_PACKAGES=${packages[*]} logged "in the PTX emulator" "$root/tests/emulator/run" "$root/scripts/on-device" cuda:0
    CHOIR_PACKAGES=${packages[*]} logged "in the AMD emulator" "$root/scripts/check-amd" "${@:2}"
    if [[ ${2:-} == --full ]]; then
        CHOIR_DEVICE=cuda:0 "$root/tests/emulator/run" cargo test "${manifest[@]}" -p choir-runtime-tests --features cudarc cudarc
        use peers
        CHOIR_DEVICE=cuda:0 "$root/tests/emulator/run" cargo test "${manifest[@]}" "${packages[@]}" --test known_programs
        CHOIR_DEVICE=cuda:0 "$root/tests/emulator/run" cargo test "${manifest[@]}" -p choir-kernels --features from-source,wgmma --test it
        use xrt
        cargo test "${manifest[@]}" "${packages[@]}" --test it -- --ignored npu::xrt
        CHOIR_PACKAGES=${packages[*]} "$root/scripts/check-kernels"
        "$root/scripts/check-llm"
        "$root/scripts/check-frameworks"
        "$root/scripts/check-toolchains"
        CHOIR_PACKAGES=${packages[*]} "$root/scripts/check-proofs"
    fi
    ;;
bench)
    use llvm cuda-tools pocl ispc mpich numpy
    if exports=$("$root/scripts/peers"); then
        eval "$exports"
    else
        echo "Triton and CUTLASS are not installed, so emulator-counts will not be measured" >&2
    fi
    "$root/scripts/apt" clang-22 || echo "clang-22 is not installed, so amd-vs-clang will not be measured" >&2
    cargo run "${manifest[@]}" "${optimised[@]}" -p choir-bench --features mlir,mpi,unchecked -- "${@:2}"
    ;;
emulate)
    "$root/tests/emulator/run" "${@:2}"
    ;;
operations)
    use llvm
    CHOIR_WRITE_OPERATIONS=1 cargo test "${manifest[@]}" -p choir-mlir --lib the_shipped_catalogue
    ;;
package)
    unset CHOIR_TARGETS
    # The library's users compile no kernel, so it is prebuilt for each system whose standard library is installed.
    for folder in "$(rustc --print sysroot)"/lib/rustlib/{x86_64,aarch64}-{unknown-linux-gnu,unknown-linux-musl,pc-windows-msvc,apple-darwin}/lib; do
        [[ ! -d $folder ]] || CHOIR_PREBUILD=choir-kernels cargo check "${manifest[@]}" -p choir-kernels \
            --features from-source --target "$(basename "$(dirname "$folder")")"
    done
    # To verify a package is to build it, and some need MLIR.
    [[ ${2:-} == --no-verify ]] || use llvm
    # Cargo counts the prebuilt kernels, which git ignores, as a change.
    crates=("$root"/choir-*)
    cargo package "${manifest[@]}" --allow-dirty "${@:2}" "${crates[@]/#"$root/"/--package=}"
    ;;
gpu-check)
    use llvm
    folder=$root/gpu-check
    rm -rf "$folder"
    "$root/scripts/on-device" --pack "$folder/tests"
    cargo build "${manifest[@]}" "${optimised[@]}" -p choir-bench -p choir-examples --bin choir-bench --bin edges
    for program in choir-bench edges; do
        strip -o "$folder/$program" "$target/debug/$program"
    done
    tar -czf "$folder/programs.tar.gz" -C "$folder" --remove-files tests choir-bench edges
    cp "$root/scripts/gpu-check" "$folder/run"
    echo "packed $(du -sh "$folder" | cut -f1): copy $folder to a machine with a GPU, and start its \`run\`" >&2
    ;;
*)
    usage
    ;;
esac
