//! Reads attributes, and makes them.

use super::context::ContextOf;
use melior::ir::attribute::{
    ArrayAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::r#type::IntegerType;
use melior::ir::{AffineExpr, AffineMap, Attribute, AttributeLike, Type};
use mlir_sys::{MlirAttribute, MlirStringRef};

unsafe extern "C" {
    /// Empty for any other attribute.
    fn choir_gpu_case(attribute: MlirAttribute) -> MlirStringRef;
    fn choir_stored_elements(attribute: MlirAttribute, bytes: *mut MlirStringRef) -> bool;
}

/// What can be an attribute's value. Text is MLIR's syntax for one, and must be well formed.
pub(crate) trait ToAttribute<'c> {
    fn to_attribute(self, context: &ContextOf<'c>) -> Attribute<'c>;
}

impl<'c> ToAttribute<'c> for Attribute<'c> {
    fn to_attribute(self, _: &ContextOf<'c>) -> Self {
        self
    }
}

impl<'c> ToAttribute<'c> for Type<'c> {
    fn to_attribute(self, _: &ContextOf<'c>) -> Attribute<'c> {
        TypeAttribute::new(self).into()
    }
}

impl<'c, T: AsRef<str> + ?Sized> ToAttribute<'c> for &T {
    fn to_attribute(self, context: &ContextOf<'c>) -> Attribute<'c> {
        context.attribute(|context| Attribute::parse(context, self.as_ref()).expect("our attributes are well formed"))
    }
}

impl<'c> ContextOf<'c> {
    pub fn integer(&self, bits: u32, value: i64) -> Attribute<'c> {
        self.attribute(|context| IntegerAttribute::new(IntegerType::new(context, bits).into(), value).into())
    }

    pub fn string(&self, text: &str) -> Attribute<'c> {
        self.attribute(|context| StringAttribute::new(context, text).into())
    }
}

/// The value of an integer of up to 64 bits.
pub(crate) fn number(attribute: Attribute<'_>) -> Option<i64> {
    let integer = IntegerAttribute::try_from(attribute).ok()?;
    Some(match IntegerType::try_from(attribute.r#type()) {
        Ok(kind) if kind.width() > 64 => return None,
        Ok(kind) if kind.is_unsigned() => integer.unsigned_value() as i64,
        Ok(kind) if kind.is_signed() => integer.signed_value(),
        _ => integer.value(),
    })
}

/// The integers in `[1, 2]`, `array<i32: 1, 2>` or `array<i64: 1, 2>`.
pub(crate) fn integers(attribute: Attribute<'_>) -> Option<Vec<i64>> {
    if let Ok(array) = DenseI64ArrayAttribute::try_from(attribute) {
        return Some((0..array.len()).flat_map(|index| array.element(index)).collect());
    }
    if let Ok(array) = DenseI32ArrayAttribute::try_from(attribute) {
        return Some((0..array.len()).flat_map(|index| array.element(index)).map(i64::from).collect());
    }
    let array = ArrayAttribute::try_from(attribute).ok()?;
    (0..array.len()).flat_map(|index| array.element(index)).map(number).collect()
}

/// The results of an affine map. Nothing for another attribute.
pub(crate) fn map_results(attribute: Attribute<'_>) -> Vec<AffineExpr<'_>> {
    if !attribute.is_affine_map() {
        return Vec::new();
    }
    // SAFETY: the attribute is checked to be an affine map.
    let map = unsafe { AffineMap::from_raw(mlir_sys::mlirAffineMapAttrGetValue(attribute.to_raw())) };
    (0..map.result_count()).flat_map(|index| map.result(index)).collect()
}

/// The bytes of a `dense` attribute of numbers, or of a `dense_resource` that the file holds. A splat has one
/// element's, and a `dense` attribute of `i1` has a bit for each.
pub(crate) fn stored_elements(attribute: Attribute<'_>) -> Option<&[u8]> {
    let mut stored = MlirStringRef { data: std::ptr::null(), length: 0 };
    // SAFETY: the attribute is alive, and its context owns the bytes.
    unsafe { choir_stored_elements(attribute.to_raw(), &mut stored).then(|| bytes(stored)) }
}

pub(super) fn string(attribute: Attribute<'_>) -> Option<String> {
    // SAFETY: the attribute is checked to be a string, and its context owns the bytes.
    let read = || unsafe { bytes(mlir_sys::mlirStringAttrGetValue(attribute.to_raw())) };
    attribute.is_string().then(|| String::from_utf8_lossy(read()).into())
}

/// The case of one of the `gpu` dialect's enumerations, such as the `x` of `#gpu<dim x>`.
pub(super) fn gpu_case(attribute: Attribute<'_>) -> Option<&'static str> {
    // SAFETY: the attribute is alive, and the name of a case is a literal.
    Some(unsafe { text(choir_gpu_case(attribute.to_raw())) }).filter(|case| !case.is_empty())
}

/// The names in a reference such as `@module::@kernel`, outermost first. Nothing for another attribute.
pub(crate) fn symbol_path(attribute: Attribute<'_>) -> Vec<String> {
    let raw = attribute.to_raw();
    // SAFETY: the attribute is checked to be a symbol reference, and each index is in range.
    unsafe {
        if !mlir_sys::mlirAttributeIsASymbolRef(raw) {
            return Vec::new();
        }
        let nested = (0..mlir_sys::mlirSymbolRefAttrGetNumNestedReferences(raw))
            .map(|index| mlir_sys::mlirSymbolRefAttrGetNestedReference(raw, index));
        let name = |part| String::from_utf8_lossy(bytes(mlir_sys::mlirSymbolRefAttrGetRootReference(part))).into();
        [raw].into_iter().chain(nested).map(name).collect()
    }
}

/// A string literal that MLIR reads back as `text`.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// # Safety
/// The string must live for `'a`.
unsafe fn bytes<'a>(string: MlirStringRef) -> &'a [u8] {
    // SAFETY: as the caller promises, and a string that is not empty has a valid pointer.
    if string.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(string.data.cast(), string.length) } }
}

/// # Safety
/// The string must live for `'a`.
pub(crate) unsafe fn text<'a>(string: MlirStringRef) -> &'a str {
    // SAFETY: as the caller promises.
    str::from_utf8(unsafe { bytes(string) }).unwrap_or_default()
}
