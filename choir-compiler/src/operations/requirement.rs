//! What an operation that not all targets have asks of one.

use choir_abi::{Sm, Target};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Requirement {
    /// This capability or a later one, and at least this PTX version (times ten).
    Since(u32, u32),
    /// A capability in this range, in its specific form.
    Specific {
        first: u32,
        last: u32,
    },
    Amd,
    /// Any target. From this capability on, its code is of another kind. On that very one it needs this PTX version; the
    /// first version of each later one has it.
    FasterSince(u32, u32),
}

impl Requirement {
    pub const NVIDIA: Self = Self::Since(70, 0);
    pub const AMPERE: Self = Self::Since(80, 70);
    pub const HOPPER: Self = Self::Since(90, 80);
    pub const WGMMA: Self = Self::Specific { first: 90, last: 90 };
    pub const SETMAXNREG: Self = Self::Specific { first: 90, last: 100 };

    pub fn is_met(self, target: Target) -> bool {
        match self {
            Self::Since(first, _) => matches!(target, Target::Nvptx(sm) if sm.number >= first),
            Self::Specific { first, last } => {
                matches!(target, Target::Nvptx(Sm { number, specific: true }) if (first..=last).contains(&number))
            }
            Self::Amd => matches!(target, Target::Amdgpu(_)),
            Self::FasterSince(..) => true,
        }
    }

    /// Gives the PTX version that `operation` needs on `target`, or says why the target lacks it.
    pub fn check(self, operation: &str, target: Target) -> Result<u32, String> {
        let needed = match self {
            Self::Since(_, ptx) if self.is_met(target) => return Ok(ptx),
            Self::FasterSince(first, ptx) => {
                let is_first = matches!(target, Target::Nvptx(sm) if sm.number == first);
                return Ok(if is_first { ptx } else { 0 });
            }
            _ if self.is_met(target) => return Ok(0),
            Self::Since(first, _) => format!("sm_{first} or later"),
            Self::Specific { .. } => {
                let targets = Target::all().filter(|&other| self.is_met(other));
                targets.map(|other| other.to_string()).collect::<Vec<_>>().join(" or ")
            }
            Self::Amd => "an AMD GPU".into(),
        };
        Err(format!("`{operation}` needs {needed}, and the target is {target}"))
    }
}
