//! Turns `linalg.generic` ops into `choir.spread`, which upstream's passes leave alone, and folds fills into them.

use super::SPREAD;
use super::nest::{FILLS, Nest, OUTPUTS};
use crate::gpu::effects::{is_memref, is_pure, roots};
use crate::ir::{Builder, New, Op, Value, join, replace_uses};

/// Takes the function's outermost ops. Those that [`Nest::of`] refuses stay for upstream's loops.
pub(crate) fn gather(function: Op<'_>) {
    for generic in function.children().into_iter().filter(|op| op.is("linalg.generic")) {
        let Some(nest) = Nest::of(generic) else { continue };
        let groups = generic.segments();
        let spread = New::like(generic, SPREAD).segments(&[&groups[0], &groups[1], &[], &[]]).i64s("filled", &[]);
        let own_indices = generic.find("linalg.index").into_iter();
        let own_indices: Vec<_> = own_indices.filter(|index| index.inside("linalg.generic") == Some(generic)).collect();
        let spread = spread.copy(generic, &["indexing_maps", "iterator_types"]).body_of(generic).add();

        let indices: Vec<_> = nest.loops.iter().map(|_| spread.add_argument("index")).collect();
        for index in own_indices {
            index.replace(&[indices[index.integer("dim").unwrap_or_default() as usize]]);
        }
        for (argument, input) in spread.arguments().into_iter().zip(&groups[0]).filter(|(_, it)| !is_memref(**it)) {
            replace_uses(argument, *input);
        }
        if let Some(end) = spread.children().pop() {
            Builder::before(end).op("choir.yield", &end.operands()).add();
            end.erase();
        }
        generic.erase();
    }
}

/// Drops each fill of an output that the next user of that memory overwrites. That op starts from the value instead.
pub(crate) fn fold_fills(function: Op<'_>) {
    // The fills that nothing has seen yet.
    let mut pending: Vec<Fill<'_>> = Vec::new();
    for op in function.children() {
        if is_pure(op) || matches!(op.name(), "cf.assert" | "memref.alloc") {
            continue;
        }
        let Some(nest) = Some(op).filter(|op| op.is(SPREAD)).and_then(Nest::of_spread) else {
            pending.clear();
            continue;
        };
        let memrefs: Vec<_> = op.walk().into_iter().flat_map(Op::operands).filter(|it| is_memref(*it)).collect();
        let views_of = |memref| memrefs.iter().filter(|it| overlap(**it, memref)).count();
        for fill in pending.extract_if(.., |fill| views_of(fill.memref) > 0) {
            let output = op.segments()[OUTPUTS].iter().position(|output| *output == fill.memref);
            let output = output.filter(|output| nest.accesses[nest.outputs.start + output].is_covered());
            if let Some(output) = output.filter(|_| views_of(fill.memref) == 1) {
                start_from(op, output, fill.value);
                fill.op.erase();
            }
        }
        pending.extend(Fill::of(&nest));
    }
}

struct Fill<'c> {
    op: Op<'c>,
    memref: Value<'c>,
    value: Value<'c>,
}

impl<'c> Fill<'c> {
    fn of(nest: &Nest<'c>) -> Option<Self> {
        let (value, output) = (nest.body().only_constant()?, nest.first_output());
        let is_fill = output.is_covered() && nest.reduced().is_empty() && nest.read_inputs().next().is_none();
        is_fill.then_some(Self { op: nest.op, memref: output.memref?, value })
    }
}

fn overlap<'c>(one: Value<'c>, other: Value<'c>) -> bool {
    let others = roots(other);
    roots(one).iter().any(|root| others.contains(root))
}

fn start_from<'c>(op: Op<'c>, output: usize, value: Value<'c>) {
    let mut filled = op.integers("filled").unwrap_or_default();
    filled.push(output as i64);
    op.set("filled", &format!("array<i64: {}>", join(filled)));
    add_operands(op, FILLS, &[value]);
}

pub(super) fn add_operands<'c>(op: Op<'c>, group: usize, values: &[Value<'c>]) {
    let mut groups = op.segments();
    groups[group].extend(values);
    op.set_operands(&groups.concat());
    op.set("operandSegmentSizes", &format!("array<i32: {}>", join(groups.iter().map(Vec::len))));
}
