pub fn outer(n: u32) -> u32 {
    inner(n) + 1
}

fn inner(n: u32) -> u32 {
    format!("{n}").len() as u32
}

pub fn leaves(n: u32) -> u32 {
    if n < 2 { 1 } else { leaves(n - 1) * 3 + leaves(n - 2) / 2 }
}

pub static STEPS: [fn(u32) -> u32; 2] = [|n| if n == 0 { 1 } else { 7 / STEPS[n as usize / 2 % 2](n / 2) }, |n| 9 / STEPS[n as usize / 4 % 2](n - 1)];

#[inline(never)]
pub fn apart(n: u32) -> u32 {
    inner(n)
}

fn eight_times(step: impl Fn() + Copy) -> impl Fn() + Copy {
    move || _ = [step(), step(), step(), step(), step(), step(), step(), step()]
}

pub fn barriers() {
    eight_times(eight_times(eight_times(eight_times(eight_times(eight_times(choir_rt::gpu::barrier))))))();
}
