pub(crate) mod mlir;
