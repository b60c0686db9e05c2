//! NumPy's types for a kernel's elements, and how to convert a file to them.

use choir_abi::mlir::{Element, Scalar, Type};

/// The code that `ml_dtypes` saves for `float8_e5m2`, which NumPy cannot load. Its other 8-bit floats are opaque bytes.
pub const FLOAT8_E5M2: &str = "f1";

/// NumPy's codes for the element, without a byte order. Results have the first. A signless integer is of either sign.
pub fn codes(wanted: &Type) -> Vec<String> {
    if let Some(float) = small_float(wanted) {
        let own = if float == "float8_e5m2" { FLOAT8_E5M2 } else { "V1" };
        return vec![own.into(), "u1".into()];
    }
    let element = wanted.element;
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
        (Some(float), _) => format!(".astype(ml_dtypes.{float})"),
        (None, Scalar::Bf16) => ".astype(ml_dtypes.bfloat16)".into(),
        (None, _) => format!(".astype('{}')", name(&codes(wanted)[0]).unwrap_or_default()),
    };
    let convert = format!("if that type can hold its values, convert it with `{conversion}`");
    match (held, name(held)) {
        (FLOAT8_E5M2, _) => format!("holds float8_e5m2; {convert} before you save it"),
        ("V2", _) => format!(
            "holds opaque pairs of bytes; `.view(ml_dtypes.bfloat16)` them if they are that, and then, {convert}"
        ),
        ("V1", _) => format!("holds opaque bytes; `.view` them as their type in `ml_dtypes`, and then, {convert}"),
        // Those are how other tools save the bits of such floats.
        ("u1" | "u2" | "i1" | "i2", Some(numbers))
            if wanted.element.lanes().0.is_real() || small_float(wanted).is_some() =>
        {
            format!("holds {numbers}; if those are the bits of floats, first `.view` them as their type; {convert}")
        }
        (_, Some(numbers)) => format!("holds {numbers}; {convert}"),
        (_, None) => format!("holds `{held}`, which is no type of numbers"),
    }
}
