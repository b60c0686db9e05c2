pub(crate) mod llvm;
pub(crate) mod mlir;
