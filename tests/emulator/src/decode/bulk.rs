//! `cp.async.bulk`: copies of a run of bytes or of a tile, by the tensor memory accelerator.

use super::Decoder;
use super::atomic::update;
use super::operands::Address;
use crate::failure::{Result, invalid, violation};
use crate::machine::neighbours::{RANK_SHIFT, offset};
use crate::machine::program::Reg;
use crate::machine::spaces::classify;
use crate::machine::stores::Reduction;
use crate::machine::{Spaces, Warp, each_lane, lanes};
use crate::ptx::{Operand, Space, Type};
use crate::tensor_map::{PIECE, Piece, SIZE, TensorMap};

/// The side of a copy that is not the target in shared memory, or not the source there.
enum FarSide {
    Run { start: Address, len: Reg },
    Tile { map: Address, corner: Vec<Reg> },
}

/// The pieces of a copy.
struct Plan {
    pieces: Vec<Piece>,
    /// What a load gives outside the array.
    filler: [u8; PIECE],
    /// That of a tensor map.
    element: Option<Type>,
}

fn read_map(spaces: &mut Spaces, address: u64) -> Result<TensorMap> {
    if !matches!(classify(address).0, Space::Global | Space::Param) {
        return Err(violation!(
            INVALID_ADDRESS_SPACE,
            "a tensor map must be a parameter, a constant or in global memory"
        ));
    }
    if !address.is_multiple_of(64) {
        return Err(violation!(MISALIGNED_ADDRESS, "misaligned: a tensor map at {address:#x}"));
    }
    let mut bytes = [0; SIZE];
    for (half, address) in bytes.chunks_mut(64).zip([address, address + 64]) {
        half.copy_from_slice(spaces.access(&mut [], Space::Generic, address, 64, false)?);
    }
    TensorMap::decode(&bytes)
}

impl FarSide {
    /// `shared` is the start of the near side, within its block.
    fn plan(&self, warp: &Warp, spaces: &mut Spaces, lane: usize, shared: u64, stores: bool) -> Result<Plan> {
        match self {
            Self::Run { start, len } => {
                let (start, len) = (start.of(&warp.registers, lane), Type::B32.extend(warp.registers[*len][lane]));
                if !(start | shared | len).is_multiple_of(PIECE as u64) {
                    return Err(violation!(
                        MISALIGNED_ADDRESS,
                        "misaligned: {len} bytes at {start:#x} and {shared:#x}"
                    ));
                }
                if len >> RANK_SHIFT != 0 {
                    return Err(violation!(ILLEGAL_ADDRESS, "out of bounds: {len} bytes of shared memory"));
                }
                let piece = |at| Piece { shared: shared + at, global: start.wrapping_add(at), len: PIECE };
                Ok(Plan { pieces: (0..len).step_by(PIECE).map(piece).collect(), filler: [0; PIECE], element: None })
            }
            Self::Tile { map, corner } => {
                let map = read_map(spaces, map.of(&warp.registers, lane))?;
                let corner: Vec<i32> = corner.iter().map(|&register| warp.registers[register][lane] as i32).collect();
                if stores && corner.iter().any(|&coordinate| coordinate < 0) {
                    return Err(violation!(ILLEGAL_INSTRUCTION, "a store at the negative coordinates {corner:?}"));
                }
                Ok(Plan { pieces: map.pieces(&corner, shared)?, filler: map.filler(), element: Some(map.element()) })
            }
        }
    }
}

impl Plan {
    /// Adds the addresses in global memory to those of the warp's request. CUTLASS has all lanes start the same copy.
    fn add_to(&self, request: &mut Vec<u64>) {
        request.extend(self.pieces.iter().filter(|piece| piece.len > 0).map(|piece| piece.global));
    }

    fn read_global(&self, spaces: &mut Spaces) -> Result<Vec<(u64, [u8; PIECE])>> {
        let fetch = |piece: &Piece| {
            let mut data = self.filler;
            if piece.len > 0 {
                data[..piece.len].copy_from_slice(spaces.global.bytes(piece.global, piece.len, false)?);
            }
            Ok((piece.shared, data))
        };
        self.pieces.iter().map(fetch).collect()
    }

    /// The far side is this block's shared memory. It is not held, since this block cannot wait for the copy.
    fn read_shared(&self, spaces: &mut Spaces) -> Result<Vec<(u64, [u8; PIECE])>> {
        let fetch = |piece: &Piece| {
            let (block, address) = spaces.neighbours.find(piece.global, false)?;
            let data = block.memory.start_reading(address, spaces.warp)?;
            block.memory.finish_reading(&[address]);
            Ok((piece.shared, data))
        };
        self.pieces.iter().map(fetch).collect()
    }
}

