//! Answers a message with a language model: `./x llm "Why is the sky blue?"`.

#![forbid(unsafe_code)]

use anyhow::Result;
use choir_kernels::Sampling;
use choir_llm::{Files, Generator, Model, Request, Text};
use choir_rt::Device;
use clap::Parser;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

/// Answers a message with a Llama-style language model, on the device that CHOIR_DEVICE names or else the best.
#[derive(Parser)]
#[command(name = "llm")]
struct Options {
    /// What to ask. `-` reads it from the standard input
    #[arg(default_value = "Why is the sky blue?")]
    prompt: String,
    /// A folder, or a name on the Hugging Face hub
    #[arg(long, short, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// A system message, in place of the model's own
    #[arg(long, conflicts_with = "plain")]
    system: Option<String>,
    /// Continue the prompt as it is, with no chat template
    #[arg(long)]
    plain: bool,
    /// The most tokens to make
    #[arg(long, short = 'n', default_value_t = 256)]
    tokens: usize,
    /// Go on past the token that ends the answer
    #[arg(long)]
    ignore_end: bool,
    /// 0 always takes the likeliest token
    #[arg(long, short, default_value_t = 0.0)]
    temperature: f32,
    /// Draw only from this many of the likeliest tokens
    #[arg(long)]
    top_k: Option<usize>,
    /// Draw only from the likeliest tokens that have this share of the probability
    #[arg(long, default_value_t = 1.0)]
    top_p: f32,
    /// The same seed gives the same draws
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print one JSON object at the end, with the text, the tokens, the times and the peak of memory
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: Options) -> Result<()> {
    let message = if options.prompt == "-" { io::read_to_string(io::stdin())? } else { options.prompt };
    let files = Files::open(&options.model)?;
    // Parsing the tokenizer takes much memory for a moment, so it comes before the weights.
    let text = Text::load(&files)?;
    let prompt = if options.plain { text.plain(&message)? } else { text.chat(options.system.as_deref(), &message)? };
    let dev = Device::best()?;
    let model = Model::load(&dev, &files)?;
    dev.synchronize()?;

    let start = Instant::now();
    let sampling = Sampling { temperature: options.temperature, top_k: options.top_k, top_p: options.top_p };
    let request = Request { prompt: &prompt, count: options.tokens, sampling, seed: options.seed };
    let generator = Generator::new(&model, request)?;
    dev.synchronize()?;
    let prefill_seconds = start.elapsed().as_secs_f64();

    let start = Instant::now();
    let mut decode = text.stream(&prompt);
    let mut out = io::stdout().lock();
    let mut tokens = Vec::new();
    let mut answer = String::new();
    for token in generator {
        let token = token?;
        tokens.push(token);
        if text.is_end(token) && !options.ignore_end {
            break;
        }
        let piece = decode(token)?;
        answer += &piece;
        if !options.json {
            out.write_all(piece.as_bytes())?;
            out.flush()?;
        }
    }
    let decode_seconds = start.elapsed().as_secs_f64();

    if options.json {
        let report = serde_json::json!({
            "text": answer,
            "prompt": prompt,
            "tokens": tokens,
            "prefill_seconds": prefill_seconds,
            "decode_seconds": decode_seconds,
            "peak_bytes": peak_bytes(),
            "folder": files.require("config.json")?.parent().map(|folder| folder.to_string_lossy()),
        });
        return Ok(writeln!(out, "{report}")?);
    }
    writeln!(out)?;
    // The first new token comes with the prompt.
    let steps = tokens.len().saturating_sub(1);
    let [read, written] = [prompt.len() as f64 / prefill_seconds, steps as f64 / decode_seconds];
    eprintln!(
        "{}: read {} tokens at {read:.0}/s, and wrote {} at {written:.1}/s",
        dev.name(),
        prompt.len(),
        tokens.len()
    );
    Ok(())
}

/// The most memory that the process has had. Only Linux tells it in a file.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}
