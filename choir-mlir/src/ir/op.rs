//! The handle for reading and editing operations.

use super::attribute::{ToAttribute, gpu_case, integers, string, text};
use super::context::{ContextOf, capture, frames};
use super::types::{ToType, function_type, join};
use choir_compiler::{Error, Frame, Result};
use melior::ir::attribute::{ArrayAttribute, FlatSymbolRefAttribute, IntegerAttribute, TypeAttribute};
use melior::ir::operation::{
    OperationLike, OperationMutLike, OperationPrintingFlags, OperationRefMut, OperationResult,
};
use melior::ir::{
    Attribute, BlockLike, BlockRef, Location, Module, Operation, OperationRef, RegionLike, RegionRef, Type, TypeLike,
    ValueLike,
};
use melior::pass::PassManager;
use melior::{StringRef, utility};
use mlir_sys::MlirOperation;
use std::iter::successors;

pub(crate) type Value<'c> = melior::ir::Value<'c, 'c>;
pub(crate) type Block<'c> = BlockRef<'c, 'c>;

/// An operation in a module that outlives `'c`. As with melior's references, it must not be used once erased.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Op<'c>(pub(super) OperationRef<'c, 'c>);

impl<'c> Op<'c> {
    pub fn root(module: &'c Module<'_>) -> Self {
        Self(module.as_operation())
    }

    /// # Safety
    /// The operation must live for `'c`.
    pub unsafe fn from_raw(raw: MlirOperation) -> Self {
        // SAFETY: as the caller promises.
        Self(unsafe { OperationRef::from_raw(raw) })
    }

    pub fn to_raw(self) -> MlirOperation {
        self.0.to_raw()
    }

    pub(super) fn edit(self) -> OperationRefMut<'c, 'c> {
        // SAFETY: the operation lives for `'c`, and handles are plain pointers that claim no exclusive access.
        unsafe { OperationRefMut::from_raw(self.to_raw()) }
    }

    /// The operation that gives `value`, unless that is a block's argument.
    pub fn defining(value: Value<'c>) -> Option<Self> {
        OperationResult::try_from(value).ok().map(|result| Self(result.owner()))
    }

    /// The operation that gives `value`, or whose block has it as an argument.
    pub fn owning(value: Value<'c>) -> Self {
        // SAFETY: a value that is no result is a live block argument, and every block here is in an operation.
        Self::defining(value).unwrap_or_else(|| unsafe {
            Self::from_raw(mlir_sys::mlirBlockGetParentOperation(mlir_sys::mlirBlockArgumentGetOwner(value.to_raw())))
        })
    }

