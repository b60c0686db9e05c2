//! Numbers, pointers and windows.

use super::body::Writer;
use super::names::{self, DYNAMIC};
use crate::ir::join;
use choir_abi::ascend::{Combine, Dimension, Expression, Id, Parameter, Query};
use choir_abi::mlir::{Binary, Scalar};

/// An extent or a stride: its text, and its value if a template can take that.
type Extent = (String, Option<i32>);

impl Writer<'_> {
    /// A constant is written where it is used.
    pub(super) fn value(&self, id: Id) -> String {
        match self.constants.get(&id) {
            Some(&i64::MIN) => "INT64_MIN".into(),
            Some(value) if *value < 0 => format!("({value})"),
            Some(value) => value.to_string(),
            None => format!("v{id}"),
        }
    }

    pub(super) fn define(&mut self, id: Id, expression: &Expression) {
        let value = |id| self.value(id);
        let (r#type, text) = match *expression {
            Expression::Integer(constant) => return self.constants.extend([(id, constant)]),
            Expression::Binary(operation, a, b)
                if let Some((a, b)) = self.constants.get(&a).zip(self.constants.get(&b))
                    && let Some(constant) = operation.apply(*a, *b) =>
            {
                return self.constants.extend([(id, constant)]);
            }
            Expression::Window { pointer, element, ref dimensions, is_column_major } => {
                return self.window(id, pointer, element, dimensions, is_column_major);
            }
            Expression::Parameter(index) => match self.program.params[index] {
                Parameter::Pointer { .. } => ("auto", format!("arg{index}")),
                Parameter::Value(scalar) => (if scalar.is_real() { "float" } else { "int64_t" }, format!("arg{index}")),
            },
            Expression::Real(constant) => ("float", real(constant)),
            Expression::Query(query) => ("int64_t", format!("{}()", query_name(query))),
            Expression::Binary(operation, a, b) => ("int64_t", binary(operation, &value(a), &value(b))),
            Expression::RealBinary(operation, a, b) => ("float", real_binary(operation, &value(a), &value(b))),
            Expression::ToReal(integer) => ("float", format!("float({})", value(integer))),
            Expression::Select { condition, then, otherwise } => (
                if self.reals.contains(&then) { "float" } else { "int64_t" },
                format!("{} ? {} : {}", value(condition), value(then), value(otherwise)),
            ),
            Expression::Offset { pointer, elements } => ("auto", format!("{} + {}", value(pointer), value(elements))),
        };
        self.reals.extend((r#type == "float").then_some(id));
        self.line(format!("const {type} v{id} = {text};"));
    }

    /// The vendor's tensor has five dimensions, so those that are missing go in front, with one element each.
    fn window(&mut self, id: Id, pointer: Id, element: Scalar, dimensions: &[Dimension], is_column_major: bool) {
        let extent = |id: Id| -> Extent {
            let known = self.constants.get(&id).and_then(|value| i32::try_from(*value).ok());
            (self.value(id), known.filter(|value| *value >= 0))
        };
        let (size, stride) = (extent(dimensions[0].size), extent(dimensions[0].stride));
        let span =
            (format!("int64_t({}) * {}", size.0, stride.0), size.1.zip(stride.1).and_then(|(a, b)| a.checked_mul(b)));
        let describe = |template: &str, missing: Extent, part: fn(&Dimension) -> Id| {
            let all = std::iter::repeat_n(missing, 5 - dimensions.len()).chain(dimensions.iter().map(part).map(extent));
            let all: Vec<Extent> = all.collect();
            let fixed = join(all.iter().map(|(_, known)| known.map_or(DYNAMIC.into(), |known| known.to_string())));
            let open = join(all.iter().filter(|(_, known)| known.is_none()).map(|(text, _)| text));
            (format!("{template}<{fixed}>"), open)
        };
        // On A5 the vendor's compiler declares a global `Stride` too.
        let (shape, sizes) = describe("pto::Shape", ("1".into(), Some(1)), |dimension| dimension.size);
        let (strides, steps) = describe("pto::Stride", span, |dimension| dimension.stride);
        let moved = dimensions.iter().filter(|dimension| self.constants.get(&dimension.offset) != Some(&0));
        let offset: String =
            moved.map(|it| format!(" + int64_t({}) * {}", self.value(it.offset), self.value(it.stride))).collect();
        let (element, layout) = (names::element(element), if is_column_major { "DN" } else { "ND" });
        self.line(format!("GlobalTensor<{element}, {shape}, {strides}, Layout::{layout}> v{id}("));
        self.line(format!("    {}{offset}, {shape}({sizes}), {strides}({steps}));", self.value(pointer)));
    }
}

fn query_name(query: Query) -> &'static str {
    match query {
        Query::Block => "get_block_idx",
        Query::Blocks => "get_block_num",
        Query::SubBlock => "get_subblockid",
        Query::SubBlocks => "get_subblockdim",
    }
}

fn real(value: f32) -> String {
    match value {
        _ if value.is_finite() => format!("{value:?}f"),
        _ if value.is_nan() => "__builtin_nanf(\"\")".into(),
        _ => format!("{}__builtin_inff()", if value < 0.0 { "-" } else { "" }),
    }
}

/// What can overflow is done without a sign, where C++ wraps as MLIR does.
fn binary(operation: Binary, a: &str, b: &str) -> String {
    let (sign, is_signed) = match operation {
        Binary::Add => ("+", false),
        Binary::Sub => ("-", false),
        Binary::Mul => ("*", false),
        Binary::DivS => ("/", true),
        Binary::DivU => ("/", false),
        Binary::RemS => ("%", true),
        Binary::RemU => ("%", false),
        Binary::And => ("&", true),
        Binary::Or => ("|", true),
        Binary::Xor => ("^", true),
        Binary::Shl => ("<<", false),
        Binary::ShrS => (">>", true),
        Binary::ShrU => (">>", false),
        Binary::Eq => ("==", true),
        Binary::LtS => ("<", true),
        Binary::LtU => ("<", false),
    };
    if is_signed { format!("int64_t({a}) {sign} {b}") } else { format!("uint64_t({a}) {sign} uint64_t({b})") }
}

fn real_binary(operation: Combine, a: &str, b: &str) -> String {
    match operation {
        Combine::Add => format!("{a} + {b}"),
        Combine::Sub => format!("{a} - {b}"),
        Combine::Mul => format!("{a} * {b}"),
        Combine::Div => format!("{a} / {b}"),
        Combine::Max => format!("{a} > {b} ? {a} : {b}"),
        Combine::Min => format!("{a} < {b} ? {a} : {b}"),
    }
}
