//! From sizes and strides in elements to a descriptor's wraps and steps in words.

use super::descriptor::{Descriptor, STEPS, WRAPS, ZEROS};

const MAX_ITERATIONS: i64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub size: i64,
    pub stride: i64,
}

/// The order in which a transfer visits the elements of a buffer.
pub struct Layout {
    /// Innermost first, as the hardware has them.
    pub dimensions: Vec<Dimension>,
    /// The zeros before and after each dimension, innermost first.
    pub padding: Vec<[i64; 2]>,
    pub element_bytes: i64,
}

const UNIT: Dimension = Dimension { size: 1, stride: 0 };

impl Layout {
    /// Takes both lists outermost first, as the IR has them.
    pub fn new(dimensions: &[[i64; 2]], padding: &[[i64; 2]], element_bytes: i64) -> Self {
        let dimensions = dimensions.iter().rev().map(|&[size, stride]| Dimension { size, stride }).collect();
        Self { dimensions, padding: padding.iter().rev().copied().collect(), element_bytes }
    }

    pub fn dimension(&self, index: usize) -> Dimension {
        self.dimensions.get(index).copied().unwrap_or(UNIT)
    }

    fn bytes(&self, elements: i64) -> i64 {
        elements.saturating_mul(self.element_bytes)
    }

    /// How many elements the first `count` dimensions send, padding included.
    pub fn elements(&self, count: usize) -> i64 {
        let padded = |index| {
            let zeros = self.padding.get(index).into_iter().flatten();
            zeros.fold(self.dimension(index).size, |size, zeros| size.saturating_add(*zeros))
        };
        (0..count).map(padded).fold(1, i64::saturating_mul)
    }

    /// The index of the farthest element that it visits.
    pub fn reach(&self) -> i64 {
        let spans = self.dimensions.iter().map(|Dimension { size, stride }| stride.saturating_mul(size - 1));
        spans.fold(0, i64::saturating_add)
    }

    /// Whether the three inner dimensions are one unbroken run.
    pub fn is_one_run(&self) -> bool {
        self.dimension(0).stride == 1 && self.dimension(1).size == 1 && self.dimension(2).size == 1
    }

    /// Whether it visits one element after another, so that its length alone describes it.
    fn has_no_gaps(&self) -> bool {
        let runs_on = |(index, it): (usize, &Dimension)| it.size == 1 || it.stride == self.elements(index);
        self.dimensions.iter().enumerate().all(runs_on)
    }

    /// Checks that every move is by whole words. With `repeats`, the fourth dimension may stand still.
    pub fn check_words(&self, repeats: bool) -> Result<(), String> {
        let (width, inner) = (self.element_bytes, self.dimension(0));
        if let Some(index) = self.dimensions.iter().position(|dimension| dimension.size < 1) {
            return Err(format!("Size {index} must be at least 1"));
        }
        if self.bytes(inner.size) % 4 != 0 {
            let (size, bytes) = (inner.size, self.bytes(inner.size));
            return Err(format!(
                "{size} elements at {width} bytes each equal {bytes} bytes, which is not divisible by 4"
            ));
        }
        for (index, &Dimension { size, stride }) in self.dimensions.iter().enumerate() {
            let (least, bytes) = (if repeats && index == 3 { 0 } else { 1 }, self.bytes(stride));
            if size > 1 && stride < least {
                return Err(format!("Stride {index} is {stride}, but the hardware moves on by at least {least}"));
            } else if bytes % 4 != 0 && (index, stride) != (0, 1) {
                let product = format!("{stride} elements * {width} bytes = {bytes} bytes");
                return Err(format!("Stride {index} is {product}, which is not divisible by 4"));
            }
        }
        if width != 4 && inner.size > 1 && inner.stride != 1 {
            let relation = if width < 4 { '<' } else { '>' };
            return Err(format!("For {relation}32b width datatypes, inner-most dim stride must be 1"));
        }
        for (side, zeros) in ["before", "after"].into_iter().zip(self.padding.first().into_iter().flatten()) {
            if self.bytes(*zeros) % 4 != 0 {
                return Err(format!("Inner-most padding-{side} count must result in padding in 32-bit words."));
            }
        }
        Ok(())
    }

    /// A dimension's size as the hardware counts it.
    pub fn wrap(&self, index: usize) -> i64 {
        if index == 0 { self.bytes(self.dimension(0).size) / 4 } else { self.dimension(index).size }
    }

    fn set_wrap(&self, descriptor: &mut Descriptor, index: usize) -> Result<(), String> {
        let (wrap, limit) = (self.wrap(index), descriptor.limit(WRAPS[index]));
        if wrap > limit {
            let unit = if index == 0 { " words" } else { "" };
            return Err(format!("Size {index} exceeds the [0:{limit}] range. It is {wrap}{unit}"));
        }
        descriptor.set(WRAPS[index], wrap);
        Ok(())
    }

