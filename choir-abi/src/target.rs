//! The machines that a kernel can be compiled for.

use std::fmt;

/// What a kernel's code is for. New ones go last, here and in the types below: the order is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum CodeTarget {
    Llvm(Target),
    /// A Ryzen AI NPU and its simulator. The code is a [`crate::aie::StoredSequence`].
    Aie,
    /// The model of an Ascend NPU. The code is a [`crate::ascend::Program`].
    Ascend,
}

/// A machine that LLVM compiles a kernel for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Target {
    Cpu(Isa),
    Nvptx(Sm),
    Amdgpu(Gfx),
}

/// A CPU instruction set. Within one architecture, later ones are faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Isa {
    X86_64,
    X86_64V3,
    X86_64V4,
    Aarch64,
}

/// An NVIDIA compute capability, such as 90. A `specific` one (`sm_90a`) runs on that capability alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Sm {
    pub number: u32,
    pub specific: bool,
}

/// An AMD chip, or a family that one code object serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Gfx {
    Gfx90a,
    Gfx942,
    Gfx11,
    Gfx12,
    Gfx950,
    /// RDNA2.
    Gfx10_3,
}

/// Each capability, whether it is the specific form, and the first PTX version that knows it.
const CAPABILITIES: [(u32, bool, u32); 14] = [
    (70, false, 63),
    (75, false, 63),
    (80, false, 70),
    (86, false, 71),
    (87, false, 74),
    (89, false, 78),
    (90, false, 78),
    (90, true, 80),
    (100, false, 86),
    (100, true, 86),
    (103, false, 88),
    (110, false, 90),
    (120, false, 87),
    (121, false, 88),
];

impl Sm {
    /// The lowest PTX version that serves this capability, times ten.
    pub fn lowest_ptx(self) -> u32 {
        let row = CAPABILITIES.iter().find(|row| (row.0, row.1) == (self.number, self.specific));
        row.map_or(90, |row| row.2)
    }

    /// Whether code for this capability runs on a device of capability `device`.
    pub fn runs_on(self, device: u32) -> bool {
        if self.specific { device == self.number } else { device >= self.number }
    }
}

impl Gfx {
    /// The first code object version that knows families of chips.
    pub const GENERIC_CODE_OBJECT: u32 = 6;

    /// Lanes in a wave.
    pub fn wave_size(self) -> u32 {
        match self {
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 => 64,
            Self::Gfx10_3 | Self::Gfx11 | Self::Gfx12 => 32,
        }
    }

    /// Whether one generic code object serves several chips.
    pub fn is_family(self) -> bool {
        match self {
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 => false,
            Self::Gfx10_3 | Self::Gfx11 | Self::Gfx12 => true,
        }
    }

    /// Whether the code runs on the chip that HIP names `device`, such as `gfx90a:sramecc+:xnack-`.
    pub fn runs_on(self, device: &str) -> bool {
        let chips: &[&str] = match self {
            Self::Gfx90a => &["gfx90a"],
            Self::Gfx942 => &["gfx942"],
            Self::Gfx950 => &["gfx950"],
            Self::Gfx10_3 => &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
            Self::Gfx11 => &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
            Self::Gfx12 => &["gfx1200", "gfx1201"],
        };
        device.split(':').next().is_some_and(|chip| chips.contains(&chip))
    }
}

impl Isa {
    /// Whether this process's CPU has the instruction set.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            let v3 = has!("avx2" "fma" "bmi1" "bmi2" "f16c" "lzcnt" "movbe" "popcnt");
            match self {
                Self::X86_64 => true,
                Self::X86_64V3 => v3,
                Self::X86_64V4 => v3 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
                Self::Aarch64 => false,
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            self == Self::Aarch64 && cfg!(target_arch = "aarch64")
        }
    }
}

