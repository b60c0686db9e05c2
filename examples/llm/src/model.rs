//! The model's layers, as calls of the kernel library. Each function only queues work, so it can be recorded.

use crate::checkpoint::{Checkpoint, Wanted, Weights, with_buffer};
use crate::config::Config;
use crate::files::Files;
use choir_kernels::{CachedAttention, Matmul, Pairing, append, embedding, rms_norm, rope_heads, swiglu_packed};
use choir_rt::{Buffer, Device, Queue, Result, View};

pub struct Model {
    pub(crate) device: Device,
    pub(crate) config: Config,
    embeddings: Linear,
    layers: Vec<Layer>,
    norm: Buffer<f32>,
    /// It makes the logits, unless the embeddings do.
    head: Option<Linear>,
}

struct Layer {
    attention_norm: Buffer<f32>,
    /// The queries, the keys and the values, side by side.
    qkv: Linear,
    attention_out: Linear,
    mlp_norm: Buffer<f32>,
    gate_and_up: Linear,
    down: Linear,
}

/// A row of weights for each output.
struct Linear {
    weights: Weights,
    bias: Option<Buffer<f32>>,
    outputs: usize,
    inputs: usize,
}

/// What a sequence keeps of its tokens.
pub(crate) struct Cache {
    capacity: usize,
    /// Each layer's keys and values. A head's tokens lie together, so that they are read as one stream.
    layers: Vec<[Buffer<f32>; 2]>,
    /// The cosines and sines for each position.
    rope_table: Buffer<f32>,
}

/// Tokens that follow those in the cache.
pub(crate) struct Input {
    pub tokens: Buffer<u32>,
    pub positions: Buffer<u32>,
    /// The length of the sequence, with these tokens.
    pub length: Buffer<u32>,
}

impl Model {
    pub fn load(dev: &Device, files: &Files) -> anyhow::Result<Self> {
        let config = Config::read(files)?;
        let Config { vocabulary, hidden, intermediate, .. } = config;
        let checkpoint = Checkpoint::open(files)?;
        let queries = config.heads * config.head_size;
        let keys = config.cache_heads * config.head_size;
        let linear = |prefix: &str, parts: &[_], inputs| Linear::load(dev, &checkpoint, prefix, parts, inputs);
        let norm = |name: &str| checkpoint.load_wide(dev, &[(format!("{name}.weight"), vec![hidden])]);
        let layer = |index| {
            let layer = format!("model.layers.{index}");
            let (attention, mlp) = (format!("{layer}.self_attn."), format!("{layer}.mlp."));
            anyhow::Ok(Layer {
                attention_norm: norm(&format!("{layer}.input_layernorm"))?,
                qkv: linear(&attention, &[("q_proj", queries), ("k_proj", keys), ("v_proj", keys)], hidden)?,
                attention_out: linear(&attention, &[("o_proj", hidden)], queries)?,
                mlp_norm: norm(&format!("{layer}.post_attention_layernorm"))?,
                gate_and_up: linear(&mlp, &[("gate_proj", intermediate), ("up_proj", intermediate)], hidden)?,
                down: linear(&mlp, &[("down_proj", hidden)], intermediate)?,
            })
        };
        Ok(Self {
            device: dev.clone(),
            embeddings: linear("model.", &[("embed_tokens", vocabulary)], hidden)?,
            layers: (0..config.layers).map(layer).collect::<anyhow::Result<_>>()?,
            norm: norm("model.norm")?,
            head: (!config.is_tied).then(|| linear("", &[("lm_head", vocabulary)], hidden)).transpose()?,
            config,
        })
    }

    pub(crate) fn cache(&self, capacity: usize) -> Result<Cache> {
        let Config { cache_heads, head_size, ref frequencies, .. } = self.config;
        let zeros = || self.device.zeros(capacity * cache_heads * head_size);
        let layers = self.layers.iter().map(|_| Ok([zeros()?, zeros()?])).collect::<Result<_>>()?;
        let mut table = Vec::with_capacity(capacity * head_size);
        for position in 0..capacity {
            let angles = frequencies.iter().map(|frequency| position as f64 * frequency);
            table.extend(angles.clone().map(|angle| angle.cos() as f32));
            table.extend(angles.map(|angle| angle.sin() as f32));
        }
        Ok(Cache { capacity, layers, rope_table: self.device.upload(&table)? })
    }

