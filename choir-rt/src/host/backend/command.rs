//! The work that a stream takes and a graph records: launches, copies and fills, checked and ready to run.

use super::{Access, KernelLaunch, LoadedKernel, Mode, Region};
use std::borrow::Cow;

#[derive(Clone)]
pub(crate) enum Command<'a> {
    Launch(KernelLaunch<'a>),
    Copy {
        to: Region,
        from: Region,
    },
    /// In memory of the device's own, the pattern has 1, 2 or 4 bytes, and the address is a multiple of that.
    Fill {
        to: Region,
        pattern: Cow<'a, [u8]>,
    },
    /// Writes nothing, but counts as a write: what the memory held is forgotten, and so is any failure there.
    Discard {
        to: Region,
    },
}

impl Command<'_> {
    pub fn into_owned(self) -> Command<'static> {
        match self {
            Self::Launch(launch) => Command::Launch(KernelLaunch {
                arguments: launch.arguments.into_owned().into(),
                accesses: launch.accesses.into_owned().into(),
                ..launch
            }),
            Self::Copy { to, from } => Command::Copy { to, from },
            Self::Fill { to, pattern } => Command::Fill { to, pattern: pattern.into_owned().into() },
            Self::Discard { to } => Command::Discard { to },
        }
    }

    /// Calls `visit` with the memory that the command uses.
    #[inline]
    pub fn with_accesses<R>(&self, visit: impl FnOnce(&[Access]) -> R) -> R {
        let target = |to: &Region| Access { span: to.span, mode: Mode::Overwrite };
        let own;
        // One call of `visit`, so that it is inlined.
        visit(match self {
            Self::Launch(launch) => &launch.accesses,
            Self::Copy { to, from } => {
                own = [Access { span: from.span, mode: Mode::Read }, target(to)];
                &own
            }
            Self::Fill { to, .. } | Self::Discard { to } => {
                own = [target(to); 2];
                &own[..1]
            }
        })
    }

    pub fn kernel(&self) -> Option<&'static LoadedKernel> {
        if let Self::Launch(launch) = self { Some(launch.loaded) } else { None }
    }

    #[inline]
    pub fn can_panic(&self) -> bool {
        self.kernel().is_some_and(|loaded| !loaded.kernel.sites.is_empty())
    }

    #[inline]
    pub fn prints(&self) -> bool {
        self.kernel().is_some_and(|loaded| loaded.kernel.prints)
    }
}
