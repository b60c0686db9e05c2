//! Inlines what the kernels call, but for the functions that ask to stay calls and those that would make a kernel too
//! large to compile quickly. [`super::kept_calls`] later fits those for the targets.

use super::{indirect_calls, panics};
use crate::Result;
use crate::analysis::kept::is_kept;
use crate::analysis::{CALL, CHECK, Flow, Waits, check_condition, functions_with, weight};
use crate::ir::{Attribute, Module, Position, Value};
use crate::symbols::{OWN_INDEX, PRINT};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use std::collections::{HashMap, HashSet};

/// On a function: it has `#[inline(never)]`.
const NEVER: &str = "choir-inline-never";
/// On a function: see [`insist`].
const INSISTED: &str = "choir-inline-insisted";
/// The weight past which a kernel keeps calls.
const BUDGET: f64 = 14_000.0;
/// A kernel that is this heavy is brought down to the goal. A lighter one may yet shrink to fit the budget, once the
/// locals that its calls keep in memory are in registers.
const FAR_PAST: f64 = 4.0 * BUDGET;
const GOAL: f64 = 3_000.0;
/// The weight past which a kernel is refused, if that is for the copies of a function that cannot stay a call.
const LIMIT: f64 = 32_000.0;
/// A call that saves less weight than this is not worth its cost at run time.
const LEAST_SAVING: f64 = 500.0;
/// A function must weigh this many of its calls. A lighter one, such as an accessor, mostly folds away when inlined.
const LEAST_CALLS_WORTH: f64 = 5.0;

/// Notes `#[inline(never)]` on a function as rustc made it. The standard library's is meant for hosts, and so is that
/// of a function that only panics.
pub(crate) fn note_request(function: Value) {
    let has = |name: &str| function.has_attribute(Position::Function, name);
    if has("noinline") && !has("noreturn") {
        let frame = function.instructions().into_iter().find_map(|it| it.frames().into_iter().next());
        if frame.is_some_and(|frame| !frame.is_standard()) {
            function.add_attribute(Position::Function, Attribute::Text(NEVER, ""));
        }
    }
}

/// Takes `#[inline(never)]` from a function as rustc made it.
pub(crate) fn forget_request(function: Value) {
    if !function.has_attribute(Position::Function, "noreturn") {
        function.remove_attributes(&["noinline"]);
    }
}

/// Has the next [`run`] inline a kept function, unless a kernel would then be past the limit.
pub(crate) fn insist(function: Value) {
    function.add_attribute(Position::Function, Attribute::Text(INSISTED, ""));
}

/// Inlines, and runs LLVM's function passes `tidy`, until only the calls that are to stay are left.
pub(crate) fn run(module: &Module<'_>, kernels: &[Value], tidy: &str) -> Result<()> {
    let pipeline = format!("cgscc(devirt<4>(inline,function({tidy}))),globaldce");
    // rustc's code is several times its final size and full of dead branches, so the first choice is only for now.
    let mut kept = choose(module, kernels, &HashSet::new());
    loop {
        mark(module, &kept);
        module.run(&pipeline, None)?;
        let earlier: Vec<Value> = module.definitions().into_iter().filter(|&it| is_kept(it)).collect();
        if earlier.is_empty() {
            return Ok(());
        }
        kept = choose(module, kernels, &better_inlined(module));
        if earlier.iter().all(|function| kept.contains(function)) {
            return Ok(());
        }
    }
}

/// What the function does that only a kernel's own code can, if anything.
pub(crate) fn obstacle(waits: &Waits, function: Value) -> Option<&'static str> {
    let of_instruction = |instruction: Value| match instruction.callee() {
        _ if indirect_calls::is_indirect(instruction) => Some("a call through `dyn` or a function pointer"),
        Some(callee) if !callee.is_declaration() => None,
        Some(callee) if callee.name() == OWN_INDEX => Some("a loop over an `Out`"),
        Some(callee) if callee.name() == PRINT => Some("a print"),
        _ => instruction.is_convergent().then_some("a barrier, a warp operation or their like"),
    };
    let waits = || waits.is_any_in(function).then_some("a loop that may wait for another thread");
    let copies = (0..function.params().len()).any(|index| function.has_attribute(Position::Param(index), "byval"));
    let own = function.instructions().into_iter().find_map(of_instruction);
    own.or_else(waits).or(copies.then_some("a struct that is passed as C passes it"))
}

