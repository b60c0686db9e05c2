//! Works out what the host must do to launch a kernel, or a function that launches kernels.

use super::effects::{is_memref, writers};
use super::launch::{BLOCK, GRID, KERNEL_OPERANDS, SHARED_BYTES, refuse_clusters};
use super::passes::map_to_grid::is_straight;
use super::passes::sink_into_launches::can_sink;
use super::steps::Steps;
use super::{MODEL, types};
use crate::ir::{Op, Symbols, Value, ValueLike, id};
use choir_abi::MAX_PARAMS;
use choir_abi::mlir::{Check, Interface, Launch, Operand, Shape, Step, Temporary, Type};
use choir_compiler::Result;
use std::collections::HashMap;

const MOST_THREADS: u32 = 1024;

/// The types of a function's parameters. A `gpu.func`'s attributions are not among them.
pub(crate) fn signature<'c>(symbols: &Symbols<'c>, function: Op<'c>) -> Result<Vec<Type>> {
    let params: Vec<_> = function.arguments().into_iter().take(types::parameter_count(function)).collect();
    if params.len() > MAX_PARAMS && !function.is("func.func") {
        let message = format!("this has {} parameters, and the limit is {MAX_PARAMS}", params.len());
        return Err(function.error(message, "pass some of them in a memref"));
    }
    let typed = |(index, param)| types::of(function, index, param, !writers(symbols, param).is_empty());
    params.into_iter().enumerate().map(typed).collect()
}

/// The value of `known_block_size` or `known_grid_size`.
pub(crate) fn known_size(kernel: Op<'_>, name: &str) -> Option<[u32; 3]> {
    let sizes = kernel.integers(name).or_else(|| kernel.integers(&format!("gpu.{name}")))?;
    Some(<[i64; 3]>::try_from(sizes).ok()?.map(|size| size as u32))
}

/// Fails if the kernel's `known_block_size` is one that no device can launch.
pub(crate) fn known_block(kernel: Op<'_>) -> Result<Option<[u32; 3]>> {
    let block = known_size(kernel, "known_block_size");
    let threads = block.into_iter().flatten().fold(1, u32::saturating_mul);
    if !(1..=MOST_THREADS).contains(&threads) {
        return Err(kernel.error(format!("the block of this kernel must have 1 to {MOST_THREADS} threads"), ""));
    }
    Ok(block)
}

