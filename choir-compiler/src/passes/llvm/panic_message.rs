//! Works out a panic's message at compile time, but for a few numbers that the thread records.
//!
//! No formatting code reaches the device. Numbers, `bool`, `char` and constant strings are shown; any other argument
//! is shown as `..`.

use crate::ir::{Builder, Memory, Module, Value};
use choir_abi::{Piece, ValueKind};

/// What a `Fault` has room for.
const MOST_VALUES: usize = 4;
const UNKNOWN: &str = "..";

#[derive(Default)]
pub(super) struct Message {
    pub pieces: Vec<Piece>,
    /// 64 bits for each [`Piece::Value`].
    pub values: Vec<Value>,
}

struct Writer<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder,
    message: Message,
}

impl Message {
    /// The message of `call`, which calls the standard library's function at `path`.
    pub fn of(module: &Module<'_>, builder: &Builder, call: Value, path: &str) -> Self {
        let mut writer = Writer { module, builder, message: Self::default() };
        let (function, generics) = path.split_once("::<").unwrap_or((path, ""));
        let name = function.rsplit("::").next().unwrap_or(function);
        writer.call(function, name, generics.trim_end_matches('>'), &call.arguments());
        writer.message
    }
}

impl Writer<'_, '_> {
    fn call(&mut self, function: &str, name: &str, generics: &str, arguments: &[Value]) {
        match (name, arguments) {
            ("panic_bounds_check", &[index, length, _]) => {
                self.numbers("index out of bounds: the len is {} but the index is {}", &[length, index]);
            }
            ("slice_index_fail", &[start, end, length, _]) => {
                self.numbers("range {}..{} is out of bounds for a slice of length {}", &[start, end, length]);
            }
            ("len_mismatch_fail", &[to, from, _]) => {
                self.numbers("copy_from_slice: the source has length {} and the destination {}", &[from, to]);
            }
            ("unwrap_failed", &[_]) => self.text("called `Option::unwrap()` on a `None` value"),
            ("panic_fmt" | "panic_nounwind_fmt", &[template, values, ..]) => self.formatted(template, values),
            ("panic" | "panic_nounwind" | "expect_failed" | "unwrap_failed" | "begin_panic", &[start, length, ..]) => {
                let text = length.as_int().and_then(|length| Memory::at(self.module, start).text(length as u64));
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
                self.typed(left_type, Some(left));
                self.text("\n right: ");
                self.typed(right_type, Some(right));
            }
            ("panic_const_div_by_zero", _) => self.text("attempt to divide by zero"),
            ("panic_const_rem_by_zero", _) => self.text("attempt to calculate the remainder with a divisor of zero"),
            ("panic_const_div_overflow", _) => self.text("attempt to divide with overflow"),
            ("panic_const_rem_overflow", _) => self.text("attempt to calculate the remainder with overflow"),
            _ => self.text(&format!("`{function}`")),
        }
    }

    fn text(&mut self, text: &str) {
        match self.message.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.message.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    fn value(&mut self, kind: ValueKind, value: Value) {
        if self.message.values.len() == MOST_VALUES {
            return self.text(UNKNOWN);
        }
        self.message.pieces.push(Piece::Value(kind));
        self.message.values.push(self.builder.resize(value, self.module.int(64), kind == ValueKind::Signed));
    }

    fn numbers(&mut self, template: &str, numbers: &[Value]) {
        for (index, text) in template.split("{}").enumerate() {
            self.text(text);
            numbers.get(index).into_iter().for_each(|&number| self.value(ValueKind::Unsigned, number));
        }
    }

    /// Shows the value of the type `name` that lies at `address`.
    fn typed(&mut self, name: &str, address: Option<Value>) {
        let Some(address) = address else { return self.text(UNKNOWN) };
        let memory = Memory::at(self.module, address);
        let (kind, bits) = match name {
            "&str" => return self.text(memory.string().as_deref().unwrap_or(UNKNOWN)),
            _ if name.starts_with('&') => return self.typed(name[1..].trim_start_matches("mut "), memory.pointer()),
            "bool" => (ValueKind::Bool, 8),
            "char" => (ValueKind::Char, 32),
            "f32" => (ValueKind::F32, 32),
            "f64" => (ValueKind::F64, 64),
            "usize" => (ValueKind::Unsigned, 64),
            "isize" => (ValueKind::Signed, 64),
            "u8" | "u16" | "u32" | "u64" => (ValueKind::Unsigned, name[1..].parse().unwrap_or(64)),
            "i8" | "i16" | "i32" | "i64" => (ValueKind::Signed, name[1..].parse().unwrap_or(64)),
            _ => return self.text(UNKNOWN),
        };
        let value = self.builder.load(self.module.int(bits), address).aligned((bits / 8).into());
        self.value(kind, value);
    }

    /// Shows a `fmt::Arguments`, which is two words: a string and its tagged length, or a template and its values.
    fn formatted(&mut self, template: Value, values: Value) {
        let template = Memory::at(self.module, template);
        let tagged = values.is_expression().then(|| values.operand(0).as_int()).flatten().filter(|tag| tag & 1 == 1);
        let shown = match tagged {
            Some(tagged) => template.text(tagged as u64 >> 1).map(|text| self.text(&text)),
            None => self.template(template, Memory::at(self.module, values)),
        };
        if shown.is_none() {
            self.text(UNKNOWN);
        }
    }

    /// A template is a run of pieces: text after its length, or a placeholder whose low bits say which options follow.
    fn template(&mut self, mut template: Memory<'_, '_>, values: Memory<'_, '_>) -> Option<()> {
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
            template = template.plus((head & 1) * 4 + (head >> 1 & 1) * 2 + (head >> 2 & 1) * 2);
            if head & 8 != 0 {
                next_value = template.number(2)?;
                template = template.plus(2);
            }
            // Each value is its address, and then the function that formats it: `<u32 as Display>::fmt`.
            let value = values.plus(next_value * 16);
            let formatter = value.plus(8).pointer().map(Value::path).unwrap_or_default();
            let name = formatter.strip_prefix('<').and_then(|rest| rest.split_once(" as core::fmt::"));
            let (name, style) = name.unwrap_or_default();
            let decimal = style.starts_with("Display") || style.starts_with("Debug");
            self.typed(name, value.pointer().filter(|_| decimal || name.starts_with('f')));
            next_value += 1;
        }
    }
}
