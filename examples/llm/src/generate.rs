//! Reads a prompt, and then makes one token for each replay of a graph.

use crate::model::{Input, Model};
use anyhow::{Result, bail, ensure};
use choir_kernels::{Sampling, advance, sample};
use choir_rt::{Buffer, Graph};

/// The most tokens of a prompt that go through the model together. It bounds the memory for their activations.
const MOST_TOKENS: usize = 192;

pub struct Request<'a> {
    pub prompt: &'a [u32],
    /// The most tokens to make. There are fewer if the model's context ends first.
    pub count: usize,
    pub sampling: Sampling,
    pub seed: u64,
}

/// The tokens that follow a prompt.
pub struct Generator<'a> {
    model: &'a Model,
    /// It feeds the last token to the model, draws the next in its place, and moves the position on.
    step: Graph,
    last: Input,
    logits: Buffer<f32>,
    made: usize,
    count: usize,
}

impl<'a> Generator<'a> {
    /// Queues the work on the prompt, as far as the first new token.
    pub fn new(model: &'a Model, Request { prompt, count, sampling, seed }: Request<'_>) -> Result<Self> {
        let dev = &model.device;
        let (context, vocabulary) = (model.config.context, model.config.vocabulary);
        let len = prompt.len();
        ensure!(len > 0, "the prompt has no tokens");
        ensure!(len < context, "the prompt has {len} tokens, but the model's context ends at {context}");
        if let Some(token) = prompt.iter().find(|&&token| token as usize >= vocabulary) {
            bail!("the prompt has the token {token}, but the model knows only {vocabulary}");
        }
        let count = count.min(context - len);
        let mut cache = model.cache(len + count)?;
        let input = |tokens: &[u32], start: usize| {
            let end = (start + tokens.len()) as u32;
            let positions: Vec<u32> = (start as u32..end).collect();
            anyhow::Ok(Input {
                tokens: dev.upload(tokens)?,
                positions: dev.upload(&positions)?,
                length: dev.upload(&[end])?,
            })
        };

        let mut last = input(&[0], len)?;
        let mut logits = dev.zeros(vocabulary)?;
        let mut random = dev.upload(&[seed])?;
        let part = len.div_ceil(len.div_ceil(MOST_TOKENS));
        for (index, tokens) in prompt.chunks(part).enumerate() {
            let state = model.forward(dev, &input(tokens, index * part)?, &mut cache)?;
            if (index + 1) * part >= len {
                model.predict(dev, &state, &mut logits)?;
            }
        }
        sample(dev, logits.shaped(1, vocabulary)?, sampling, &mut random, &mut last.tokens)?;

        let step = dev.record(|graph| {
            let state = model.forward(graph, &last, &mut cache)?;
            model.predict(graph, &state, &mut logits)?;
            sample(graph, logits.shaped(1, vocabulary)?, sampling, &mut random, &mut last.tokens)?;
            advance(graph, &mut last.positions, 1)?;
            advance(graph, &mut last.length, 1)
        })?;
        Ok(Self { model, step, last, logits, made: 0, count })
    }

    /// What the latest token was drawn from.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.logits.to_vec()?)
    }

    fn make(&mut self) -> Result<u32> {
        self.made += 1;
        if self.made > 1 {
            self.step.replay(&self.model.device)?;
        }
        Ok(self.last.tokens.to_vec()?[0])
    }
}

impl Iterator for Generator<'_> {
    type Item = Result<u32>;

    fn next(&mut self) -> Option<Result<u32>> {
        (self.made < self.count).then(|| self.make())
    }
}
