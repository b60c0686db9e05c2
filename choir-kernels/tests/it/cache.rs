//! Attention on a cache, and what a decoder does around it.

use crate::attention::attention_methods;
use crate::device;
use crate::matrices::{is_large_gpu, wgmma_methods};
use crate::placed::{Placed, Real, assert_close, assert_refused, for_floats};
use choir_kernels::tuning::{Method, attend_by};
use choir_kernels::{CachedAttention, Pairing, Tuner, append, rope_heads};
use choir_rt::{Backend, Device, ErrorKind, View};
use half::{bf16, f16};

#[derive(Clone, Copy, Debug)]
struct Case {
    lengths: &'static [u32],
    queries: usize,
    capacity: usize,
    cache_heads: usize,
    group: usize,
    head_size: usize,
    causal: bool,
    window: Option<usize>,
    scale: Option<f32>,
    splits: Option<usize>,
    /// Whether the cache keeps each head's keys together.
    heads_first: bool,
    /// The elements before each array, and after each token's queries.
    gap: usize,
}

const STEP: Case = Case {
    lengths: &[37],
    queries: 1,
    capacity: 40,
    cache_heads: 2,
    group: 3,
    head_size: 64,
    causal: true,
    window: None,
    scale: None,
    splits: None,
    heads_first: false,
    gap: 8,
};
const PROMPT: Case = Case { queries: 11, cache_heads: 1, ..STEP };

impl Case {
    fn sees(self, length: u32, query: usize, key: usize) -> bool {
        let distance = (length as usize + query) as isize - (self.queries + key) as isize;
        let is_near = self.window.is_none_or(|window| distance.unsigned_abs() < window);
        key < length as usize && is_near && (distance >= 0 || !self.causal)
    }

    fn cache_strides(self) -> [usize; 4] {
        let Self { capacity, cache_heads, head_size, .. } = self;
        let [token, head] =
            if self.heads_first { [head_size, capacity * head_size] } else { [cache_heads * head_size, head_size] };
        [capacity * cache_heads * head_size, token, head, 1]
    }

    fn key_start(self, sequence: usize, key: usize, head: usize) -> usize {
        let strides = self.cache_strides();
        sequence * strides[0] + key * strides[1] + head * strides[2]
    }

    /// Random keys or values, with NaN wherever no query may look.
    fn cache<C: Real>(self, seed: u64) -> (Vec<C>, Vec<f64>) {
        let (mut cache, exact) = C::random(self.lengths.len() * self.cache_strides()[0], seed, 1.0);
        for (sequence, &length) in self.lengths.iter().enumerate() {
            for key in (0..self.capacity).filter(|&key| !(0..self.queries).any(|query| self.sees(length, query, key))) {
                for head in 0..self.cache_heads {
                    cache[self.key_start(sequence, key, head)..][..self.head_size].fill(C::round(f32::NAN));
                }
            }
        }
        (cache, exact)
    }
}

fn check<T: Real, C: Real>(dev: &Device, method: Option<Method>, case: Case) {
    let Case { lengths, queries, capacity, cache_heads, group, head_size, gap, .. } = case;
    let shape = [lengths.len(), queries, cache_heads * group, head_size];
    let token = cache_heads * group * head_size + gap;
    let strides = [queries * token, token, head_size, 1];
    // Large queries make a few keys dominate, so that a wrong key or a missed rescaling shows.
    let (q, exact_q) = T::random(lengths.len() * queries * token, 1, 8.0);
    let [(k, exact_k), (v, exact_v)] = [2, 3].map(|seed| case.cache::<C>(seed));
    let mut out = Placed::new(dev, gap, &q);
    let (q, k, v) = (Placed::new(dev, gap, &q), Placed::new(dev, gap, &k), Placed::new(dev, gap, &v));
    let on_device = dev.upload(lengths).unwrap();

    let cache_shape = [lengths.len(), capacity, cache_heads, head_size];
    let [k, v] = [&k, &v].map(|cache| cache.view().strided(cache_shape, case.cache_strides()).unwrap());
    let attention = CachedAttention::new(q.view().strided(shape, strides).unwrap(), k, v);
    let attention = attention.lengths(&on_device).causal(case.causal).window(case.window);
    let attention = case.scale.map_or(attention, |scale| attention.scale(scale));
    let target = out.view_mut().strided_mut(shape, strides).unwrap();
    match method {
        Some(method) => attend_by(&[method], case.splits, attention, dev, target).unwrap(),
        None => attention.run(dev, target).unwrap(),
    }

    // The gaps between tokens keep what they had.
    let mut expected = exact_q.clone();
    let scale = case.scale.map_or((head_size as f64).powf(-0.5), f64::from);
    for (index, token) in expected.chunks_mut(token).enumerate() {
        let (sequence, query) = (index / queries, index % queries);
        for (head, row) in token[..shape[2] * head_size].chunks_mut(head_size).enumerate() {
            let seen = (0..capacity).filter(|&key| case.sees(lengths[sequence], query, key));
            let starts: Vec<usize> = seen.map(|key| case.key_start(sequence, key, head / group)).collect();
            let score = |&start: &usize| row.iter().zip(&exact_k[start..]).map(|(q, k)| q * k).sum::<f64>();
            let weights: Vec<f64> = starts.iter().map(|start| (scale * score(start)).exp()).collect();
            let total: f64 = weights.iter().sum();
            for (column, sum) in row.iter_mut().enumerate() {
                *sum =
                    starts.iter().zip(&weights).map(|(start, weight)| weight / total * exact_v[start + column]).sum();
            }
        }
    }
    assert_close(&out.read(), expected, 1.5, (method, case));
}

