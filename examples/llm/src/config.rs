//! What `config.json` says of a model.

use crate::files::Files;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use std::f64::consts::TAU;

/// These have Llama's layers. Mistral adds a window, and Qwen2 biases.
const FAMILIES: [&str; 3] = ["llama", "mistral", "qwen2"];

/// The sizes are `u32`, so that no product of two overflows.
#[derive(Deserialize)]
struct Stored {
    vocab_size: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: Option<u32>,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    sliding_window: Option<u32>,
    use_sliding_window: Option<bool>,
    tie_word_embeddings: Option<bool>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Value>,
    /// Newer files have the last two in here.
    rope_parameters: Option<Value>,
    quantization_config: Option<Value>,
}

pub struct Config {
    pub vocabulary: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub layers: usize,
    pub heads: usize,
    pub cache_heads: usize,
    pub head_size: usize,
    /// The longest text that the model was made for, in tokens.
    pub context: usize,
    pub epsilon: f32,
    pub window: Option<usize>,
    /// Whether the embeddings also make the logits.
    pub is_tied: bool,
    /// How far each pair of a head turns from one position to the next.
    pub frequencies: Vec<f64>,
}

impl Config {
    pub fn read(files: &Files) -> Result<Self> {
        let json = files.json("config.json")?.with_context(|| files.lacks("config.json"))?;
        Self::parse(json).context("cannot run the model of this config.json")
    }

    fn parse(json: Value) -> Result<Self> {
        let family = json["model_type"].as_str().unwrap_or("llama").to_owned();
        ensure!(FAMILIES.contains(&&*family), "its `model_type` is `{family}`, and must be one of {FAMILIES:?}");
        let stored: Stored = serde_json::from_value(json)?;
        ensure!(stored.quantization_config.is_none(), "it is quantised, but the weights must be f32, f16 or bf16");
        let activation = stored.hidden_act.as_deref().unwrap_or("silu");
        ensure!(matches!(activation, "silu" | "swish"), "its `hidden_act` is `{activation}`, and must be `silu`");
        ensure!(stored.use_sliding_window != Some(true), "it has `use_sliding_window`, a window in only some layers");

        let heads = stored.num_attention_heads;
        let cache_heads = stored.num_key_value_heads.unwrap_or(heads);
        let sizes = [stored.vocab_size, stored.hidden_size, stored.intermediate_size, heads, cache_heads];
        ensure!(!sizes.contains(&0), "one of its sizes is 0");
        ensure!(heads.is_multiple_of(cache_heads), "its {heads} heads make no groups for {cache_heads} heads of keys");
        let head_size = stored.head_dim.unwrap_or(stored.hidden_size / heads) as usize;
        let is_usable = (2..=256).contains(&head_size) && head_size.is_multiple_of(2);
        ensure!(is_usable, "its head size is {head_size}, and must be even and from 2 to 256");

        Ok(Self {
            vocabulary: stored.vocab_size as usize,
            hidden: stored.hidden_size as usize,
            intermediate: stored.intermediate_size as usize,
            layers: stored.num_hidden_layers as usize,
            heads: heads as usize,
            cache_heads: cache_heads as usize,
            head_size,
            context: stored.max_position_embeddings.unwrap_or(2048) as usize,
            epsilon: stored.rms_norm_eps.unwrap_or(1e-6),
            window: stored.sliding_window.filter(|_| family == "mistral").map(|window| window as usize),
            is_tied: stored.tie_word_embeddings.unwrap_or(false),
            frequencies: frequencies(&stored, head_size)?,
        })
    }
}

fn frequencies(stored: &Stored, head_size: usize) -> Result<Vec<f64>> {
    let rope = stored.rope_scaling.as_ref().or(stored.rope_parameters.as_ref()).unwrap_or(&Value::Null);
    let theta = rope["rope_theta"].as_f64().or(stored.rope_theta).unwrap_or(10_000.0);
    ensure!(theta > 0.0, "its `rope_theta` is {theta}, and must be positive");
    let plain = (0..head_size).step_by(2).map(|index| theta.powf(-(index as f64) / head_size as f64));
    let number = |name: &str| {
        let number = rope[name].as_f64().filter(|&number| number > 0.0);
        number.with_context(|| format!("its scaling of rope needs a positive `{name}`"))
    };
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        "default" => Ok(plain.collect()),
        "linear" => plain.map(|frequency| Ok(frequency / number("factor")?)).collect(),
        // Pairs that turned only a few times in the original context are slowed, and quick ones are left.
        "llama3" => {
            let factor = number("factor")?;
            let context = number("original_max_position_embeddings")?;
            let (few, many) = (number("low_freq_factor")?, number("high_freq_factor")?);
            let stretch = |frequency: f64| {
                let kept = ((context * frequency / TAU - few) / (many - few)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            };
            Ok(plain.map(stretch).collect())
        }
        other => bail!("its `rope_type` is `{other}`, and must be `default`, `linear` or `llama3`"),
    }
}
