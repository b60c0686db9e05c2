//! The model in plain `f32`, a token at a time. It shares no code with the example.

use choir_llm::Files;
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use std::collections::HashMap;
use std::f32::consts::TAU;
use std::fs;

pub struct Reference {
    config: Value,
    tensors: HashMap<String, Vec<f32>>,
    /// Each layer's keys and values, for each token so far.
    past: HashMap<usize, Vec<[Vec<f32>; 2]>>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sums: &mut [f32], terms: &[f32], factor: f32) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

impl Reference {
    pub fn load(files: &Files) -> Self {
        let config = files.require("config.json").unwrap();
        let mut tensors = HashMap::new();
        let paths = fs::read_dir(config.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "safetensors")) {
            for (name, tensor) in SafeTensors::deserialize(&fs::read(path).unwrap()).unwrap().iter() {
                let pairs = tensor.data().as_chunks().0.iter();
                let values = match tensor.dtype() {
                    Dtype::BF16 => pairs.map(|&bytes| bf16::from_le_bytes(bytes).to_f32()).collect(),
                    Dtype::F16 => pairs.map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
                    _ => tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                };
                tensors.insert(name.to_owned(), values);
            }
        }
        Self { config: serde_json::from_slice(&fs::read(config).unwrap()).unwrap(), tensors, past: HashMap::new() }
    }

    /// The logits that follow one more token.
    pub fn feed(&mut self, token: u32) -> Vec<f32> {
        let hidden = self.size("hidden_size").unwrap();
        let mut state = self.tensors["model.embed_tokens.weight"][token as usize * hidden..][..hidden].to_vec();
        for layer in 0..self.size("num_hidden_layers").unwrap() {
            let name = |part: &str| format!("model.layers.{layer}.{part}");
            let normed = self.norm(&name("input_layernorm"), &state);
            let qkv = ["q", "k", "v"].map(|part| self.linear(&name(&format!("self_attn.{part}_proj")), &normed));
            let attended = self.attend(layer, qkv);
            add(&mut state, &self.linear(&name("self_attn.o_proj"), &attended), 1.0);

            let normed = self.norm(&name("post_attention_layernorm"), &state);
            let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|part| self.linear(&name(part), &normed));
            let gated: Vec<f32> = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
            add(&mut state, &self.linear(&name("mlp.down_proj"), &gated), 1.0);
        }
        let head = if self.config["tie_word_embeddings"] == true { "model.embed_tokens" } else { "lm_head" };
        self.linear(head, &self.norm("model.norm", &state))
    }

    fn size(&self, name: &str) -> Option<usize> {
        self.config[name].as_u64().map(|size| size as usize)
    }

    fn linear(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let rows = self.tensors[&format!("{name}.weight")].chunks(input.len());
        let mut output: Vec<f32> = rows.map(|row| dot(row, input)).collect();
        self.tensors.get(&format!("{name}.bias")).into_iter().for_each(|bias| add(&mut output, bias, 1.0));
        output
    }

    fn norm(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let epsilon = self.config["rms_norm_eps"].as_f64().unwrap() as f32;
        let root = (dot(input, input) / input.len() as f32 + epsilon).sqrt();
        input.iter().zip(&self.tensors[&format!("{name}.weight")]).map(|(x, weight)| x / root * weight).collect()
    }

    fn frequency(&self, pair: usize, head_size: usize) -> f32 {
        let parameters = &self.config["rope_parameters"];
        let number = |value: &Value| value.as_f64().map(|number| number as f32);
        let theta = number(&parameters["rope_theta"]).or(number(&self.config["rope_theta"])).unwrap();
        let plain = 1.0 / theta.powf(2.0 * pair as f32 / head_size as f32);
        if parameters["rope_type"] != "llama3" {
            return plain / number(&self.config["rope_scaling"]["factor"]).unwrap_or(1.0);
        }
        let names = ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"];
        let [factor, low, high, context] = names.map(|name| number(&parameters[name]).unwrap());
        match TAU / plain {
            wavelength if wavelength < context / high => plain,
            wavelength if wavelength > context / low => plain / factor,
            wavelength => {
                let blend = (context / wavelength - low) / (high - low);
                blend * plain + (1.0 - blend) * plain / factor
            }
        }
    }

    fn attend(&mut self, layer: usize, [mut q, mut k, v]: [Vec<f32>; 3]) -> Vec<f32> {
        let size = q.len() / self.size("num_attention_heads").unwrap();
        let group = q.len() / k.len();
        let position = self.past.get(&layer).map_or(0, Vec::len);
        for head in q.chunks_mut(size).chain(k.chunks_mut(size)) {
            for pair in 0..size / 2 {
                let (sin, cos) = (position as f32 * self.frequency(pair, size)).sin_cos();
                let (x, y) = (head[pair], head[pair + size / 2]);
                head[pair] = x * cos - y * sin;
                head[pair + size / 2] = y * cos + x * sin;
            }
        }
        let first = self.size("sliding_window").map_or(0, |window| (position + 1).saturating_sub(window));
        let past = self.past.entry(layer).or_default();
        past.push([k, v]);

        let mut output = vec![0.0; q.len()];
        for (head, (query, output)) in q.chunks(size).zip(output.chunks_mut(size)).enumerate() {
            let start = head / group * size;
            let score = |[key, _]: &[Vec<f32>; 2]| dot(query, &key[start..]) / (size as f32).sqrt();
            let scores: Vec<f32> = past[first..].iter().map(score).collect();
            let peak = scores.iter().copied().fold(f32::MIN, f32::max);
            let total: f32 = scores.iter().map(|score| (score - peak).exp()).sum();
            for (score, [_, value]) in scores.iter().zip(&past[first..]) {
                add(output, &value[start..], (score - peak).exp() / total);
            }
        }
        output
    }
}
