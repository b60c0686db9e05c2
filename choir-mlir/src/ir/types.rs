//! Asks types what they are, and makes them.

use super::attribute::{ToAttribute, gpu_case, number};
use super::context::ContextOf;
use melior::ir::r#type::{FunctionType, MemRefType};
use melior::ir::{Attribute, AttributeLike, Type, TypeLike};
use mlir_sys::{MlirAttribute, MlirType};
use std::cell::Cell;
use std::ffi::c_void;
use std::fmt::Display;

/// What MLIR keeps in a list of numbers in place of one that is known only at run time.
pub(crate) const DYNAMIC: i64 = i64::MIN;

type Change<'a, 'c> = &'a dyn Fn(Type<'c>) -> Option<Type<'c>>;

unsafe extern "C" {
    fn choir_inner_type(ty: MlirType) -> MlirType;
    fn choir_replace_types(
        ty: MlirType,
        change: unsafe extern "C" fn(MlirType, *const c_void) -> MlirType,
        data: *const c_void,
    ) -> MlirType;
}

/// A type, or MLIR's syntax for one.
pub(crate) trait ToType<'c>: Copy {
    fn to_type(self, context: &ContextOf<'c>) -> Type<'c>;
}

impl<'c> ToType<'c> for Type<'c> {
    fn to_type(self, _: &ContextOf<'c>) -> Self {
        self
    }
}

impl<'c, T: AsRef<str> + ?Sized> ToType<'c> for &T {
    fn to_type(self, context: &ContextOf<'c>) -> Type<'c> {
        // A user's type can make the text name one that MLIR lacks, such as a huge integer. Verifying then refuses it.
        let parsed = Type::parse(context, self.as_ref()).unwrap_or_else(|| Type::none(context));
        // SAFETY: the type belongs to the context, which lives for `'c`.
        unsafe { Type::from_raw(parsed.to_raw()) }
    }
}

/// What melior cannot ask of a type, or asks only after a cast.
pub(crate) trait TypeExt<'c>: TypeLike<'c> + Copy + Into<Type<'c>> {
    fn is(self, other: &str) -> bool {
        self.into() == other.to_type(&ContextOf(self.context()))
    }

    /// Whether it is one of the floats that every target computes with.
    fn is_common_float(self) -> bool {
        self.is_f16() || self.is_bf16() || self.is_f32() || self.is_f64()
    }

    fn is_tensor_map(self) -> bool {
        // SAFETY: the type is alive.
        unsafe { mlir_sys::mlirTypeIsANVGPUTensorMapDescriptorType(self.to_raw()) }
    }

