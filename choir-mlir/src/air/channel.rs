//! The channels between ranks, with their puts and gets, and which rank and wire each of those means.

use super::build::Number;
use super::level;
use crate::ir::{Builder, Op, Symbols, Value, constant};
use choir_compiler::Result;

const KIND: &str = "gpu_symmetric_heap";

pub(super) struct RankChannel<'c> {
    pub declaration: Op<'c>,
    pub puts: Vec<Op<'c>>,
    pub gets: Vec<Op<'c>>,
}

/// How the indices of a channel's puts and gets are read.
pub(super) struct Wiring {
    /// The one rank that puts. Without one, a get's first index names the rank.
    producer: Option<i64>,
    /// The bundle's size along each index that picks a wire. Those indices come last.
    pub bundle: Vec<i64>,
}

fn is_end(op: &Op<'_>) -> bool {
    matches!(op.name(), "air.channel.put" | "air.channel.get")
}

fn is_symmetric(declaration: &Op<'_>) -> bool {
    declaration.is("air.channel") && declaration.string("channel_type").as_deref() == Some(KIND)
}

pub(super) fn indices(end: Op<'_>) -> Vec<Value<'_>> {
    end.segments().swap_remove(1)
}

/// Fails at the first put or get that only an NPU can do.
pub(super) fn check_kinds(module: Op<'_>) -> Result<()> {
    let symbols = Symbols::new(module);
    for end in module.walk().into_iter().filter(is_end) {
        match symbols.target(end, "chan_name").filter(|op| op.is("air.channel")) {
            None => return Err(end.error("no `air.channel` declares this channel", "")),
            Some(declaration) if !is_symmetric(&declaration) => {
                let help =
                    format!("within a rank use `air.dma_memcpy_nd`, and between ranks `channel_type = \"{KIND}\"`");
                return Err(end.error("only an NPU has this type of channel", help));
            }
            Some(_) if end.segments().get(6).is_some_and(|destination| !destination.is_empty()) => {
                return Err(end.error("only an NPU routes a put by `dest`", "the get names the rank that it reads"));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// The one rank that can come to `op`, if an `scf.if` around it compares the rank's id with a constant.
pub(super) fn only_rank(op: Op<'_>) -> Option<i64> {
    let rank = op.inside("air.rank")?;
    let [size] = level::sizes(rank)[..] else { return None };
    let is_id = |mut value| {
        while let Some(cast) =
            Op::defining(value).filter(|op| op.name().starts_with("arith.index_cast") || op.is("arith.trunci"))
        {
            value = cast.input(0);
        }
        value == rank.arguments()[0]
    };
    op.ancestors().find_map(|inner| {
        let branch = inner.parent().filter(|outer| outer.is("scf.if"))?;
        let test = Op::defining(branch.input(0)).filter(|test| test.is("arith.cmpi"))?;
        let (operands, is_equality) = (test.operands(), test.integer("predicate").filter(|&kind| kind <= 1)? == 0);
        let named =
            constant(operands[usize::from(is_id(operands[0]))]).filter(|_| operands.iter().any(|it| is_id(*it)))?;
        let is_then = inner.block() == branch.blocks()[0];
        if is_then == is_equality {
            Some(named)
        } else {
            (constant(size)? == 2 && (0..2).contains(&named)).then(|| 1 - named)
        }
    })
}

impl<'c> RankChannel<'c> {
    pub fn all(module: Op<'c>) -> Vec<Self> {
        let symbols = Symbols::new(module);
        let ends: Vec<_> =
            module.walk().into_iter().filter(is_end).map(|end| (end, symbols.target(end, "chan_name"))).collect();
        let channel = |declaration| {
            let own = ends.iter().filter(|(_, target)| *target == Some(declaration)).map(|(end, _)| *end);
            let (puts, gets) = own.partition(|end| end.is("air.channel.put"));
            Self { declaration, puts, gets }
        };
        module.walk().into_iter().filter(is_symmetric).map(channel).collect()
    }

    pub fn ends(&self) -> impl Iterator<Item = Op<'c>> {
        self.puts.iter().chain(&self.gets).copied()
    }

    /// Whether it has one put and one get, and whoever comes to the get has just passed the put.
    pub fn is_paired(&self) -> bool {
        let (&[put], &[get]) = (&self.puts[..], &self.gets[..]) else { return false };
        get.ancestors().any(|outer| outer.parent().is_some() && outer.block() == put.block() && put.is_before(outer))
    }

    pub fn wiring(&self) -> Result<Wiring> {
        let (Some(&put), Some(&get)) = (self.puts.first(), self.gets.first()) else {
            let missing = if self.puts.is_empty() { "put" } else { "get" };
            return Err(self.declaration.error(format!("this channel has no `air.channel.{missing}`"), ""));
        };
        let count = |end: &Op<'_>| indices(*end).len();
        for (ends, first) in [(&self.puts, put), (&self.gets, get)] {
            if let Some(odd) = ends.iter().find(|end| count(end) != count(&first)) {
                return Err(odd.error("this has another number of indices than the channel's first such operation", ""));
            }
        }
        let bundle = self.declaration.integers("size").unwrap_or_default();
        let fits = |wires: &usize| [0, bundle.len()].contains(wires) && *wires <= count(&put);
        let producer = only_rank(put).filter(|&rank| self.puts.iter().all(|put| only_rank(*put) == Some(rank)));
        let producer = producer.filter(|_| count(&get) == count(&put) && fits(&count(&get)));
        let Some(wires) = count(&get).checked_sub(usize::from(producer.is_none())).filter(fits) else {
            let help = "give the get the rank as its first index, and then the put's indices, one for each of the \
                        channel's sizes; or have all puts under `scf.if` on one rank's id";
            return Err(get.error("cannot tell which rank and wire this get reads", help));
        };
        Ok(Wiring { producer, bundle: bundle[..wires].into() })
    }
}

impl Wiring {
    pub fn producer<'c>(&self, code: &Builder<'c>, get: Op<'c>) -> Number<'c> {
        self.producer.map_or_else(|| code.number(indices(get)[0]), Number::Fixed)
    }

    /// The number of the wire that a put or a get uses.
    pub fn wire<'c>(&self, code: &Builder<'c>, end: Op<'c>) -> Result<Number<'c>> {
        let indices = indices(end);
        let mut picks = indices[indices.len() - self.bundle.len()..].iter().zip(&self.bundle);
        picks.try_fold(Number::Fixed(0), |wire, (&index, &size)| {
            let (index, size) = (code.number(index), Number::Fixed(size.max(0)));
            code.require(index, "ult", size, "an index is past the channel's size of {right}")?;
            Ok(code.add(code.mul(wire, size), index))
        })
    }
}
