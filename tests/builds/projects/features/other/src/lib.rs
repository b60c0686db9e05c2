//! It turns features on, and does not depend on the package with the kernels.