    /// The element of a shaped type. Any other type is its own.
    fn element(self) -> Type<'c> {
        // SAFETY: the type is checked to be shaped.
        let element = || unsafe { Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(self.to_raw())) };
        if self.is_shaped() { element() } else { self.into() }
    }

    /// The first type that it is made of, such as the memref in an `!aie.objectfifo`.
    fn inner(self) -> Option<Type<'c>> {
        // SAFETY: the type is alive, and what it is made of belongs to the same context.
        unsafe { Type::from_option_raw(choir_inner_type(self.to_raw())) }
    }

    /// Its sizes, with `None` for `?`. Nothing if it is not a ranked memref or a vector.
    fn sizes(self) -> Vec<Option<i64>> {
        if self.is_ranked_tensor() { Vec::new() } else { self.shape() }
    }

    /// The same, for a ranked tensor too.
    fn shape(self) -> Vec<Option<i64>> {
        if !self.is_mem_ref() && !self.is_vector() && !self.is_ranked_tensor() {
            return Vec::new();
        }
        // SAFETY: the type is shaped and ranked, and each dimension is below its rank.
        unsafe {
            let size = |dim| mlir_sys::mlirShapedTypeGetDimSize(self.to_raw(), dim as isize);
            let sizes = (0..mlir_sys::mlirShapedTypeGetRank(self.to_raw())).map(size);
            sizes.map(|size| (size != DYNAMIC).then_some(size)).collect()
        }
    }

    fn is_scalable(self) -> bool {
        // SAFETY: the type is checked to be a vector.
        self.is_vector() && unsafe { mlir_sys::mlirVectorTypeIsScalable(self.to_raw()) }
    }

    /// How many elements a vector has. A scalar has one.
    fn lanes(self) -> u32 {
        self.sizes().into_iter().flatten().fold(1, |count: u32, size| count.saturating_mul(size as u32))
    }

    /// The width of an integer, a float or a vector of them, and 0 for any other type.
    fn bits(self) -> u32 {
        // SAFETY: each accessor is used on the kind of type that it is for.
        unsafe {
            match self.to_raw() {
                raw if self.is_integer() => mlir_sys::mlirIntegerTypeGetWidth(raw),
                raw if self.is_float() => mlir_sys::mlirFloatTypeGetWidth(raw),
                _ if self.is_vector() => self.element().bits().saturating_mul(self.lanes()),
                _ => 0,
            }
        }
    }

    /// The same shape, if it has one, of another element.
    fn with_element(self, element: impl ToType<'c>) -> Type<'c> {
        let new = element.to_type(&ContextOf(self.context()));
        self.replace(&|part| (part == self.element()).then_some(new))
    }

    /// Replaces the type and, at any depth, those that it is made of, wherever `change` gives another.
    fn replace(self, change: Change<'_, 'c>) -> Type<'c> {
        unsafe extern "C" fn call(part: MlirType, change: *const c_void) -> MlirType {
            // SAFETY: MLIR passes a live type, and the pointer that it was given below.
            unsafe { (*change.cast::<Change<'_, '_>>())(Type::from_raw(part)).map_or(part, |new| new.to_raw()) }
        }
        // SAFETY: the type is alive, and `change` outlives the call.
        unsafe { Type::from_raw(choir_replace_types(self.to_raw(), call, (&raw const change).cast())) }
    }

    /// Whether it is, or is made of, a type that `wanted` accepts.
    fn holds(self, wanted: impl Fn(Type<'c>) -> bool) -> bool {
        let found = Cell::new(false);
        self.replace(&|part| {
            found.set(found.get() || wanted(part));
            None
        });
        found.get()
    }

    /// A memref's memory space, unless that is the default one.
    fn space(self) -> Option<Attribute<'c>> {
        // SAFETY: the type is checked to be an unranked memref.
        let unranked =
            || unsafe { Attribute::from_option_raw(mlir_sys::mlirUnrankedMemrefGetMemorySpace(self.to_raw())) };
        if self.is_unranked_mem_ref() { unranked() } else { MemRefType::try_from(self.into()).ok()?.memory_space() }
    }

    /// Whether it is a memref in the space that this text spells.
    fn is_in_space(self, space: &str) -> bool {
        self.space().is_some_and(|own| own == space.to_attribute(&ContextOf(self.context())))
    }

    /// A memref's memory space, if that is given as a number.
    fn space_number(self) -> Option<i64> {
        number(self.space()?)
    }

    /// A memref's memory space, if that is a `#gpu.address_space`.
    fn gpu_space(self) -> Option<&'static str> {
        gpu_case(self.space()?)
    }

    /// The same memref in another memory space.
    fn in_space(self, space: Option<Attribute<'c>>) -> Type<'c> {
        if let Ok(ranked) = MemRefType::try_from(self.into()) {
            let sizes = shape_numbers(self.into());
            return MemRefType::new(self.element(), &sizes, Some(ranked.layout()), space).into();
        }
        let space = space.map_or(MlirAttribute { ptr: std::ptr::null() }, |space| space.to_raw());
        // SAFETY: the element is alive, and so is the space, unless it is null for the default one.
        unsafe { Type::from_raw(mlir_sys::mlirUnrankedMemRefTypeGet(self.element().to_raw(), space)) }
    }
}

impl<'c> TypeExt<'c> for Type<'c> {}

/// The sizes of a shaped type, with [`DYNAMIC`] for `?`.
pub(crate) fn shape_numbers(shaped: Type<'_>) -> Vec<i64> {
    shaped.shape().into_iter().map(|size| size.unwrap_or(DYNAMIC)).collect()
}

/// A memref with the default layout.
pub(crate) fn memref_of<'c>(element: Type<'c>, sizes: &[i64], space: Option<Attribute<'c>>) -> Type<'c> {
    MemRefType::new(element, sizes, None, space).into()
}

pub(crate) fn function_type<'c>(context: &ContextOf<'c>, inputs: &[Type<'c>], results: &[Type<'c>]) -> Type<'c> {
    // SAFETY: the type belongs to the context, which lives for `'c`.
    unsafe { Type::from_raw(FunctionType::new(context, inputs, results).to_raw()) }
}

/// A list as MLIR's syntax and our messages have it.
pub(crate) fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
