//! The host's view of a kernel that was written in MLIR.

mod arena;
mod format_1;
mod plan;
mod signatures;
mod types;

pub use arena::{Arena, Lifetimes};
pub use format_1::InterfaceV1;
pub use plan::{Binary, Check, Float, Interface, Launch, Operand, Shape, Step, Temporary, evaluate};
pub use signatures::{SIGNATURE_SOCKET, SignatureAnswer, SignatureRequest};
pub use types::{Element, Layout, POINTER_PREFIX, Scalar, Type, row_major};
