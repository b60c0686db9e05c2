//! Fails in the device pass, with a message that tells how that pass was set up.

#[cfg(choir_device)]
const _: () = match (cfg!(chosen), cfg!(debug_assertions), cfg!(target_feature = "avx2"), probe::SAW_A_LEAK) {
    (false, ..) => panic!("the user's --cfg is lost"),
    (_, true, ..) => panic!("debug assertions are on"),
    (_, _, true, _) => panic!("the user's target-cpu came through"),
    (.., true) => panic!("a dependency's build script saw this package's features"),
    _ => panic!("all is in order"),
};

#[cfg(not(choir_device))]
pub const VERDICT: &str = include_str!(concat!(env!("CHOIR_KERNELS"), "/failed"));
