//! `gpu::ptx!`.

use choir_rt::prelude::*;

fn plain(a: u32, b: u32, x: f32) -> (u32, u32, u64, f32) {
    let product = u64::from(a) * u64::from(b);
    (a.reverse_bits(), if a < b { 7 } else { b }, product + 1, x.mul_add(2.0, x))
}

#[kernel]
fn with_ptx(inputs: &[(u32, u32, f32)], results: Out<(u32, u32, u64, f32)>) {
    for (i, result) in results {
        let (a, b, mut x) = inputs[i];
        if !gpu::target::is_nvidia() {
            *result = plain(a, b, x);
            continue;
        }
        let (reversed, chosen);
        let mut product = 1;
        // SAFETY: the instructions touch only their operands.
        unsafe {
            gpu::ptx!("brev.b32 {}, {};", out(u32) reversed, in(u32) a);
            gpu::ptx!(
                "{{ .reg .pred %less;",
                "setp.lt.u32 %less, {a}, {b};",
                "mad.wide.u32 {sum}, {a}, {b}, {sum};",
                "selp.u32 {chosen}, 7, {b}, %less; }}",
                a = in(u32) a,
                sum = inout(u64) product,
                b = in(u32) b,
                chosen = out(u32) chosen,
            );
            gpu::ptx!("fma.rn.f32 {0}, {0}, {1}, {0};", inout(f32) x, in(f32) 2.0, version(7.0));
        }
        *result = (reversed, chosen, product, x);
    }
}

#[test]
fn operands_go_in_and_out() {
    let inputs = [(1, 2, 0.1), (u32::MAX, 0x8000_0001, -3.0)];
    let device = crate::device();
    let mut results = device.zeros(inputs.len()).unwrap();
    include_kernel!(with_ptx).launch(&device, &device.upload(&inputs).unwrap(), &mut results).unwrap();
    assert_eq!(results.to_vec().unwrap(), inputs.map(|(a, b, x)| plain(a, b, x)));
}