impl Decoder<'_, '_> {
    pub(super) fn bulk_copy(&mut self) -> Result {
        self.needs_target(90)?;
        self.linker.program.is_asynchronous = true;
        if let Some(form) = self.choice(&["commit_group", "wait_group"]) {
            return self.bulk_group(form == "wait_group");
        }
        let rank = if self.flag("tensor") {
            self.flag("tile");
            self.required(&["1d", "2d", "3d", "4d", "5d"])?[..1].parse().ok()
        } else {
            None
        };
        let has_policy = self.cache_hints();
        if self.flag("prefetch") {
            return self.required(&["L2"]).and_then(|_| self.required(&["global"])).map(drop);
        }
        // A run's length is an operand of its own.
        let rest = 2 + usize::from(rank.is_none());
        match (self.space(), self.space()) {
            (Space::Global, Space::Shared) => {
                self.required(&["bulk_group"])?;
                self.arity(rest + usize::from(has_policy))?;
                let (to, from) = (self.far_side(0, rank, Space::Global)?, self.address(1, Space::Shared)?);
                self.bulk_store(to, from)
            }
            (to @ (Space::Cluster | Space::Shared), from @ Space::Global)
            | (to @ Space::Cluster, from @ Space::Shared) => {
                self.required(&["mbarrier::complete_tx::bytes"])?;
                let is_multicast = to == Space::Cluster && from == Space::Global && self.flag("multicast::cluster");
                self.arity(rest + 1 + usize::from(is_multicast) + usize::from(has_policy))?;
                let load = Load {
                    to: self.address(0, to)?,
                    from: self.far_side(1, rank, from)?,
                    barrier: self.address(rest, to)?,
                    ranks: is_multicast.then(|| self.source(rest + 1, Type::bits(16))).transpose()?,
                    may_be_remote: to == Space::Cluster,
                    is_from_shared: from == Space::Shared,
                };
                self.each_copy(move |warp, spaces, lane, request| load.start(warp, spaces, lane, request));
                Ok(())
            }
            _ => Err(invalid!("the emulator does not know a bulk copy between these spaces")),
        }
    }

    fn far_side(&mut self, index: usize, rank: Option<usize>, space: Space) -> Result<FarSide> {
        match (rank, self.operand(index)?) {
            (None, _) => Ok(FarSide::Run { start: self.address(index, space)?, len: self.source(2, Type::B32)? }),
            (Some(rank), Operand::Tile(map, corner)) if corner.len() == rank && space == Space::Global => {
                let corner =
                    corner.iter().map(|coordinate| self.value(coordinate, Type::B32)).collect::<Result<_>>()?;
                Ok(FarSide::Tile { map: self.address_in(map, Space::Generic)?, corner })
            }
            (Some(rank), _) => Err(invalid!("expected a tensor map and {rank} coordinates")),
        }
    }

    /// `start` gets a lane, and the addresses in global memory that the warp has asked for so far.
    fn each_copy(
        &mut self,
        start: impl Fn(&mut Warp, &mut Spaces, usize, &mut Vec<u64>) -> Result + Send + Sync + 'static,
    ) {
        self.effect(move |warp, spaces, mask| {
            let mut request = Vec::new();
            each_lane(mask, |lane| start(warp, spaces, lane, &mut request))?;
            if spaces.counts_addresses {
                spaces.counts.global(request.into_iter());
            }
            Ok(())
        });
    }

    fn bulk_store(&mut self, to: FarSide, from: Address) -> Result {
        let operations = ["add", "min", "max", "inc", "dec", "and", "or", "xor"];
        let operation = self.flag("reduce").then(|| self.required(&operations)).transpose()?;
        let is_typed = operation.is_some() && matches!(to, FarSide::Run { .. });
        let own_type = is_typed.then(|| self.ty()).transpose()?;
        if is_typed {
            self.flag("noftz");
        }
        self.each_copy(move |warp, spaces, lane, request| {
            let (_, from) = spaces.neighbours.find(from.of(&warp.registers, lane), false)?;
            let plan = to.plan(warp, spaces, lane, from, true)?;
            plan.add_to(request);
            let reduction = operation.zip(own_type.or(plan.element)).map(|(operation, ty)| Reduction {
                size: ty.size(),
                combine: Box::new(move |old, new| update(operation, ty, Space::Global, [old, new, 0])),
            });
            warp.threads[lane].stores.start(spaces, plan.pieces, reduction)
        });
        Ok(())
    }

    fn bulk_group(&mut self, waits: bool) -> Result {
        self.arity(waits.into())?;
        if waits {
            let (only_for_reads, left_pending) = (self.flag("read"), self.immediate(0)?);
            self.effect(move |warp, spaces, mask| {
                each_lane(mask, |lane| warp.threads[lane].stores.wait(spaces, left_pending, only_for_reads))
            });
        } else {
            self.effect(|warp, _, mask| {
                lanes(mask).for_each(|lane| warp.threads[lane].stores.commit());
                Ok(())
            });
        }
        Ok(())
    }
}

/// A copy into shared memory.
struct Load {
    to: Address,
    from: FarSide,
    barrier: Address,
    /// For a multicast, a bit for each block that gets the data and the signal, at the same places.
    ranks: Option<Reg>,
    may_be_remote: bool,
    is_from_shared: bool,
}

impl Load {
    fn start(&self, warp: &Warp, spaces: &mut Spaces, lane: usize, request: &mut Vec<u64>) -> Result {
        let (to, barrier) = (self.to.of(&warp.registers, lane), self.barrier.of(&warp.registers, lane));
        spaces.neighbours.find(to, self.may_be_remote)?;
        if to >> RANK_SHIFT != barrier >> RANK_SHIFT {
            return Err(violation!(ILLEGAL_ADDRESS, "the copy's target and its mbarrier are in different blocks"));
        }
        let plan = self.from.plan(warp, spaces, lane, offset(to), false)?;
        let data = if self.is_from_shared {
            plan.read_shared(spaces)?
        } else {
            plan.add_to(request);
            plan.read_global(spaces)?
        };
        let ranks = self.ranks.map_or(1 << (to >> RANK_SHIFT), |ranks| warp.registers[ranks][lane] as u16);
        lanes(ranks.into())
            .try_for_each(|rank| spaces.neighbours.block(rank)?.expect_copy(offset(barrier), data.clone()))
    }
}
