//! The kernels as candle's operations. They read a tensor's storage with its strides, and write the result's vector.

use crate::{RANK, snake, snake_slope};
use candle_core::{CpuStorage, CustomOp1, Error, Layout, Result, Shape, Tensor, bail};
use choir_rt::{Device, MemRef, MemRefMut, include_kernel};

#[derive(Clone)]
pub struct Snake {
    pub dev: Device,
    pub alpha: f32,
}

/// The derivative of a [`Snake`].
struct Slope(Snake);

impl CustomOp1 for Snake {
    fn name(&self) -> &'static str {
        "snake"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        map(&self.dev, storage, layout, |x, y| include_kernel!(snake).launch(&self.dev, self.alpha, x, y))
    }

    fn bwd(&self, x: &Tensor, _y: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        x.apply_op1(Slope(self.clone()))?.mul(gradient).map(Some)
    }
}

impl CustomOp1 for Slope {
    fn name(&self) -> &'static str {
        "snake-slope"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let Snake { dev, alpha } = &self.0;
        map(dev, storage, layout, |x, y| include_kernel!(snake_slope).launch(dev, *alpha, x, y))
    }
}

/// A new tensor of the same shape, which `launch` writes. Nothing is copied.
fn map(
    dev: &Device,
    storage: &CpuStorage,
    layout: &Layout,
    launch: impl FnOnce(MemRef<f32, RANK>, MemRefMut<f32, RANK>) -> choir_rt::Result<()>,
) -> Result<(CpuStorage, Shape)> {
    let Some(added) = RANK.checked_sub(layout.dims().len()) else {
        bail!("snake takes at most {RANK} axes, and not {:?}", layout.shape());
    };
    let mut shape = [1; RANK];
    let mut strides = [0; RANK];
    shape[added..].copy_from_slice(layout.dims());
    strides[added..].copy_from_slice(layout.stride());

    // An empty tensor may start past its storage's end.
    let x = storage.as_slice::<f32>()?.get(layout.start_offset()..).unwrap_or_default();
    let mut y = vec![0.0; layout.shape().elem_count()];
    dev.scope(|host| launch(host.wrap(x)?.strided(shape, strides)?, host.wrap_mut(&mut y)?.memref_mut(shape)?))
        .map_err(Error::wrap)?;
    Ok((CpuStorage::F32(y), layout.shape().clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use candle_core::{DType, Var};

    const CPU: &candle_core::Device = &candle_core::Device::Cpu;

    fn ours(x: &Tensor) -> Result<Tensor> {
        x.apply_op1(Snake { dev: Device::open("cpu").map_err(Error::wrap)?, alpha: 2.0 })
    }

    fn candles(x: &Tensor) -> Result<Tensor> {
        x + (x * 2.0)?.sin()?.sqr()? / 2.0
    }

    fn distance(a: &Tensor, b: &Tensor) -> Result<f32> {
        (a - b)?.abs()?.max_all()?.to_scalar()
    }

    #[test]
    fn values_and_gradients_are_candles_own_in_every_layout() -> Result<()> {
        let x = Var::from_tensor(&(Tensor::arange(0f32, 105.0, CPU)? / 30.0)?.reshape((3, 5, 7))?)?;
        let repeated = x.get(1)?.broadcast_as((2, 3, 5, 7))?;
        for part in [x.as_tensor().clone(), x.t()?, x.narrow(2, 2, 3)?, repeated, x.get(2)?.get(4)?.get(6)?] {
            let (found, expected) = (ours(&part)?, candles(&part)?);
            assert!(distance(&found, &expected)? < 1e-5, "{part:?}");
            let [found, expected] = [found, expected].map(|y| y.sqr()?.sum_all()?.backward());
            assert!(distance(found?.get(&x).unwrap(), expected?.get(&x).unwrap())? < 1e-3, "{part:?}");
        }
        Ok(())
    }

    #[test]
    fn other_types_and_ranks_are_errors() -> Result<()> {
        assert!(ours(&Tensor::zeros(3, DType::F64, CPU)?).is_err());
        assert!(ours(&Tensor::zeros((1, 1, 1, 1, 1), DType::F32, CPU)?).is_err());
        assert_eq!(ours(&Tensor::zeros((0, 3), DType::F32, CPU)?)?.dims(), [0, 3]);
        Ok(())
    }
}
