//! Writes a tiny model with random weights, as the hub would have it.

use choir_llm::Files;
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};
use std::fs;
use std::path::PathBuf;
use tempfile::TempDir;

/// Its tokens after `<s>` and `</s>`.
pub const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz:";
const TEMPLATE: &str = "{{ bos_token }}{% for message in messages %}
    {% if message.content == 'no' %}{{ raise_exception('not that') }}{% endif %}
{{ message['role'][0] }}:{{ message.content.strip() }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}a:{% endif %}";

pub struct Tiny(TempDir);

impl Tiny {
    /// `changes` go into its configuration.
    pub fn new(changes: Value, dtype: Dtype, shards: usize) -> Self {
        let tiny = Self(tempfile::tempdir().unwrap());
        let config = json!({
            "model_type": "llama", "vocab_size": 2 + LETTERS.len(), "hidden_size": 64, "intermediate_size": 40,
            "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
            "max_position_embeddings": 600, "rms_norm_eps": 1e-5, "rope_theta": 1000.0, "eos_token_id": [1],
        });
        tiny.write("config.json", &config);
        let config = tiny.change(changes);
        tiny.write_weights(&shapes(&config), dtype, shards);
        tiny.write_tokenizer();
        tiny
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn files(&self) -> Files {
        Files::open(self.0.path().to_str().unwrap()).unwrap()
    }

    /// Changes the configuration, and gives all of it.
    pub fn change(&self, changes: Value) -> Value {
        let mut config: Value = serde_json::from_slice(&fs::read(self.path("config.json")).unwrap()).unwrap();
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.write("config.json", &config);
        config
    }

    pub fn write(&self, file: &str, json: &Value) {
        fs::write(self.path(file), json.to_string()).unwrap();
    }

    fn write_weights(&self, shapes: &[(String, Vec<usize>)], dtype: Dtype, shards: usize) {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut index = Map::new();
        for shard in 0..shards {
            let file = if shards == 1 { "model.safetensors".into() } else { format!("model-{shard}.safetensors") };
            let mut data = Vec::new();
            for (name, shape) in shapes.iter().skip(shard).step_by(shards) {
                let (middle, spread) = if name.ends_with("norm.weight") { (1.0, 0.5) } else { (0.0, 0.6) };
                let values = (0..shape.iter().product::<usize>()).map(|_| middle + spread * (rng.f32() - 0.5));
                let bytes = values.flat_map(|value| match dtype {
                    Dtype::BF16 => bf16::from_f32(value).to_le_bytes().to_vec(),
                    Dtype::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
                    _ => value.to_le_bytes().to_vec(),
                });
                data.push((name, shape, bytes.collect::<Vec<u8>>()));
                index.insert(name.clone(), json!(file));
            }
            let views =
                data.iter().map(|(name, shape, bytes)| (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap()));
            safetensors::serialize_to_file(views, None, &self.path(&file)).unwrap();
        }
        if shards > 1 {
            self.write("model.safetensors.index.json", &json!({"weight_map": index}));
        }
    }

    fn write_tokenizer(&self) {
        let special = |id: usize, content: &str| {
            json!({
                "id": id, "content": content, "special": true,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            })
        };
        let tokens = ["<s>".to_owned(), "</s>".to_owned()].into_iter().chain(LETTERS.chars().map(String::from));
        let vocab: Map<String, Value> = tokens.enumerate().map(|(id, token)| (token, json!(id))).collect();
        let tokenizer = json!({
            "version": "1.0", "added_tokens": [special(0, "<s>"), special(1, "</s>")], "decoder": {"type": "Fuse"},
            "model": {"type": "BPE", "vocab": vocab, "merges": []},
        });
        self.write("tokenizer.json", &tokenizer);
        let settings = json!({"bos_token": {"content": "<s>"}, "eos_token": "</s>", "chat_template": TEMPLATE});
        self.write("tokenizer_config.json", &settings);
    }
}

fn shapes(config: &Value) -> Vec<(String, Vec<usize>)> {
    let size = |name: &str| config[name].as_u64().unwrap() as usize;
    let (hidden, intermediate) = (size("hidden_size"), size("intermediate_size"));
    let head = if config["head_dim"].is_null() { hidden / size("num_attention_heads") } else { size("head_dim") };
    let (queries, keys) = (size("num_attention_heads") * head, size("num_key_value_heads") * head);
    let mut shapes = vec![
        ("model.embed_tokens.weight".into(), vec![size("vocab_size"), hidden]),
        ("model.norm.weight".into(), vec![hidden]),
    ];
    if config["tie_word_embeddings"] != true {
        shapes.push(("lm_head.weight".into(), vec![size("vocab_size"), hidden]));
    }
    for layer in 0..size("num_hidden_layers") {
        let mut add = |name: &str, shape: &[usize]| shapes.push((format!("model.layers.{layer}.{name}"), shape.into()));
        for (part, outputs) in [("q", queries), ("k", keys), ("v", keys)] {
            add(&format!("self_attn.{part}_proj.weight"), &[outputs, hidden]);
            if config["model_type"] == "qwen2" {
                add(&format!("self_attn.{part}_proj.bias"), &[outputs]);
            }
        }
        add("self_attn.o_proj.weight", &[hidden, queries]);
        add("mlp.gate_proj.weight", &[intermediate, hidden]);
        add("mlp.up_proj.weight", &[intermediate, hidden]);
        add("mlp.down_proj.weight", &[hidden, intermediate]);
        add("input_layernorm.weight", &[hidden]);
        add("post_attention_layernorm.weight", &[hidden]);
    }
    shapes
}
