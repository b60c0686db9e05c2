//! Internal to choir: the macros that choir-rt exports.
