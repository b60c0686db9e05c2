//! The clock, and sleeping.

use super::{Function, Group};
use choir_abi::Target;

pub(super) const GROUP: Group = Group { define, names: &["clock|sleep"] };

/// In nanoseconds, as NVIDIA's instruction has it.
const LONGEST_SLEEP: i64 = 1_000_000;
/// One `s_sleep`: its units of 64 cycles, and the nanoseconds that those take at 2 GHz.
const NAP_UNITS: i64 = 4;
const NAP_NANOSECONDS: i64 = 128;

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    match *name {
        ["clock"] => {
            let counter = match f.target {
                Target::Cpu(_) => "readcyclecounter",
                Target::Nvptx(_) => "nvvm.read.ptx.sreg.clock64",
                // RDNA counts its cycles in only 20 bits.
                Target::Amdgpu(_) => "readsteadycounter",
            };
            f.result = Some(f.code.intrinsic("i64", counter, &[]));
        }
        ["sleep"] => {
            let [nanoseconds] = f.takes(["i32"]);
            let s = &f.code;
            match f.target {
                // The block's other threads would have to wait too.
                Target::Cpu(_) => {}
                Target::Nvptx(_) => _ = s.begin_intrinsic("nvvm.nanosleep", &[nanoseconds]).add(),
                Target::Amdgpu(_) => {
                    s.repeat(
                        [s.arith_by("minui", nanoseconds, LONGEST_SLEEP)],
                        |[left]| s.compare_to("sgt", left, 0),
                        |[left]| {
                            s.begin_intrinsic("amdgcn.s.sleep", &[s.int("i32", NAP_UNITS)]).add();
                            [s.arith_by("subi", left, NAP_NANOSECONDS)]
                        },
                    );
                }
            }
        }
        _ => return None,
    }
    Some(())
}
