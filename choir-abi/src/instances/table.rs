// The build script compiles this file into each table's object, so it stands alone.

/// One instance of a kernel, as the build script lists it.
#[repr(C)]
pub struct CompiledInstance {
    pub key: &'static str,
    /// Why it did not compile, or nothing.
    pub error: &'static str,
    pub words: &'static [u64],
    pub bundle: &'static [u8],
    pub cpu: &'static [CpuEntry],
    pub tables: &'static [&'static [u8]],
}

/// The instances that one crate launches, of kernels that do not list theirs.
#[repr(C)]
pub struct InstanceTable {
    pub instances: &'static [CompiledInstance],
    /// Those of the device pass: one for each expansion of `closure!`.
    pub closures: &'static [ClosurePlace],
    /// Why the device pass did not compile, or nothing.
    pub failure: &'static str,
}

/// Where a `closure!` is written. Only the copies that one macro call makes of one closure have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ClosurePlace {
    /// Those of the outermost macro call.
    pub line: u32,
    pub column: u32,
    /// A hash of its crate, its file, and its tokens with their own places.
    pub text: u64,
}

/// What a program's section of instances points to.
#[repr(C)]
pub enum Registration {
    Table(&'static InstanceTable),
    /// That of a crate which calls no macro. It may be in the programs of the package's other crates too.
    PackagesTable(&'static InstanceTable),
    /// An expansion of `closure!` on the host.
    Closure(ClosurePlace),
}
