//! Asks z3 about integer IR. A loop's values are written out once for each round.

use crate::analysis::Loop;
use crate::ir::{Opcode, Predicate, Value};
use Opcode::*;
use Predicate::*;
use std::collections::HashMap;
use std::fmt::Write;
use std::process::Command;

pub(super) struct Formula<'a> {
    within: &'a Loop,
    definitions: String,
    names: HashMap<(Value, usize), String>,
}

fn bits(value: Value) -> u32 {
    value.ty().int_bits().expect("an integer")
}

fn as_bit(condition: String) -> String {
    format!("(ite {condition} #b1 #b0)")
}

impl<'a> Formula<'a> {
    pub fn new(within: &'a Loop) -> Self {
        Self { within, definitions: String::new(), names: HashMap::new() }
    }

    /// Whether an `i1` is true in a round.
    pub fn is_true(&mut self, condition: Value, round: usize) -> String {
        format!("(= #b1 {})", self.term(condition, round))
    }

    /// The arguments for which `statement` holds, if there are any.
    pub fn solve(&self, statement: &str) -> Option<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let script = format!("(set-logic QF_BV)\n{}(assert {statement})\n(check-sat)\n(get-model)", self.definitions);
        std::fs::write(&file, script).unwrap();
        let output = Command::new("z3").arg(file.path()).output().expect("z3 is installed; ./x test does that");
        let answer = String::from_utf8(output.stdout).unwrap();
        match answer.split_once('\n') {
            Some(("unsat", _)) => None,
            Some(("sat", model)) => Some(model.to_owned()),
            _ => panic!("z3 said: {answer}"),
        }
    }

    fn term(&mut self, value: Value, round: usize) -> String {
        let width = bits(value);
        if let Some(number) = value.as_int() {
            return format!("(_ bv{} {width})", number as u64 & (u64::MAX >> (64 - width)));
        }
        let round = if self.within.defines(value) { round } else { 0 };
        if let Some(name) = self.names.get(&(value, round)) {
            return name.clone();
        }
        let meaning = value.is_instruction().then(|| self.meaning(value, round));
        let name = format!("{}.{}", value.name(), self.names.len()).replace('.', "!");
        match meaning {
            Some(meaning) => writeln!(self.definitions, "(define-fun {name} () (_ BitVec {width}) {meaning})"),
            None => writeln!(self.definitions, "(declare-const {name} (_ BitVec {width}))"),
        }
        .unwrap();
        self.names.insert((value, round), name.clone());
        name
    }

    fn meaning(&mut self, value: Value, round: usize) -> String {
        let opcode = value.opcode().unwrap();
        match opcode {
            LLVMPHI => {
                let mut edges = value.incoming().into_iter();
                let (incoming, _) = edges.find(|&(_, from)| self.within.contains(from) == (round > 0)).unwrap();
                return self.term(incoming, round.saturating_sub(1));
            }
            LLVMCall => return self.intrinsic(value, round),
            LLVMExtractValue => return self.with_overflow(value, round),
            _ => {}
        }
        let terms: Vec<String> = value.operands().into_iter().map(|operand| self.term(operand, round)).collect();
        let apply = |function: &str| format!("({function} {})", terms.join(" "));
        let added_bits = || bits(value) - bits(value.operand(0));
        match opcode {
            LLVMAdd => apply("bvadd"),
            LLVMSub => apply("bvsub"),
            LLVMMul => apply("bvmul"),
            LLVMUDiv => apply("bvudiv"),
            LLVMURem => apply("bvurem"),
            LLVMShl => apply("bvshl"),
            LLVMLShr => apply("bvlshr"),
            LLVMAnd => apply("bvand"),
            LLVMOr => apply("bvor"),
            LLVMXor => apply("bvxor"),
            LLVMZExt => apply(&format!("(_ zero_extend {})", added_bits())),
            LLVMSExt => apply(&format!("(_ sign_extend {})", added_bits())),
            LLVMTrunc => apply(&format!("(_ extract {} 0)", bits(value) - 1)),
            LLVMFreeze => terms[0].clone(),
            LLVMSelect => format!("(ite (= #b1 {}) {} {})", terms[0], terms[1], terms[2]),
            LLVMICmp => as_bit(apply(relation(value.predicate()))),
            other => panic!("no meaning for {other:?}"),
        }
    }

    fn intrinsic(&mut self, call: Value, round: usize) -> String {
        let [x, y] = [0, 1].map(|index| self.term(call.operand(index), round));
        let first_if = |relation: &str| format!("(ite ({relation} {x} {y}) {x} {y})");
        match call.callee_name().split('.').nth(1).unwrap() {
            "smin" => first_if("bvslt"),
            "smax" => first_if("bvsgt"),
            "umin" => first_if("bvult"),
            "umax" => first_if("bvugt"),
            "usub" => format!("(bvsub {} {y})", first_if("bvugt")),
            other => panic!("no meaning for {other}"),
        }
    }

    /// A field of one of the signed `*.with.overflow`: the flag if it has one bit.
    fn with_overflow(&mut self, field: Value, round: usize) -> String {
        let call = field.operand(0);
        let [x, y] = [0, 1].map(|index| self.term(call.operand(index), round));
        let function = format!("bv{}", call.callee_name().split('.').nth(1).unwrap().strip_prefix('s').unwrap());
        let wrapped = format!("({function} {x} {y})");
        if bits(field) > 1 {
            return wrapped;
        }
        let extra_bits = if function == "bvmul" { bits(call.operand(0)) } else { 1 };
        let wide = |term: &str| format!("((_ sign_extend {extra_bits}) {term})");
        as_bit(format!("(distinct {} ({function} {} {}))", wide(&wrapped), wide(&x), wide(&y)))
    }
}

fn relation(predicate: Predicate) -> &'static str {
    match predicate {
        LLVMIntEQ => "=",
        LLVMIntNE => "distinct",
        LLVMIntULT => "bvult",
        LLVMIntULE => "bvule",
        LLVMIntUGT => "bvugt",
        LLVMIntUGE => "bvuge",
        LLVMIntSLT => "bvslt",
        LLVMIntSLE => "bvsle",
        LLVMIntSGT => "bvsgt",
        LLVMIntSGE => "bvsge",
    }
}
