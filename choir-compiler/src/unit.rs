//! What goes into a back end, and what comes out.

use crate::ProvedChecks;
use choir_abi::check::{Checked, Mode};
use choir_abi::{Code, CodeTarget, Cooperation, FastEntry, Kernel, Param, RemainingCheck, Site, Sm, Table, Target};
use serde::{Deserialize, Serialize};

/// One instance of a kernel, ready for any target.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// The path that users know it by.
    pub name: String,
    /// The name of its entry: letters, digits and underscores.
    pub symbol: String,
    pub params: Vec<Param>,
    pub block: Option<[u32; 3]>,
    pub cooperation: Cooperation,
    pub fast_math: bool,
    /// Whether its author has promised that no index or range is out of bounds.
    pub no_bounds_checks: bool,
    /// The blocks that must fit on one NVIDIA multiprocessor, or zero.
    pub min_blocks: u32,
    /// The PTX version that `bitcode` needs already, times ten, or zero.
    pub lowest_ptx: u32,
    pub observes_grid: bool,
    pub prints: bool,
    pub proved_checks: ProvedChecks,
    /// Where its CPU code is to be linked.
    pub system: crate::System,
    pub sites: Vec<Site>,
    /// Those that `bitcode` declares.
    pub tables: Vec<Table>,
    /// Defines `__choir_body`.
    #[serde(with = "serde_bytes")]
    pub bitcode: Vec<u8>,
    /// If `bitcode` has the checker's marks, what the front end knows for it. Such a unit is only for the CPU.
    pub check: Option<Checked>,
    /// What the CPU's code is made of, if not of this. Its sites are among this one's.
    pub checked: Option<Box<Self>>,
}

impl Unit {
    pub(crate) fn mode(&self) -> Option<Mode> {
        self.check.as_ref().map(|check| check.mode)
    }

    pub(crate) fn warp_size(&self, target: Target) -> u32 {
        self.mode().map_or(target.warp_size(), Mode::warp_size)
    }

    /// What the code for `target` is made of.
    pub fn for_target(&self, target: Target) -> Self {
        match (&self.checked, target) {
            (Some(checked), Target::Cpu(_)) => Self { sites: self.sites.clone(), ..Self::clone(checked) },
            (_, Target::Cpu(_) | Target::Nvptx(_) | Target::Amdgpu(_)) => Self { checked: None, ..self.clone() },
        }
    }

    /// The kernel as a bundle stores it.
    pub fn kernel<'a>(&self, mut code: Vec<Code<'a>>) -> Kernel<'a> {
        share_ptx(&mut code);
        let Self { block, cooperation, observes_grid, prints, .. } = *self;
        Kernel {
            name: self.name.clone(),
            params: self.params.clone(),
            block,
            cooperation,
            observes_grid,
            prints,
            sites: self.sites.clone(),
            tables: self.tables.clone(),
            code,
        }
    }
}

/// Gives each target an earlier one's PTX, where that differs only in its header. A driver makes the same of both.
fn share_ptx(code: &mut [Code<'_>]) {
    fn sm_and_body<'a>(code: &Code<'a>) -> Option<(Sm, &'a str)> {
        let CodeTarget::Llvm(Target::Nvptx(sm)) = code.target else { return None };
        Some((sm, str::from_utf8(code.bytes).ok()?.split_once("\n.address_size ")?.1))
    }
    for index in 0..code.len() {
        let Some((own, body)) = sm_and_body(&code[index]) else { continue };
        let serves = |(sm, same): (Sm, &str)| !sm.specific && sm.runs_on(own.number) && same == body;
        if let Some(&Code { bytes, version, .. }) = code[..index].iter().find(|it| sm_and_body(it).is_some_and(serves))
        {
            code[index].bytes = bytes;
            code[index].version = version;
        }
    }
}

/// A kernel's code for one target. The fields are those of [`Code`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Emitted {
    pub target: Target,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub entry: String,
    pub fast: Option<FastEntry>,
    pub version: u32,
    pub static_shared: u32,
    pub scratch: u64,
    pub checks: Option<Vec<RemainingCheck>>,
    pub check: Option<Checked>,
}

impl Emitted {
    pub fn code(&self) -> Code<'_> {
        let Self { target, version, static_shared, scratch, .. } = *self;
        Code {
            target: CodeTarget::Llvm(target),
            bytes: &self.bytes,
            entry: self.entry.clone(),
            fast: self.fast.clone(),
            version,
            static_shared,
            scratch,
            checks: self.checks.clone(),
            check: self.check.clone(),
        }
    }
}