/// Checks each family of kernels that takes `T`.
fn check_methods<T: Real>(cases: &[Case]) {
    let dev = device();
    for method in attention_methods(&dev).into_iter().filter(|&method| size_of::<T>() == 2 || method == Method::Plain) {
        cases.iter().for_each(|&case| check::<T, T>(&dev, Some(method), case));
    }
}

fn check_steps<T: Real>() {
    let dev = device();
    for case in [
        Case { lengths: &[37, 0, 40, 1], ..STEP },
        Case { group: 1, head_size: 256, heads_first: true, ..STEP },
        Case { group: 8, cache_heads: 1, head_size: 80, window: Some(9), ..STEP },
        Case { queries: 2, head_size: 33, scale: Some(0.3), gap: 1, ..STEP },
        // Long enough to be split, with splits that stay empty.
        Case { lengths: &[300, 5], capacity: 1024, cache_heads: 1, head_size: 32, ..STEP },
    ] {
        check::<T, T>(&dev, None, case);
    }
}
for_floats!(a_few_queries, check_steps);

fn check_head_sizes<T: Real>() {
    check_methods::<T>(&[32, 80, 96, 128, 256].map(|head_size| Case { head_size, ..PROMPT }));
}
for_floats!(heads_of_every_size, check_head_sizes);

const MASKS_AND_LAYOUTS: [Case; 6] = [
    Case { lengths: &[40, 4, 0], heads_first: true, ..PROMPT },
    Case { lengths: &[150], capacity: 160, queries: 70, group: 2, head_size: 32, window: Some(67), ..PROMPT },
    Case { causal: false, cache_heads: 2, scale: Some(0.05), ..PROMPT },
    Case { causal: false, window: Some(3), ..PROMPT },
    Case { causal: false, lengths: &[3], capacity: 5, group: 1, ..PROMPT },
    Case { window: Some(usize::MAX), ..PROMPT },
];

#[test]
fn masks_and_layouts() {
    check_methods::<f32>(&MASKS_AND_LAYOUTS);
    check_methods::<f16>(&MASKS_AND_LAYOUTS);
}

#[test]
fn by_wgmma() {
    let dev = device();
    let Some(method) = wgmma_methods(&dev) else { return };
    MASKS_AND_LAYOUTS.into_iter().for_each(|case| check::<f16, f16>(&dev, Some(method), case));
    let long = Case { lengths: &[600], capacity: 700, queries: 130, group: 1, window: Some(300), ..PROMPT };
    for head_size in [8, 80, 128] {
        check::<bf16, bf16>(&dev, Some(method), Case { head_size, ..if head_size == 80 { long } else { PROMPT } });
    }
    check::<f16, f16>(&dev, None, Case { lengths: &[70, 80], capacity: 90, queries: 65, head_size: 72, ..STEP });
}

#[test]
fn keys_in_several_splits() {
    let long = Case { lengths: &[260, 0], capacity: 270, splits: Some(4), head_size: 40, ..PROMPT };
    check_methods::<bf16>(&[long, Case { queries: 1, ..long }, Case { lengths: &[131], head_size: 136, ..long }]);
    check_methods::<f32>(&[Case { queries: 4, window: Some(127), ..long }]);
}

#[test]
fn a_cache_of_another_type_or_alignment() {
    let dev = device();
    check::<f32, f16>(&dev, None, STEP);
    check::<f32, bf16>(&dev, None, PROMPT);
    check::<bf16, f32>(&dev, None, STEP);
    check::<f16, f16>(&dev, None, Case { gap: 3, head_size: 21, ..PROMPT });
    check::<f32, f32>(&dev, None, Case { gap: 0, head_size: 1, ..PROMPT });
}

