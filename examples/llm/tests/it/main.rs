//! The example, on the device that `CHOIR_DEVICE` names, against a model in plain Rust.

mod program;
mod reference;
mod refusals;
mod tiny;

use choir_kernels::Sampling;
use choir_llm::{Files, Generator, Model, Request, Text};
use choir_rt::{Backend, Device};
use reference::Reference;
use safetensors::Dtype;
use serde_json::json;
use tiny::Tiny;

fn device() -> Device {
    Device::best().unwrap()
}

fn greedy(prompt: &[u32], count: usize) -> Request<'_> {
    Request { prompt, count, sampling: Sampling::GREEDY, seed: 0 }
}

/// Checks the logits and the token of each step, and gives the tokens.
fn check(files: &Files, prompt: &[u32], count: usize) -> Vec<u32> {
    let model = Model::load(&device(), files).unwrap();
    let mut generator = Generator::new(&model, greedy(prompt, count)).unwrap();
    let mut reference = Reference::load(files);
    let mut expected = prompt.iter().map(|&token| reference.feed(token)).reduce(|_, last| last).unwrap();
    let mut tokens = Vec::new();
    while let Some(token) = generator.next() {
        let (token, step) = (token.unwrap(), tokens.len());
        for (found, expected) in generator.logits().unwrap().iter().zip(&expected) {
            assert!((found - expected).abs() < 2e-3, "step {step}: a logit is {found}, not {expected}");
        }
        assert!(
            expected.iter().all(|&logit| logit <= expected[token as usize]),
            "step {step}: {token} is not the best"
        );
        expected = reference.feed(token);
        tokens.push(token);
    }
    assert_eq!(tokens.len(), count);
    tokens
}

#[test]
fn a_tiny_llama_follows_the_reference() {
    let tokens = check(&Tiny::new(json!({}), Dtype::BF16, 1).files(), &[1, 5, 9, 4, 20], 5);
    assert!(tokens.iter().any(|&token| token != tokens[0]), "a model that only repeats itself would show little");
}

#[test]
fn a_window_a_head_of_its_own_size_and_shards() {
    let config = json!({"model_type": "mistral", "sliding_window": 3, "head_dim": 10, "tie_word_embeddings": true});
    check(&Tiny::new(config, Dtype::F16, 3).files(), &[3, 4, 5, 6], 3);
}

#[test]
fn biases_and_a_scaled_rope() {
    let rope = json!({
        "rope_type": "llama3", "rope_theta": 100.0, "factor": 8.0,
        "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32,
    });
    check(&Tiny::new(json!({"model_type": "qwen2", "rope_parameters": rope}), Dtype::F32, 1).files(), &[7, 8, 9], 2);
}

#[test]
fn a_prompt_in_several_parts() {
    if device().backend() != Backend::Cpu && std::env::var_os("CHOIR_EMULATOR").is_some() {
        return choir_skip::skip("this is too large for an emulator");
    }
    let prompt: Vec<u32> = (0..525).map(|index| index * index % 29).collect();
    let config = json!({"rope_scaling": {"type": "linear", "factor": 2.0}, "num_hidden_layers": 1});
    check(&Tiny::new(config, Dtype::BF16, 1).files(), &prompt, 2);
}

#[test]
fn draws_follow_the_seed_and_end_with_the_context() {
    let tiny = Tiny::new(json!({"max_position_embeddings": 7, "num_hidden_layers": 0}), Dtype::BF16, 1);
    let model = Model::load(&device(), &tiny.files()).unwrap();
    let draw = |seed| {
        let sampling = Sampling { temperature: 100.0, ..Sampling::default() };
        let generator = Generator::new(&model, Request { prompt: &[1], count: usize::MAX, sampling, seed }).unwrap();
        generator.collect::<anyhow::Result<Vec<u32>>>().unwrap()
    };
    let first = draw(1);
    assert_eq!(first.len(), 6);
    assert_eq!(draw(1), first);
    assert_ne!(draw(2), first);
}

/// `CHOIR_LLM_MODEL` may name a folder that has the model.
#[test]
#[ignore = "it downloads 270 MB, and runs in `./x test --full`"]
fn smollm_follows_the_reference() {
    let name = std::env::var("CHOIR_LLM_MODEL").unwrap_or_else(|_| "HuggingFaceTB/SmolLM2-135M-Instruct".into());
    let files = Files::open(&name).unwrap();
    let text = Text::load(&files).unwrap();
    let prompt = text.chat(None, "What is the capital of France, and what is it known for?").unwrap();
    let tokens = check(&files, &prompt, 40);
    let answer: String = tokens.into_iter().map(text.stream(&prompt)).map(Result::unwrap).collect();
    assert!(answer.contains("Paris"), "{answer}");
}
