//! Random statements, one to a line.
//!
//! Their result is the same in whatever order threads run. No branch depends on `total`, which collects what other
//! threads send, so a thread's path stays the same when another panics.

use crate::expressions::{Scope, Spread};

/// Counts the host's rounds, so that it can give up on a loop that is too long. The device's text leaves it out.
pub const TICK: &str = "team.tick();";
/// The host's twin is `async`, and the device's text leaves this out too.
pub const AWAIT: &str = ".await";
const MOST_DEPTH: usize = 3;

/// How a kernel's threads work together.
#[derive(Clone, Copy, PartialEq)]
pub enum Teamwork {
    None,
    /// All threads make every call.
    Whole,
    /// Some threads may finish early.
    WithLeavers,
}

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    /// Whether all threads that are still running come here, so that they may synchronise.
    is_together: bool,
    innermost: Option<LoopKind>,
}

#[derive(Clone, Copy)]
struct LoopKind {
    is_together: bool,
    /// In a `while`, `continue` would skip the step.
    may_continue: bool,
}

/// Shapes that are hard on the prover, and that chance alone would seldom put together.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Any,
    /// A long loop, in which a narrow counter guards an access.
    Wrapping,
    /// An inner loop, which uses a counter whose step the outer loop changes.
    Nested,
}

pub struct Body {
    pub scope: Scope,
    pub lines: Vec<String>,
    teamwork: Teamwork,
    /// Atomics keep the CPU from running threads in lanes, so most kernels have none.
    has_atomics: bool,
}

impl Body {
    pub fn generate(mut scope: Scope, teamwork: Teamwork) -> Vec<String> {
        let has_atomics = scope.one_in(4);
        let mut body = Self { scope, lines: Vec::new(), teamwork, has_atomics };
        let top = Context { depth: 0, is_together: teamwork != Teamwork::None, innermost: None };
        if body.scope.one_in(3) {
            body.statement(top);
        }
        let theme = match body.scope.rng.u32(..4) {
            0 if top.is_together => Theme::Nested,
            0 => Theme::Wrapping,
            _ => Theme::Any,
        };
        body.some_loop(top, theme);
        if body.scope.one_in(3) {
            body.statement(top);
        }
        if teamwork == Teamwork::WithLeavers && body.scope.one_in(2) {
            body.last_loop_with_leavers(top);
        }
        body.lines
    }

    fn line(&mut self, context: Context, text: String) {
        self.lines.push("    ".repeat(context.depth + 1) + &text);
    }

    fn block(&mut self, context: Context) {
        let outer = self.scope.variables.len();
        for _ in 0..self.scope.pick(&[1, 1, 2]) {
            self.statement(context);
        }
        self.scope.variables.truncate(outer);
    }

    /// The inside of a branch or a loop, and what that may depend on.
    fn enter(&mut self, context: Context) -> (Context, Spread) {
        let is_together = context.is_together && !self.scope.one_in(4);
        let spread = if is_together || self.scope.one_in(2) { Spread::Uniform } else { Spread::Varying };
        (Context { depth: context.depth + 1, is_together, ..context }, spread)
    }

    fn statement(&mut self, context: Context) {
        let may_nest = context.depth < MOST_DEPTH;
        match self.scope.rng.u32(..18) {
            0..=3 if context.depth < MOST_DEPTH - 1 => self.some_loop(context, Theme::Any),
            4..=6 if may_nest => self.branch(context),
            7 if may_nest => self.match_enum(context),
            8 => self.local_array(context),
            9 if context.innermost.is_some() => {
                self.jump(context);
                self.access(context);
            }
            10 if self.teamwork == Teamwork::WithLeavers => {
                let condition = self.scope.condition(Spread::Varying);
                self.line(context, format!("if {condition} {{ return results.store(g, total); }}"));
            }
            11 if context.is_together => self.synchronise(context),
            15 | 16 if self.teamwork != Teamwork::None => self.own_slots(context),
            12..=14 => self.guarded_access(context),
            _ => self.access(context),
        }
    }

    fn guarded_access(&mut self, context: Context) {
        let guard = self.scope.counter_guard().unwrap_or("true".into());
        self.line(context, format!("if {guard} {{"));
        self.access(Context { depth: context.depth + 1, ..context });
        self.line(context, "}".into());
    }

    fn access(&mut self, context: Context) {
        let index = self.scope.index();
        let input = self.scope.pick(&["a", "b"]);
        let text = match self.scope.rng.u32(..10) {
            0 | 1 if self.has_atomics => format!("sums.fetch_add({index}, total);"),
            2 | 3 => format!("marks.store({index}, 1);"),
            4 => format!("{{ let at = {index}; total ^= {input}[at..at + 2][1]; }}"),
            _ => format!("total = total * 31 + {input}[{index}];"),
        };
        self.line(context, text);
    }

