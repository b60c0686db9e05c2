//! Asynchronous copies from global to shared memory, and prefetches.

use super::{Function, Group};
use choir_abi::Target;
use choir_compiler::operations::Requirement;

pub(super) const GROUP: Group = Group {
    define,
    names: &["copy_start_4|8|16", "copy_commit", "copy_wait_0|1|2|3|4|5|6|7", "pure_target_copies_from", "prefetch"],
};

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    match *name {
        ["copy", "start", size @ ("4" | "8" | "16")] => {
            let [to, from, length] = f.takes(["!llvm.ptr", "!llvm.ptr", "i32"]);
            let s = &f.code;
            let to = s.cast("llvm.addrspacecast", to, "!llvm.ptr<3>");
            let from = s.cast("llvm.addrspacecast", from, "!llvm.ptr<1>");
            // What goes to shared memory is seldom read from L1 again, but only the widest copy can bypass it.
            let cache = if size == "16" { "cg" } else { "ca" };
            let copy = s.op("nvvm.cp.async.shared.global", &[to, from, length]).i32("size", size.parse::<i32>().ok()?);
            copy.set("modifier", &format!("#nvvm<load_cache_modifier {cache}>")).add();
        }
        ["copy", "commit"] => _ = f.code.op("nvvm.cp.async.commit.group", &[]).add(),
        ["copy", "wait", pending] => {
            f.code.op("nvvm.cp.async.wait.group", &[]).i32("n", pending.parse::<u8>().ok()?).add();
        }
        ["pure", "target", "copies", "from"] => {
            let [from] = f.takes(["!llvm.ptr"]);
            let s = &f.code;
            f.result = Some(match Requirement::AMPERE.is_met(f.target) {
                true => s.resize(s.intrinsic("i1", "nvvm.isspacep.global", &[from]), "i32"),
                false => s.int("i32", 0),
            });
        }
        ["prefetch"] => {
            let [address] = f.takes(["!llvm.ptr"]);
            if let Target::Cpu(_) = f.target {
                // To read, into every level of the cache, as data.
                f.code.op("llvm.intr.prefetch", &[address]).i32("rw", 0).i32("hint", 3).i32("cache", 1).add();
            }
        }
        _ => return None,
    }
    Some(())
}