/// The functions that cannot stay calls, and those that lose something by it, such as a panic's line.
fn better_inlined(module: &Module<'_>) -> HashSet<Value> {
    let waits = Waits::of(module);
    let mut found = functions_with(module, |function| obstacle(&waits, function).is_some());
    let loses = |it: Value| it.has_text_attribute(Position::Function, INSISTED) || panics::depend_on_caller(module, it);
    found.extend(module.definitions().into_iter().filter(|&it| is_kept(it) && loses(it)));
    // The CPU tells an endless wait by what it reads, and cannot look into a call.
    for function in module.definitions() {
        let flow = Flow::of(function);
        for wait in flow.loops().iter().filter(|it| waits.is_wait(&flow, it)) {
            found.extend(wait.instructions().filter(|&it| waits.polls(it)).filter_map(Value::callee));
        }
    }
    found
}

fn mark(module: &Module<'_>, kept: &HashSet<Value>) {
    for function in module.definitions() {
        function.remove_attributes(&["noinline", "alwaysinline"]);
        let is_kept = kept.contains(&function);
        function.add_flags(Position::Function, &[if is_kept { "noinline" } else { "alwaysinline" }]);
        // A call's own attribute would count for more.
        function.calls().into_iter().filter(|_| is_kept).for_each(|call| call.remove_attributes(&["alwaysinline"]));
    }
}

/// The functions to keep. One of `better_inlined` is among them only if a kernel would be past the limit without.
fn choose(module: &Module<'_>, kernels: &[Value], better_inlined: &HashSet<Value>) -> HashSet<Value> {
    let mut graph = CallGraph::of(module);
    let is_free = |node: &Callee| !better_inlined.contains(&node.function);
    let asks = |node: &Callee| node.function.has_text_attribute(Position::Function, NEVER) && !node.shares_cycle;
    let mut kept: Vec<bool> = graph.nodes.iter().map(|node| asks(node) && is_free(node)).collect();
    graph.nodes.iter_mut().zip(&kept).for_each(|(node, &is_kept)| node.has_own_budget = is_kept);
    let apart = (0..kept.len()).filter(|&index| graph.nodes[index].has_own_budget);
    for root in kernels.iter().map(|kernel| graph.positions[kernel]).chain(apart) {
        let is_far_past = graph.best_to_keep(root, &kept, FAR_PAST, LEAST_SAVING, is_free).is_some();
        let budget = if is_far_past { GOAL } else { BUDGET };
        while let Some(best) = graph.best_to_keep(root, &kept, budget, LEAST_SAVING, is_free) {
            kept[best] = true;
        }
        while let Some(best) = graph.best_to_keep(root, &kept, LIMIT, LIMIT / 2.0, |_| true) {
            kept[best] = true;
        }
    }
    graph.nodes.iter().zip(kept).filter(|(_, is_kept)| *is_kept).map(|(node, _)| node.function).collect()
}

struct Callee {
    function: Value,
    weight: f64,
    /// The weight of a call that stays, which is a check too if the function can panic.
    call_weight: f64,
    /// The callee of each call, but for those that recurse.
    calls: Vec<usize>,
    /// Whether it recurses through another function. Inlined into that, it may yet become a loop.
    shares_cycle: bool,
    /// Whether it stays a call by its own wish. Its weight then costs its callers none of their inlining.
    has_own_budget: bool,
}

struct CallGraph {
    /// Callees first.
    nodes: Vec<Callee>,
    positions: HashMap<Value, usize>,
}

