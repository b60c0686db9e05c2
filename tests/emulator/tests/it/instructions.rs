//! Single instructions at their edges, with results worked out from the PTX manual.

use crate::harness::{Gpu, edge_values};

struct Case {
    code: &'static str,
    inputs: [u64; 4],
    result: u64,
}

/// The size at which `code` uses register `number`.
fn width(code: &str, number: usize) -> Option<u32> {
    let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '.');
    words.find_map(|word| match word.strip_suffix(&number.to_string())? {
        "p" | "h" => Some(16),
        "r" => Some(32),
        "d" => Some(64),
        _ => None,
    })
}

fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        let (code, values) = line.split_once(" : ").unwrap();
        let (inputs, result) = values.split_once(" -> ").unwrap();
        let value = |number, text: &str| match (text.contains('.'), width(code, number)) {
            (true, Some(32)) => text.parse::<f32>().unwrap().to_bits().into(),
            (true, _) => text.parse::<f64>().unwrap().to_bits(),
            (false, _) => u64::from_str_radix(text, 16).unwrap(),
        };
        let mut inputs = inputs.split(' ');
        Case {
            code,
            inputs: [1, 2, 3, 4].map(|n| inputs.next().map_or(0, |text| value(n, text))),
            result: value(0, result),
        }
    })
}

/// Runs `code` in one thread for each set of inputs.
fn run(gpu: &Gpu, code: &str, inputs: &[[u64; 4]]) -> Vec<u64> {
    let load = |n: usize| {
        format!(
            "ld.u64 d{n}, [at+{}]; cvt.u32.u64 r{n}, d{n}; cvt.u16.u64 h{n}, d{n}; setp.ne.u16 p{n}, h{n}, 0;",
            8 * n - 8
        )
    };
    let ptx = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 data) {{
        .reg .pred p<5>; .reg .b16 h<5>; .reg .b32 r<5>; .reg .b64 d<5>, at;
        ld.param.u64 at, [data]; mov.u32 r0, %ctaid.x; mad.wide.u32 at, r0, 32, at;
        {}
        setp.ne.u32 p0, r0, r0; mov.b16 h0, 0; mov.b32 r0, 0; mov.b64 d0, 0;
        {code};
        @p0 mov.b64 d0, 1; cvt.u64.u16 d1, h0; cvt.u64.u32 d2, r0; or.b64 d0, d0, d1; or.b64 d0, d0, d2;
        st.u64 [at], d0;
        }}",
        [1, 2, 3, 4].map(load).concat()
    );
    ok!(gpu, cuCtxSetCurrent(gpu.context));
    let data = gpu.upload(inputs);
    assert_eq!(gpu.launch(gpu.kernel(&ptx, "k"), [inputs.len(), 1, 0], 0, &[data]), 0);
    gpu.download::<[u64; 4]>(data, inputs.len()).into_iter().map(|[result, ..]| result).collect()
}

/// Every combination of edge values for the first three inputs.
fn sweep(code: &str) -> Vec<[u64; 4]> {
    let [a, b, c] = [1, 2, 3].map(|number| width(code, number).map_or(vec![0], edge_values));
    let (b, c) = (&b, &c);
    a.iter().flat_map(|&a| b.iter().flat_map(move |&b| c.iter().map(move |&c| [a, b, c, 0]))).collect()
}

/// The manual leaves the bits of a NaN result open.
fn both_nan(code: &str, a: u64, b: u64) -> bool {
    let is_nan = |bits: u64| match width(code, 0) {
        Some(64) => code.contains(".f64") && f64::from_bits(bits).is_nan(),
        _ => code.contains("f32") && f32::from_bits(bits as u32).is_nan(),
    };
    is_nan(a) && is_nan(b)
}

/// With hardware at hand, this also compares the emulator with it over all edge values.
#[test]
fn give_the_results_of_the_manual() {
    let (emulated, hardware) = (Gpu::emulated(0), Gpu::hardware());
    let mut wrong = Vec::new();
    for Case { code, inputs, result } in cases() {
        let found = run(hardware.as_ref().unwrap_or(&emulated), code, &[inputs])[0];
        if found != result {
            wrong.push(format!("{code}: {found:x}, not {result:x}"));
        }
        if let Some(hardware) = hardware.as_ref().filter(|_| !code.contains(".approx")) {
            let inputs = sweep(code);
            let results = run(&emulated, code, &inputs).into_iter().zip(run(hardware, code, &inputs));
            let differences = inputs.iter().zip(results).filter(|&(_, (a, b))| a != b && !both_nan(code, a, b));
            let describe = |(input, (a, b))| format!("{code}: {input:x?} gives {a:x} here, and {b:x} on hardware");
            wrong.extend(differences.take(4).map(describe));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
