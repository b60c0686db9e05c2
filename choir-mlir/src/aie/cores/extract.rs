//! Copies a device's cores into a module of their own, as functions with no `aie` operation left.

use super::{Buffer, Core, Stand};
use crate::aie::design::{Design, Names};
use crate::aie::program::{Action, extent, lock_id, lock_value};
use crate::aie::read::{bits, shape};
use crate::aie::registers::CORE_WINDOWS;
use crate::ir::{
    Builder, New, Op, Type, TypeLike, Value, ValueLike, constant, function_type, id, last_in, symbol_path,
};
use choir_abi::aie::Request;
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

struct CoreCopier<'a, 'c> {
    design: &'a Design<'c>,
    /// Everything new goes before this.
    end: Op<'c>,
    buffers: Vec<Buffer>,
    signatures: Vec<Type<'c>>,
    declared: HashSet<String>,
}

/// The module is put beside the device.
pub fn run<'c>(design: &Design<'c>, cores: &[Core<'c>]) -> Result<(Op<'c>, Vec<Buffer>)> {
    let outer = Names::new(design.op.parent().expect("a device is in a module"));
    let module = New::like(design.op, "builtin.module").body().before(design.op);
    let end = last_in(module.blocks()[0]);
    let mut extractor =
        CoreCopier { design, end, buffers: Vec::new(), signatures: Vec::new(), declared: HashSet::new() };
    let mut pending = cores.iter().map(|core| extractor.function(core)).collect::<Result<Vec<_>>>()?;
    while let Some(user) = pending.pop() {
        for op in user.walk() {
            let names: Vec<_> =
                op.attributes().filter_map(|(_, value)| symbol_path(value).into_iter().next()).collect();
            for name in names {
                let symbol = design.names.get(&name).or_else(|| outer.get(&name)).filter(|op| op.dialect() != "aie");
                if let Some(symbol) = symbol.filter(|_| extractor.declared.insert(name)) {
                    pending.push(symbol.clone_before(end));
                    pending[pending.len() - 1].set_string("sym_visibility", "private");
                }
            }
            if matches!(op.dialect(), "aie" | "aiex") {
                extractor.replace(op)?;
            }
        }
    }
    end.erase();
    Ok((module, extractor.buffers))
}

