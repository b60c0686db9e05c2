//! Works out a panic's message at compile time, but for a few numbers that the thread records.
//!
//! No formatting code reaches the device. Numbers, `bool`, `char`, arrays of `usize` and constant strings are shown; any
//! other argument is shown as `..`.

use crate::check::overflow;
use crate::ir::{Builder, ConstAddress, Module, Value};
use choir_abi::print::{self, Tag};
use choir_abi::{MAX_RANK, PackedSizes, Piece, ValueKind};

/// What a `Fault` has room for.
const MOST_VALUES: usize = 4;
const UNKNOWN: &str = "..";

/// `void (i64 index, i64 axis, i64 size, ptr location)`: what a tensor calls for an index that is out of bounds.
pub(super) const AXIS_INDEX: &str = "__choir_axis_index_fail";
/// `void (i64 start, i64 end, i64 axis, i64 size, ptr location)`: the same for a range.
pub(super) const AXIS_RANGE: &str = "__choir_axis_range_fail";

#[derive(Default)]
pub(super) struct PanicText {
    pub pieces: Vec<Piece>,
    /// 64 bits for each value that the pieces show.
    pub values: Vec<Value>,
    /// Whether some of it could not be worked out.
    pub has_gaps: bool,
    /// Whether it is the language's own or a tensor's, for an index or a range that is out of bounds.
    pub is_out_of_bounds: bool,
}

struct TextWriter<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder,
    message: PanicText,
}

impl PanicText {
    /// The message of `call`, which calls the standard library's function at `path`.
    pub fn of(module: &Module<'_>, builder: &Builder, call: Value, path: &str) -> Self {
        let mut writer = TextWriter { module, builder, message: Self::default() };
        let (function, generics) = path.split_once("::<").unwrap_or((path, ""));
        let name = function.rsplit("::").next().unwrap_or(function);
        writer.call(function, name, generics.trim_end_matches('>'), &call.arguments());
        writer.message
    }
}

/// The messages of the commonest panics that take nothing but a location. Knowing them saves reading `core`.
pub(super) fn fixed_text(name: &str) -> Option<&'static str> {
    Some(match name {
        "unwrap_failed" => "called `Option::unwrap()` on a `None` value",
        "panic_const_div_by_zero" => "attempt to divide by zero",
        "panic_const_rem_by_zero" => "attempt to calculate the remainder with a divisor of zero",
        "panic_const_div_overflow" => "attempt to divide with overflow",
        "panic_const_rem_overflow" => "attempt to calculate the remainder with overflow",
        _ => return overflow::message(name),
    })
}

/// A placeholder of a compiled template, as it was written. `style` names the formatting trait.
fn field(flags: u64, width: u64, precision: u64, style: &str) -> String {
    let when = |bit: u32, text: &str| if flags >> bit & 1 == 1 { text.to_owned() } else { String::new() };
    let fill = char::from_u32(flags as u32 & 0x1f_ffff).unwrap_or(' ');
    let align = ['<', '>', '^'].get(flags as usize >> 29 & 3).map(|side| format!("{fill}{side}")).unwrap_or_default();
    let width = if width == 0 { String::new() } else { width.to_string() };
    let style = match style.split('>').next().unwrap_or_default() {
        "Debug" => &[when(25, "x"), when(26, "X"), "?".into()].concat(),
        "LowerHex" => "x",
        "UpperHex" => "X",
        "Octal" => "o",
        "Binary" => "b",
        "LowerExp" => "e",
        "UpperExp" => "E",
        _ => "",
    };
    let options = [align, when(21, "+"), when(23, "#"), when(24, "0"), width, when(28, &format!(".{precision}"))];
    format!("{{:{}{style}}}", options.concat())
}

/// The flags of a placeholder that has none: spaces, and no alignment.
const PLAIN: u64 = 3 << 29 | b' ' as u64;

