//! The language-model example beside candle, on the CPU. Each runs in a process of its own, which tells its times.
//!
//! `CHOIR_LLM_MODEL` may name a folder with a model, in place of the one that the example downloads.

use crate::harness::{NotMeasured, Outcome, Report};
use serde_json::Value;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const ROUNDS: usize = 5;
/// The tokens that each run makes.
const COUNT: usize = 65;
/// candle's CPU back end cannot multiply `bf16`. The tokens of the first are the reference.
const PEER_TYPES: [&str; 2] = ["f32", "f16"];
const NOTE: &str =
    "The river rose all night, and by morning the lower fields and the road to the mill lay under water. ";

/// What one side told of a run. The times are for one token.
#[derive(Clone, Copy)]
struct Figures {
    prefill_seconds: f64,
    decode_seconds: f64,
    peak_bytes: f64,
}

impl Figures {
    const NONE: Self = Self { prefill_seconds: f64::MAX, decode_seconds: f64::MAX, peak_bytes: f64::MAX };

    fn improve(&mut self, told: &Value, prompt_len: usize) -> Outcome {
        let number = |name: &str| told[name].as_f64().ok_or_else(|| format!("a run told no `{name}`"));
        self.prefill_seconds = self.prefill_seconds.min(number("prefill_seconds")? / prompt_len as f64);
        // The first token comes with the prompt.
        self.decode_seconds = self.decode_seconds.min(number("decode_seconds")? / (COUNT - 1) as f64);
        self.peak_bytes = self.peak_bytes.min(number("peak_bytes")?);
        Ok(())
    }
}

struct Programs {
    ours: PathBuf,
    peer: PathBuf,
    model: Option<String>,
}

pub fn run(report: &mut Report) -> Outcome {
    let long = format!("{}Tell that again, as a long story.", NOTE.repeat(20));
    let mut prompts = vec![("short", "Why is the sky blue?"), ("long", &long)];
    prompts.retain(|(name, _)| report.wants(name));
    if prompts.is_empty() {
        return Ok(());
    }
    let programs = Programs::build()?;
    prompts.into_iter().try_for_each(|(name, prompt)| race(report, &programs, name, prompt))
}

fn race(report: &mut Report, programs: &Programs, name: &str, prompt: &str) -> Outcome {
    let mut ours = Figures::NONE;
    let mut peer = Figures::NONE;
    let mut told = Value::Null;
    let mut len = 0;
    for _ in 0..ROUNDS {
        let model = programs.model.iter().flat_map(|model| ["--model", model]);
        let options = ["--json", "--ignore-end", "--tokens", &COUNT.to_string(), prompt];
        told = ask(Command::new(&programs.ours).args(model).args(options))?;
        let tokens = told["prompt"].as_array().ok_or("the example told no prompt")?;
        len = tokens.len();
        ours.improve(&told, len)?;
        for dtype in PEER_TYPES {
            let options = [told["folder"].as_str().unwrap_or_default(), dtype, &COUNT.to_string()];
            let theirs = ask(Command::new(&programs.peer).args(options).args(tokens.iter().map(Value::to_string)))?;
            if dtype == PEER_TYPES[0] && theirs["tokens"] != told["tokens"] {
                return Err(format!("our tokens are {}, but candle's are {}", told["tokens"], theirs["tokens"]).into());
            }
            peer.improve(&theirs, len)?;
        }
    }

    let mut row = |what: &str, ours: f64, peer: f64| {
        report.row(&format!("{name}: {what}"), 1e3 * ours, 1e3 * peer, "ms a token");
        report.note(format_args!("    {:.1} and {:.1} tokens a second", ours.recip(), peer.recip()));
    };
    row(&format!("prefill of {len} tokens"), ours.prefill_seconds, peer.prefill_seconds);
    row(&format!("decode of {} more", COUNT - 1), ours.decode_seconds, peer.decode_seconds);
    report.row(&format!("{name}: peak memory"), ours.peak_bytes / 1e6, peer.peak_bytes / 1e6, "MB");
    let weights = Path::new(told["folder"].as_str().unwrap_or_default()).join("model.safetensors").metadata()?.len();
    let [ours, peer] = [ours, peer].map(|side| side.peak_bytes / weights as f64);
    report.note(format_args!("    {ours:.2} and {peer:.2} times the weights' file"));
    Ok(())
}

/// Runs a side on as many threads as rayon has here.
fn ask(command: &mut Command) -> Outcome<Value> {
    command.env("CHOIR_DEVICE", "cpu").env("RAYON_NUM_THREADS", rayon::current_num_threads().to_string());
    Ok(serde_json::from_str(&output_of(command)?)?)
}

fn output_of(command: &mut Command) -> Outcome<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{} failed", command.get_program().display()).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

impl Programs {
    fn build() -> Outcome<Self> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        if !repository.join("examples/llm").exists() {
            return Err(NotMeasured("it needs choir's repository".into()).into());
        }
        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).ok_or("the benchmarks are not in a target folder")?;
        let cargo = |folder: &Path, target: &Path| {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["build", "--release"]).current_dir(folder).env("CARGO_TARGET_DIR", target);
            cargo.env_remove("CHOIR_KERNELS");
            cargo
        };

        let model = env::var("CHOIR_LLM_MODEL").ok();
        let needs_hub = model.as_ref().is_none_or(|model| !Path::new(model).is_dir());
        let features = if needs_hub { "--features=hub" } else { "--features=" };
        let cpu = output_of(&mut Command::new(repository.join("scripts/best-cpu")))?;
        output_of(
            cargo(&repository, target).args(["-p", "choir-llm", features]).env("CHOIR_TARGETS_CHOIR_KERNELS", cpu),
        )?;
        // candle chooses some of its vector code when it is compiled.
        let peer = target.join("candle");
        output_of(cargo(&repository.join("bench/peers/candle"), &peer).env("RUSTFLAGS", "-C target-cpu=native"))?;
        Ok(Self { ours: target.join("release/llm"), peer: peer.join("release/candle-peer"), model })
    }
}
