//! Each rule of the prover, for all values: z3 reads the very instructions that the prover builds.

mod case;
mod solver;

use case::{Verdict, Widths, judge};

const fn widths(word: u32, bits: u32) -> Widths {
    Widths { word, bits }
}

/// The real width of an interval's ends.
const REAL: &[Widths] = &[widths(64, 64), widths(64, 32), widths(64, 8)];
/// For rules that multiply, divide or combine several steps, which a solver cannot do in time at 64 bits.
const BYTE: &[Widths] = &[widths(8, 8), widths(8, 5)];
/// For loops, whose every round is written out.
const TINY: &[Widths] = &[widths(4, 4), widths(6, 4)];

const ORDERS: [&str; 8] = ["ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

#[track_caller]
fn is_sound(all: &[Widths], body: &str) {
    for &widths in all {
        assert_eq!(judge(widths, body), Verdict::Sound, "at {widths:?}:\n{body}");
    }
}

#[track_caller]
fn is_declined(body: &str) {
    assert_eq!(judge(TINY[1], body), Verdict::Declined, "{body}");
}

#[test]
fn the_solver_finds_a_false_premise() {
    let verdict = judge(REAL[0], "%value = or disjoint T %x, %y");
    assert!(matches!(verdict, Verdict::Wrong(_)), "{verdict:?}");
}

#[test]
fn sums_and_differences() {
    is_sound(BYTE, "%value = add T %x, %y");
    is_sound(BYTE, "%value = sub T %x, %y");
    is_sound(BYTE, "%value = add T %x, %fixed");
    is_sound(BYTE, "%value = or disjoint T %x, %y  %common = and T %x, %y  %valid = icmp eq T %common, 0");
    is_sound(BYTE, "%value = xor T %x, -1");
    is_declined("%value = or T %x, %y");
    is_declined("%value = xor T %x, 1");
}

#[test]
fn products_quotients_and_remainders() {
    is_sound(BYTE, "%value = mul T %x, %y");
    is_sound(BYTE, "%value = udiv T %x, %y  %valid = icmp ne T %y, 0");
    is_sound(BYTE, "%value = urem T %data, %y  %valid = icmp ne T %y, 0");
}

#[test]
fn shifts_and_masks() {
    for shift in [0, 1, 4] {
        is_sound(BYTE, &format!("%value = shl T %x, {shift}"));
        is_sound(BYTE, &format!("%value = lshr T %x, {shift}"));
    }
    for shift in [31, 62, 63] {
        is_sound(&REAL[..1], &format!("%value = shl T %x, {shift}"));
        is_sound(&REAL[..1], &format!("%value = lshr T %x, {shift}"));
    }
    for mask in [0, 6, 127, -1, -4] {
        is_sound(REAL, &format!("%value = and T %x, {mask}"));
    }
    is_sound(REAL, "%value = and T %data, 15");
    is_declined("%value = and T %data, -2");
    is_declined("%value = shl T %x, %fixed");
}

#[test]
fn casts_and_choices() {
    for cast in ["zext", "sext"] {
        is_sound(&[widths(64, 1), widths(64, 16), widths(64, 32)], &format!("%value = {cast} T %x to W"));
    }
    is_sound(REAL, "%value = trunc T %x to i5");
    is_sound(REAL, "%value = freeze T %x");
    is_sound(BYTE, "%odd = trunc T %data to i1  %value = select i1 %odd, T %x, T %y");
}

#[test]
fn minima_maxima_and_saturation() {
    for operation in ["umin", "umax", "smin", "smax", "usub.sat"] {
        is_sound(BYTE, &format!("%value = call T @llvm.{operation}.T(T %x, T %y)"));
    }
    is_sound(REAL, "%value = call T @llvm.umin.T(T %data, T %y)");
    is_sound(REAL, "%value = call T @llvm.umin.T(T %x, T %data)");
    is_declined("%value = call T @llvm.smin.T(T %x, T %data)");
}

#[test]
fn guards_narrow_a_value() {
    for predicate in ORDERS {
        is_sound(BYTE, &format!("%value = freeze T %x  %guard = icmp {predicate} T %value, %y"));
        is_sound(BYTE, &format!("%value = freeze T %x  %guard = icmp {predicate} T %fixed, %value"));
        let denied = format!("%test = icmp {predicate} T %value, %y  %guard = xor i1 %test, true");
        is_sound(BYTE, &format!("%value = freeze T %x  {denied}"));
    }
    is_sound(REAL, "%value = freeze T %x  %guard = icmp ult T %value, %fixed");
    is_sound(BYTE, "%value = freeze T %x  %guard = icmp ne T %value, %fixed");
    is_sound(BYTE, "%value = freeze T %x  %guard = icmp ne T %value, %y");
    is_sound(REAL, "%value = freeze T %data  %guard = icmp ult T %value, %fixed");
    is_declined("%value = freeze T %data  %guard = icmp slt T %value, %fixed");
}

/// Only some ways to join two conditions say that both hold, or that neither does.
#[test]
fn joined_conditions() {
    let parts = "%first = icmp ult T %v, %fixed  %second = icmp sgt T %v, %fixed2";
    for joined in ["and i1 %first, %second", "select i1 %first, i1 %second, i1 false"] {
        is_sound(BYTE, &format!("%v = freeze T %x  {parts}  %guard = {joined}  %value = freeze T %v"));
        is_sound(BYTE, &format!("%v = freeze T %x  {parts}  %goal = {joined}"));
        is_declined(&format!("%v = freeze T %x  {parts}  %both = {joined}  %goal = xor i1 %both, true"));
    }
    for joined in ["or i1 %first, %second", "select i1 %first, i1 true, i1 %second"] {
        let neither = format!("%v = freeze T %x  {parts}  %either = {joined}");
        is_sound(BYTE, &format!("{neither}  %guard = xor i1 %either, true  %value = freeze T %v"));
        is_sound(BYTE, &format!("{neither}  %goal = xor i1 %either, true"));
        is_sound(BYTE, &format!("%v = freeze T %x  {parts}  %guard = {joined}  %value = freeze T %v"));
    }
}

#[test]
fn comparisons() {
    for predicate in ORDERS.into_iter().chain(["ne"]) {
        is_sound(REAL, &format!("%goal = icmp {predicate} T %x, %fixed"));
        is_sound(BYTE, &format!("%goal = icmp {predicate} T %fixed, %x"));
    }
    is_sound(BYTE, "%test = icmp eq T %x, %fixed  %goal = xor i1 %test, true");
    is_sound(BYTE, "%sum = add T %x, %y  %goal = icmp ult T %x, %sum");
    is_sound(BYTE, "%sum = add T %y, %x  %goal = icmp uge T %sum, %x");
    is_declined("%sum = add T %x, %y  %goal = icmp slt T %x, %sum");
    is_declined("%goal = icmp eq T %x, %fixed");
}

/// `%NAME` starts at `start`, and `%NAME.next` is `step` more. The phi is first, and the sum second.
fn counter(name: &str, start: &str, step: &str) -> [String; 2] {
    [
        format!("%{name} = phi T [{start}, %entry], [%{name}.next, %loop]\n"),
        format!("%{name}.next = add T %{name}, {step}\n"),
    ]
}

#[test]
fn counters_that_their_loop_tests() {
    for tested in ["%value", "%value.next"] {
        let by = |step| counter("value", "%x", step).concat();
        for predicate in ["ult", "ule", "slt", "sle"] {
            is_sound(TINY, &format!("{} %again = icmp {predicate} T {tested}, %y", by("%fixed")));
        }
        is_sound(TINY, &format!("{} %again = icmp sgt T %fixed, {tested}", by("%y")));
        is_sound(TINY, &format!("{} %again = icmp ne T {tested}, %y", by("1")));
        is_declined(&format!("{} %again = icmp ne T {tested}, %y", by("2")));
        is_declined(&format!("{} %again = icmp ugt T {tested}, %y", by("1")));
        is_declined(&format!("{} %moving = mul T %value, 2  %again = icmp ult T {tested}, %moving", by("1")));
    }
}

#[test]
fn counters_reach_only_their_steps() {
    for step in ["2", "3"] {
        let counting = counter("value", "%fixed", step).concat();
        is_sound(TINY, &format!("{counting} %again = icmp ult T %value, %y"));
        is_sound(TINY, &format!("{counting} %again = icmp ult T %value, %y  %guard = icmp slt T %value, %x"));
    }
}

/// `%value` goes round with `%i`.
fn follower(witness_step: &str, rest: &str) -> String {
    let [value, value_next] = counter("value", "%x", "%fixed");
    let [witness, witness_next] = counter("i", "%y", witness_step);
    [value, witness, value_next, witness_next, rest.to_owned()].concat()
}

#[test]
fn counters_that_follow_another() {
    is_sound(TINY, &follower("1", "%again = icmp ne T %i.next, %fixed2"));
    is_sound(TINY, &follower("2", "%again = icmp ult T %i, %fixed2"));
    is_sound(TINY, &follower("1", "%again = icmp ule T %i, %fixed2  %guard = icmp ult T %i, 2"));
}

#[test]
fn a_counter_that_may_wrap_does_not_count_the_rounds() {
    is_declined(&follower("1", "%again = icmp ne T %data, 0  %guard = icmp ult T %i, %fixed2"));
}

/// A value of an outer loop is fixed for a test in front of an inner one.
#[test]
fn a_step_that_its_own_loop_changes_makes_no_counter() {
    let [value, value_next] = counter("value", "0", "%fixed.step");
    let [round, round_next] = counter("round", "0", "1");
    let step = "%fixed.step = xor T %round, %data\n";
    is_declined(&format!("{value}{round}{step}{value_next}{round_next} %again = icmp ult T %round, %y"));
}
