//! The sizes of a function's memrefs, through any chain of views.

use super::Steps;
use crate::ir::{DYNAMIC, Op, TypeExt, Value, ValueLike, integers, map_results};
use choir_abi::mlir::{Binary, Step};
use choir_compiler::Result;

impl<'c> Steps<'c> {
    /// `None` if the host cannot know it.
    pub(super) fn size(&mut self, memref: Value<'c>, dim: usize) -> Result<Option<usize>> {
        if let Some(param) = self.param(memref) {
            return Ok(Some(self.push(Step::Size { param, dim })));
        }
        let sizes = memref.r#type().sizes();
        let (Some(view), Some(&size)) = (Op::defining(memref), sizes.get(dim)) else { return Ok(None) };
        if let Some(size) = size {
            return Ok(Some(self.push(Step::Constant(size))));
        }
        let among_dynamic = sizes[..dim].iter().filter(|size| size.is_none()).count();
        match view.name() {
            "memref.assume_alignment" | "memref.cast" | "memref.memory_space_cast" => self.size(view.input(0), dim),
            "memref.alloc" | "memref.alloca" => self.of(view.input(among_dynamic)).map(Some),
            "memref.view" => self.of(view.input(2 + among_dynamic)).map(Some),
            // The dimensions that it drops are static.
            "memref.subview" => self.of(view.segments()[2][among_dynamic]).map(Some),
            "memref.reinterpret_cast" => self.listed(view, "static_sizes", &view.segments()[2], dim).map(Some),
            "memref.expand_shape" => self.listed(view, "static_output_shape", &view.operands()[1..], dim).map(Some),
            "memref.transpose" => {
                let order = view.attribute("permutation").map(map_results).unwrap_or_default();
                self.size(view.input(0), order[dim].dim_position())
            }
            "memref.collapse_shape" => {
                let mut product = self.push(Step::Constant(1));
                for part in view.array("reassociation").get(dim).copied().and_then(integers).unwrap_or_default() {
                    let Some(factor) = self.size(view.input(0), part as usize)? else { return Ok(None) };
                    product = self.push(Step::Binary(Binary::Mul, product, factor));
                }
                Ok(Some(product))
            }
            "arith.select" => {
                let Some((then, otherwise)) = self.size(view.input(1), dim)?.zip(self.size(view.input(2), dim)?) else {
                    return Ok(None);
                };
                // Then the condition may come from an element.
                if self.steps[then] == self.steps[otherwise] {
                    return Ok(Some(then));
                }
                let condition = self.of(view.input(0))?;
                Ok(Some(self.push(Step::Select { condition, then, otherwise })))
            }
            _ => Ok(None),
        }
    }

    /// One of a list of numbers, some of which are in the attribute `name` of `op`, and the others in `given`.
    fn listed(&mut self, op: Op<'c>, name: &str, given: &[Value<'c>], place: usize) -> Result<usize> {
        let numbers = op.integers(name).unwrap_or_default();
        match numbers[place] {
            DYNAMIC => self.of(given[numbers[..place].iter().filter(|number| **number == DYNAMIC).count()]),
            number => Ok(self.push(Step::Constant(number))),
        }
    }
}
