//! A general product of random matrices that lie among NaNs, and its value in `f64`.

use crate::random;
use choir_kernels::{Activation, Factor, Matmul, Target};
use choir_rt::{Buffer, Device};
use half::{bf16, f16};
use std::f64::consts::PI;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    F32,
    F16,
    Bf16,
}

macro_rules! with_type {
    ($value:expr, $name:ident => $body:expr) => {
        match $value {
            Type::F32 => with_type!(@ f32, $name, $body),
            Type::F16 => with_type!(@ f16, $name, $body),
            Type::Bf16 => with_type!(@ bf16, $name, $body),
        }
    };
    (@ $ty:ty, $name:ident, $body:expr) => {{
        type $name = $ty;
        $body
    }};
}

impl Type {
    fn encode(self, values: &[f32]) -> Vec<u16> {
        match self {
            Self::F32 => bytemuck::cast_slice(values).to_vec(),
            Self::F16 => values.iter().map(|&value| f16::from_f32(value).to_bits()).collect(),
            Self::Bf16 => values.iter().map(|&value| bf16::from_f32(value).to_bits()).collect(),
        }
    }

    fn decode(self, halfwords: &[u16]) -> Vec<f64> {
        with_type!(self, T => {
            let elements = bytemuck::cast_slice::<u16, u8>(halfwords).chunks(size_of::<T>());
            elements.map(|bytes| bytemuck::pod_read_unaligned::<T>(bytes).into()).collect()
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Rows,
    Columns,
    /// No two elements are neighbours.
    Scattered,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub batches: usize,
    /// m, n and k.
    pub sizes: [usize; 3],
    /// These three are for `a`, `b` and `c`.
    pub types: [Type; 3],
    pub orders: [Order; 3],
    pub is_shared: [bool; 3],
    /// The unused elements before a matrix, and after each of its rows or columns.
    pub gap: usize,
    pub alpha: f32,
    pub beta: f32,
    pub bias: Option<Type>,
    pub activation: Activation,
}

impl Case {
    pub fn plain(sizes: [usize; 3]) -> Self {
        Self {
            batches: 1,
            sizes,
            types: [Type::F32; 3],
            orders: [Order::Rows; 3],
            is_shared: [false; 3],
            gap: 0,
            alpha: 1.0,
            beta: 0.0,
            bias: None,
            activation: Activation::Identity,
        }
    }

    /// One of a cycle of things to do with the sums.
    pub fn ending(self, turn: usize) -> Self {
        let (alpha, beta, bias, activation) = match turn % 7 {
            0 | 4 => return self,
            1 => (1.0, 1.0, None, Activation::Identity),
            2 => (-0.5, 0.0, Some(Type::F32), Activation::Relu),
            3 => (0.25, -2.0, Some(Type::Bf16), Activation::Gelu),
            5 => (1.0, 0.0, Some(Type::F16), Activation::Silu),
            _ => (0.5, 0.5, None, Activation::GeluTanh),
        };
        Self { alpha, beta, bias, activation, ..self }
    }

    pub fn on(self, dev: &Device) -> Prepared {
        let [m, n, k] = self.sizes;
        let matrices = |which: usize, rows, columns, is_read| {
            let batches = if self.is_shared[which] { 1 } else { self.batches };
            let seed = Some(which as u64 + 1).filter(|_| is_read);
            Matrices::new(dev, self.types[which], [batches, rows, columns], self.orders[which], self.gap, seed)
        };
        let (a, b) = (matrices(0, m, k, self.alpha != 0.0), matrices(1, k, n, self.alpha != 0.0));
        let c = matrices(2, m, n, self.beta != 0.0);
        let bias = self.bias.map(|ty| Matrices::new(dev, ty, [1, 1, n], Order::Rows, self.gap, Some(9)));
        let mut expected = c.values.clone();
        for [batch, row, column] in c.places() {
            let (left, right) = (a.index([batch, row, 0]), b.index([batch, 0, column]));
            let steps = if self.alpha == 0.0 { 0 } else { k };
            let sum: f64 =
                (0..steps).map(|at| a.values[left + at * a.strides[2]] * b.values[right + at * b.strides[1]]).sum();
            let value = &mut expected[c.index([batch, row, column])];
            let old = if self.beta == 0.0 { 0.0 } else { f64::from(self.beta) * *value };
            let bias = bias.as_ref().map_or(0.0, |bias| bias.values[bias.index([0, 0, column])]);
            *value = activate(self.activation, f64::from(self.alpha) * sum + old + bias);
        }
        Prepared { case: self, a, b, c, bias, expected }
    }
}

fn activate(activation: Activation, x: f64) -> f64 {
    // The normal distribution's function, by a series in which nothing cancels.
    let normal = |x: f64| {
        let terms =
            (1..200).scan(x, |term, index| Some(std::mem::replace(term, *term * x * x / f64::from(2 * index + 1))));
        0.5 + terms.take_while(|term| term.abs() > 1e-12).sum::<f64>() * (-x * x / 2.0).exp() / (2.0 * PI).sqrt()
    };
    match activation {
        Activation::Identity => x,
        Activation::Relu => x.max(0.0),
        Activation::Gelu => x * normal(x.clamp(-8.0, 8.0)),
        Activation::GeluTanh => 0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
        Activation::Silu => x / (1.0 + (-x).exp()),
        other => panic!("{other:?} has no reference"),
    }
}

struct Matrices {
    ty: Type,
    sizes: [usize; 3],
    strides: [usize; 3],
    offset: usize,
    /// All that the buffer starts with.
    values: Vec<f64>,
    halfwords: Vec<u16>,
    buffer: Buffer<u16>,
}

impl Matrices {
    /// Without a seed, the elements are NaNs too.
    fn new(dev: &Device, ty: Type, sizes: [usize; 3], order: Order, gap: usize, seed: Option<u64>) -> Self {
        let [batches, rows, columns] = sizes;
        let (row, column, len) = match order {
            Order::Rows => (columns + gap, 1, rows * (columns + gap)),
            Order::Columns => (1, rows + gap, columns * (rows + gap)),
            Order::Scattered => (2 * columns + gap, 2, rows * (2 * columns + gap)),
        };
        let strides = [if batches > 1 { len + gap } else { 0 }, row, column];
        let mut values = vec![f32::NAN; gap + batches * (len + gap) + 64];
        let numbers = seed.map_or(Vec::new(), |seed| random(batches * rows * columns, seed));
        for ([at, y, x], number) in places(sizes).zip(numbers) {
            values[gap + at * strides[0] + y * row + x * column] = number;
        }
        let halfwords = ty.encode(&values);
        let buffer = dev.upload(&halfwords).unwrap();
        Self { ty, sizes, strides, offset: gap, values: ty.decode(&halfwords), halfwords, buffer }
    }

    fn places(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        places(self.sizes)
    }

    fn index(&self, [batch, row, column]: [usize; 3]) -> usize {
        self.offset + batch * self.strides[0] + row * self.strides[1] + column * self.strides[2]
    }

    fn factor(&self) -> Factor<'_> {
        with_type!(self.ty, T => {
            let view = self.buffer.cast::<T>().unwrap().slice(self.offset..).unwrap();
            view.strided(self.sizes, self.strides).unwrap().into()
        })
    }
}

fn places([batches, rows, columns]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..batches * rows * columns).map(move |at| [at / columns / rows, at / columns % rows, at % columns])
}

pub struct Prepared {
    case: Case,
    a: Matrices,
    b: Matrices,
    c: Matrices,
    bias: Option<Matrices>,
    expected: Vec<f64>,
}

impl Prepared {
    /// Gives `c` its first value again.
    pub fn reset(&mut self) {
        self.c.buffer.copy_from(&self.c.halfwords).unwrap();
    }

