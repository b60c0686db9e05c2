//! Each of the prover's rules, on every launch at a width of a few bits. Each must be sound on all of them, and as
//! tight as it can be on one.

mod random;
mod trial;

use trial::{Outcome, Trial};

fn run(body: &str, type_of_b: &str) -> Outcome {
    Trial { body, bits: 5, narrow: None, type_of_b }.run()
}

/// With `[a, b]`, and three blocks of two threads, `len` is the least length that takes the fast entry.
#[track_caller]
fn needs(body: &str, [a, b]: [i8; 2], len: i8) {
    let outcome = run(body, if b < 0 { "isize" } else { "usize" });
    assert_eq!(outcome.checks_left, 0, "{body}");
    assert!(outcome.is_fast([a, b, len]) && !outcome.is_fast([a, b, len - 1]), "{body}: {outcome:?}");
}

#[track_caller]
fn stays(body: &str) {
    assert_eq!(run(body, "usize").checks_left, 1, "{body}");
}

#[test]
fn a_threads_place() {
    needs("load %i", [0, 0], 6);
    needs("load %t", [0, 0], 2);
    needs("load %block", [0, 0], 3);
    needs("%n = call T @__choir_op_pure_grid_dim_x(); load %n", [0, 0], 4);
    needs("%n = call T @__choir_op_pure_lane_id(); load %n", [0, 0], 2);
    needs("%n = call T @__choir_op_pure_warp_id(); %m = add T %n, 1; load %m", [0, 0], 2);
}

#[test]
fn sums_and_products() {
    needs("%row = mul T %block, %a; %at = add T %row, %t; load %at", [5, 0], 12);
    needs("%at = sub T %a, %i; load %at", [7, 0], 8);
    needs("%not = xor T %i, -1; %at = add T %a, %not; load %at", [7, 0], 7);
    needs("%even = shl T %i, 1; %at = or disjoint T %even, 1; load %at", [0, 0], 12);
    needs("%at = shl T %t, %a; load %at", [3, 0], 9);
    needs("%at = mul T %block, %block; load %at", [0, 0], 5);
    needs("%at = add T %i, %b; %same = freeze T %at; guard sge T %at, 0; load %same", [0, -2], 4);
}

#[test]
fn casts() {
    needs("%low = trunc T %i to i4; %at = zext i4 %low to T; load %at", [0, 0], 6);
    needs(
        "%low = trunc T %i to i4; %less = add i4 %low, -1; %at = sext i4 %less to T; guard ne T %i, 0; load %at",
        [0, 0],
        5,
    );
    needs(
        "%low = trunc T %i to i4; %less = add i4 %low, -1; %at = zext i4 %less to T; guard ne T %i, 0; load %at",
        [0, 0],
        5,
    );
    needs("%odd = trunc T %a to i1; br i1 %odd, label %yes, label %done; yes:; %at = add T %i, 1; load %at", [3, 0], 7);
}

#[test]
fn guards() {
    needs("guard ult T %i, %a; load %i", [4, 0], 4);
    needs("guard sle T %i, %a; load %i", [3, 0], 4);
    needs("%next = add T %i, 1; guard ugt T %a, %next; load %next", [4, 0], 4);
    needs("%last = add T %i, -1; guard ult T %last, %a; load %last", [3, 0], 3);
    needs("guard ne T %i, 0; %last = add T %i, -1; load %last", [0, 0], 5);
    needs("guard ule T %i, %a; guard ne T %i, %a; load %i", [3, 0], 3);
    needs("guard eq T %i, %a; load %i", [3, 0], 4);
    needs("guard ult T %i, %a; load %block", [3, 0], 2);
    needs("guard ult T %i, %a; load %t", [1, 0], 1);
    stays("%last = add T %i, -1; load %last");
}

#[test]
fn switches() {
    let arms = "switch T %i, label %other [T 0, label %done T 2, label %some T 3, label %some]";
    needs(&format!("{arms}; some:; load %i; br label %done; other:"), [0, 0], 4);
    needs(&format!("{arms}; some:; br label %done; other:; %last = add T %i, -1; load %last"), [0, 0], 5);
}