impl TextWriter<'_, '_> {
    fn call(&mut self, function: &str, name: &str, generics: &str, arguments: &[Value]) {
        // A later `core` may give a function of the same name other parameters.
        let is_size = |value: Value| value.ty().int_bits() == Some(64);
        self.message.is_out_of_bounds =
            matches!(name, "panic_bounds_check" | "slice_index_fail" | AXIS_INDEX | AXIS_RANGE);
        self.message.pieces.extend(overflow::message(name).map(|_| Piece::Finding));
        match (name, arguments) {
            (AXIS_INDEX, [numbers @ .., _]) => {
                self.numbers("index {} is out of bounds for axis {} of size {}", numbers)
            }
            (AXIS_RANGE, [numbers @ .., _]) => {
                self.numbers("range {}..{} is out of bounds for axis {} of size {}", numbers)
            }
            ("panic_bounds_check", &[index, length, _]) if is_size(index) && is_size(length) => {
                self.numbers("index out of bounds: the len is {} but the index is {}", &[length, index]);
            }
            ("slice_index_fail", &[start, end, length, _]) if [start, end, length].into_iter().all(is_size) => {
                self.message.pieces.push(Piece::BadRange);
                self.message.values.extend([start, end, length]);
            }
            ("len_mismatch_fail", &[to, from, _]) if is_size(to) && is_size(from) => {
                let text = "copy_from_slice: source slice length ({}) does not match destination slice length ({})";
                self.numbers(text, &[from, to]);
            }
            ("panic_fmt" | "panic_nounwind_fmt", &[template, values, ..]) => self.formatted(template, values),
            ("panic" | "panic_nounwind" | "expect_failed" | "unwrap_failed" | "begin_panic", &[start, length, ..]) => {
                let text = length.as_int().and_then(|length| ConstAddress::at(self.module, start).text(length as u64));
                self.text(text.as_deref().unwrap_or(UNKNOWN));
            }
            ("assert_failed", &[kind, left, right, template, values, _]) => {
                self.text(if kind.as_int() == Some(1) {
                    "assertion `left != right` failed"
                } else {
                    "assertion `left == right` failed"
                });
                if template != template.ty().zero() {
                    self.text(": ");
                    self.formatted(template, values);
                }
                let (left_type, right_type) = generics.split_once(", ").unwrap_or_default();
                self.text("\n  left: ");
                self.typed(left_type, Some(left), "{:?}");
                self.text("\n right: ");
                self.typed(right_type, Some(right), "{:?}");
            }
            _ => self.text(fixed_text(name).unwrap_or(&format!("`{function}`"))),
        }
    }

