//! Random functions, for the ways in which rules combine. `CHOIR_PROOF_SEEDS=N` tries more of them.

use super::trial::Trial;
use fastrand::Rng;

const PREDICATES: [&str; 10] = ["ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge", "eq", "ne"];

struct Writer {
    random: Rng,
    values: Vec<String>,
    lines: Vec<String>,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// Mostly a recent one.
    fn value(&mut self) -> String {
        let back = self.random.usize(..self.values.len()).min(self.random.usize(..self.values.len()));
        self.values[self.values.len() - 1 - back].clone()
    }

    fn operand(&mut self) -> String {
        match self.random.u8(..4) {
            0 => self.random.i8(-2..5).to_string(),
            1 => self.pick(&["%a", "%b"]).into(),
            _ => self.value(),
        }
    }

    fn comparison(&mut self) -> String {
        format!("{} T {}, {}", self.pick(&PREDICATES), self.value(), self.operand())
    }

    fn expression(&mut self, name: &str, x: &str) -> String {
        let y = self.operand();
        match self.random.u8(..11) {
            0..4 => format!("{name} = {} T {x}, {y}", self.pick(&["add", "add", "sub", "mul"])),
            4 => format!("{name} = {} T {x}, {y}", self.pick(&["udiv", "urem", "sdiv", "srem"])),
            5 => format!("{name} = {} T {x}, {y}", self.pick(&["and", "or", "xor", "shl", "lshr", "ashr"])),
            6 => format!(
                "{name} = call T @llvm.{}.T(T {x}, T {y})",
                self.pick(&["umin", "umax", "smin", "smax", "usub.sat"])
            ),
            7 => format!("{name}c = icmp {}; {name} = select i1 {name}c, T {x}, T {y}", self.comparison()),
            8 => format!(
                "{name}c = icmp {}; {name}d = zext i1 {name}c to T; {name} = add T {x}, {name}d",
                self.comparison()
            ),
            9 => format!("{name}c = shl T {x}, 2; {name} = {} T {name}c, 1", self.pick(&["lshr", "ashr"])),
            _ => format!("{name}c = trunc T {x} to i3; {name} = {} i3 {name}c to T", self.pick(&["zext", "sext"])),
        }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.usize(..=most) {
            let (name, operand) = (format!("%v{}", self.lines.len()), self.value());
            let line = match self.random.u8(..9) {
                0..3 => format!("guard {}", self.comparison()),
                3 => self.branches(&name, &operand),
                _ => self.expression(&name, &operand),
            };
            self.values.extend((!line.starts_with("guard")).then_some(name));
            self.lines.push(line);
        }
    }

    fn access(&mut self) {
        let line = if self.random.u8(..4) == 0 {
            format!("check {}", self.comparison())
        } else {
            format!("load {}", self.value())
        };
        self.lines.push(line);
    }

    /// A loop that starts from the outer one's counter, and makes its next value.
    fn inner_loop(&mut self) -> String {
        let test = format!("{} T %m, {}", self.pick(&PREDICATES), self.operand());
        let (step, next) = (self.expression("%then", "%m"), self.expression("%next", "%m"));
        format!(
            "br label %ahead; ahead:; br label %inner; inner:; %m = phi T [%k, %ahead], [%then, %again]
            %stays = icmp {test}; br i1 %stays, label %again, label %out; again:; {step}; br label %inner; out:; {next}"
        )
    }

    /// Each side makes a value that only the phi takes.
    fn branches(&mut self, name: &str, x: &str) -> String {
        let (test, label) = (self.comparison(), &name[1..]);
        let [left, right] = ["l", "r"]
            .map(|side| format!("{label}{side}_:; {}; br label {name}_", self.expression(&format!("{name}{side}"), x)));
        format!(
            "{name}c = icmp {test}; br i1 {name}c, label {name}l_, label {name}r_; {left}; {right}
            {label}_:; {name} = phi T [{name}l, {name}l_], [{name}r, {name}r_]"
        )
    }

    fn a_loop(&mut self) {
        let [start, other, step, limit] = [(); 4].map(|()| self.operand());
        self.lines.push(format!(
            "enter %top; %k = phi T [{start}, %before], [%next, %latch]; %j = phi T [{other}, %before], [%on, %latch]"
        ));
        self.values.extend(["%j".into(), "%k".into()]);
        let predicate = self.pick(&["ult", "ult", "slt", "ne", "ule", "sgt", "uge"]);
        let tests_first = self.random.bool();
        self.lines.extend(tests_first.then(|| format!("guard {predicate} T %k, {limit}")));
        self.statements(2);
        self.access();
        let next = match self.random.u8(..5) {
            0 | 1 => format!("%next = add T %k, {}", self.pick(&["1", "1", "-1", "2"])),
            2 | 3 => self.expression("%next", "%k"),
            _ => self.inner_loop(),
        };
        self.lines.extend([next, format!("%on = add T %j, {step}")]);
        self.lines.extend((!tests_first).then(|| format!("guard {predicate} T %next, {limit}")));
        self.lines.push("latch %top".into());
    }
}

fn body(seed: u64) -> String {
    let values = ["%block", "%t", "%i"].map(String::from).into();
    let mut writer = Writer { random: Rng::with_seed(seed), values, lines: Vec::new() };
    writer.statements(4);
    if writer.random.bool() {
        writer.a_loop();
    } else {
        writer.statements(3);
        writer.access();
    }
    writer.lines.join("\n")
}

#[test]
fn no_launch_that_meets_a_condition_changes() {
    let seeds: u64 = std::env::var("CHOIR_PROOF_SEEDS").map_or(400, |count| count.parse().unwrap());
    let is_proved = |&seed: &u64| {
        let type_of_b = if seed % 4 == 0 { "isize" } else { "usize" };
        let outcome = Trial { body: &body(seed), bits: 4, narrow: (seed % 3 == 0).then_some(3), type_of_b }.run();
        outcome.checks_left == 0 && outcome.fast > 0
    };
    let proved = (0..seeds).filter(is_proved).count() as u64;
    assert!(proved > seeds / 4, "only {proved} of {seeds} were proved");
}