#[test]
fn a_block_that_never_runs_needs_nothing() {
    let outcome = run("guard ne T %a, 0; load %i", "usize");
    assert!(outcome.is_fast([0, 0, 0]) && outcome.is_fast([1, 0, 6]) && !outcome.is_fast([1, 0, 5]));
}

#[test]
fn other_checks() {
    needs("check ne T %len, 0", [0, 0], 1);
    needs("check eq T %len, %a", [4, 0], 4);
    needs("check slt T %i, %len", [0, 0], 6);
    needs("%end = add T %i, %a; check ule T %i, %end; check ule T %end, %len", [2, 0], 7);
    needs(
        "%x = icmp uge T %i, %len; %y = icmp uge T %t, %len; %both = and i1 %x, %y; br i1 %both, label %fail, label %on; on:",
        [0, 0],
        2,
    );
}

#[test]
fn data_keeps_its_check_unless_it_is_brought_into_range() {
    let data = "%data = call T @llvm.ctpop.T(T %i)";
    stays(&format!("{data}; load %data"));
    needs(&format!("{data}; guard ult T %data, %a; load %data"), [4, 0], 4);
    let signed = "%x = add T %data, -1; guard sge T %x, 0; guard slt T %x, %a";
    needs(&format!("{data}; {signed}; %at = add T %x, %t; load %at"), [4, 0], 5);
    needs(&format!("{data}; check ne T %a, 0; %at = urem T %data, %a; load %at"), [4, 0], 4);
    needs(&format!("{data}; %at = call T @llvm.umin.T(T %data, T %a); load %at"), [4, 0], 5);
    needs(&format!("{data}; %at = and T %data, %a; load %at"), [5, 0], 6);
    needs(&format!("{data}; guard sgt T %a, 0; %r = srem T %data, %a; %at = add T %r, %a; load %at"), [4, 0], 8);
}

#[test]
fn quotients_and_remainders() {
    let split = "guard ult T %i, %b; guard ne T %a, 0; %y = udiv T %i, %a; %x = urem T %i, %a";
    needs(&format!("{split}; load %y"), [2, 6], 3);
    needs(&format!("{split}; %row = mul T %y, %a; %at = add T %row, %x; load %at"), [3, 5], 5);
    needs(&format!("{split}; %row = mul T %y, 5; %at = add T %row, %x; load %at"), [3, 6], 8);
    needs(&format!("{split}; %x1 = add T %x, 1; guard ult T %x1, %a; %at = add T %i, 1; load %at"), [3, 6], 6);
    needs(&format!("{split}; guard ne T %y, 0; %at = sub T %i, %a; load %at"), [2, 6], 4);
    needs("guard sgt T %a, 0; %y = sdiv T %i, %a; load %y", [2, 0], 3);
    needs("%at = udiv T %a, 3; load %at", [7, 0], 3);
}

#[test]
fn a_signed_division_needs_operands_without_a_sign() {
    for operation in ["srem T %x, 3", "sdiv T %x, 3", "ashr T %x, 2", "sdiv T %t, %b", "srem T %x, %a"] {
        let outcome = run(&format!("%x = add T %i, %b; %at = {operation}; load %at"), "isize");
        assert!(outcome.is_fast([3, 1, 15]) && !outcome.is_fast([3, -1, 15]), "{operation}");
    }
}

#[test]
fn shifts_and_masks() {
    needs("%at = lshr T %i, 1; load %at", [0, 0], 3);
    needs("%at = ashr T %i, %a; load %at", [2, 0], 2);
    needs("%up = shl T %i, 1; %on = add T %up, -2; %at = ashr T %on, 1; guard ne T %i, 0; load %at", [0, 0], 5);
    needs("%up = mul T %i, 4; %at = lshr T %up, 2; load %at", [0, 0], 6);
    needs("%at = and T %i, 3; load %at", [0, 0], 4);
    needs("%at = and T %i, -2; load %at", [0, 0], 5);
    needs("%at = and T %i, 5; load %at", [0, 0], 6);
    needs("%mask = add T %a, -1; %at = and T %i, %mask; load %at", [4, 0], 4);
    needs("%at = xor T %i, %a; load %at", [2, 0], 8);
    needs("%at = or T %i, 1; load %at", [0, 0], 6);
}

