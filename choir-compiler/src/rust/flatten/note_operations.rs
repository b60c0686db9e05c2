//! Gives each call of a device operation a site: a target may refuse it, and the CPU may find threads stuck at it.

use super::panics;
use crate::analysis::kept;
use crate::ir::{Attribute, Position, Value};
use crate::symbols::{MEET, MISMATCH, OP, PURE_OP, SITE_ATTRIBUTE};
use choir_abi::{Piece, Site};

pub(super) fn run(kernel: Value, sites: &mut Vec<Site>) {
    for call in kept::parts(kernel).into_iter().flat_map(Value::instructions) {
        let name = call.callee_name();
        if (name.starts_with(OP) && !name.starts_with(PURE_OP)) || name.starts_with(MEET) {
            let number = panics::add_site(sites, panics::users_line(call), vec![Piece::Text(MISMATCH.into())]);
            call.add_attribute(Position::Function, Attribute::Text(SITE_ATTRIBUTE, &number.to_string()));
        }
    }
}
