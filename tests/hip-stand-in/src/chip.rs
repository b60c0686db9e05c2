//! What differs between the chips.

/// In the order in which the instruction set grew.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Family {
    /// gfx90a.
    Cdna2,
    /// gfx942 and gfx950.
    Cdna3,
    /// gfx10.3.
    Rdna2,
    /// gfx11.
    Rdna3,
    /// gfx12.
    Rdna4,
}

impl Family {
    pub fn is_cdna(self) -> bool {
        self <= Self::Cdna3
    }

    /// Whether the hardware finds a wave's scratch memory. Otherwise the kernel adds the wave's offset by itself.
    pub fn places_scratch(self) -> bool {
        !matches!(self, Self::Cdna2 | Self::Rdna2)
    }

    /// Whether every atomic works on the host's memory. Otherwise only those that PCIe has do.
    pub fn has_all_host_atomics(self) -> bool {
        matches!(self, Self::Cdna3 | Self::Rdna4)
    }
}

pub struct Chip {
    pub name: String,
    /// `None` for a chip that can be listed, and that runs nothing here.
    pub family: Option<Family>,
}

/// The chips that run code, by their names' starts.
const FAMILIES: &[(&str, Family)] = &[
    ("gfx90a", Family::Cdna2),
    ("gfx942", Family::Cdna3),
    ("gfx950", Family::Cdna3),
    ("gfx103", Family::Rdna2),
    ("gfx110", Family::Rdna3),
    ("gfx115", Family::Rdna3),
    ("gfx120", Family::Rdna4),
];

const RUNNING: &str = "gfx90a gfx942 gfx950 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 \
                       gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201";
/// With these, a test can meet a GPU that it has no code for.
const ONLY_LISTED: &str = "gfx900 gfx906 gfx908 gfx90c gfx1010 gfx1012";

impl Chip {
    pub fn named(name: &str) -> Option<Self> {
        let is_known = RUNNING.split(' ').chain(ONLY_LISTED.split(' ')).any(|known| known == name);
        let family = FAMILIES.iter().find(|(start, _)| name.starts_with(start)).map(|&(_, family)| family);
        is_known.then(|| Self { name: name.into(), family })
    }

    pub fn wave_size(&self) -> u32 {
        if self.name.starts_with("gfx9") { 64 } else { 32 }
    }

    /// The most LDS that a block can have.
    pub fn max_shared(&self) -> u64 {
        if self.name == "gfx950" { 160 << 10 } else { 64 << 10 }
    }

    /// `processor` is a code object's, such as `gfx942` or `gfx11-generic`.
    pub fn runs(&self, processor: &str) -> bool {
        let members: &[&str] = match processor {
            "gfx9-4-generic" => &["gfx942", "gfx950"],
            "gfx10-3-generic" => &["gfx103"],
            "gfx11-generic" => &["gfx110", "gfx115"],
            "gfx12-generic" => &["gfx120"],
            exact => return exact == self.name,
        };
        members.iter().any(|start| self.name.starts_with(start))
    }
}