#[test]
fn a_shift_that_undoes_another() {
    let moved = "%up = shl T %i, 1; %less = add T %up, -2";
    needs(&format!("{moved}; %at = ashr T %less, 1; guard ne T %i, 0; load %at"), [0, 0], 5);
    needs(&format!("{moved}; guard ne T %i, 0; %at = lshr T %less, 1; load %at"), [0, 0], 5);
    for shift in ["ashr", "lshr"] {
        let outcome = run(&format!("%x = add T %i, %b; %up = shl T %x, 1; %at = {shift} T %up, 1; load %at"), "isize");
        assert!(outcome.is_fast([0, 2, 8]) && !outcome.is_fast([0, 11, 31]), "{shift}");
    }
}

#[test]
fn choices() {
    needs(
        "guard ult T %i, %a; %n = add T %i, 1; %end = icmp eq T %n, %a; %at = select i1 %end, T 0, T %n; load %at",
        [5, 0],
        5,
    );
    needs(
        "%less = icmp ult T %i, %a; %one = zext i1 %less to T; %at = add T %i, %one; guard ule T %i, %a; load %at",
        [4, 0],
        5,
    );
    needs("%more = icmp ne T %i, 0; %one = sext i1 %more to T; %at = add T %i, %one; load %at", [0, 0], 5);
    needs("%at = call T @llvm.usub.sat.T(T %i, T 2); load %at", [0, 0], 4);
    needs("%at = call T @llvm.umax.T(T %t, T %a); load %at", [4, 0], 5);
    needs("%n = add T %i, -2; %at = call T @llvm.abs.T(T %n, i1 false); load %at", [0, 0], 4);
    needs(
        "%n = add T %i, -2; %up = call T @llvm.smax.T(T %n, T 0); %at = call T @llvm.smin.T(T %up, T %a); load %at",
        [2, 0],
        3,
    );
    let join = "%zero = icmp eq T %i, 0; br i1 %zero, label %left, label %right; left:; br label %join
        right:; %last = add T %i, -1; br label %join; join:; %at = phi T [%a, %left], [%last, %right]; load %at";
    needs(join, [2, 0], 5);
    needs(join, [7, 0], 8);
}

/// A loop whose counter `%k` starts at `start`, and is `%next` in the next round.
fn counting(start: &str, rest: &str) -> String {
    format!("enter %top; %k = phi T [{start}, %before], [%next, %latch]; {rest}; latch %top")
}

#[test]
fn counters() {
    needs(&counting("0", "guard ult T %k, %a; %at = add T %k, %t; load %at; %next = add T %k, 1"), [4, 0], 5);
    needs(&counting("0", "guard ne T %k, %a; load %k; %next = add T %k, 1"), [4, 0], 4);
    needs(&counting("0", "load %k; %next = add T %k, 1; guard slt T %next, %a"), [4, 0], 4);
    needs(&counting("%i", "guard ult T %k, %a; load %k; %next = add T %k, %b"), [7, 6], 7);
    needs(&counting("0", "guard ult T %k, %a; %at = add T %k, %t; load %at; %next = add T %k, 2"), [6, 0], 6);
    needs(&counting("%a", "guard ne T %k, 0; %next = add T %k, -1; load %next"), [4, 0], 4);
    needs(&counting("%a", "guard sge T %k, %t; load %k; %next = sub T %k, %b"), [4, 2], 5);
    needs(&counting("%a", "guard ne T %k, 0; load %k; %next = lshr T %k, 1"), [4, 0], 5);
    needs(&counting("1", "guard ult T %k, %a; load %k; %next = shl T %k, 1"), [5, 0], 5);
    stays(&counting("0", "load %k; %next = add T %k, 1"));
}

#[test]
fn an_inclusive_range() {
    let rest = "%ended = phi i1 [false, %before], [%last, %latch]; br i1 %ended, label %done, label %on; on:
        load %k; %last = icmp eq T %k, %a; %more = add T %k, 1; %next = select i1 %last, T %k, T %more";
    needs(&counting("0", rest), [4, 0], 5);
}