impl CallGraph {
    fn of(module: &Module<'_>) -> Self {
        let mut graph = DiGraph::<Value, ()>::new();
        let functions = module.definitions();
        let indices: HashMap<Value, _> = functions.iter().map(|&it| (it, graph.add_node(it))).collect();
        for function in &functions {
            for call in function.calls() {
                graph.add_edge(indices[&call.block().function()], indices[function], ());
            }
        }
        let can_panic =
            functions_with(module, |it| it.blocks().iter().any(|block| check_condition(block.terminator()).is_some()));
        let mut this = Self { nodes: Vec::new(), positions: HashMap::new() };
        for cycle in tarjan_scc(&graph) {
            for &index in &cycle {
                let function = graph[index];
                this.nodes.push(Callee {
                    function,
                    weight: function.instructions().into_iter().map(weight).sum::<u64>() as f64,
                    call_weight: (CALL + if can_panic.contains(&function) { CHECK } else { 0 }) as f64,
                    calls: graph.neighbors(index).filter_map(|it| this.positions.get(&graph[it]).copied()).collect(),
                    shares_cycle: cycle.len() > 1,
                    has_own_budget: false,
                });
                this.positions.insert(function, this.nodes.len() - 1);
            }
        }
        this
    }

    /// If the kernel at `root` weighs more than `budget`, the function whose staying a call saves most, and enough.
    /// Weights are floats, since a tree of calls outgrows any integer.
    fn best_to_keep(
        &self,
        root: usize,
        kept: &[bool],
        budget: f64,
        enough: f64,
        is_allowed: impl Fn(&Callee) -> bool,
    ) -> Option<usize> {
        let mut sizes: Vec<f64> = Vec::new();
        for node in &self.nodes[..=root] {
            let in_place = |&callee: &usize| if kept[callee] { self.nodes[callee].call_weight } else { sizes[callee] };
            sizes.push(node.weight + node.calls.iter().map(|callee| in_place(callee) - CALL as f64).sum::<f64>());
        }
        let mut copies = vec![0.0; root + 1];
        copies[root] = 1.0;
        for (caller, node) in self.nodes[..=root].iter().enumerate().rev() {
            for &callee in node.calls.iter().filter(|&&callee| !self.nodes[callee].has_own_budget) {
                let all = copies[callee] + copies[caller];
                copies[callee] = if kept[callee] { f64::min(all, 1.0) } else { all };
            }
        }
        let total: f64 = (0..=root).filter(|&it| it == root || kept[it]).map(|it| sizes[it] * copies[it]).sum();
        let saving =
            |index: usize| sizes[index] * (copies[index] - 1.0) - self.nodes[index].call_weight * copies[index];
        let candidates = (0..root).filter(|&index| !kept[index] && is_allowed(&self.nodes[index]));
        let is_heavy = |index: usize| sizes[index] >= LEAST_CALLS_WORTH * self.nodes[index].call_weight;
        let worthwhile = candidates.filter(|&index| is_heavy(index) && total > budget && saving(index) >= enough);
        worthwhile.max_by(|&first, &second| saving(first).total_cmp(&saving(second)))
    }
}

#[cfg(test)]
mod tests {
    use super::{BUDGET, NEVER, choose};
    use crate::ir::{Context, Module};
    use std::collections::HashSet;

    /// The functions that stay calls, if `first` and `second` each take most of a budget and have these attributes.
    fn kept_with(attributes: &str) -> Vec<String> {
        let stores = |count: f64| "store volatile i32 0, ptr %x\n".repeat(count as usize);
        let (small, large) = (stores(0.1 * BUDGET), stores(0.6 * BUDGET));
        let source = format!(
            "define void @helper(ptr %x) {{ {small} ret void }}
             define void @first(ptr %x) {attributes} {{ {large} call void @helper(ptr %x) call void @helper(ptr %x) ret void }}
             define void @second(ptr %x) {attributes} {{ {large} ret void }}
             define void @kernel(ptr %x) {{ call void @first(ptr %x) call void @second(ptr %x) ret void }}"
        );
        let context = Context::create();
        let module = Module::parse_text(&context, &source).unwrap();
        let kept = choose(&module, &[module.function("kernel").unwrap()], &HashSet::new());
        module.definitions().into_iter().filter(|it| kept.contains(it)).map(|it| it.name()).collect()
    }

    #[test]
    fn a_function_that_asks_to_stay_a_call_has_a_budget_of_its_own() {
        assert_eq!(kept_with(""), ["helper"]);
        assert_eq!(kept_with(&format!("\"{NEVER}\"")), ["first", "second"]);
    }
}
