//! NumPy's types for a kernel's elements, and how to convert a file to them.

use choir_abi::mlir::{Element, Scalar, Type};

/// NumPy's codes for the element, without a byte order. A signless integer is of either sign.
pub fn codes(element: Element) -> Vec<String> {
    let scalar = element.lanes().0;
    let (kinds, size) = match (element, scalar) {
        (Element::Complex(_), _) => ("c", element.size()),
        (_, Scalar::Bool) => ("b", 1),
        (_, Scalar::Signed(_) | Scalar::Index) => ("iu", scalar.size()),
        (_, Scalar::Unsigned(_) | Scalar::Pointer) => ("u", scalar.size()),
        // NumPy has no such type. `ml_dtypes` saves its own as two opaque bytes.
        (_, Scalar::Bf16) => ("Vu", 2),
        (_, Scalar::F16 | Scalar::F32 | Scalar::F64) => ("f", scalar.size()),
    };
    kinds.chars().map(|kind| format!("{kind}{size}")).collect()
}

/// The name in `ml_dtypes` of the element, if it is an 8-bit float. A signature has those as plain bytes.
pub fn small_float(wanted: &Type) -> Option<String> {
    let (_, format) = wanted.text.split_once("f8E")?;
    let format: String = format.chars().take_while(char::is_ascii_alphanumeric).collect();
    Some(format!("float8_e{}", format.to_lowercase()))
}

/// The name that NumPy shows for a code such as `f4`, if it is one of numbers.
fn name(code: &str) -> Option<String> {
    let kinds = [("f", "float"), ("i", "int"), ("u", "uint"), ("c", "complex")];
    let named = |(kind, name)| Some(format!("{name}{}", 8 * code.strip_prefix(kind)?.parse::<u64>().ok()?));
    if code == "b1" { Some("bool".into()) } else { kinds.into_iter().find_map(named) }
}

/// What a file of the type `held` holds, and the Python that makes it a `wanted` with the same values.
pub fn advice(held: &str, wanted: &Type) -> String {
    let conversion = match (small_float(wanted), wanted.element.lanes().0) {
        // Such a file is right already, but for the name of its type.
        (Some(_), _) if held == "V1" => return "holds opaque bytes; save it as `.view('uint8')`".into(),
        (Some(float), _) => format!(".astype(ml_dtypes.{float}).view('uint8')"),
        (None, Scalar::Bf16) => ".astype(ml_dtypes.bfloat16)".into(),
        (None, _) => format!(".astype('{}')", name(&codes(wanted.element)[0]).unwrap_or_default()),
    };
    match name(held) {
        Some(numbers) => format!("holds {numbers}; if that type can hold its values, convert it with `{conversion}`"),
        None if held == "V2" => {
            format!("holds opaque pairs of bytes; if they are bfloat16, use `.view(ml_dtypes.bfloat16){conversion}`")
        }
        None if held == "V1" => {
            format!("holds opaque bytes; `.view` them as their type in `ml_dtypes`, and then use `{conversion}`")
        }
        None => format!("holds `{held}`, which is no type of numbers"),
    }
}