    fn set_step(&self, descriptor: &mut Descriptor, index: usize, field: &str) -> Result<(), String> {
        let Dimension { size, stride } = self.dimension(index);
        let words = if index == 0 && self.element_bytes != 4 { 1 } else { self.bytes(stride) / 4 };
        let limit = descriptor.limit(field) + 1;
        if size > 1 && words > limit {
            return Err(format!("Stride {index} exceeds the [1:{limit}] range. It is {words} words"));
        }
        descriptor.set(field, if size > 1 { words - 1 } else { 0 });
        Ok(())
    }

    fn set_padding(&self, descriptor: &mut Descriptor) -> Result<(), String> {
        for (index, zeros) in self.padding.iter().enumerate().filter(|(_, zeros)| **zeros != [0, 0]) {
            let fields = ZEROS.get(index).ok_or("pads its fourth dimension, but only the inner three can be padded")?;
            for (field, zeros) in fields.iter().zip(*zeros) {
                descriptor.set(field, if index == 0 { self.bytes(zeros) / 4 } else { zeros });
            }
        }
        Ok(())
    }

    /// For a transfer that a runtime sequence sets up. Its fourth dimension moves on once each time the BD runs.
    /// Unless `wrapped`, it must be one run, and the descriptor's length alone describes it.
    pub fn fill_for_sequence(&self, descriptor: &mut Descriptor, wrapped: bool) -> Result<(), String> {
        self.check_words(true)?;
        if wrapped {
            // Without a wrap the third dimension takes what is left, but padding must know where it ends.
            let wraps = if self.padding.get(2).is_some_and(|zeros| *zeros != [0, 0]) { 3 } else { 2 };
            (0..wraps).try_for_each(|index| self.set_wrap(descriptor, index))?;
            (0..3).try_for_each(|index| self.set_step(descriptor, index, STEPS[index]))?;
        }
        let outer = self.dimension(3);
        if outer.size > MAX_ITERATIONS {
            return Err(format!("Size 3 exceeds the [1:{MAX_ITERATIONS}] range. It is {}", outer.size));
        } else if outer.stride > 0 {
            descriptor.set("iteration_size", outer.size - 1);
            self.set_step(descriptor, 3, "iteration_stride")?;
        }
        self.set_padding(descriptor)
    }

    /// For a BD of a device's own DMA program that starts `stride` elements further on each time that it runs.
    pub fn iterate(&self, descriptor: &mut Descriptor, [size, stride, current]: [i64; 3]) -> Result<(), String> {
        let bytes = self.bytes(stride);
        let limit = descriptor.limit("iteration_stride") + 1;
        if !(1..=MAX_ITERATIONS).contains(&size) {
            return Err(format!("BD iteration size must be in [1, {MAX_ITERATIONS}]. It is {size}"));
        } else if size > 1 && bytes % 4 != 0 {
            return Err(format!("BD iteration stride must be aligned to 32-bit words. It is {bytes} bytes"));
        } else if size > 1 && !(1..=limit).contains(&(bytes / 4)) {
            return Err(format!("BD iteration stride must be in [1, {limit}] 32-bit words. It is {}", bytes / 4));
        } else if !(0..size).contains(&current) {
            return Err(format!("BD iteration current must be in [0, size). It is {current} of {size}"));
        } else if size > 1 {
            descriptor.set("iteration_size", size - 1);
            descriptor.set("iteration_stride", bytes / 4 - 1);
            descriptor.set("iteration_current", current);
        }
        Ok(())
    }

    /// For a device's own DMA program, where all the dimensions describe one run of the BD.
    pub fn fill_for_program(&self, descriptor: &mut Descriptor) -> Result<(), String> {
        self.check_words(false)?;
        let inner = self.dimensions.len().saturating_sub(1).min(WRAPS.len());
        let is_too_large = (0..inner).any(|index| self.wrap(index) > descriptor.limit(WRAPS[index]));
        if is_too_large && self.padding.is_empty() && self.has_no_gaps() {
            return Ok(());
        }
        for (index, step) in STEPS.iter().enumerate().take(self.dimensions.len()) {
            let fits = WRAPS.get(index).is_some_and(|wrap| self.wrap(index) <= descriptor.limit(wrap));
            // The outermost dimension can do without a wrap.
            if fits || index + 1 < self.dimensions.len() || index < self.padding.len().min(WRAPS.len()) {
                self.set_wrap(descriptor, index)?;
            }
            self.set_step(descriptor, index, step)?;
        }
        self.set_padding(descriptor)
    }
}
