//! Brings tensors from safetensors files to a device.
//!
//! The files are read a piece at a time and not mapped, since mapped pages would count as a second copy in memory.

use crate::files::Files;
use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use choir_rt::{Buffer, Device, DeviceCopy, View};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// The elements that are read at a time.
const PIECE: usize = 1 << 17;
/// The format's limit.
const LONGEST_HEADER: u64 = 100_000_000;

/// Elements in the type that the file has.
pub enum Weights {
    F32(Buffer<f32>),
    F16(Buffer<f16>),
    Bf16(Buffer<bf16>),
}

/// Evaluates `$body` with `$buffer` as the buffer in some [`Weights`].
macro_rules! with_buffer {
    ($weights:expr, $buffer:ident => $body:expr) => {
        match $weights {
            $crate::checkpoint::Weights::F32($buffer) => $body,
            $crate::checkpoint::Weights::F16($buffer) => $body,
            $crate::checkpoint::Weights::Bf16($buffer) => $body,
        }
    };
}
pub(crate) use with_buffer;

/// A tensor's name, and the shape that it must have.
pub type Wanted = (String, Vec<usize>);

pub struct Checkpoint {
    shards: Vec<Shard>,
}

struct Shard {
    file: File,
    header: Metadata,
    data_start: u64,
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    pub fn open(files: &Files) -> Result<Self> {
        let paths = if let Some(path) = files.find("model.safetensors")? {
            vec![path]
        } else {
            let index = files.json::<Index>("model.safetensors.index.json")?;
            let index = index.with_context(|| files.lacks("model.safetensors"))?;
            let names: BTreeSet<String> = index.weight_map.into_values().collect();
            if let Some(name) = names.iter().find(|&name| Path::new(name).file_name() != Some(name.as_ref())) {
                bail!("the index of the weights names `{name}`, which is not a file beside it");
            }
            names.iter().map(|name| files.require(name)).collect::<Result<_>>()?
        };
        let open = |path: &Path| Shard::open(path).with_context(|| format!("cannot read {}", path.display()));
        Ok(Self { shards: paths.iter().map(|path| open(path)).collect::<Result<_>>()? })
    }

    pub fn has(&self, name: &str) -> bool {
        self.shards.iter().any(|shard| shard.header.info(name).is_some())
    }

    /// Some tensors of one type, one after another.
    pub fn load(&self, dev: &Device, wanted: &[Wanted]) -> Result<Weights> {
        let parts = wanted.iter().map(|wanted| self.find(wanted)).collect::<Result<Vec<_>>>()?;
        let (name, dtype) = (&wanted[0].0, parts[0].1.dtype);
        ensure!(parts.iter().all(|(_, info)| info.dtype == dtype), "`{name}` and its neighbours differ in type");
        Ok(match dtype {
            Dtype::F32 => Weights::F32(join(dev, &parts)?),
            Dtype::F16 => Weights::F16(join(dev, &parts)?),
            Dtype::BF16 => Weights::Bf16(join(dev, &parts)?),
            _ => bail!("`{name}` is {dtype}, but the weights must be F32, F16 or BF16"),
        })
    }

    /// As [`Self::load`], in `f32`.
    pub fn load_wide(&self, dev: &Device, wanted: &[Wanted]) -> Result<Buffer<f32>> {
        with_buffer!(self.load(dev, wanted)?, stored => {
            let mut wide = dev.zeros(stored.len())?;
            choir_kernels::cast(dev, &stored, &mut wide)?;
            Ok(wide)
        })
    }

    fn find(&self, (name, shape): &Wanted) -> Result<(&Shard, &TensorInfo)> {
        let found = self.shards.iter().find_map(|shard| Some((shard, shard.header.info(name)?)));
        let (shard, info) = found.with_context(|| format!("the weights have no `{name}`"))?;
        ensure!(info.shape == *shape, "`{name}` is {:?}, but config.json makes it {shape:?}", info.shape);
        Ok((shard, info))
    }
}

fn join<T: Pod + DeviceCopy>(dev: &Device, parts: &[(&Shard, &TensorInfo)]) -> Result<Buffer<T>> {
    let len = |info: &TensorInfo| info.shape.iter().product::<usize>();
    let mut whole = dev.zeros(parts.iter().map(|(_, info)| len(info)).sum())?;
    let mut start = 0;
    for (shard, info) in parts {
        shard.read(info, whole.slice_mut(start..start + len(info))?)?;
        start += len(info);
    }
    Ok(whole)
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut header_len = [0; 8];
        file.read_exact(&mut header_len)?;
        let header_len = u64::from_le_bytes(header_len);
        ensure!(header_len <= LONGEST_HEADER, "it is no safetensors file");
        let mut header = Vec::new();
        (&file).take(header_len).read_to_end(&mut header)?;
        let header: Metadata = serde_json::from_slice(&header)?;
        let data_start = 8 + header_len;
        let (found, expected) = (file.metadata()?.len(), data_start.saturating_add(header.data_len() as u64));
        ensure!(found == expected, "it has {found} bytes, but its header describes {expected}");
        Ok(Self { file, header, data_start })
    }

    fn read<T: Pod + DeviceCopy>(&self, info: &TensorInfo, to: &mut View<T>) -> Result<()> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        let mut piece = vec![T::zeroed(); PIECE.min(to.len())];
        for start in (0..to.len()).step_by(PIECE) {
            piece.truncate(to.len() - start);
            file.read_exact(bytemuck::cast_slice_mut(&mut piece))?;
            to.slice_mut(start..start + piece.len())?.copy_from(&piece)?;
        }
        Ok(())
    }
}