    pub fn arguments(&mut self) -> (Matmul<'_>, Target<'_>) {
        let Case { alpha, beta, activation, sizes: [_, n, _], .. } = self.case;
        let mut product = Matmul::new(self.a.factor(), self.b.factor()).alpha(alpha).beta(beta).activation(activation);
        if let Some(Matrices { ty, buffer, offset, .. }) = &self.bias {
            product =
                with_type!(ty, T => product.bias(buffer.cast::<T>().unwrap().slice(*offset..offset + n).unwrap()));
        }
        let Matrices { ty, buffer, offset, sizes, strides, .. } = &mut self.c;
        let target = with_type!(ty, T => {
            let view = buffer.cast_mut::<T>().unwrap().slice_mut(*offset..).unwrap();
            view.strided_mut(*sizes, *strides).unwrap().into()
        });
        (product, target)
    }

    /// Compares `c` and all that lies around it, and gives its bits.
    #[track_caller]
    pub fn check(&self, how: impl std::fmt::Debug) -> Vec<u16> {
        let bits = self.c.buffer.to_vec().unwrap();
        let rounding = with_type!(self.c.ty, T => 1.0 / f64::from(1 << T::MANTISSA_DIGITS)) + 4e-6;
        let floor = 1e-6 + 2e-7 * self.case.sizes[2] as f64;
        for (index, (found, &expected)) in self.c.ty.decode(&bits).into_iter().zip(&self.expected).enumerate() {
            let agrees = (found - expected).abs() <= rounding * expected.abs() + floor;
            let case = &self.case;
            assert!(
                agrees || found.is_nan() && expected.is_nan(),
                "{case:?} by {how:?}: {index} is {found}, not {expected}"
            );
        }
        bits
    }

    #[track_caller]
    pub fn run_and_check(&mut self, dev: &Device) -> Vec<u16> {
        self.reset();
        let (product, c) = self.arguments();
        product.run(dev, c).unwrap();
        self.check("default")
    }
}
