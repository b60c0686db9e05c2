//! Which targets have the operations that not all have.

use choir_abi::{Sm, Target};

/// What an operation asks of a target.
#[derive(Clone, Copy)]
pub(crate) enum Requirement {
    /// This capability or a later one, and at least this PTX version (times ten).
    Since(u32, u32),
    /// One of these capabilities, in its specific form.
    Specific(&'static [u32]),
    Amd,
}

impl Requirement {
    pub const NVIDIA: Self = Self::Since(70, 0);
    pub const AMPERE: Self = Self::Since(80, 70);
    pub const HOPPER: Self = Self::Since(90, 80);
    pub const WGMMA: Self = Self::Specific(&[90]);
    pub const SETMAXNREG: Self = Self::Specific(&[90, 100]);

    pub fn is_met(self, target: Target) -> bool {
        self.check("", target).is_ok()
    }

    /// Gives the PTX version that `operation` needs on `target`, or says why the target lacks it.
    pub fn check(self, operation: &str, target: Target) -> Result<u32, String> {
        let needed = match (self, target) {
            (Self::Since(first, ptx), Target::Nvptx(Sm { number, .. })) if number >= first => return Ok(ptx),
            (Self::Specific(numbers), Target::Nvptx(sm)) if sm.specific && numbers.contains(&sm.number) => {
                return Ok(0);
            }
            (Self::Amd, Target::Amdgpu(_)) => return Ok(0),
            (Self::Since(first, _), _) => format!("sm_{first} or later"),
            (Self::Specific(numbers), _) => {
                numbers.iter().map(|number| format!("sm_{number}a")).collect::<Vec<_>>().join(" or ")
            }
            (Self::Amd, _) => "an AMD GPU".into(),
        };
        Err(format!("`{operation}` needs {needed}, and the target is {target}"))
    }

    /// The requirement of the MLIR operation `name`.
    pub fn of(name: &str) -> Option<Self> {
        BY_PREFIX.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, requirement)| requirement)
    }
}

/// The first row that matches counts.
const BY_PREFIX: &[(&str, Requirement)] = &[
    ("nvgpu.warpgroup.", Requirement::WGMMA),
    ("nvgpu.tma.", Requirement::HOPPER),
    ("nvgpu.mbarrier.arrive.expect_tx", Requirement::HOPPER),
    ("nvgpu.mbarrier.try_wait", Requirement::HOPPER),
    ("nvgpu.mbarrier.", Requirement::AMPERE),
    ("nvgpu.mma.sp", Requirement::Since(80, 71)),
    ("nvgpu.rcp", Requirement::NVIDIA),
    ("nvvm.wgmma.", Requirement::WGMMA),
    ("nvvm.setmaxregister", Requirement::SETMAXNREG),
    ("nvvm.tcgen05.", Requirement::Specific(&[100])),
    ("nvvm.clusterlaunchcontrol", Requirement::Since(100, 86)),
    ("nvvm.cluster", Requirement::HOPPER),
    ("nvvm.read.ptx.sreg.cluster", Requirement::HOPPER),
    ("nvvm.read.ptx.sreg.ncluster", Requirement::HOPPER),
    ("nvvm.cp.async.bulk", Requirement::HOPPER),
    ("nvvm.elect.", Requirement::HOPPER),
    ("nvvm.fence.proxy.", Requirement::Since(90, 83)),
    ("nvvm.fence.", Requirement::HOPPER),
    ("nvvm.griddepcontrol", Requirement::HOPPER),
    ("nvvm.mapa", Requirement::HOPPER),
    ("nvvm.stmatrix", Requirement::HOPPER),
    ("nvvm.mbarrier.arrive.expect_tx", Requirement::HOPPER),
    ("nvvm.mbarrier.expect_tx", Requirement::HOPPER),
    ("nvvm.mbarrier.complete_tx", Requirement::HOPPER),
    ("nvvm.mbarrier.try_wait", Requirement::HOPPER),
    ("nvvm.mbarrier.", Requirement::AMPERE),
    ("nvvm.mma.sp", Requirement::Since(80, 71)),
    ("nvvm.cp.async", Requirement::AMPERE),
    ("nvvm.redux.", Requirement::AMPERE),
    ("nvvm.ldmatrix", Requirement::AMPERE),
    ("nvvm.mma.", Requirement::AMPERE),
    ("nvvm.", Requirement::NVIDIA),
    ("gpu.cluster_", Requirement::HOPPER),
    ("rocdl.", Requirement::Amd),
    ("amdgpu.", Requirement::Amd),
];