    fn local_array(&mut self, context: Context) {
        let [to, from] = [(); 2].map(|()| self.scope.index());
        let limit = self.scope.pick(&[" % 6", " % 6", ".min(5)", ""]);
        self.line(context, format!("local[{to}{limit}] += local[{from} % 6] ^ total;"));
        if self.scope.one_in(4) {
            self.line(context, format!("{{ let (a, b) = stir(&mut local, {from}, total); total += a as u32 + b; }}"));
        }
        self.line(context, "total += local[total as usize % 6];".into());
    }

    /// A thread must see its own stores to shared memory in order, whatever its neighbours do.
    fn own_slots(&mut self, context: Context) {
        for _ in 0..self.scope.rng.u32(2..6) {
            let slot = if self.scope.one_in(3) { self.scope.index() } else { self.scope.rng.u32(..2).to_string() };
            let read = self.scope.pick(&["kept", "kept", "kept", "kept_by_call"]);
            let is_store = self.scope.one_in(2);
            self.line(
                context,
                if is_store {
                    format!("team.keep({slot}, total);")
                } else {
                    format!("total = total * 3 + team.{read}({slot});")
                },
            );
        }
    }

    fn branch(&mut self, context: Context) {
        let (inside, spread) = self.enter(context);
        let condition = self.scope.condition(spread);
        self.line(context, format!("if {condition} {{"));
        self.block(inside);
        if self.scope.one_in(4) {
            self.line(context, "} else {".into());
            self.block(inside);
        }
        self.line(context, "}".into());
    }

    fn match_enum(&mut self, context: Context) {
        let (inside, spread) = self.enter(context);
        let which = self.scope.leaf("usize", spread);
        let payload = self.scope.expression("usize", spread, 1);
        self.line(context, format!("match Step::new({which}, {payload}) {{"));
        for (variant, ty) in [("Far", "usize"), ("Near", "u8")] {
            let name = self.scope.new_name("m");
            self.line(context, format!("Step::{variant}({name}) => {{"));
            self.scope.declare(&name, ty, spread);
            self.access(inside);
            self.scope.variables.pop();
            self.line(context, "}".into());
        }
        self.line(context, "Step::Stay => {} }".into());
    }

    fn jump(&mut self, context: Context) {
        // Threads that synchronise in the loop must all go round it alike.
        let Some(innermost) = context.innermost.filter(|it| !it.is_together || context.is_together) else { return };
        let condition = self.scope.condition(if innermost.is_together { Spread::Uniform } else { Spread::Varying });
        let jump = if innermost.may_continue { self.scope.pick(&["break", "continue"]) } else { "break" };
        self.line(context, format!("if {condition} {{ {jump}; }}"));
    }

    fn synchronise(&mut self, context: Context) {
        // What a shuffle or a block's sum gives without some lanes is unspecified.
        let kinds = if self.teamwork == Teamwork::Whole { 8 } else { 6 };
        let call = match self.scope.rng.u32(..kinds) {
            0 => return self.line(context, format!("team.barrier(){AWAIT};")),
            1 | 2 => format!("exchange(total, (t + {}) % threads)", self.scope.leaf("usize", Spread::Varying)),
            3 => "warp_sum(total)".into(),
            4 => "warp_scan(total)".into(),
            5 => "count_votes(total & 4 == 0)".into(),
            6 => format!("shuffle_up(total, {})", self.scope.rng.u32(1..6)),
            _ => "block_sum(total)".into(),
        };
        self.line(context, format!("total += team.{call}{AWAIT};"));
    }

    /// Each thread goes its own number of times round, and synchronises no more once it has left.
    fn last_loop_with_leavers(&mut self, context: Context) {
        let (name, rounds) = (self.scope.new_name("i"), self.scope.index());
        let inside = Context { depth: 1, ..context };
        self.line(context, format!("for {name} in 0..{rounds} % 5 {{"));
        self.scope.declare(&name, "usize", Spread::Varying);
        self.synchronise(inside);
        self.access(inside);
        self.scope.variables.pop();
        self.line(context, "}".into());
        self.access(context);
    }