    /// Adds some tokens to the cache, and gives the state that the last layer leaves for each.
    pub(crate) fn forward(&self, on: &impl Queue, input: &Input, cache: &mut Cache) -> Result<Buffer<f32>> {
        let Config { vocabulary, hidden, intermediate, heads, cache_heads, head_size, .. } = self.config;
        let tokens = input.tokens.len();
        let mut state = on.zeros(tokens * hidden)?;
        let mut normed = on.zeros(tokens * hidden)?;
        let mut qkv = on.zeros(tokens * (heads + 2 * cache_heads) * head_size)?;
        let mut attended = on.zeros(tokens * heads * head_size)?;
        let mut gate_and_up = on.zeros(tokens * 2 * intermediate)?;
        let mut gated = on.zeros(tokens * intermediate)?;

        with_buffer!(&self.embeddings.weights, table => {
            embedding(on, table.shaped(vocabulary, hidden)?, &input.tokens, state.shaped_mut(tokens, hidden)?)?;
        });
        for (index, layer) in self.layers.iter().enumerate() {
            self.normalise(on, &state, &layer.attention_norm, &mut normed)?;
            layer.qkv.apply(on, &normed, &mut qkv)?;
            self.attend(on, input, &mut qkv, cache, index, &mut attended)?;
            layer.attention_out.add_to(on, &attended, &mut state)?;

            self.normalise(on, &state, &layer.mlp_norm, &mut normed)?;
            layer.gate_and_up.apply(on, &normed, &mut gate_and_up)?;
            swiglu_packed(on, gate_and_up.shaped(tokens, 2 * intermediate)?, gated.shaped_mut(tokens, intermediate)?)?;
            layer.down.add_to(on, &gated, &mut state)?;
        }
        Ok(state)
    }

    /// The logits of what follows the last token of `state`.
    pub(crate) fn predict(&self, on: &impl Queue, state: &View<f32>, logits: &mut View<f32>) -> Result<()> {
        let mut normed = on.zeros(self.config.hidden)?;
        self.normalise(on, state.slice(state.len() - normed.len()..)?, &self.norm, &mut normed)?;
        self.head.as_ref().unwrap_or(&self.embeddings).apply(on, &normed, logits)
    }

    fn normalise(&self, on: &impl Queue, input: &View<f32>, weights: &View<f32>, output: &mut View<f32>) -> Result<()> {
        let Config { hidden, epsilon, .. } = self.config;
        let tokens = input.len() / hidden;
        rms_norm(on, input.shaped(tokens, hidden)?, weights, epsilon, output.shaped_mut(tokens, hidden)?)
    }

    fn attend(
        &self,
        on: &impl Queue,
        input: &Input,
        qkv: &mut View<f32>,
        cache: &mut Cache,
        layer: usize,
        output: &mut View<f32>,
    ) -> Result<()> {
        let Config { heads, cache_heads, head_size, window, .. } = self.config;
        let tokens = input.tokens.len();
        let all_heads = heads + 2 * cache_heads;
        let queries_and_keys = qkv.memref_mut([tokens, all_heads, head_size])?.slice_axis(1, ..heads + cache_heads)?;
        let table = cache.rope_table.shaped(cache.capacity, head_size)?;
        rope_heads(on, Pairing::Halves, &input.positions, table, queries_and_keys)?;

        let qkv = qkv.memref([1, tokens, all_heads, head_size])?;
        let stored = [1, cache_heads, cache.capacity, head_size];
        let [keys, values] = &mut cache.layers[layer];
        for (first, cache) in [(heads, &mut *keys), (heads + cache_heads, &mut *values)] {
            let new = qkv.slice_axis(2, first..first + cache_heads)?;
            append(on, &input.positions, new, cache.memref_mut(stored)?.swap_axes(1, 2)?)?;
        }
        let keys = keys.memref(stored)?.swap_axes(1, 2)?;
        let values = values.memref(stored)?.swap_axes(1, 2)?;
        CachedAttention::new(qkv.slice_axis(2, ..heads)?, keys, values)
            .lengths(&input.length)
            .causal(true)
            .window(window)
            .run(on, output.memref_mut([1, tokens, heads, head_size])?)
    }
}

impl Linear {
    /// One layer from several that have the same inputs. Each of `parts` is a name and a number of outputs.
    fn load(
        dev: &Device,
        checkpoint: &Checkpoint,
        prefix: &str,
        parts: &[(&str, usize)],
        inputs: usize,
    ) -> anyhow::Result<Self> {
        let weights = parts.iter().map(|&(name, outputs)| (format!("{prefix}{name}.weight"), vec![outputs, inputs]));
        let biases = parts.iter().map(|&(name, outputs)| (format!("{prefix}{name}.bias"), vec![outputs]));
        let biases: Vec<Wanted> = biases.collect();
        let has_bias = biases.iter().any(|(name, _)| checkpoint.has(name));
        Ok(Self {
            weights: checkpoint.load(dev, &weights.collect::<Vec<_>>())?,
            bias: has_bias.then(|| checkpoint.load_wide(dev, &biases)).transpose()?,
            outputs: parts.iter().map(|(_, outputs)| outputs).sum(),
            inputs,
        })
    }

    fn apply(&self, on: &impl Queue, input: &View<f32>, output: &mut View<f32>) -> Result<()> {
        self.product(input)?.run(on, output.shaped_mut(input.len() / self.inputs, self.outputs)?)
    }

    fn add_to(&self, on: &impl Queue, input: &View<f32>, sum: &mut View<f32>) -> Result<()> {
        self.product(input)?.beta(1.0).run(on, sum.shaped_mut(input.len() / self.inputs, self.outputs)?)
    }

    fn product<'a>(&'a self, input: &'a View<f32>) -> Result<Matmul<'a>> {
        let input = input.shaped(input.len() / self.inputs, self.inputs)?;
        let product = with_buffer!(&self.weights, rows => Matmul::new(input, rows.shaped(self.outputs, self.inputs)?));
        Ok(self.bias.iter().fold(product.transpose_b(), |product, bias| product.bias(bias)))
    }
}
