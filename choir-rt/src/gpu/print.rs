//! What `print!` and `ptx!` expand to. A print copies its values into the launch's log, and the host formats them.

use super::Dim3;
use crate::{Lanes, Vector};
use choir_abi::print::{Tag, text_words};
use half::{bf16, f16};

pub const ON_DEVICE: bool = cfg!(choir_device);

#[cfg(choir_device)]
unsafe extern "C" {
    /// Reserves `words` words of the log, or gives null if it is full.
    safe fn __choir_print(words: usize) -> *mut u64;
}

#[cfg(not(choir_device))]
fn __choir_print(_: usize) -> *mut u64 {
    super::on_host()
}

/// A value that a kernel can print.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot print `{Self}`",
    note = "it prints numbers, `bool`, `char`, `str` and pointers, and arrays, slices, tuples and `Option`s of them",
    note = "print a struct's fields one by one"
)]
pub trait Print {
    /// Gives each of the value's words to `put`.
    fn words(&self, put: &mut impl FnMut(u64));
}

/// Has an error about the type point at the argument.
pub fn printable<T: Print + ?Sized>(value: &T) -> &T {
    value
}

/// A list of values, which ends in `End`.
pub struct Then<First, Rest>(pub First, pub Rest);
pub struct End;

pub fn print<const N: usize>(format: [u64; N], values: impl Print) {
    let mut length = N;
    values.words(&mut |_| length += 1);
    let record = __choir_print(length);
    if record.is_null() {
        return;
    }
    let mut written = 0;
    let mut put = |word| {
        if written < length {
            // SAFETY: these words of the log are this thread's.
            unsafe { record.add(written).write(word) };
        }
        written += 1;
    };
    format.into_iter().for_each(&mut put);
    values.words(&mut put);
}

pub fn print_on_host(text: core::fmt::Arguments, ending: &str) {
    std::print!("{text}{ending}");
}

pub fn ptx_on_host() {
    panic!("`gpu::ptx!` works only inside a `#[kernel]` that was launched on a device");
}

macro_rules! printed {
    ($(for $generics:tt $($ty:ty),+ => |$value:pat_param, $put:ident| $body:expr;)*) => {
        $($(printed!(@ $generics $ty, $value, $put, $body);)+)*
    };
    (@ [$($generics:tt)*] $ty:ty, $value:pat, $put:ident, $body:expr) => {
        impl<$($generics)*> Print for $ty {
            fn words(&self, $put: &mut impl FnMut(u64)) {
                let $value = self;
                $body
            }
        }
    };
}

printed! {
    for [] End => |_, _put| {};
    for [First: Print, Rest: Print] Then<First, Rest> => |Then(first, rest), put| {
        first.words(put);
        rest.words(put);
    };
    for [T: Print + ?Sized] &T, &mut T => |value, put| T::words(value, put);
    for [] u8, u16, u32, u64, u128, usize => |&value, put| integer(Tag::Unsigned, size_of::<Self>(), value as _, put);
    for [] i8, i16, i32, i64, i128, isize => |&value, put| integer(Tag::Signed, size_of::<Self>(), value as _, put);
    for [] f16, bf16 => |value, put| value.to_f32().words(put);
    for [] f32 => |value, put| put(Tag::F32.with(value.to_bits() as usize));
    for [] f64 => |value, put| [Tag::F64.with(0), value.to_bits()].into_iter().for_each(put);
    for [] bool => |&value, put| put(Tag::Bool.with(value.into()));
    for [] char => |&value, put| put(Tag::Char.with(value as usize));
    for [T] *const T, *mut T => |value, put| [Tag::Pointer.with(0), value.addr() as u64].into_iter().for_each(put);
    for [] str => |text, put| {
        put(Tag::Text.with(text.len()));
        text_words(text.as_bytes()).for_each(put);
    };
    for [T: Print] [T] => |items, put| {
        put(Tag::List.with(items.len()));
        items.iter().for_each(|item| item.words(put));
    };
    for [T: Print, const N: usize] [T; N] => |items, put| items.as_slice().words(put);
    for [T: Print] Option<T> => |option, put| {
        put(Tag::Tuple.with(option.is_some().into()));
        match option {
            Some(value) => Then("Some", value).words(put),
            None => "None".words(put),
        }
    };
    for [] Dim3 => |Dim3 { x, y, z }, put| {
        put(Tag::Struct.with(3));
        Then("Dim3", Then(Then("x", x), Then(Then("y", y), Then("z", z)))).words(put);
    };
}

fn integer(tag: Tag, bytes: usize, bits: u128, put: &mut impl FnMut(u64)) {
    put(tag.with(bytes * 8));
    put(bits as u64);
    if bytes > 8 {
        put((bits >> 64) as u64);
    }
}

impl<T: Copy + Print, const N: usize> Print for Vector<T, N>
where
    [T; N]: Lanes,
{
    fn words(&self, put: &mut impl FnMut(u64)) {
        self.as_slice().words(put);
    }
}

macro_rules! tuples {
    ($($count:literal: $($field:ident $index:tt)*;)*) => {$(
        impl<$($field: Print),*> Print for ($($field,)*) {
            fn words(&self, put: &mut impl FnMut(u64)) {
                put(Tag::Tuple.with($count));
                "".words(put);
                $(self.$index.words(put);)*
            }
        }
    )*};
}
tuples! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}
