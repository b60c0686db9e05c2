//! Random integer expressions and conditions. Most stay small, so that they make likely indices.

use fastrand::Rng;

const TYPES: [&str; 10] = ["usize", "usize", "usize", "u32", "u32", "i32", "u8", "i8", "u16", "i64"];

pub struct Variable {
    pub name: String,
    pub ty: &'static str,
    pub spread: Spread,
}

/// Whether all threads of a block have the same value.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    Uniform,
    Varying,
}

pub struct Scope {
    pub rng: Rng,
    pub variables: Vec<Variable>,
    /// Those before it stay the same throughout the kernel.
    counters_from: usize,
    names: usize,
}

impl Scope {
    pub fn new(rng: Rng) -> Self {
        let mut scope = Self { rng, variables: Vec::new(), counters_from: 0, names: 0 };
        ["p0", "p1", "p2", "p3"].iter().for_each(|name| scope.declare(name, "usize", Spread::Uniform));
        ["g", "y", "x"].iter().for_each(|name| scope.declare(name, "usize", Spread::Varying));
        scope.counters_from = scope.variables.len();
        scope
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn some_type(&mut self) -> &'static str {
        self.pick(&TYPES)
    }

    pub fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn declare(&mut self, name: &str, ty: &'static str, spread: Spread) {
        self.variables.push(Variable { name: name.to_owned(), ty, spread });
    }

    pub fn constant(&mut self, ty: &str) -> String {
        format!("{}{ty}", self.pick(&[0, 1, 1, 2, 3, 4, 5, 8, 16, 33]))
    }

    /// One of the launch's numbers.
    pub fn argument(&mut self, ty: &str) -> String {
        format!("(p{} as {ty})", self.rng.u32(..4))
    }

    /// The latest are the likeliest, since those are the counters.
    fn variable(&mut self, spread: Spread) -> (String, &'static str) {
        let usable = self.variables.iter().filter(|it| spread == Spread::Varying || it.spread == Spread::Uniform);
        let usable: Vec<&Variable> = usable.collect();
        let among = if self.rng.u32(..3) == 0 { usable.len() } else { usable.len().min(3) };
        let chosen = usable[usable.len() - 1 - self.rng.usize(..among)];
        (chosen.name.clone(), chosen.ty)
    }

    pub fn leaf(&mut self, ty: &str, spread: Spread) -> String {
        match self.rng.u32(..8) {
            0 => self.constant(ty),
            1 | 2 => self.argument(ty),
            _ => format!("({} as {ty})", self.variable(spread).0),
        }
    }

    /// A small number that comes from memory.
    pub fn datum(&mut self, ty: &str, spread: Spread) -> String {
        format!("(table[{} % 16] as {ty})", self.leaf("usize", spread))
    }

    pub fn expression(&mut self, ty: &'static str, spread: Spread, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(ty, spread);
        }
        let inner_depth = self.rng.u32(..depth);
        let x = self.expression(ty, spread, depth - 1);
        let y = self.expression(ty, spread, inner_depth);
        match self.rng.u32(..24) {
            0..=6 => format!("({x} + {y})"),
            7 | 8 => format!("({x} - {y})"),
            9 | 10 => format!("({x} * {y})"),
            11 => format!("({x} {} {})", self.pick(&["<<", ">>"]), self.rng.u32(1..4)),
            12 => format!("({x} {} ({y} | 1))", self.pick(&["/", "%"])),
            13 => format!("({x} {} {})", self.pick(&["/", "%"]), self.rng.u32(2..9)),
            14 => format!("({x} & {})", self.pick(&["3", "6", "31", "!1", "!7"])),
            15 => format!("({x} {} {y})", self.pick(&["|", "^", "&"])),
            16 | 17 => format!("{x}.{}({y})", self.pick(&["min", "max", "saturating_sub"])),
            18 => format!("(if {} {{ {x} }} else {{ {y} }})", self.comparison(spread)),
            19 => format!("{x}.checked_sub({y}).unwrap_or({})", self.leaf(ty, spread)),
            20 => self.datum(ty, spread),
            _ => {
                let other = self.some_type();
                format!("({} as {ty})", self.expression(other, spread, depth - 1))
            }
        }
    }

    /// The variables that the loops round here change.
    fn counters(&self) -> Vec<(String, &'static str)> {
        self.variables[self.counters_from..].iter().map(|it| (it.name.clone(), it.ty)).collect()
    }

    /// A test of one counter against an argument.
    pub fn counter_guard(&mut self) -> Option<String> {
        let counters = self.counters();
        let narrowest = counters.iter().find(|(_, ty)| ty.ends_with('8')).cloned();
        let (name, ty) = narrowest.or(self.rng.choice(counters))?;
        Some(format!("{name} {} {}", self.pick(&["<", "<", "<", "<=", ">", "!="]), self.argument(ty)))
    }

    /// Half are plain sums of counters, which the compiler can most often prove something of.
    pub fn index(&mut self) -> String {
        let mut terms: Vec<String> =
            self.counters().into_iter().map(|(name, _)| format!("({name} as usize)")).collect();
        terms.retain(|_| !self.one_in(3));
        if !terms.is_empty() && self.one_in(2) {
            return format!("({})", terms.join(" + "));
        }
        let depth = self.pick(&[0, 0, 1, 1, 1, 2]);
        self.expression("usize", Spread::Varying, depth)
    }

    /// It is in the variable's own type, which is how a guard comes to bound a narrow counter.
    fn comparison(&mut self, spread: Spread) -> String {
        let (name, ty) = self.variable(spread);
        let left =
            if self.one_in(5) { format!("{name} {} {}", self.pick(&["+", "-"]), self.leaf(ty, spread)) } else { name };
        let right = if self.one_in(2) { self.argument(ty) } else { self.leaf(ty, spread) };
        format!("{left} {} {right}", self.pick(&["<", "<", "<", "<=", ">", ">=", "!=", "=="]))
    }

    pub fn condition(&mut self, spread: Spread) -> String {
        let first = self.comparison(spread);
        if self.one_in(4) { format!("{first} {} {}", self.pick(&["&&", "||"]), self.comparison(spread)) } else { first }
    }
}