impl<'c> CoreCopier<'_, 'c> {
    fn function(&mut self, core: &Core<'c>) -> Result<Op<'c>> {
        let copy = core.op.clone_before(self.end);
        let function = New::like(core.op, "func.func").string("sym_name", &core.symbol());
        let function = function.set("function_type", "() -> ()").body_of(copy).before(self.end);
        copy.erase();
        let (top, mut imported) = (function.children()[0], HashMap::new());
        function.walk().into_iter().try_for_each(|op| self.localise(op, core, top, &mut imported))?;
        Ok(function)
    }

    /// Gives `user` its own copy, before `top`, of each value that it has from the device.
    fn localise(
        &mut self,
        user: Op<'c>,
        core: &Core<'c>,
        top: Op<'c>,
        imported: &mut HashMap<usize, Value<'c>>,
    ) -> Result<()> {
        for (index, value) in user.operands().into_iter().enumerate() {
            let is_outside = |op: &Op<'c>| !op.ancestors().any(|outer| Some(outer) == top.parent());
            let Some(maker) = Op::defining(value).filter(is_outside) else { continue };
            if !imported.contains_key(&id(value)) {
                let copy = self.import(maker, core, top)?;
                imported.extend(maker.results().into_iter().map(id).zip(copy.results()));
                self.localise(copy, core, copy, imported)?;
            }
            user.set_operand(index, imported[&id(value)]);
        }
        Ok(())
    }

    fn import(&mut self, maker: Op<'c>, core: &Core<'c>, top: Op<'c>) -> Result<Op<'c>> {
        let (model, code) = (self.design.model, &Builder::located(top, maker.location()));
        let window = || -> Result<u32> {
            let window = model.window(core.tile, maker.tile()?);
            window.ok_or_else(|| maker.fault(format!("is out of the reach of the core of {}", core.tile)))
        };
        match maker.name() {
            "aie.buffer" => {
                let (start, bytes) = extent(maker, core.op)?;
                let address = CORE_WINDOWS + window()? * model.memory_bytes(core.tile) + start as u32;
                let name = maker.symbol().unwrap_or_default();
                self.buffers.push(Buffer { core: core.number, name, address, bytes: bytes as u64 });
                Ok(self.call(Stand::Buffer(self.buffers.len() - 1), &[], Some(maker.output().r#type()), code))
            }
            "aie.lock" => {
                let number = code.int("index", (window()? * model.locks(core.tile) + lock_id(maker, core.op)?).into());
                Ok(Op::defining(number).expect("a constant is an operation"))
            }
            _ if matches!(maker.dialect(), "aie" | "aiex") || !maker.blocks().is_empty() => {
                Err(maker.fault("gives a value that a core cannot use").with(core.op.note("this core uses it")))
            }
            _ => Ok(maker.clone_before(top)),
        }
    }

    fn call(&mut self, stand: Stand, arguments: &[Value<'c>], result: Option<Type<'c>>, code: &Builder<'c>) -> Op<'c> {
        let inputs: Vec<_> = arguments.iter().map(ValueLike::r#type).collect();
        let signature = function_type(&self.end.context(), &inputs, result.as_slice());
        let variant = self.signatures.iter().position(|known| *known == signature).unwrap_or(self.signatures.len());
        let name = stand.function(variant);
        if self.declared.insert(name.clone()) {
            let function = code.op("func.func", &[]).string("sym_name", &name).string("sym_visibility", "private");
            function.set("function_type", signature).empty_region().before(self.end);
        }
        self.signatures.extend((variant == self.signatures.len()).then_some(signature));
        code.op("func.call", arguments).reference("callee", &name).gives_all(result).add()
    }

    /// For a count that the core computes.
    fn use_lock_by_value(&mut self, op: Op<'c>, code: &Builder<'c>) {
        let lock = code.cast("arith.index_cast", op.input(0), "i32");
        let count = op.input(1);
        let mut ask = |request, value| _ = self.call(Stand::Request(request), &[lock, value], None, code);
        match Action::of(op) {
            Action::Release => ask(Request::Release, count),
            Action::Acquire => ask(Request::Acquire, count),
            // The hardware would read 0 as "until empty".
            Action::AcquireAtLeast => code.when(code.compare_to("sgt", count, 0), || {
                ask(Request::Acquire, code.arith("subi", code.int("i32", 0), count));
            }),
        }
    }

    fn replace(&mut self, op: Op<'c>) -> Result<()> {
        let code = &Builder::before(op);
        let (request, arguments) = match op.name() {
            "aie.end" => {
                op.require(op.parent().is_some_and(|parent| parent.is("func.func")), || {
                    "must end the core itself".into()
                })?;
                New::like(op, "func.return").before(op);
                (None, Vec::new())
            }
            // It only feeds a debugger.
            "aie.debug" => (None, Vec::new()),
            // As for a lock, a number and a value.
            "aie.event" => (Some(Request::Event), vec![code.int("i32", op.int("val")), code.int("i32", 0)]),
            "aie.use_lock" if !op.is_settled() => {
                self.use_lock_by_value(op, code);
                (None, Vec::new())
            }
            "aie.use_lock" => {
                let (request, value) = match (Action::of(op), lock_value(op)) {
                    (Action::Release, value) => (Some(Request::Release), value),
                    (Action::Acquire, value) => (Some(Request::Acquire), value),
                    (Action::AcquireAtLeast, value) => ((value > 0).then_some(Request::Acquire), -value),
                };
                let value = code.int("i32", value);
                (request, vec![code.cast("arith.index_cast", op.input(0), "i32"), value])
            }
            "aie.get_stream" | "aie.put_stream" => {
                op.require(constant(op.input(0)).is_none_or(|port| port == 0), || {
                    "must use port 0, a core's only one".into()
                })?;
                let request = if op.is("aie.get_stream") { Request::GetStream } else { Request::PutStream };
                (Some(request), op.operands().split_off(1))
            }
            "aie.get_cascade" => (Some(Request::GetCascade), Vec::new()),
            "aie.put_cascade" => (Some(Request::PutCascade), op.operands()),
            _ => return Err(op.fault("cannot run on a core")),
        };
        let result = op.results().first().map(ValueLike::r#type);
        let is_flat = |kind: Type<'c>| {
            let is_row = |(_, sizes): (_, Option<Vec<i64>>)| kind.is_vector() && sizes.is_some_and(|it| it.len() == 1);
            bits(kind).is_some() && shape(kind).is_none_or(is_row)
        };
        let flat = arguments.iter().map(ValueLike::r#type).chain(result).all(is_flat);
        op.require(flat, || "needs a number, or a vector of one dimension".into())?;
        let call = request.map(|request| self.call(Stand::Request(request), &arguments, result, code));
        op.replace(&call.map(Op::results).unwrap_or_default());
        Ok(())
    }
}
