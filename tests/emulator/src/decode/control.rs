//! Branches, calls, barriers, and the instructions at which lanes meet.

use super::{Decoder, print};
use crate::failure::{Result, invalid, refusal};
use crate::machine::program::{Barrier, Call, Collective, FRAME, Meeting, Op, SINK};
use crate::machine::spaces::{read, write};
use crate::machine::{each_lane, lanes};
use crate::ptx::{Declared, Operand, Space, Type};
use std::ops::Range;

const B32: Type = Type::B32;

impl<'a> Decoder<'a, '_> {
    fn name(&self, index: usize) -> Result<&'a str> {
        if let Operand::Name(name, 0) = self.operand(index)? { Ok(name) } else { Err(invalid!("expected a name")) }
    }

    fn label(&self, name: &'a str) -> Result<usize> {
        if let Some((_, Declared::Label(index))) = self.lookup(name) {
            Ok(*index)
        } else {
            Err(invalid!("no label `{name}`"))
        }
    }

    pub(super) fn control(&mut self, name: &str) -> Result {
        self.flag("uni");
        let op = match name {
            "bra" => Op::Branch(self.label(self.name(0)?)?),
            "brx" => {
                self.required(&["idx"])?;
                let Some((_, Declared::BranchTargets(labels))) = self.lookup(self.name(1)?) else {
                    return Err(invalid!("expected a .branchtargets list"));
                };
                Op::BranchIndexed(
                    self.source(0, B32)?,
                    labels.iter().map(|name| self.label(name)).collect::<Result<_>>()?,
                )
            }
            "call" => return self.call(),
            "ret" if !self.function.is_entry => Op::Return,
            "ret" | "exit" => Op::Exit,
            _ => Op::Effect(Box::new(|_, _, mask| each_lane(mask, |_| Err(refusal!(LAUNCH_FAILED, "a trap"))))),
        };
        self.emit(op);
        Ok(())
    }

    /// The frame slots of a call's arguments or results.
    fn slots(&mut self, index: usize) -> Result<Vec<Range<usize>>> {
        let Some(Operand::List(names)) = self.operands.get(index) else { return Ok(Vec::new()) };
        let slot = |operand: &Operand<'a>| {
            let variable = if let Operand::Name(name, 0) = operand { self.variable(name) } else { None };
            let variable = variable.filter(|variable| variable.space == Space::Param);
            Ok(self.slot(variable.ok_or_else(|| invalid!("the emulator passes only .param variables"))?))
        };
        names.iter().map(slot).collect()
    }

    fn call(&mut self) -> Result {
        let at = usize::from(matches!(self.operand(0)?, Operand::List(_)));
        let (results, name, arguments) = (self.slots(0)?, self.name(at)?, self.slots(at + 1)?);
        let functions = &self.linker.module.functions;
        if self.register(name).is_some() {
            self.linker
                .wanted
                .extend((0..functions.len()).filter(|&i| functions[i].is_defined && !functions[i].is_entry));
        } else if functions.iter().any(|function| function.name == name && !function.is_defined) {
            return self.system_call(name, arguments, results);
        }
        let target = self.source(at, Type::B64)?;
        self.emit(Op::Call(Call { target, arguments, results }));
        Ok(())
    }

    /// The functions that the driver supplies.
    fn system_call(&mut self, name: &str, arguments: Vec<Range<usize>>, results: Vec<Range<usize>>) -> Result {
        let function: print::SystemCall = match (name, arguments.len()) {
            ("vprintf", 2) => print::vprintf,
            ("__assertfail", 5) => print::assert_fail,
            _ => return Err(invalid!("unresolved symbol `{name}`")),
        };
        self.effect(move |warp, spaces, mask| {
            each_lane(mask, |lane| {
                let (frame, local) = (warp.registers[FRAME][lane] as usize, &mut warp.threads[lane].local);
                let values: Vec<_> = arguments.iter().map(|slot| read(&local[frame..][slot.clone()])).collect();
                let value = function(spaces, local, &values)?;
                results.iter().for_each(|slot| write(&mut local[frame..][slot.clone()], value));
                Ok(())
            })
        });
        Ok(())
    }

    pub(super) fn barrier(&mut self, name: &str) -> Result {
        if name == "bar" && self.flag("warp") {
            return self.collective("bar");
        }
        if name == "barrier" && self.flag("cluster") {
            return self.cluster_barrier();
        }
        self.flag("cta");
        let (form, aligned) = (self.required(&["sync", "arrive", "red"])?, name == "bar" || self.flag("aligned"));
        let mut reduction = None;
        if form == "red" {
            let (operation, ty) = (self.required(&["popc", "and", "or"])?, self.ty()?);
            reduction = Some((operation, self.result(0, ty)?, self.source(self.operands.len() - 1, Type::PRED)?));
        }
        let first = usize::from(form == "red");
        let id = self.source(first, B32)?;
        let is_counted = form == "arrive" || self.operands.len() > 1 + 2 * first;
        let threads = if is_counted { Some(self.source(first + 1, B32)?) } else { None };
        self.emit(Op::Barrier(Barrier { id, threads, aligned, waits: form != "arrive", reduction }));
        Ok(())
    }

    pub(super) fn collective(&mut self, name: &str) -> Result {
        if name == "activemask" {
            self.required(&["b32"])?;
            let result = self.result(0, B32)?;
            self.effect(move |warp, _, mask| {
                lanes(mask).for_each(|lane| warp.registers[result][lane] = mask.into());
                Ok(())
            });
            return Ok(());
        }
        self.required(&["sync"])?;
        // The type of the result, and of each source before the mask.
        let (kind, result, types) = match name {
            "bar" => (Meeting::Sync, None, vec![]),
            "elect" => self.needs_target(90).map(|()| (Meeting::Elect, Some(B32), vec![]))?,
            "shfl" => {
                (Meeting::Shuffle(self.required(&["up", "down", "bfly", "idx"])?), Some(self.ty()?), vec![B32; 3])
            }
            "vote" => {
                (Meeting::Vote(self.required(&["all", "any", "uni", "ballot"])?), Some(self.ty()?), vec![Type::PRED])
            }
            "match" => {
                let ty = self.ty()?;
                (Meeting::Match(self.required(&["any", "all"])?, ty), Some(B32), vec![ty])
            }
            _ => {
                self.needs_target(80)?;
                let ty = Type::named(self.required(&["u32", "s32", "b32"])?).expect("these are types");
                (Meeting::Reduce(self.required(&["add", "min", "max", "and", "or", "xor"])?, ty), Some(ty), vec![ty])
            }
        };
        let first = usize::from(result.is_some());
        self.arity(first + types.len() + 1)?;
        let results = result.map_or(Ok([SINK; 2]), |ty| self.result_and_predicate(ty))?;
        let mut sources = [SINK; 3];
        for (index, &ty) in types.iter().enumerate() {
            sources[index] = self.source(first + index, ty)?;
        }
        let mask = self.source(first + types.len(), B32)?;
        self.emit(Op::Collective(Collective { kind, mask, results, sources }));
        Ok(())
    }
}
