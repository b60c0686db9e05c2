//! Marks each access, fence and asynchronous copy.

use super::marks::{self, ACCESS, Access, DECLARED, EVENT};
use super::rules::Rule;
use crate::analysis::{base_object, pointer_roots};
use crate::ir::{Builder, Module, Opcode, Predicate, Update, Value};
use crate::symbols::{ATOMIC, CLUSTER_ARRIVE, OP, RACY_LOAD, SHARED, SHARED_SITE};
use choir_abi::check::{event, flag, kind};

/// The bytes in an element of each kind of tile, as `choir_rt::gpu::matrix` numbers them. The sums are last.
const TILE_ELEMENTS: [i64; 5] = [2, 2, 1, 1, 4];
/// How the paths of the methods of `Scatter` and `Shared` start.
const CELLS: &str = "<choir_rt::kernel::cells::";
const RACY_LOAD_PATH: &str = "choir_rt::kernel::cells::racy_load";
const TILE_LENGTH: &str = "__choir_op_pure_target_matrix_elements";

/// `ours` are variables whose accesses are not the user's.
pub(crate) fn mark(module: &Module<'_>, function: Value, is_kernel: bool, ours: &[Value]) {
    let instructions = function.instructions();
    let swaps = instructions.iter().filter(|it| it.is(Opcode::LLVMAtomicCmpXchg));
    let swaps = Vec::from_iter(swaps.map(|swap| swap.frames()).filter(|frames| !frames.is_empty()));
    let arguments = function.params().first().copied().filter(|_| is_kernel);
    for instruction in instructions {
        let marker = Marker { module, b: Builder::before(instruction), instruction, arguments, ours };
        // MLIR makes a loop of some atomic updates, and starts that with a plain load.
        let starts_update = !swaps.is_empty() && swaps.contains(&instruction.frames());
        marker.any(starts_update);
    }
}

/// Drops the marks of accesses that have turned out to be of local variables, which can then go into registers.
pub(crate) fn drop_private(function: Value) {
    for (mark, access) in function.instructions().into_iter().filter_map(|it| Some((it, Access::of(it)?))) {
        if pointer_roots(access.address).into_iter().all(is_private) {
            mark.replace(mark.ty().constant(1));
        }
    }
}

fn is_private(object: Value) -> bool {
    object.is(Opcode::LLVMAlloca) || (object.is_variable() && object.ty().address_space() != Some(SHARED))
}

/// Whether it is part of a row that `Shared::load` copies to local memory, and not the first. The kernel may well never
/// look at it, so it need not have been written: rows are often padded.
fn is_later_part_of_copy(load: Value) -> bool {
    let only_user = |value: Value| if let [user] = value.users()[..] { Some(user) } else { None };
    let store = only_user(load).filter(|it| it.is(Opcode::LLVMFreeze)).and_then(only_user);
    let address = load.operand(0);
    store.is_some_and(|it| it.is(Opcode::LLVMStore) && base_object(it.operand(1)).is(Opcode::LLVMAlloca))
        && load.frames().last().is_some_and(|frame| frame.function.starts_with(RACY_LOAD_PATH))
        && address.is(Opcode::LLVMGetElementPtr)
        && address.operand(1).as_int() != Some(0)
}

struct Marker<'a, 'c> {
    module: &'a Module<'c>,
    b: Builder,
    instruction: Value,
    /// The table of the kernel's arguments.
    arguments: Option<Value>,
    ours: &'a [Value],
}

/// An access, apart from what it does.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    bytes: Value,
    align: u64,
}