#[test]
fn a_counter_follows_the_one_that_is_tested() {
    let follower = "%at = phi T [%t, %before], [%on, %latch]";
    needs(
        &counting("0", &format!("{follower}; guard ult T %k, %a; load %at; %on = add T %at, %b; %next = add T %k, 1")),
        [3, 4],
        10,
    );
    needs(
        &counting("0", &format!("{follower}; guard ult T %k, %a; load %at; %on = add T %at, 1; %next = add T %k, 2")),
        [6, 0],
        4,
    );
}

#[test]
fn a_bisection_stays_within_its_start() {
    let body = "enter %top; %low = phi T [0, %before], [%past, %latch]; %end = phi T [7, %before], [%high, %latch]
        br label %inner; inner:; %high = phi T [%end, %top], [%middle, %again]; guard ult T %low, %high
        %gap = sub T %high, %low; %half = lshr T %gap, 1; %middle = add T %low, %half
        load %middle; %is_less = icmp ult T %middle, %i
        br i1 %is_less, label %up, label %again; again:; br label %inner; up:; %past = add T %middle, 1; latch %top";
    needs(body, [0, 0], 7);
}

#[test]
fn a_range_with_a_step_counts_its_rounds_first() {
    let count = "guard ne T %b, 0; %span = call T @llvm.usub.sat.T(T %a, T %i); %whole = udiv T %span, %b
        %rest = urem T %span, %b; %has = icmp ne T %rest, 0; %one = zext i1 %has to T; %count = add T %whole, %one";
    let rounds = "%at = phi T [%i, %before], [%on, %latch]; guard ne T %k, 0; load %at; %on = add T %at, %b; %next = add T %k, -1";
    needs(&format!("{count}; {}", counting("%count", rounds)), [5, 3], 5);
}

#[test]
fn a_loop_over_a_slice_has_a_round_for_each_element() {
    let end = "%wide = zext T %a to i64; %start = getelementptr i8, ptr null, i64 8; %end = getelementptr i8, ptr %start, i64 %wide";
    let rounds = "%p = phi ptr [%start, %before], [%q, %latch]; guard ne ptr %p, %end; load %k
        %q = getelementptr i8, ptr %p, i64 1; %next = add T %k, 1";
    needs(&format!("{end}; {}", counting("0", rounds)), [5, 0], 5);
    let backwards = rounds.replace("[%start", "[%end").replace("%p, %end", "%p, %start").replace("i64 1", "i64 -1");
    needs(&format!("{end}; {}", counting("0", &backwards)), [5, 0], 5);
}

#[test]
fn narrow_arithmetic_gives_the_same_indices() {
    let signed =
        ["add", "sub", "mul", "sdiv", "srem", "udiv", "urem", "and", "xor"].map(|name| format!("{name} T %x, %b"));
    let calls = ["umin", "umax", "smin", "smax", "usub.sat"].map(|name| format!("call T @llvm.{name}.T(T %x, T %b)"));
    let others = ["shl T %x, 1", "lshr T %x, 1", "ashr T %x, 1", "add nuw T %x, %b", "select i1 %less, T %x, T %b"];
    for operation in signed.into_iter().chain(calls).chain(others.map(String::from)) {
        let body = format!(
            "%x = sub T %i, %a; %less = icmp ult T %x, %b; %at = {operation}; getelementptr i8, ptr null, T %at"
        );
        let outcome =
            Trial { body: &format!("check eq T %len, 0; {body}"), bits: 6, narrow: Some(4), type_of_b: "usize" }.run();
        assert!(outcome.is_narrowed && outcome.fast > 0, "{operation}");
    }
}

#[test]
fn an_index_from_memory_is_checked_in_the_narrow_type() {
    let body = "%data = call T @llvm.ctpop.T(T %i); %low = trunc T %data to i4; %at = zext i4 %low to T; load %at";
    let outcome = Trial { body, bits: 6, narrow: Some(4), type_of_b: "usize" }.run();
    assert_eq!(outcome.checks_left, 1);
    assert!(outcome.is_fast([0, 0, 7]) && !outcome.is_fast([0, 0, 8]));
}