    fn some_loop(&mut self, context: Context, theme: Theme) {
        let (mut inside, spread) = self.enter(context);
        let outer = self.scope.variables.len();
        let count = if theme == Theme::Any { self.scope.pick(&[0, 1, 1, 2]) } else { 1 };
        let followers: Vec<_> = (0..count).map(|_| self.follower(context, theme)).collect();
        let Header { start, end, counter, ty, may_continue } = self.header(spread, theme);
        inside.innermost = Some(LoopKind { is_together: inside.is_together, may_continue });
        self.line(context, format!("{start} {TICK}"));
        self.scope.declare(&counter, ty, spread);
        followers.iter().for_each(|(name, ty)| self.scope.declare(name, ty, Spread::Varying));

        // A step may be found before the loop's other statements, or after them.
        let mut steps = Vec::new();
        for (name, ty) in &followers {
            let by_round = format!("(table[{counter} as usize % 16] as {ty})");
            let mut step = match theme {
                Theme::Wrapping => format!("{}{ty}", self.scope.pick(&[1, 1, 2, 3, 16])),
                Theme::Any if !self.scope.one_in(4) => self.step(ty, Spread::Uniform),
                Theme::Any | Theme::Nested => by_round,
            };
            if self.scope.one_in(2) {
                self.line(inside, format!("let {name}_step = {step};"));
                step = format!("{name}_step");
            }
            steps.push(format!("{name} += {step};"));
        }
        match theme {
            Theme::Any => self.block(inside),
            Theme::Wrapping => self.guarded_access(inside),
            Theme::Nested => self.some_loop(inside, Theme::Any),
        }
        if inside.is_together && !self.scope.one_in(4) {
            self.synchronise(inside);
        }
        steps.into_iter().for_each(|step| self.line(inside, step));
        self.scope.variables.truncate(outer);
        self.line(context, end);
    }

    /// A variable that the next loop steps, and does not test.
    fn follower(&mut self, context: Context, theme: Theme) -> (String, &'static str) {
        let name = self.scope.new_name("f");
        let ty = if theme == Theme::Wrapping || self.scope.one_in(5) { "u8" } else { self.scope.some_type() };
        let start = match self.scope.rng.u32(..3) {
            0 => self.scope.constant(ty),
            1 => format!("x as {ty}"),
            _ => self.scope.leaf(ty, Spread::Varying),
        };
        self.line(context, format!("let mut {name} = {start};"));
        (name, ty)
    }

    fn step(&mut self, ty: &str, spread: Spread) -> String {
        match self.scope.rng.u32(..8) {
            0..=2 => format!("1{ty}"),
            3 => self.scope.constant(ty),
            4 => self.scope.argument(ty),
            5 => self.scope.leaf(ty, spread),
            _ => self.scope.datum(ty, spread),
        }
    }

    fn header(&mut self, spread: Spread, theme: Theme) -> Header {
        let counter = self.scope.new_name("i");
        let ty = self.scope.some_type();
        let first = if self.scope.one_in(2) { format!("0{ty}") } else { self.scope.leaf(ty, spread) };
        let bound = if self.scope.one_in(4) { self.scope.expression(ty, spread, 1) } else { self.scope.argument(ty) };
        let test = format!("{counter} {} {bound}", self.scope.pick(&["<", "<", "<=", "!="]));
        let step = format!("{counter} += {};", self.step(ty, spread));
        let over = |ty, pattern: &str, items: String| Header {
            start: format!("for {pattern} in {items} {{"),
            end: "}".into(),
            counter: counter.clone(),
            ty,
            may_continue: true,
        };
        let stepping = |start: String, end: String| Header {
            start: format!("let mut {counter} = {first}; {start}"),
            end,
            counter: counter.clone(),
            ty,
            may_continue: false,
        };
        let is_long = theme == Theme::Wrapping && !self.scope.one_in(3);
        match self.scope.rng.u32(..13) {
            _ if is_long => over("usize", &format!("({counter}, _)"), "bytes.iter().enumerate()".into()),
            0..=2 => over(ty, &counter, format!("{first}..{bound}")),
            3 => over(ty, &counter, format!("{first}..={bound}")),
            4 => over(ty, &counter, format!("({first}..{bound}).rev()")),
            5 => over(ty, &counter, format!("({first}..{bound}).step_by({})", self.scope.rng.u32(2..6))),
            6 | 7 => over("usize", &format!("({counter}, _)"), "bytes.iter().enumerate()".into()),
            8 => over("u8", &format!("&{counter}"), "bytes".into()),
            9 => stepping(format!("while {counter} > {bound} {{"), step.replace("+=", "-=") + " }"),
            10 => stepping("loop {".into(), format!("{step} if !({test}) {{ break; }} }}")),
            _ => stepping(format!("while {test} {{"), format!("{step} }}")),
        }
    }
}

/// A loop's first and last lines.
struct Header {
    start: String,
    end: String,
    counter: String,
    ty: &'static str,
    may_continue: bool,
}
