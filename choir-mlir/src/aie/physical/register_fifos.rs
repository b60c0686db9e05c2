//! Turns each `aie.objectfifo.register_process` into a core's code: a loop for each run of equal steps.

use crate::aie::design::Design;
use crate::aie::fifo::Fifo;
use crate::aie::read::{At, contents, words};
use crate::ir::{Builder, New, Op, constant};
use choir_compiler::Result;

const MAX_PATTERN_BYTES: usize = 1 << 16;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let processes = design.op.find("aie.objectfifo.register_process");
    for (position, &process) in processes.iter().enumerate() {
        let fifo = Fifo::named_by(design, process)?;
        // The processes of a broadcast take its consumers in turn.
        let alike = |other: &&Op<'_>| other.flag("port") && other.reference("objFifo_name") == fifo.op.symbol();
        let turn = processes[..position].iter().filter(alike).count() % fifo.consumers.len();
        let tile = if process.flag("port") { fifo.consumers[turn].tile } else { fifo.producer.tile };
        let core =
            design.op.children_named("aie.core").into_iter().find(|core| core.tile().is_ok_and(|its| its == tile));
        let tile = design.tile(tile, process).output();
        let new = || New::like(process, "aie.core").operands(&[tile]).gives_handle().body().into_body(design.op);
        let end = core.unwrap_or_else(new).children_named("aie.end").pop();
        let end = end.ok_or_else(|| process.fault("would follow a core that never ends"))?;
        runs(process)?.into_iter().for_each(|(step, count)| add_steps(process, &fifo, step, count, end));
    }
    processes.into_iter().for_each(Op::erase);
    Ok(())
}

/// How many objects a step acquires and releases, and how often it is repeated.
fn runs(process: Op<'_>) -> Result<Vec<([u32; 2], i64)>> {
    let pattern = |index: usize| -> Result<Vec<u32>> {
        let values = process.made_by(index, "arith.constant")?.attribute("value").expect("a constant has a value");
        let steps = words(&contents(values, MAX_PATTERN_BYTES).at(process)?);
        let fits = !steps.is_empty() && steps.iter().all(|count| *count <= 63);
        process.require(fits, || "needs patterns of counts from 0 to 63".into()).map(|()| steps)
    };
    let (takes, gives, length) = (pattern(0)?, pattern(1)?, constant(process.input(2)).unwrap_or(1));
    let count = takes.len().max(gives.len());
    let fits = [&takes, &gives].iter().all(|pattern| [1, count].contains(&pattern.len()));
    process.require(fits, || "needs patterns of equal length, or one of a single step".into())?;
    let steps: Vec<_> = (0..count).map(|at| [takes[at % takes.len()], gives[at % gives.len()]]).collect();
    let mut runs: Vec<_> = steps.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as i64)).collect();
    // A pattern shorter than the process has a steady part, which fills the rest.
    if let Some(longest) = runs.iter_mut().rev().max_by_key(|run| run.1) {
        longest.1 += (length - count as i64).max(0);
    }
    Ok(runs)
}

fn add_steps<'c>(process: Op<'c>, fifo: &Fifo<'c>, [takes, gives]: [u32; 2], count: i64, mut place: Op<'c>) {
    if count > 1 {
        let code = Builder::located(place, process.location());
        place = code.count([0, count, 1].map(|bound| code.int("index", bound)), |_| code.place());
    }
    let objects = |name, size: u32| New::like(process, name).copy(process, &["objFifo_name", "port"]).i32("size", size);
    if takes > 0 {
        let window = &format!("!aie.objectfifosubview<{}>", fifo.end(process.int("port") as usize).object);
        objects("aie.objectfifo.acquire", takes).gives(window).before(place);
        New::like(process, "func.call").copy(process, &["callee"]).before(place);
    }
    if gives > 0 {
        objects("aie.objectfifo.release", gives).before(place);
    }
}
