//! Gives each mark its line, and ends the thread where one fails.

use super::marks::{self, ACCESS, REQUIRE, STOP};
use super::rules::Rule;
use crate::Frame;
use crate::ir::{Attribute, Block, Builder, Module, Position, Value};
use crate::symbols::{FAIL, PANIC, SITE_ATTRIBUTE};
use choir_abi::{Piece, Site};

pub(crate) fn give(
    module: &Module<'_>,
    function: Value,
    is_kernel: bool,
    sites: &mut Vec<Site>,
    line_of: impl Fn(Value) -> Frame,
) {
    let mut add_site = |mark: Value, message: Vec<Piece>| {
        let Frame { file, line, column, .. } = line_of(mark);
        let site = Site { file: if file.is_empty() { "<unknown>".into() } else { file }, line, column, message };
        // Copies of one line are common, and lie close together.
        let known = sites.iter().rev().take(64).position(|it| *it == site).map(|back| sites.len() - back);
        module.int(32).constant(known.unwrap_or_else(|| {
            sites.push(site);
            sites.len()
        }) as i64)
    };
    let failing = |site: Value, values: &[Value]| {
        let b = Builder::at_end(function.append_block());
        let values = values.iter().copied().chain(std::iter::repeat(b.i64(0))).take(4);
        let arguments = Vec::from_iter([site].into_iter().chain(values));
        marks::call(&b, if is_kernel { PANIC } else { FAIL }, b.void(), &arguments);
        if is_kernel {
            b.ret(None)
        } else {
            b.unreachable()
        }
        b.block()
    };
    // The runtime has the report by then, so all accesses can share one.
    let mut after_report = None;
    for mark in function.instructions().into_iter().filter(|&it| marks::is_mark(it)) {
        let name = mark.callee_name();
        if name == REQUIRE {
            let (arguments, rule) = (mark.arguments(), mark.operand(0).as_int().and_then(Rule::numbered));
            if let Some(rule) = rule.filter(|_| arguments[1].as_int().is_none_or(|holds| holds == 0)) {
                go_on_if(arguments[1], mark, failing(add_site(mark, rule.message()), &arguments[2..]));
            }
            mark.erase();
            continue;
        }
        let site = add_site(mark, Vec::new());
        mark.set_operand(0, site);
        match (&*name, mark.next()) {
            (ACCESS, Some(next)) => go_on_if(mark, next, *after_report.get_or_insert_with(|| failing(site, &[]))),
            (STOP, Some(stop)) if stop.is_convergent() && stop.text_attribute(SITE_ATTRIBUTE).is_none() => {
                let number = site.as_int().unwrap_or(0).to_string();
                stop.add_attribute(Position::Function, Attribute::Text(SITE_ATTRIBUTE, &number));
            }
            _ => {}
        }
    }
}

fn go_on_if(holds: Value, next: Value, otherwise: Block) {
    let onwards = next.block();
    let head = onwards.split_off_head(next);
    head.terminator().erase();
    Builder::at_end(head).branch(holds, onwards, otherwise);
}
