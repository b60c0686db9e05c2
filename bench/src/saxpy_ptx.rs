//! What saxpy's PTX is made of.

use crate::harness::{Outcome, Report, ptx};
use crate::textbook::saxpy;
use choir_rt::include_kernel;

pub fn run(report: &mut Report) -> Outcome {
    let (text, _) = ptx(include_kernel!(saxpy))?;
    let count = |is: &dyn Fn(&str) -> bool| text.split_whitespace().filter(|word| is(word)).count();
    let is_wide = |word: &str| word.contains(".v4.b32") || word.contains(".v2.b64");
    let loads = count(&|word| word.starts_with("ld.global") && is_wide(word));
    let stores = count(&|word| word.starts_with("st.global") && is_wide(word));
    let (locals, calls) = (count(&|word| word.contains(".local")), count(&|word| word.starts_with("call")));
    report.note(format_args!(
        "  128-bit loads {loads}, 128-bit stores {stores}, uses of local memory {locals}, calls {calls}"
    ));
    Ok(())
}