impl Target {
    /// Every target.
    pub fn all() -> impl Iterator<Item = Self> {
        let cpus = [Isa::X86_64, Isa::X86_64V3, Isa::X86_64V4, Isa::Aarch64].map(Self::Cpu);
        let nvidia = CAPABILITIES.map(|(number, specific, _)| Self::Nvptx(Sm { number, specific }));
        let amd = [Gfx::Gfx90a, Gfx::Gfx942, Gfx::Gfx11, Gfx::Gfx12, Gfx::Gfx950, Gfx::Gfx10_3].map(Self::Amdgpu);
        cpus.into_iter().chain(nvidia).chain(amd)
    }

    /// The targets that a user's `name` stands for. `cpu` is each instruction set of `arch`, Rust's `target_arch`.
    /// An AMD chip stands for its family.
    pub fn named(name: &str, arch: &str) -> Result<Vec<Self>, String> {
        let usable = Self::all().filter(|target| match target {
            Self::Cpu(Isa::Aarch64) => arch == "aarch64",
            Self::Cpu(_) => arch == "x86_64",
            Self::Nvptx(_) | Self::Amdgpu(_) => true,
        });
        let (found, others): (Vec<Self>, Vec<Self>) =
            usable.partition(|target| target.to_string() == name || target.stands_for(name));
        if found.is_empty() {
            let names: Vec<String> = others.iter().map(Self::to_string).collect();
            return Err(format!("`{name}` is not a target on {arch}; choose from cpu, {}", names.join(", ")));
        }
        Ok(found)
    }

    fn stands_for(self, name: &str) -> bool {
        match self {
            Self::Cpu(_) => name == "cpu",
            Self::Nvptx(_) => false,
            Self::Amdgpu(gfx) => gfx.runs_on(name),
        }
    }

    /// Lanes in a warp.
    pub fn warp_size(self) -> u32 {
        match self {
            Self::Amdgpu(gfx) => gfx.wave_size(),
            Self::Cpu(_) | Self::Nvptx(_) => 32,
        }
    }
}

impl CodeTarget {
    pub fn all() -> impl Iterator<Item = Self> {
        Target::all().map(Self::Llvm).chain([Self::Aie, Self::Ascend])
    }

    /// The least [`crate::Code::version`] that its code can have.
    pub fn lowest_version(self) -> u32 {
        match self {
            Self::Llvm(Target::Nvptx(sm)) => sm.lowest_ptx(),
            Self::Llvm(Target::Amdgpu(gfx)) if gfx.is_family() => Gfx::GENERIC_CODE_OBJECT,
            Self::Llvm(Target::Amdgpu(_) | Target::Cpu(_)) | Self::Aie | Self::Ascend => 0,
        }
    }

    /// Whether the code is an object file for the host.
    #[inline]
    pub fn is_cpu(self) -> bool {
        matches!(self, Self::Llvm(Target::Cpu(_)))
    }
}

impl fmt::Display for CodeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Llvm(target) => target.fmt(f),
            Self::Aie => f.pad("aie"),
            Self::Ascend => f.pad("ascend"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Nvptx(Sm { number, specific }) => format!("sm_{number}{}", if *specific { "a" } else { "" }),
            Self::Cpu(Isa::X86_64) => "x86-64".into(),
            Self::Cpu(Isa::X86_64V3) => "x86-64-v3".into(),
            Self::Cpu(Isa::X86_64V4) => "x86-64-v4".into(),
            Self::Cpu(Isa::Aarch64) => "aarch64".into(),
            Self::Amdgpu(Gfx::Gfx90a) => "gfx90a".into(),
            Self::Amdgpu(Gfx::Gfx942) => "gfx942".into(),
            Self::Amdgpu(Gfx::Gfx11) => "gfx11".into(),
            Self::Amdgpu(Gfx::Gfx12) => "gfx12".into(),
            Self::Amdgpu(Gfx::Gfx950) => "gfx950".into(),
            Self::Amdgpu(Gfx::Gfx10_3) => "gfx10-3".into(),
        })
    }
}
