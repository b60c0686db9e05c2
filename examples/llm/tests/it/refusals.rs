//! What the example says of models and prompts that it cannot run.

use crate::tiny::Tiny;
use crate::{device, greedy};
use anyhow::Result;
use choir_llm::{Files, Generator, Model, Text};
use safetensors::Dtype;
use serde_json::json;
use std::fs;

fn tiny() -> Tiny {
    Tiny::new(json!({"num_hidden_layers": 1}), Dtype::BF16, 1)
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, reason: &str) {
    let error = format!("{:#}", result.err().expect(reason));
    assert!(error.contains(reason), "{error}");
}

#[test]
fn configurations() {
    for (change, reason) in [
        (json!({"model_type": "gpt2"}), "its `model_type` is `gpt2`"),
        (json!({"hidden_act": "gelu"}), "its `hidden_act` is `gelu`"),
        (json!({"quantization_config": {}}), "it is quantised"),
        (json!({"rope_scaling": {"rope_type": "yarn"}}), "its `rope_type` is `yarn`"),
        (json!({"rope_scaling": {"rope_type": "linear"}}), "needs a positive `factor`"),
        (json!({"num_attention_heads": 0}), "one of its sizes is 0"),
        (json!({"num_key_value_heads": 3}), "its 4 heads make no groups for 3"),
        (json!({"head_dim": 512}), "its head size is 512"),
        (json!({"hidden_size": 32}), "`model.embed_tokens.weight` is [29, 64], but config.json makes it [29, 32]"),
        (json!({"num_hidden_layers": 2}), "the weights have no `model.layers.1.input_layernorm.weight`"),
    ] {
        let tiny = tiny();
        tiny.change(change);
        assert_refused(Model::load(&device(), &tiny.files()), reason);
    }
}

#[test]
fn damaged_and_missing_files() {
    let tiny = tiny();
    let load = || Model::load(&device(), &tiny.files());
    let weights = tiny.path("model.safetensors");
    let whole = fs::read(&weights).unwrap();
    fs::write(&weights, &whole[..whole.len() - 1]).unwrap();
    assert_refused(load(), "but its header describes");
    fs::write(&weights, "a pointer to a large file").unwrap();
    assert_refused(load(), "model.safetensors: it is no safetensors file");
    fs::remove_file(&weights).unwrap();
    assert_refused(load(), "has no model.safetensors");
    tiny.write("model.safetensors.index.json", &json!({"weight_map": {"x": "../other"}}));
    assert_refused(load(), "names `../other`, which is not a file beside it");
    fs::write(tiny.path("tokenizer.json"), "{").unwrap();
    assert_refused(Text::load(&tiny.files()), "tokenizer.json");
    assert_refused(Files::open("./absent"), "is neither a folder nor a name on the hub");
    let integers = Tiny::new(json!({}), Dtype::I32, 1);
    assert_refused(Model::load(&device(), &integers.files()), "is I32, but the weights must be");
}

#[test]
fn prompts() {
    let tiny = tiny();
    let model = Model::load(&device(), &tiny.files()).unwrap();
    assert_refused(Generator::new(&model, greedy(&[], 1)), "the prompt has no tokens");
    assert_refused(Generator::new(&model, greedy(&[1; 600], 1)), "the model's context ends at 600");
    assert_refused(Generator::new(&model, greedy(&[29], 1)), "the token 29, but the model knows only 29");
    assert_refused(Text::load(&tiny.files()).unwrap().chat(None, "no"), "not that");
}