#[test]
fn the_tuner_keeps_a_choice_that_is_right() {
    let (dev, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("choices");
    let case = Case { lengths: &[3], capacity: 4, cache_heads: 1, head_size: 8, ..STEP };
    Tuner::open(&path).unwrap().during(|| check::<f32, f32>(&dev, None, case));
    assert_eq!(std::fs::read_to_string(&path).unwrap().matches("\tattention\t").count(), 1);
}

#[test]
fn large_caches() {
    let dev = device();
    if dev.backend() != Backend::Cpu && !is_large_gpu(&dev) {
        return choir_skip::skip("this is too large for an emulator");
    }
    check::<f32, f32>(&dev, None, Case { lengths: &[9000, 700], capacity: 9001, ..STEP });
    check::<bf16, bf16>(&dev, None, Case { lengths: &[290], capacity: 300, queries: 200, head_size: 32, ..STEP });
}

#[test]
fn one_graph_serves_every_step() {
    let dev = device();
    let (step, whole) = ([1, 1, 1, 32], [1, 3, 1, 32]);
    let (q, mut new, mut out) = (dev.zeros::<f32>(32).unwrap(), dev.zeros::<f32>(32).unwrap(), dev.zeros(32).unwrap());
    let mut cache = dev.filled(96, f16::NAN).unwrap();
    let (mut position, mut length) = (dev.zeros(1).unwrap(), dev.zeros(1).unwrap());
    let graph = dev.record(|graph| {
        append(graph, &position, new.memref(step)?, cache.memref_mut(whole)?)?;
        let attention = CachedAttention::new(q.memref(step)?, cache.memref(whole)?, cache.memref(whole)?);
        attention.lengths(&length).causal(true).run(graph, out.memref_mut(step)?)
    });
    let graph = graph.unwrap();
    let mut replay = |at: u32, count: u32| {
        new.fill(2.0 * at as f32)?;
        position.copy_from(&[at])?;
        length.copy_from(&[count])?;
        graph.replay(&dev)?;
        out.to_vec()
    };
    // A query of zeros takes the mean of the values so far.
    for at in 0..3 {
        assert_close(&replay(at, at + 1).unwrap(), [at.into(); 32], 1.0, at);
    }
    let error = replay(2, 4).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert!(error.to_string().contains("sequence 0 has the length 4, but the cache holds 3"), "{error}");
}

fn check_append<T: Real>() {
    let dev = device();
    // Two sequences of two tokens, whose two heads of 35 follow 10 other elements, go to a cache of five by head.
    let (new, exact) = f32::random(4 * 80, 1, 1.0);
    let (cache, mut expected) = T::random(2 * 2 * 5 * 35, 2, 1.0);
    let (new, mut cache) = (dev.upload(&new).unwrap(), Placed::new(&dev, 1, &cache));
    let positions = [3, 4, 1, 0];
    let from = new.slice(10..).unwrap().strided([2, 2, 2, 35], [160, 80, 35, 1]).unwrap();
    let to = cache.view_mut().strided_mut([2, 5, 2, 35], [350, 35, 175, 1]).unwrap();
    append(&dev, &dev.upload(&positions).unwrap(), from, to).unwrap();
    for (token, position) in positions.into_iter().enumerate() {
        for index in 0..70 {
            let place = token / 2 * 350 + position as usize * 35 + index / 35 * 175 + index % 35;
            expected[place] = T::round(exact[token * 80 + 10 + index] as f32).into();
        }
    }
    assert_eq!(cache.read().into_iter().map(Into::into).collect::<Vec<f64>>(), expected);
}
for_floats!(append_writes_only_its_tokens, check_append);

#[test]
fn append_reports_a_position_past_the_capacity() {
    let dev = device();
    let (new, mut cache) = (dev.zeros::<f32>(4).unwrap(), dev.zeros::<f32>(16).unwrap());
    let (from, to) = (new.memref([2, 1, 1, 2]).unwrap(), cache.memref_mut([2, 4, 1, 2]).unwrap());
    append(&dev, &dev.upload(&[4, 0]).unwrap(), from, to).unwrap();
    let error = cache.to_vec().unwrap_err().to_string();
    assert!(error.contains("position 4 is past the end of the cache, which holds 4"), "{error}");
}

fn check_rope<T: Real>() {
    let dev = device();
    let positions = [2, 0, 3];
    for pairing in [Pairing::Halves, Pairing::Neighbours] {
        for case @ (turned, head_size, token) in [(32, 32, 96), (16, 40, 88), (6, 7, 15)] {
            let (table, angles) = f32::random(4 * turned, 1, 1.0);
            let (tokens, mut expected) = T::random(3 * token, 2, 1.0);
            let (table, mut tokens) = (dev.upload(&table).unwrap(), Placed::new(&dev, 0, &tokens));
            let heads = tokens.view_mut().strided_mut([3, 2, head_size], [token, head_size, 1]).unwrap();
            rope_heads(&dev, pairing, &dev.upload(&positions).unwrap(), table.shaped(4, turned).unwrap(), heads)
                .unwrap();
            for (token, position) in expected.chunks_mut(token).zip(positions) {
                let (cos, sin) = angles[position as usize * turned..][..turned].split_at(turned / 2);
                for head in token.chunks_mut(head_size).take(2) {
                    for i in 0..turned / 2 {
                        let (x, y) = if pairing == Pairing::Halves { (i, i + turned / 2) } else { (2 * i, 2 * i + 1) };
                        (head[x], head[y]) = (head[x] * cos[i] - head[y] * sin[i], head[y] * cos[i] + head[x] * sin[i]);
                    }
                }
            }
            assert_close(&tokens.read(), expected, 0.5, (pairing, case));
        }
    }
}
for_floats!(rope_of_strided_heads_in_both_pairings, check_rope);

#[test]
fn bad_arguments_are_errors() {
    let dev = device();
    let (input, mut output) = (dev.zeros::<f32>(600).unwrap(), dev.zeros::<f32>(600).unwrap());
    let two = dev.zeros::<u32>(2).unwrap();
    let array = |shape: [usize; 4]| input.slice(..shape.iter().product::<usize>()).unwrap().memref(shape).unwrap();
    let new = |q, cache| CachedAttention::new(array(q), array(cache), array(cache));
    let refuse = |attention: CachedAttention<'_, f32, f32>, out: &mut View<f32>, shape: [usize; 4], reason: &str| {
        let out = out.slice_mut(..shape.iter().product::<usize>()).unwrap().memref_mut(shape).unwrap();
        let error = attention.run(&dev, out).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(reason), "{error}");
    };
    let (q, cache) = ([1, 2, 4, 8], [1, 3, 2, 8]);
    for (attention, reason) in [
        (new(q, [2, 3, 2, 8]), "are [1, 2, 4, 8] and the keys [2, 3, 2, 8]: they need the same number of sequences"),
        (new(q, [1, 3, 2, 4]), "their heads need the same size"),
        (new(q, [1, 3, 3, 8]), "must divide the queries' into groups"),
        (new(q, [1, 3, 0, 8]), "must divide the queries' into groups"),
        (new(q, [1, 0, 2, 8]), "the first query would see no key"),
        (new(q, [1, 1, 2, 8]).causal(true), "the first query would see no key"),
        (new(q, cache).lengths(&two), "there are 2 lengths for 1 sequences"),
        (new(q, cache).window(0), "the window is 0"),
        (new(q, cache).scale(f32::NAN), "the scale is NaN"),
        (new(cache, cache), "the queries are [1, 3, 2, 8], but the output is [1, 2, 4, 8]"),
        (CachedAttention::new(array(q), array(cache), array(q)), "but the values are [1, 2, 4, 8]"),
        (CachedAttention::new(input.strided(q, [0, 1, 2, 8]).unwrap(), array(q), array(q)), "must be adjacent"),
    ] {
        refuse(attention, &mut output, q, reason);
    }
    let long = [1, 1, 1, 257];
    refuse(new(long, long), &mut output, long, "the head size is 257, and must be from 1 to 256");
    let overlapping = new(q, cache).run(&dev, output.strided_mut(q, [0, 8, 8, 1]).unwrap());
    assert!(overlapping.unwrap_err().to_string().contains("overlap"));

    let mut add = |positions, new| append(&dev, positions, array(new), output.memref_mut([1, 75, 1, 8]).unwrap());
    assert_refused(add(&two, [1, 3, 1, 8]), "append: there are 2 positions for 3 tokens");
    let reason = "append: the new tokens are [1, 2, 4, 8] and the cache [1, 75, 1, 8]: only the second size may differ";
    assert_refused(add(&two, q), reason);
    let (table, heads) = (input.shaped(1, 600).unwrap(), output.memref_mut([2, 3, 100]).unwrap());
    let reason = "rope: the table has 600 columns, but the heads are [2, 3, 100]";
    assert_refused(rope_heads(&dev, Pairing::Halves, &two, table, heads), reason);
}
