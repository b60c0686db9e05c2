//! The checks that stay in the entry that an ordinary launch takes.

use choir_abi::{Code, CodeTarget, Kernel, Piece, RemainingCheck, Site, Target};

/// A line for each, in the source's order. It is empty for code that does not tell.
pub fn describe(kernel: &Kernel<'_>) -> String {
    let noted: Vec<&Code<'_>> = kernel.code.iter().filter(|code| code.checks.is_some()).collect();
    if noted.is_empty() {
        return String::new();
    }
    let mut sites: Vec<(u32, &Site)> = (1..).zip(&kernel.sites).collect();
    sites.sort_by_key(|(_, site)| (&site.file, site.line, site.column));
    let mut lines = String::new();
    for (number, site) in sites {
        let targets = |is_slow_only: bool| {
            let check = RemainingCheck { site: number, is_slow_only };
            name_targets(&noted, |code| code.checks.iter().flatten().any(|&it| it == check))
        };
        let usual = targets(false).map(|names| format!("on {names}"));
        let slow = targets(true).map(|names| format!("only in a loop's slow copy on {names}"));
        let places: Vec<String> = usual.into_iter().chain(slow).collect();
        if !places.is_empty() {
            lines += &format!("    {}: {} ({})\n", site.place(), summary(site), places.join("; "));
        }
    }
    format!("  checks that stay:{}\n{lines}", if lines.is_empty() { " none" } else { "" })
}

/// The message's first line, up to where it starts to give details.
fn summary(site: &Site) -> String {
    let show = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Value(..) | Piece::Sizes(_) => "{}".into(),
        Piece::BadRange => "range out of bounds".into(),
        Piece::Finding => String::new(),
    };
    let message: String = site.message.iter().map(show).collect();
    let line = message.lines().next().unwrap_or_default();
    line.strip_suffix(": the len is {} but the index is {}").unwrap_or(line).into()
}

/// The targets of the codes that are chosen, if any, with one word for all that there are of a kind.
fn name_targets(all: &[&Code<'_>], is_chosen: impl Fn(&Code<'_>) -> bool) -> Option<String> {
    if all.len() > 1 && all.iter().all(|code| is_chosen(code)) {
        return Some("all targets".into());
    }
    let mut names = Vec::new();
    for codes in all.chunk_by(|a, b| kind(a.target) == kind(b.target)) {
        let chosen: Vec<String> = codes.iter().filter(|it| is_chosen(it)).map(|it| it.target.to_string()).collect();
        let is_whole = codes.len() > 1 && chosen.len() == codes.len();
        names.extend(if is_whole { vec![kind(codes[0].target).into()] } else { chosen });
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn kind(target: CodeTarget) -> &'static str {
    match target {
        CodeTarget::Llvm(Target::Cpu(_)) => "cpu",
        CodeTarget::Llvm(Target::Nvptx(_)) => "nvidia",
        CodeTarget::Llvm(Target::Amdgpu(_)) => "amd",
        CodeTarget::Aie | CodeTarget::Ascend => "npu",
    }
}
