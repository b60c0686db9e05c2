//! A user of the library.

#![forbid(unsafe_code)]

mod closures;
mod instances;