/// One launch of `kernel`, on the caller's grid.
pub(crate) fn of_kernel(kernel: Op<'_>, name: String, params: &[Type]) -> Interface {
    let mut steps = Steps::new(kernel);
    let mut known =
        |name| known_size(kernel, name).map(|sizes| sizes.map(|size| steps.push(Step::Constant(size.into()))));
    let shape = Shape { grid: known("known_grid_size"), block: known("known_block_size"), shared_bytes: None };
    let arguments = params.iter().cloned().enumerate().map(|(index, r#type)| (Operand::Param(index), r#type));
    let launches = vec![Launch { arguments: arguments.collect(), shape }];
    Interface { name, params: params.into(), steps: steps.steps, launches, configurable: true, ..Interface::default() }
}

/// The launches of an outlined function, and the kernel of each. Its last parameters are these `weights`.
pub(crate) fn of_function<'c>(
    symbols: &Symbols<'c>,
    function: Op<'c>,
    weights: &[usize],
) -> Result<(Interface, Vec<Op<'c>>)> {
    let name = function.symbol().unwrap_or_default();
    let mut params = signature(symbols, function)?;
    params.truncate(params.len() - weights.len());
    if !is_straight(function) {
        let help = "give it one block and no results, and write its outputs to memref arguments";
        return Err(function.error(format!("`{name}` cannot be launched, as it branches or returns values"), help));
    }
    let mut planner = Planner {
        symbols,
        weights,
        is_model: function.has(MODEL),
        steps: Steps::new(function).with_floats(),
        interface: Interface { name, params, ..Interface::default() },
        kernels: Vec::new(),
        temporaries: HashMap::new(),
    };
    // These steps come first, so that they can be evaluated before the results exist.
    for result in function.find("choir.result_sizes") {
        let sizes = result.operands().into_iter().map(|size| planner.steps.of(size)).collect::<Result<_>>()?;
        planner.interface.results.push(sizes);
    }
    planner.follow(&function.children())?;
    Ok((Interface { steps: planner.steps.steps, ..planner.interface }, planner.kernels))
}

struct Planner<'a, 'c> {
    symbols: &'a Symbols<'c>,
    weights: &'a [usize],
    is_model: bool,
    steps: Steps<'c>,
    interface: Interface,
    kernels: Vec<Op<'c>>,
    temporaries: HashMap<usize, usize>,
}

impl<'c> Planner<'_, 'c> {
    /// Plans `ops` up to their end, or that of the repetition that they are in. It gives those after that.
    fn follow<'o>(&mut self, mut ops: &'o [Op<'c>]) -> Result<&'o [Op<'c>]> {
        while let Some(&op) = ops.split_off_first() {
            match op.name() {
                "gpu.launch_func" => self.launch(op)?,
                "memref.alloc" | "memref.alloca" | "gpu.alloc" => self.allocate(op)?,
                "cf.assert" => self.check(op)?,
                "choir.repeat" if self.is_model => ops = self.repeat(op, ops)?,
                "choir.end_repeat" if self.is_model => break,
                // Launches run in order, and the runtime frees what it allocated.
                "choir.result_sizes" | "func.return" | "gpu.wait" | "memref.dealloc" | "gpu.dealloc" => {}
                _ if can_sink(self.symbols, op) => {}
                other => {
                    let message =
                        format!("`{}` cannot be launched, as it has `{other}` on the host", self.interface.name);
                    return Err(
                        op.error(message, "launch its kernels one by one, or run it as a program with `choir run`")
                    );
                }
            }
        }
        Ok(ops)
    }

    fn repeat<'o>(&mut self, op: Op<'c>, body: &'o [Op<'c>]) -> Result<&'o [Op<'c>]> {
        let mut rest = body;
        for trip in 0..op.integer("trips").unwrap_or_default() {
            let outside = self.steps.remembered();
            let number = self.steps.push(Step::Constant(trip));
            self.steps.bind(op.output(), number);
            rest = self.follow(body)?;
            self.steps.return_to(outside);
        }
        Ok(rest)
    }

    fn launch(&mut self, op: Op<'c>) -> Result<()> {
        refuse_clusters(op)?;
        let kernel = self.symbols.target(op, "kernel");
        let kernel =
            kernel.ok_or_else(|| op.error("this kernel is already compiled", "give choir its `gpu.module`"))?;
        let groups = op.segments();
        let mut sizes = |first: usize| -> Result<_> {
            let [x, y, z] = [0, 1, 2].map(|dim| self.steps.of(groups[first + dim][0]));
            Ok(Some([x?, y?, z?]))
        };
        let (grid, block) = (sizes(GRID)?, sizes(BLOCK)?);
        let shared_bytes = groups[SHARED_BYTES].first().map(|bytes| self.steps.of(*bytes)).transpose()?;
        let operands =
            groups[KERNEL_OPERANDS].iter().map(|value| self.operand(op, *value)).collect::<Result<Vec<_>>>()?;
        let arguments = operands.into_iter().zip(signature(self.symbols, kernel)?).collect();
        self.interface.launches.push(Launch { arguments, shape: Shape { grid, block, shared_bytes } });
        self.kernels.push(kernel);
        Ok(())
    }

    fn operand(&mut self, launch: Op<'c>, value: Value<'c>) -> Result<Operand> {
        if let Some(param) = self.steps.param(value) {
            let weight = param.checked_sub(self.interface.params.len());
            Ok(weight.map_or(Operand::Param(param), |weight| Operand::Weight(self.weights[weight])))
        } else if let Some(temporary) = self.temporaries.get(&id(value)) {
            Ok(Operand::Temporary(*temporary))
        } else if let Some(cast) = Op::defining(value).filter(|op| op.is("memref.cast")) {
            self.operand(launch, cast.input(0))
        } else if is_memref(value) {
            let help = "pass the whole memref, and take the view inside the kernel";
            Err(launch.error("a kernel's memref must be an argument of the function, or allocated in it", help))
        } else {
            self.steps.of(value).map(Operand::Step)
        }
    }

    fn allocate(&mut self, op: Op<'c>) -> Result<()> {
        let memref = op.output();
        let Some((element, Some(layout))) = types::parts(memref.r#type())
            .filter(|(_, layout)| layout.as_ref().is_some_and(|layout| layout.strides.is_none()))
        else {
            return Err(op.error(
                format!("the runtime cannot allocate a `{}`", memref.r#type()),
                "use numbers, and the default layout",
            ));
        };
        let mut dynamic = op.segments().swap_remove(usize::from(op.is("gpu.alloc"))).into_iter();
        let mut size = |size: Option<i64>| match size {
            Some(size) => Ok(self.steps.push(Step::Constant(size))),
            None => self.steps.of(dynamic.next().expect("the verifier counts the dynamic sizes")),
        };
        let sizes = layout.sizes.into_iter().map(&mut size).collect::<Result<_>>()?;
        self.temporaries.insert(id(memref), self.interface.temporaries.len());
        self.interface.temporaries.push(Temporary { element_size: element.size(), sizes, is_zeroed: !self.is_model });
        Ok(())
    }

    fn check(&mut self, op: Op<'c>) -> Result<()> {
        let place = op.frames().pop().map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
        let message = place.unwrap_or_default() + &op.string("msg").unwrap_or_default();
        self.interface.checks.push(Check { condition: self.steps.of(op.input(0))?, message });
        Ok(())
    }
}
