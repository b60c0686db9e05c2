//! Runs the hand-written assembly of `instructions.txt` and `strictness.txt`. The first explains their form.

use crate::harness::{Gpu, Shape, code_object, wave_size};

struct Case {
    line: &'static str,
    body: &'static str,
    outcome: &'static str,
}

fn cases(table: &'static str, chip: &str) -> Vec<Case> {
    let case = |line: &'static str| {
        let (chips, rest) = line.split_once(" | ").unwrap();
        let (body, outcome) = rest.split_once(" => ").unwrap();
        chips.split(' ').any(|start| chip.starts_with(start)).then_some(Case { line, body, outcome })
    };
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(case).collect()
}

/// Names for what the chips spell differently.
fn macros(chip: &str) -> String {
    let is_gfx12 = chip.starts_with("gfx12");
    let waits = [("vector", "loadcnt", "vmcnt"), ("shared", "dscnt", "lgkmcnt"), ("scalar", "kmcnt", "lgkmcnt")];
    let wait = |(name, new, old)| {
        let body = if is_gfx12 { format!("s_wait_{new} \\left") } else { format!("s_waitcnt {old}(\\left)") };
        format!(".macro wait_{name} left\n{body}\n.endm\n")
    };
    let set_exec = if wave_size(chip) == 64 { "s_mov_b64 exec" } else { "s_mov_b32 exec_lo" };
    waits.map(wait).concat() + &format!(".macro set_exec mask\n{set_exec}, \\mask\n.endm\n")
}

fn kernel(index: usize, case: &Case, chip: &str) -> String {
    let body = case.body.replace("; ", "\n");
    let accumulators = if wave_size(chip) == 64 { ".amdhsa_accum_offset 32" } else { "" };
    let scratch = match chip {
        "gfx90a" | "gfx1030" => "system_sgpr_private_segment_wavefront_offset",
        _ => "enable_private_segment",
    };
    format!(
        ".text\n.protected k{index}\n.globl k{index}\n.p2align 8\n.type k{index},@function\nk{index}:
        s_load_dwordx4 s[4:7], s[0:1], 0\nv_mov_b32 v1, v0\nv_lshlrev_b32 v2, 2, v0\nv_mov_b32 v0, 0x77\nwait_scalar 0
        {body}
        set_exec -1\nglobal_store_dword v2, v0, s[4:5]\ns_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel k{index}\n.amdhsa_next_free_vgpr 32\n.amdhsa_next_free_sgpr 32
        {accumulators}
        .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_group_segment_fixed_size 256\n.amdhsa_float_denorm_mode_32 3
        .amdhsa_private_segment_fixed_size 16\n.amdhsa_{scratch} 1\n.end_amdhsa_kernel\n"
    )
}

fn assemble(cases: &[Case], chip: &str) -> Vec<u8> {
    let metadata = |index| {
        format!(
            "- {{.name: k{index}, .symbol: k{index}.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8, \
             .group_segment_fixed_size: 256, .private_segment_fixed_size: 16, .wavefront_size: {}, .sgpr_count: 32, \
             .vgpr_count: 32, .max_flat_workgroup_size: 64, \
             .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}, \
             {{.offset: 8, .size: 8, .value_kind: global_buffer}}]}}\n",
            wave_size(chip)
        )
    };
    let text = format!(
        "{}{}.amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.target: amdgcn-amd-amdhsa--{chip}\n\
         amdhsa.kernels:\n{}...\n.end_amdgpu_metadata\n",
        macros(chip),
        cases.iter().enumerate().map(|(index, case)| kernel(index, case, chip)).collect::<String>(),
        (0..cases.len()).map(metadata).collect::<String>(),
    );
    let file = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    code_object(file.path(), chip, &[])
}

/// Each lane's `v0`, or else the stand-in's message.
fn run(gpu: &Gpu, module: u64, index: usize, chip: &str) -> Result<Vec<u32>, String> {
    let lanes = wave_size(chip);
    let memory = gpu.upload(&Vec::from_iter(0x100..0x100 + lanes as u32));
    let pinned = make!(gpu, hipHostMalloc(4, 0));
    let shape = Shape { grid: [1; 3], block: [lanes as u32, 1, 1], dynamic_shared: 0 };
    gpu.run(gpu.kernel(module, &format!("k{index}")), shape, &[memory, pinned]).map(|()| gpu.download(memory, lanes))
}

fn values(chip: &str) {
    let cases = cases(include_str!("instructions.txt"), chip);
    let object = assemble(&cases, chip);
    let gpu = Gpu::new(chip);
    let module = make!(gpu, hipModuleLoadData(object.as_ptr()));
    let mut wrong = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let found = run(&gpu, module, index, chip).unwrap_or_else(|message| panic!("{}: {message}", case.line));
        let show = |expected: &str| match expected.split_once(':') {
            Some((lane, _)) => format!("{lane}:{:x}", found[lane.parse::<usize>().unwrap()]),
            None => format!("{:x}", found[0]),
        };
        let found = case.outcome.split(' ').map(show).collect::<Vec<_>>().join(" ");
        wrong.extend((found != case.outcome).then(|| format!("{}, but found {found}", case.line)));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn faults(chip: &str) {
    let cases = cases(include_str!("strictness.txt"), chip);
    let object = assemble(&cases, chip);
    for (index, case) in cases.iter().enumerate() {
        // A fault ruins the device, so each case has it anew.
        let gpu = Gpu::new(chip);
        let module = make!(gpu, hipModuleLoadData(object.as_ptr()));
        let message = run(&gpu, module, index, chip).expect_err(case.line);
        let is_placed = message.contains(&format!("kernel `k{index}`, block [0, 0, 0], thread ["));
        assert!(
            is_placed && case.outcome.split(" … ").all(|words| message.contains(words)),
            "{}: {message}",
            case.line
        );
    }
}

for_each_chip!(instructions_give_their_values, values);
for_each_chip!(mistakes_are_faults, faults);

#[test]
fn what_is_unknown_fails_to_load() {
    for (body, cause) in [
        ("v_cubeid_f32 v0, v1, v1, v1", "`v_cubeid_f32 v0, v1, v1, v1`: the emulator does not know this instruction"),
        ("ds_add_u32 v2, v1 gds", "does not know `gds` here"),
        ("s_mov_b32 s8, src_execz", "does not know an operand"),
        (".long 0xffffffff", "does not know this instruction"),
        ("s_branch 30000", "leads to no instruction"),
    ] {
        let object = assemble(&[Case { line: body, body, outcome: cause }], "gfx1030");
        let gpu = Gpu::new("gfx1030");
        let mut module = 0u64;
        assert_eq!(call!(gpu, hipModuleLoadData(&raw mut module, object.as_ptr())), 200, "{body}");
        let message = gpu.last_failure();
        assert!(message.contains("kernel `k0`") && message.contains(cause), "{message}");
    }
}