    fn text(&mut self, text: &str) {
        self.message.has_gaps |= text == UNKNOWN;
        match self.message.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.message.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    fn value(&mut self, kind: ValueKind, value: Value, field: &str) {
        if self.message.values.len() == MOST_VALUES {
            return self.text(UNKNOWN);
        }
        self.message.pieces.push(Piece::Value(kind, field.to_owned()));
        self.message.values.push(self.builder.resize(value, self.module.int(64), false));
    }

    fn numbers(&mut self, template: &str, numbers: &[Value]) {
        for (index, text) in template.split("{}").enumerate() {
            self.text(text);
            numbers.get(index).into_iter().for_each(|&number| self.value(ValueKind::Unsigned(64), number, "{}"));
        }
    }

    /// Shows the `count` numbers of type `usize` that lie at `address`.
    fn sizes(&mut self, count: &str, address: Value) {
        let packing = count.parse().ok().filter(|&count| usize::from(count) <= MAX_RANK).map(PackedSizes);
        let Some(packing) = packing.filter(|it| self.message.values.len() + it.values() <= MOST_VALUES) else {
            return self.text(UNKNOWN);
        };
        let (b, word) = (self.builder, self.module.int(64));
        let mut values = vec![b.i64(0); packing.values()];
        for index in 0..packing.0.into() {
            let size = b.load(word, b.offset(address, 8 * index as u64)).aligned(8);
            let size = b.intrinsic("llvm.umin", &[word], &[size, b.i64(packing.greatest() as i64)]);
            let (value, shift) = packing.place(index);
            values[value] = b.or(values[value], b.shl(size, b.i64(shift.into())));
        }
        self.message.pieces.push(Piece::Sizes(packing));
        self.message.values.extend(values);
    }

    /// Shows the value of the type `name` that lies at `address`.
    fn typed(&mut self, name: &str, address: Option<Value>, field: &str) {
        let Some(address) = address.filter(|it| it.ty().address_space().is_some()) else { return self.text(UNKNOWN) };
        let memory = ConstAddress::at(self.module, address);
        if let Some(count) = name.strip_prefix("[usize; ") {
            return self
                .sizes(count.trim_end_matches(']').trim_end_matches("usize").trim_end_matches([':', ' ']), address);
        }
        let width = || name[1..].parse().unwrap_or(64);
        let (kind, bits) = match name {
            "&str" => {
                let shown = memory.string().and_then(|text| {
                    let words = [Tag::Text.with(text.len())].into_iter().chain(print::text_words(text.as_bytes()));
                    print::show(field, &words.collect::<Vec<_>>())
                });
                return self.text(shown.as_deref().unwrap_or(UNKNOWN));
            }
            _ if name.starts_with('&') => {
                return self.typed(name[1..].trim_start_matches("mut "), memory.pointer(), field);
            }
            "bool" => (ValueKind::Bool, 8),
            "char" => (ValueKind::Char, 32),
            "f32" => (ValueKind::F32, 32),
            "f64" => (ValueKind::F64, 64),
            "u8" | "u16" | "u32" | "u64" | "usize" => (ValueKind::Unsigned(width()), width()),
            "i8" | "i16" | "i32" | "i64" | "isize" => (ValueKind::Signed(width()), width()),
            _ => return self.text(UNKNOWN),
        };
        let value = self.builder.load(self.module.int(bits.into()), address).aligned((bits / 8).into());
        self.value(kind, value, field);
    }

    /// Shows a `fmt::Arguments`, which is two words: a string and its tagged length, or a template and its values.
    fn formatted(&mut self, template: Value, values: Value) {
        let template = ConstAddress::at(self.module, template);
        let tagged = values.is_expression().then(|| values.operand(0).as_int()).flatten().filter(|tag| tag & 1 == 1);
        let shown = match tagged {
            Some(tagged) => template.text(tagged as u64 >> 1).map(|text| self.text(&text)),
            None => self.template(template, ConstAddress::at(self.module, values)),
        };
        if shown.is_none() {
            self.text(UNKNOWN);
        }
    }

    /// A template is a run of pieces: text after its length, or a placeholder whose low bits say which options follow.
    fn template(&mut self, mut template: ConstAddress<'_, '_>, values: ConstAddress<'_, '_>) -> Option<()> {
        let mut next_value = 0;
        loop {
            let head = template.number(1)?;
            template = template.plus(1);
            if head == 0 {
                return Some(());
            } else if head <= 0x80 {
                let (skip, length) = if head == 0x80 { (2, template.number(2)?) } else { (0, head) };
                self.text(&template.plus(skip).text(length)?);
                template = template.plus(skip + length);
                continue;
            }
            let mut option = |bit: u32, size, usual| {
                if head >> bit & 1 == 0 {
                    return Some(usual);
                }
                let number = template.number(size);
                template = template.plus(size);
                number
            };
            let (flags, width, precision) = (option(0, 4, PLAIN)?, option(1, 2, 0)?, option(2, 2, 0)?);
            next_value = option(3, 2, next_value)?;
            // A width or a precision that another argument gives is left out.
            let width = if head & 16 == 0 { width } else { 0 };
            let flags = if head & 32 == 0 { flags } else { flags & !(1 << 28) };
            // Each value is its address, and then the function that formats it: `<u32 as Display>::fmt`.
            let value = values.plus(next_value * 16);
            let formatter = value.plus(8).pointer().map(Value::path).unwrap_or_default();
            let name = formatter.strip_prefix('<').and_then(|rest| rest.split_once(" as core::fmt::"));
            let (name, style) = name.unwrap_or_default();
            self.typed(
                name,
                value.pointer().filter(|_| !style.starts_with("Pointer")),
                &field(flags, width, precision, style),
            );
            next_value += 1;
        }
    }
}
