//! The families of kernels that a function can choose from.

/// What the plain functions try, in order. The `wgmma` kernels have not run on hardware, so a user must ask for them.
pub(crate) const FASTEST_FIRST: &[Method] = [Method::Warpgroup, Method::Pipelined, Method::SmallTiles, Method::Plain]
    .split_at(!cfg!(feature = "wgmma") as usize)
    .1;

/// A family of kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Ordinary arithmetic, for any size and alignment.
    Plain,
    /// Small tiles, for any alignment: by `gpu::mma` from sm_80, and by `gpu::matrix` on AMD.
    SmallTiles,
    /// Large tiles that `cp.async` brings in several stages ahead, for sm_80 and later.
    Pipelined,
    /// `wgmma` on tiles that tensor copies bring, for sm_90a.
    Warpgroup,
}
