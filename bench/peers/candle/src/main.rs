//! `candle-peer FOLDER TYPE COUNT TOKEN…`: continues a prompt greedily by `COUNT` tokens, with weights of `TYPE`.
//!
//! It prints one JSON object, with the tokens, the times and the peak of its memory.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

struct Run {
    tokens: Vec<u32>,
    prefill_seconds: f64,
    decode_seconds: f64,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, dtype, count, prompt @ ..] = &arguments[..] else {
        return Err("usage: candle-peer FOLDER TYPE COUNT TOKEN…".into());
    };
    let folder = Path::new(folder);
    let dtype: DType = dtype.parse()?;
    let prompt = prompt.iter().map(|token| token.parse()).collect::<std::result::Result<Vec<u32>, _>>()?;

    let config: LlamaConfig = serde_json::from_slice(&fs::read(folder.join("config.json"))?)?;
    let config = config.into_config(false);
    // SAFETY: nothing writes the file while the benchmark runs.
    let weights =
        unsafe { VarBuilder::from_mmaped_safetensors(&[folder.join("model.safetensors")], dtype, &Device::Cpu)? };
    let model = Llama::load(weights, &config)?;

    // The first run starts candle's threads and warms its allocator.
    let run = Device::Cpu.with_context(|| {
        generate(&model, &config, dtype, &prompt, 2)?;
        generate(&model, &config, dtype, &prompt, count.parse()?)
    })?;
    let figures = serde_json::json!({
        "tokens": run.tokens,
        "prefill_seconds": run.prefill_seconds,
        "decode_seconds": run.decode_seconds,
        "peak_bytes": peak_bytes(),
    });
    println!("{figures}");
    Ok(())
}

fn generate(model: &Llama, config: &Config, dtype: DType, prompt: &[u32], count: usize) -> Result<Run> {
    let mut cache = Cache::new(true, dtype, config, &Device::Cpu)?;
    let mut next = |input: &[u32], position: usize| -> Result<u32> {
        let input = Tensor::new(input, &Device::Cpu)?.unsqueeze(0)?;
        Ok(model.forward(&input, position, &mut cache)?.squeeze(0)?.argmax(0)?.to_scalar()?)
    };
    let start = Instant::now();
    let mut tokens = vec![next(prompt, 0)?];
    let prefill_seconds = start.elapsed().as_secs_f64();
    let start = Instant::now();
    for step in 1..count {
        tokens.push(next(&tokens[step - 1..], prompt.len() + step - 1)?);
    }
    Ok(Run { tokens, prefill_seconds, decode_seconds: start.elapsed().as_secs_f64() })
}

fn peak_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}
