//! What a profile tells of one operation.

use crate::host::backend::{Command, DeviceId};
use choir_abi::CpuDims;
use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Launch {
        kernel: &'static str,
        dims: CpuDims,
        dynamic_shared: u32,
        is_fast: bool,
    },
    Copy {
        direction: Direction,
        bytes: usize,
    },
    Fill {
        bytes: usize,
    },
    /// All of a graph. Its commands are timed as well.
    Replay {
        commands: usize,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Upload,
    Download,
    Within,
    BetweenDevices,
}

/// Kernels are kept apart from the rest, since one may be named `fill`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Category {
    Kernel,
    Copy,
    Fill,
    Graph,
}

impl Work {
    /// `None` if the command gives the device nothing to do.
    pub fn of(command: &Command<'_>) -> Option<Self> {
        match command {
            Command::Launch(launch) => Some(Self::Launch {
                kernel: &launch.loaded.kernel.name,
                dims: launch.dims,
                dynamic_shared: launch.shared,
                is_fast: launch.fast,
            }),
            Command::Copy { to, from } => {
                let direction = match (from.start.is_on_host(), to.start.is_on_host()) {
                    (true, false) => Direction::Upload,
                    (false, true) => Direction::Download,
                    (true, true) | (false, false) => Direction::Within,
                };
                Some(Self::Copy { direction, bytes: to.bytes() })
            }
            Command::Fill { to, .. } => Some(Self::Fill { bytes: to.bytes() }),
            Command::Discard { .. } => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Launch { kernel, .. } => kernel,
            Self::Copy { direction: Direction::Upload, .. } => "upload",
            Self::Copy { direction: Direction::Download, .. } => "download",
            Self::Copy { direction: Direction::Within, .. } => "copy",
            Self::Copy { direction: Direction::BetweenDevices, .. } => "copy between devices",
            Self::Fill { .. } => "fill",
            Self::Replay { .. } => "graph replay",
        }
    }

    pub(super) fn category(self) -> Category {
        match self {
            Self::Launch { .. } => Category::Kernel,
            Self::Copy { .. } => Category::Copy,
            Self::Fill { .. } => Category::Fill,
            Self::Replay { .. } => Category::Graph,
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Copy { bytes, .. } | Self::Fill { bytes } => bytes,
            Self::Launch { .. } | Self::Replay { .. } => 0,
        }
    }
}

impl Category {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Graph => "graph",
        }
    }
}

/// Work, with where and when it ran.
pub(super) struct Slice {
    pub device: DeviceId,
    /// The stream's identity in its engine.
    pub stream: u64,
    pub work: Work,
    /// Since the profile began.
    pub start: Duration,
    pub length: Duration,
}

impl Slice {
    /// Its times are not yet known.
    pub fn new(device: DeviceId, stream: u64, work: Work) -> Self {
        Self { device, stream, work, start: Duration::ZERO, length: Duration::ZERO }
    }
}
