//! One random kernel, and its twin for the host. Both have each statement on the same line of their file.

use crate::expressions::Scope;
use crate::statements::{AWAIT, Body, TICK, Teamwork};

const BLOCKS: [[usize; 3]; 9] =
    [[1, 1, 1], [1, 1, 1], [4, 1, 1], [5, 3, 1], [16, 1, 1], [32, 1, 1], [33, 1, 1], [64, 1, 1], [7, 2, 3]];
const SHARED_PARAMETERS: &str = "p0: usize, p1: usize, p2: usize, p3: usize, bytes: &[u8], table: &[u8; 16], \
    a: &[u32], b: &[u32], marks: Scatter<u32>, sums: Scatter<u32>";
const LOCALS: &str = "let mut total = g as u32; let mut local = [1u32, 2, 3, 4, 5, 6];";

/// How a kernel learns which result is its own.
#[derive(Clone, Copy)]
enum Form {
    /// By its thread's indices. The block's size is the kernel's own, or else the launch's.
    Threads {
        block: [usize; 3],
        is_fixed: bool,
        teamwork: Teamwork,
    },
    Flat,
    Grid,
}

pub struct Kernel {
    seed: u64,
    form: Form,
    body: String,
}

impl Kernel {
    pub fn generate(seed: u64) -> Self {
        let mut scope = Scope::new(fastrand::Rng::with_seed(seed));
        let form = match scope.rng.u32(..8) {
            0 => Form::Flat,
            1 => Form::Grid,
            _ => Form::Threads {
                block: scope.pick(&BLOCKS),
                is_fixed: !scope.one_in(4),
                teamwork: scope.pick(&[Teamwork::None, Teamwork::None, Teamwork::Whole, Teamwork::WithLeavers]),
            },
        };
        let teamwork = if let Form::Threads { teamwork, .. } = form { teamwork } else { Teamwork::None };
        Self { seed, form, body: Body::generate(scope, teamwork).join("\n") }
    }

    pub fn for_device(&self) -> String {
        let (options, results, start, end) = match self.form {
            Form::Threads { block: [x, y, z], is_fixed, teamwork } => {
                let options = if is_fixed { format!("(block = ({x}, {y}, {z}))") } else { String::new() };
                let team = if teamwork == Teamwork::None { "" } else { "let team = Team::new(t);" };
                let start = format!("let Place {{ x, y, t, threads, g }} = Place::of_thread(); {team}");
                (options, "Scatter<u32>", start, "results.store(g, total);")
            }
            Form::Flat => {
                let start = "for (g, result) in results { let (x, y) = (g, 0usize);";
                (String::new(), "Out<u32>", start.into(), "*result = total; }")
            }
            Form::Grid => {
                let start = "let width = results.columns(); for ((y, x), result) in results { let g = y * width + x;";
                (String::new(), "Out<u32, Grid>", start.into(), "*result = total; }")
            }
        };
        let (seed, body) = (self.seed, self.body.replace(TICK, "").replace(AWAIT, ""));
        format!(
            "#[kernel{options}]\npub fn k{seed}({SHARED_PARAMETERS}, results: {results}) {{\n    \
             {start} {LOCALS}\n{body}\n    {end}\n}}\n"
        )
    }

    pub fn for_host(&self) -> String {
        let Self { seed, body, .. } = self;
        let parameters = "let Memory { numbers: [p0, p1, p2, p3], ref bytes, ref table, .. } = *memory; \
            let [a, b, marks, sums, results] = &memory.arrays;";
        format!(
            "\npub async fn k{seed}(memory: &Memory, place: Place, team: Team<'_>) {{\n    \
             {parameters} let Place {{ x, y, t, threads, g }} = place; {LOCALS}\n{body}\n    results.store(g, total);\n}}\n"
        )
    }

    /// Its entry in the tests' list.
    pub fn subject(&self) -> String {
        let (layout, options, results) = match self.form {
            Form::Threads { block: block @ [x, y, z], .. } => {
                (format!("Threads({block:?})"), format!(".grid(it.extent[0]).block(({x}, {y}, {z}))"), "it.results")
            }
            Form::Flat => ("Flat".into(), String::new(), "it.results"),
            Form::Grid => ("Grid".into(), String::new(), "it.results.shaped_mut(it.extent[1], it.extent[0])?"),
        };
        let seed = self.seed;
        format!(
            "Subject {{ seed: {seed}, layout: Layout::{layout}, \
             twin: |memory, place, team| Box::pin(twins::k{seed}(memory, place, team)), \
             launch: |dev, it| include_kernel!(kernels::k{seed}){options}.launch(dev, it.numbers[0], it.numbers[1], \
             it.numbers[2], it.numbers[3], it.bytes, it.table, it.a, it.b, it.marks, it.sums, {results}) }},\n"
        )
    }
}