    pub fn name(self) -> &'c str {
        // SAFETY: the context owns the name of every operation.
        unsafe { text(mlir_sys::mlirIdentifierStr(self.0.name().to_raw())) }
    }

    pub fn is(self, name: &str) -> bool {
        self.name() == name
    }

    /// Its identity, as the key of a map.
    pub fn id(self) -> usize {
        self.0.to_raw().ptr as usize
    }

    pub fn dialect(self) -> &'c str {
        self.name().split('.').next().unwrap_or_default()
    }

    pub fn context(self) -> ContextOf<'c> {
        ContextOf(self.0.context())
    }

    /// The type that `text`, which we wrote, spells.
    pub fn parse_type(self, text: &str) -> Type<'c> {
        text.to_type(&self.context())
    }

    pub fn parse_attribute(self, text: &str) -> Attribute<'c> {
        text.to_attribute(&self.context())
    }

    pub fn location(self) -> Location<'c> {
        self.0.location()
    }

    /// The places that its location names, callers first.
    pub fn frames(self) -> Vec<Frame> {
        frames(self.location())
    }

    pub fn error(self, message: impl Into<String>, help: impl Into<String>) -> Error {
        Error::kernel(message, help, self.frames())
    }

    /// An operand that the operation's syntax guarantees.
    pub fn input(self, index: usize) -> Value<'c> {
        self.edit().operand(index).expect("the syntax has this operand")
    }

    /// Its first result, which its syntax guarantees.
    pub fn output(self) -> Value<'c> {
        self.edit().result(0).expect("the syntax has a result").into()
    }

    pub fn operands(self) -> Vec<Value<'c>> {
        self.edit().operands().collect()
    }

    /// The operands, grouped as the operation declares them.
    pub fn segments(self) -> Vec<Vec<Value<'c>>> {
        let mut operands = self.operands().into_iter();
        let sizes = self.integers("operandSegmentSizes").unwrap_or_default();
        sizes.into_iter().map(|size| operands.by_ref().take(size as usize).collect()).collect()
    }

    pub fn results(self) -> Vec<Value<'c>> {
        self.edit().results().map(Value::from).collect()
    }

    /// Its results, and the arguments of its blocks.
    pub fn values(self) -> impl Iterator<Item = Value<'c>> {
        self.results().into_iter().chain(self.blocks().into_iter().flat_map(arguments))
    }

    pub fn attribute(self, name: &str) -> Option<Attribute<'c>> {
        self.0.attribute(name).ok()
    }

    pub fn has(self, name: &str) -> bool {
        self.attribute(name).is_some()
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'c str, Attribute<'c>)> {
        let all = (0..self.0.attribute_count()).flat_map(move |index| self.0.attribute_at(index));
        // SAFETY: the context owns the name of every attribute.
        all.map(|(name, value)| (unsafe { text(mlir_sys::mlirIdentifierStr(name.to_raw())) }, value))
    }

    /// Whether the operation's definition has an attribute of this name, set or not.
    pub fn declares(self, name: &str) -> bool {
        self.0.has_inherent_attribute(name)
    }

    /// Whether it has this attribute, though its definition does not.
    pub fn has_undeclared(self, name: &str) -> bool {
        self.0.discardable_attribute(name).is_ok()
    }

    /// Whether an attribute has this value. It is the way to ask for a case of another dialect's enumeration.
    pub fn attribute_is(self, name: &str, value: &str) -> bool {
        self.attribute(name).is_some_and(|own| own == self.parse_attribute(value))
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        IntegerAttribute::try_from(self.attribute(name)?).ok().map(|integer| integer.value())
    }

    pub fn integers(self, name: &str) -> Option<Vec<i64>> {
        integers(self.attribute(name)?)
    }

    pub fn type_attribute(self, name: &str) -> Option<Type<'c>> {
        TypeAttribute::try_from(self.attribute(name)?).ok().map(|held| held.value())
    }

    pub fn array(self, name: &str) -> Vec<Attribute<'c>> {
        let array = self.attribute(name).and_then(|array| ArrayAttribute::try_from(array).ok());
        array.iter().flat_map(|array| (0..array.len()).flat_map(|index| array.element(index))).collect()
    }

    pub fn string(self, name: &str) -> Option<String> {
        string(self.attribute(name)?)
    }

    /// The text of a string, or the case of one of the `gpu` dialect's enumerations.
    pub fn word(self, name: &str) -> Option<String> {
        self.string(name).or_else(|| gpu_case(self.attribute(name)?).map(String::from))
    }

    pub fn symbol(self) -> Option<String> {
        self.string("sym_name")
    }

    pub fn parent(self) -> Option<Self> {
        self.edit().parent_operation().map(Self)
    }

    /// The block that it is in, unless it is the root.
    pub fn block(self) -> Block<'c> {
        self.edit().block().expect("only the root has no block")
    }

    pub fn next(self) -> Option<Self> {
        self.edit().next_in_block().map(Self)
    }

    /// The operation after this one, which is not a terminator.
    pub fn follower(self) -> Self {
        self.next().expect("a block ends in a terminator")
    }

    /// Whether it comes before `other`, which is in the same block.
    pub fn is_before(self, other: Self) -> bool {
        self.0.is_before_in_block(other.0)
    }

    /// The blocks to which it can branch.
    pub fn successors(self) -> Vec<Block<'c>> {
        self.edit().successors().collect()
    }

    /// This operation, its parent, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |op| op.parent())
    }

    /// The nearest operation around it that has this name.
    pub fn inside(self, name: &str) -> Option<Self> {
        self.ancestors().skip(1).find(|outer| outer.is(name))
    }

    /// The module in which the names that it uses are looked up.
    pub fn symbol_table(self) -> Option<Self> {
        self.ancestors().find(|op| op.is("builtin.module") || op.is("gpu.module"))
    }

    pub fn blocks(self) -> Vec<Block<'c>> {
        let blocks = |region: RegionRef<'c, 'c>| successors(region.first_block(), |block| block.next_in_region());
        self.edit().regions().flat_map(blocks).collect()
    }

    /// The arguments of its first block.
    pub fn arguments(self) -> Vec<Value<'c>> {
        self.blocks().first().map(|block| arguments(*block)).unwrap_or_default()
    }

    pub fn children(self) -> Vec<Self> {
        self.blocks().into_iter().flat_map(ops_in).collect()
    }

    pub fn first_child(self) -> Option<Self> {
        self.blocks().first()?.first_operation().map(Self)
    }

    /// The operations inside it at any depth, each after those that it holds, so that they can be erased in turn.
    pub fn descendants(self) -> Vec<Self> {
        let (mut found, mut pending) = (Vec::new(), self.children());
        while let Some(op) = pending.pop() {
            found.push(op);
            pending.extend(op.children());
        }
        found.reverse();
        found
    }

    /// This operation and all that it holds, in the order of the text.
    pub fn walk(self) -> Vec<Self> {
        let (mut all, mut pending) = (Vec::new(), vec![self]);
        while let Some(op) = pending.pop() {
            all.push(op);
            pending.extend(op.children().into_iter().rev());
        }
        all
    }

    pub fn find(self, name: &str) -> Vec<Self> {
        self.walk().into_iter().filter(|op| op.name() == name).collect()
    }

    pub fn set(self, name: &str, value: impl ToAttribute<'c>) {
        self.edit().set_attribute(name, value.to_attribute(&self.context()));
    }

    pub fn set_i32(self, name: &str, value: impl Into<i64>) {
        self.set(name, self.context().integer(32, value.into()));
    }

    pub fn set_string(self, name: &str, text: &str) {
        self.set(name, self.context().string(text));
    }

    pub fn set_reference(self, name: &str, symbol: &str) {
        self.set(name, self.context().attribute(|context| FlatSymbolRefAttribute::new(context, symbol).into()));
    }

    /// Removes an attribute, if it has it.
    pub fn unset(self, name: &str) {
        _ = self.edit().remove_attribute(name);
    }

    pub fn set_operand(self, index: usize, value: Value<'c>) {
        self.edit().set_operand(index, value);
    }

    pub fn set_operands(self, values: &[Value<'c>]) {
        self.edit().set_operands(values);
    }

    pub fn set_successor(self, index: usize, block: Block<'c>) {
        self.edit().set_successor(index, &block);
    }

    pub fn set_location(self, location: Location<'c>) {
        self.edit().set_location(location);
    }

    /// Adds an argument to its first block.
    pub fn add_argument(self, ty: impl ToType<'c>) -> Value<'c> {
        let (block, ty) = (self.blocks()[0], ty.to_type(&self.context()));
        block.add_argument(ty, self.location());
        block.argument(block.argument_count() - 1).expect("it has just been added").into()
    }

    /// Gives a function the type that takes its arguments and returns such `results`.
    pub fn set_signature(self, results: &[Value<'c>]) {
        let [inputs, results] =
            [&self.arguments()[..], results].map(|all| Vec::from_iter(all.iter().map(ValueLike::r#type)));
        self.set("function_type", function_type(&self.context(), &inputs, &results));
    }

    /// Whether it is well formed. If not, the context's handler is told why.
    pub fn verify(self) -> bool {
        self.0.verify()
    }

    /// Runs upstream's passes on it. `pipeline` is as on `mlir-opt`'s command line, without the outermost anchor.
    pub fn run_passes(self, pipeline: &str) -> Result<()> {
        let (context, anchor) = (&self.context(), self.name());
        // SAFETY: the context is live, the anchor is copied, and the new manager has no other owner.
        let manager = unsafe {
            let anchor = StringRef::new(anchor).to_raw();
            PassManager::from_raw(mlir_sys::mlirPassManagerCreateOnOperation(context.to_raw(), anchor))
        };
        utility::parse_pass_pipeline(manager.as_operation_pass_manager(), &format!("{anchor}({pipeline})"))
            .map_err(Error::internal)?;
        // Nothing has checked what our passes built, and upstream's may crash on what is malformed.
        capture(context, || (self.verify() && self.run_manager(&manager)).then_some(()))
    }

    /// Whether the passes succeeded. If not, the context's handler is told why.
    pub fn run_manager(self, manager: &PassManager<'_>) -> bool {
        // SAFETY: both handles are live.
        unsafe { mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), self.to_raw()) }.value != 0
    }

    pub fn to_bytecode(self) -> Vec<u8> {
        self.0.write_bytecode()
    }

    /// Its text, with locations.
    pub fn to_text(self) -> Result<String> {
        self.print(OperationPrintingFlags::new().enable_debug_info(true, false))
    }

    pub fn print(self, flags: OperationPrintingFlags) -> Result<String> {
        self.0.to_string_with_flags(flags).map_err(Error::internal)
    }

    pub fn move_before(self, other: Self) {
        self.edit().move_before(other.0);
    }

    pub fn clone_before<'d>(self, other: Op<'d>) -> Op<'d> {
        // SAFETY: the copy is new, so it has no other owner, and both operations are of one context.
        let copy = unsafe { Operation::from_raw(mlir_sys::mlirOperationClone(self.0.to_raw())) };
        Op(other.block().insert_operation_before(other.0, copy))
    }

    /// Deletes it, after putting `values` in the places of its results.
    pub fn replace(self, values: &[Value<'c>]) {
        self.results().into_iter().zip(values).for_each(|(old, new)| replace_uses(old, *new));
        self.erase();
    }

    /// Deletes it. Nothing may use its results any more.
    pub fn erase(self) {
        // SAFETY: the operation is alive, and its handle is consumed.
        unsafe { mlir_sys::mlirOperationDestroy(self.0.to_raw()) }
    }
}

pub(crate) fn arguments(block: Block<'_>) -> Vec<Value<'_>> {
    (0..block.argument_count()).flat_map(|index| block.argument(index)).map(Value::from).collect()
}

pub(crate) fn ops_in(block: Block<'_>) -> Vec<Op<'_>> {
    successors(block.first_operation().map(Op), |op| op.next()).collect()
}

/// The last operation of a block that is not empty.
pub(crate) fn last_in(block: Block<'_>) -> Op<'_> {
    block.terminator().map(Op).or_else(|| ops_in(block).pop()).expect("the block is not empty")
}

/// The integer that `value` is, if a constant gives it.
pub(crate) fn constant(value: Value<'_>) -> Option<i64> {
    Op::defining(value).filter(|op| matches!(op.name(), "arith.constant" | "index.constant"))?.integer("value")
}

/// Each operation that uses `value`, and as which operand.
pub(crate) fn uses(value: Value<'_>) -> Vec<(Op<'_>, usize)> {
    let mut all = Vec::new();
    // SAFETY: the value is alive, and so is each use in its list, which nothing changes meanwhile.
    unsafe {
        let mut operand = mlir_sys::mlirValueGetFirstUse(value.to_raw());
        while !mlir_sys::mlirOpOperandIsNull(operand) {
            let owner = Op::from_raw(mlir_sys::mlirOpOperandGetOwner(operand));
            all.push((owner, mlir_sys::mlirOpOperandGetOperandNumber(operand) as usize));
            operand = mlir_sys::mlirOpOperandGetNextUse(operand);
        }
    }
    all
}

pub(crate) fn replace_uses(old: Value<'_>, new: Value<'_>) {
    // SAFETY: both values are alive.
    unsafe { mlir_sys::mlirValueReplaceAllUsesOfWith(old.to_raw(), new.to_raw()) }
}

/// Gives `value` another type. Its users get what `restore` makes of it, which has the old one.
pub(crate) fn set_type<'c>(value: Value<'c>, new: impl ToType<'c>, restore: impl FnOnce(Type<'c>) -> Value<'c>) {
    let (old, users) = (value.r#type(), uses(value));
    value.set_type(new.to_type(&ContextOf(old.context())));
    let restored = restore(old);
    users.into_iter().for_each(|(user, index)| user.set_operand(index, restored));
}

/// The values' types, as a list.
pub(crate) fn types(values: &[Value<'_>]) -> String {
    join(values.iter().map(ValueLike::r#type))
}

/// A value's identity, as the key of a map.
pub(crate) fn id(value: Value<'_>) -> usize {
    value.to_raw().ptr as usize
}