impl Marker<'_, '_> {
    fn any(&self, starts_update: bool) {
        let (it, b) = (self.instruction, &self.b);
        let place = |address: Value, value: Value| {
            self.place(address, self.module.stored_size_of(value.ty()) as i64, it.alignment().into())
        };
        match it.opcode() {
            Some(Opcode::LLVMLoad) if is_later_part_of_copy(it) => {
                self.access(place(it.operand(0), it), b.i32(kind::READ | flag::IS_WITHIN), None);
            }
            Some(Opcode::LLVMLoad) if it.is_plain_access() && !starts_update => self.read(place(it.operand(0), it)),
            Some(Opcode::LLVMLoad) => self.native_atomic(place(it.operand(0), it), false, flag::READS, None),
            Some(Opcode::LLVMStore) => {
                let (value, place) = (it.operand(0), place(it.operand(1), it.operand(0)));
                if it.is_plain_access() {
                    self.write(place, self.bits(value));
                } else {
                    self.native_atomic(place, true, flag::REPLACES, Some(value));
                }
            }
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
                let only_stores = matches!(it.update(), Some(Update::LLVMAtomicRMWBinOpXchg)) && it.users().is_empty();
                let flags = if only_stores { 0 } else { flag::READS };
                self.native_atomic(place(it.operand(0), it.operand(1)), true, flags, it.operands().pop());
            }
            Some(Opcode::LLVMFence) => self.native_fence(b, it.acquires(), it.releases()),
            Some(Opcode::LLVMCall) => self.call(),
            _ => {}
        }
    }

    fn call(&self) {
        let (it, b, name) = (self.instruction, &self.b, self.instruction.callee_name());
        let arguments = it.arguments();
        let constant = |index: usize| arguments[index].as_int();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            self.intrinsic(intrinsic.strip_prefix("masked.").unwrap_or(intrinsic), &arguments);
        } else if name == RACY_LOAD {
            let place = Place { address: arguments[1], bytes: arguments[2], align: constant(3).unwrap_or(1) as u64 };
            self.access(place, b.i32(kind::READ | flag::READS | flag::IS_WITHIN), None);
        } else if name == SHARED_SITE {
            marks::add(&self.after(), DECLARED, b.void(), &[it]);
        } else if name == CLUSTER_ARRIVE {
            self.event(b, event::ARRIVE_IN_CLUSTER, b.i64(0));
        } else if let Some(operation) = name.strip_prefix(ATOMIC) {
            self.atomic_operation(operation, &arguments);
        } else if let Some(operation) = name.strip_prefix(OP) {
            let number = |text: &str| text.parse::<i64>().unwrap_or(0);
            match Vec::from_iter(operation.split('_'))[..] {
                ["copy", "start", size] => {
                    let to = self.place(arguments[0], number(size), number(size) as u64);
                    self.read(Place { address: arguments[1], bytes: b.widen(arguments[2]), ..to });
                    self.access(to, b.i32(kind::COPY), None);
                }
                ["copy", "commit"] => self.event(b, event::COMMIT_COPIES, b.i64(0)),
                ["copy", "wait", pending] => self.event(b, event::WAIT_FOR_COPIES, b.i64(number(pending))),
                ["ldmatrix", _] => self.read(self.place(arguments[1], 16, 16)),
                ["matrix", "load"] => {
                    constant(3)
                        .inspect(|&tile| self.tile(&arguments, tile as usize, arguments[4], kind::READ | flag::READS));
                }
                ["matrix", "store"] => self.tile(&arguments, TILE_ELEMENTS.len() - 1, arguments[3], kind::WRITE),
                _ => {}
            }
        }
    }

    fn intrinsic(&self, name: &str, arguments: &[Value]) {
        let (it, b) = (self.instruction, &self.b);
        let bytes_at = |index: usize| Place {
            address: arguments[index],
            bytes: b.widen(arguments[2]),
            align: it.argument_alignment(index),
        };
        match name.split('.').next().unwrap_or_default() {
            "memcpy" | "memmove" => {
                self.read(bytes_at(1));
                let is_short = |bytes: &i64| (1..=16).contains(bytes) && !self.is_ignored(arguments[0]);
                let short = arguments[2].as_int().filter(is_short).filter(|_| !is_private(base_object(arguments[0])));
                let value = short.map(|bytes| b.load(b.int_type(8 * bytes as u32), arguments[1]).aligned(1));
                self.write(bytes_at(0), value.and_then(|value| self.bits(value)));
            }
            "memset" => {
                let byte = arguments[1].as_int().map(|byte| b.int_type(8).vector(16).constant(byte));
                self.write(bytes_at(0), byte.and_then(|bytes| self.bits(bytes)));
            }
            "load" | "gather" | "expandload" => self.lanes(name, arguments[0], it, kind::READ | flag::READS),
            "store" | "scatter" | "compressstore" => self.lanes(name, arguments[1], arguments[0], kind::WRITE),
            _ => {}
        }
    }

    /// A masked access of `vector`, at one address or at a vector of them.
    fn lanes(&self, name: &str, address: Value, vector: Value, kind: u32) {
        let b = &self.b;
        let is_mask = |it: &Value| it.ty().lanes().is_some() && it.ty().element().int_bits() == Some(1);
        let Some(mask) = self.instruction.arguments().into_iter().find(is_mask) else { return };
        let size = self.module.size_of(vector.ty().element()) as i64;
        let is_packed = name.starts_with("expandload") || name.starts_with("compressstore");
        let mut offset = b.i64(0);
        for lane in 0..vector.ty().lanes().unwrap_or(0) {
            let bytes = b.select(b.extract_lane(mask, b.i32(lane)), b.i64(size), b.i64(0));
            let address = match address.ty().lanes() {
                None => b.step(b.int_type(8), address, &[offset]),
                Some(_) => self.lane_address(address, lane),
            };
            self.access(Place { address, bytes, align: size as u64 }, b.i32(kind), None);
            offset = b.add(offset, if is_packed { bytes } else { b.i64(size) });
        }
    }

    /// Where it can, the result shows which object it is in.
    fn lane_address(&self, addresses: Value, lane: u32) -> Value {
        let b = &self.b;
        let operands = if addresses.is(Opcode::LLVMGetElementPtr) { addresses.operands() } else { Vec::new() };
        match operands[..] {
            [start, indices] if start.ty().lanes().is_none() => {
                b.step(addresses.stepped_type(), start, &[b.extract_lane(indices, b.i32(lane))])
            }
            _ => b.extract_lane(addresses, b.i32(lane)),
        }
    }

    /// A lane's part of a tile, which on the CPU is one run of elements. They lie a stride apart if it is `across`.
    fn tile(&self, arguments: &[Value], tile: usize, across: Value, kind: u32) {
        let (b, size) = (&self.b, TILE_ELEMENTS[tile]);
        let length = b.widen(marks::call(b, TILE_LENGTH, b.int_type(32), &[b.i32(tile as u32)]));
        let is_across = b.compare(Predicate::LLVMIntNE, across, across.ty().zero());
        let pieces = b.select(is_across, length, b.i64(1));
        let bytes = b.mul(b.select(is_across, b.i64(1), length), b.i64(size));

        let after = self.instruction.block();
        let (before, each) = (after.split_off_head(self.instruction), after.function().append_block());
        before.redirect(after, each);
        b.move_to(each);
        let piece = b.phi(b.int_type(64));
        let address = b.step(self.module.bytes(size as u64), arguments[1], &[b.mul(piece, arguments[2])]);
        self.access(Place { address, bytes, align: size as u64 }, b.i32(kind | flag::IS_WITHIN), None);
        let next = b.add(piece, b.i64(1));
        piece.add_incoming(b.i64(0), before);
        piece.add_incoming(next, each);
        b.branch(b.compare(Predicate::LLVMIntULT, next, pieces), each, after);
    }

    /// These are relaxed, and their last argument is the scope.
    fn atomic_operation(&self, operation: &str, arguments: &[Value]) {
        let b = &self.b;
        let differs = |value: Value, from: u32| b.compare(Predicate::LLVMIntNE, value, b.i32(from));
        let spans_blocks = differs(arguments[arguments.len() - 1], 0);
        let Some((verb, ty)) = operation.split_once('_') else {
            // The orderings start with `Acquire` and `Release`.
            return self.fence(b, differs(arguments[0], 1), differs(arguments[0], 0), spans_blocks);
        };
        let size = if ty.ends_with("64") { 8 } else { 4 };
        let flags = match verb {
            "store" => flag::REPLACES,
            "xchg" if self.instruction.users().is_empty() => 0,
            _ => flag::READS,
        };
        let value = (verb != "load").then(|| arguments[arguments.len() - 2]);
        self.atomic(self.place(arguments[0], size, size as u64), value.is_some(), flags, spans_blocks, value);
    }

    /// A volatile access counts as a relaxed atomic, as it does in PTX.
    fn native_atomic(&self, place: Place, writes: bool, flags: u32, value: Option<Value>) {
        let it = self.instruction;
        if is_private(base_object(place.address)) || self.is_ignored(place.address) {
            return;
        }
        self.native_fence(&self.b, false, writes && it.releases());
        self.atomic(place, writes, flags, self.b.bool(!it.is_single_thread()), value);
        self.native_fence(&self.after(), flags & flag::REPLACES == 0 && it.acquires(), false);
    }

    fn atomic(&self, place: Place, writes: bool, flags: u32, spans_blocks: Value, value: Option<Value>) {
        let b = &self.b;
        let flags = flags | if self.instruction.users().is_empty() { 0 } else { flag::OBSERVES };
        let (wide, narrow) =
            if writes { (kind::ATOMIC_WRITE, kind::BLOCK_WRITE) } else { (kind::ATOMIC_READ, kind::BLOCK_READ) };
        let label = b.select(spans_blocks, b.i32(wide | flags), b.i32(narrow | flags));
        self.access(place, label, value.and_then(|value| self.bits(value)));
    }

    fn native_fence(&self, b: &Builder, acquires: bool, releases: bool) {
        if acquires || releases {
            self.fence(b, b.bool(acquires), b.bool(releases), b.bool(!self.instruction.is_single_thread()));
        }
    }

    fn fence(&self, b: &Builder, acquires: Value, releases: Value, spans_blocks: Value) {
        let parts = [(acquires, event::ACQUIRES), (releases, event::RELEASES), (spans_blocks, event::SPANS_BLOCKS)];
        let bits = parts.map(|(holds, bit)| b.select(holds, b.i64(bit as i64), b.i64(0)));
        self.event(b, event::FENCE, b.or(bits[0], b.or(bits[1], bits[2])));
    }

    fn event(&self, b: &Builder, event: u32, number: Value) {
        let [header, thread] = marks::context(self.module, b);
        marks::add(b, EVENT, b.void(), &[header, thread, b.i32(event), number]).copy_location(self.instruction);
    }

    fn read(&self, place: Place) {
        self.access(place, self.b.i32(kind::READ | flag::READS), None);
    }

    fn write(&self, place: Place, value: Option<Value>) {
        let innermost = self.instruction.frames().into_iter().rfind(|frame| !frame.is_standard());
        let is_of_cells =
            innermost.is_some_and(|it| it.function.starts_with(CELLS) && it.function.ends_with(">::store"));
        let flags = value.map_or(0, |_| flag::HAS_VALUE) | if is_of_cells { flag::IS_WITHIN } else { 0 };
        self.access(place, self.b.i32(kind::WRITE | flags), value);
    }

    fn access(&self, Place { address, bytes, align }: Place, label: Value, value: Option<Value>) {
        let b = &self.b;
        if is_private(base_object(address)) {
            self.within_variable(address, bytes);
        } else if !self.is_ignored(address) {
            let [header, thread] = marks::context(self.module, b);
            let address = b.pointer_cast(address, self.module.pointer(0));
            let value = value.unwrap_or(b.int_type(128).zero());
            let arguments = [header, thread, address, bytes, label, b.i64(align.max(1) as i64), value];
            marks::add(b, ACCESS, b.int_type(1), &arguments).copy_location(self.instruction);
        }
    }

    /// Tests a varying offset into a local variable or a constant. An address would keep the variable in memory.
    fn within_variable(&self, mut address: Value, bytes: Value) -> Option<()> {
        let (b, mut terms) = (&self.b, Vec::new());
        while address.is(Opcode::LLVMGetElementPtr) || address.is(Opcode::LLVMAddrSpaceCast) {
            let mut ty = None;
            for index in address.operands().into_iter().skip(1) {
                let stepped = match ty {
                    None => address.stepped_type(),
                    Some(outer) => Some(outer).filter(|it: &crate::ir::Type| it.is_array())?.element(),
                };
                terms.push((index, self.module.size_of(*ty.insert(stepped))));
            }
            address = address.operand(0);
        }
        let size = if address.is_variable() {
            Some(self.module.size_of(address.content_type())).filter(|&size| size > 0)?
        } else {
            self.module.size_of(address.allocated_type()) * address.operand(0).as_int()? as u64
        };
        if terms.iter().any(|(index, _)| !index.is_constant()) {
            let term = |(index, size): (Value, u64)| b.mul(b.resize(index, b.int_type(64), true), b.i64(size as i64));
            let offset = terms.into_iter().map(term).reduce(|sum, term| b.add(sum, term))?;
            let at_most = |less, more| b.compare(Predicate::LLVMIntULE, less, more);
            let size = b.i64(size as i64);
            let fits = b.and(at_most(bytes, size), at_most(offset, b.sub(size, bytes)));
            Rule::Local.require(b, b.or(fits, at_most(bytes, b.i64(0))), &[bytes, offset, size]);
        }
        Some(())
    }

    /// Whether it is one of our own variables, the table of arguments, or an argument in that.
    fn is_ignored(&self, address: Value) -> bool {
        let object = base_object(address);
        let table = if object.is(Opcode::LLVMLoad) { base_object(object.operand(0)) } else { object };
        self.ours.contains(&object) || Some(table) == self.arguments
    }

    fn place(&self, address: Value, bytes: i64, align: u64) -> Place {
        Place { address, bytes: self.b.i64(bytes), align }
    }

    /// `value` as 128 bits, if it has no more.
    fn bits(&self, value: Value) -> Option<Value> {
        let (b, element) = (&self.b, value.ty().element());
        let each = element.int_bits().or(element.float_bits()).filter(|bits| bits % 8 == 0)?;
        let all = Some(each * value.ty().lanes().unwrap_or(1)).filter(|&all| all <= 128 && !value.ty().is_array())?;
        Some(b.resize(b.bitcast(value, b.int_type(all)), b.int_type(128), false))
    }

    fn after(&self) -> Builder {
        let next = self.instruction.next().expect("an access does not end its block");
        let builder = Builder::before(next);
        builder.locate_at(self.instruction);
        builder
    }
}
