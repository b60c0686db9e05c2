//! Runs a cluster's blocks in turn on one worker, each up to the cluster's next barrier.

use super::scratch::Scratch;
use choir_abi::{Cooperation, CpuDims, CpuTurn};

pub(super) struct Clusters {
    size: [u64; 3],
    dims: CpuDims,
    /// The bytes of scratch memory for each block.
    stride: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Unstarted,
    /// It can go on, if only with another round of a wait.
    Ready,
    AtBarrier,
    Finished,
}

/// How far each block of one cluster is, by rank.
#[derive(Clone, Copy, Default)]
pub(super) struct Members([Progress; Cooperation::MOST_IN_CLUSTER]);

impl Clusters {
    /// The grid is of whole clusters.
    pub fn new(size: [u32; 3], dims: CpuDims, block_bytes: usize) -> Self {
        Self { size: size.map(u64::from), dims, stride: block_bytes.next_multiple_of(Scratch::ALIGNMENT) }
    }

    pub fn blocks_in_each(&self) -> u64 {
        self.size.iter().product()
    }

    pub fn scratch_bytes(&self) -> usize {
        self.stride * self.blocks_in_each() as usize
    }

    /// A block's number in the grid. Blocks, clusters and ranks all count with x fastest.
    pub fn block(&self, mut cluster: u64, mut rank: u64) -> u64 {
        let (mut block, mut step) = (0, 1);
        for (blocks, size) in self.dims.grid.map(u64::from).into_iter().zip(self.size) {
            let clusters = blocks / size;
            block += step * (cluster % clusters * size + rank % size);
            (cluster, rank, step) = (cluster / clusters, rank / size, step * blocks);
        }
        block
    }

    /// Runs a cluster until it ends, or else gives one turn for all its blocks that wait in a loop. `call` runs a block,
    /// whose memory is at an offset in the cluster's.
    pub fn run(
        &self,
        cluster: u64,
        members: &mut Members,
        call: impl Fn(CpuTurn, u64, usize) -> CpuTurn,
    ) -> Option<CpuTurn> {
        let members = &mut members.0[..self.blocks_in_each() as usize];
        let mut has_worked = false;
        loop {
            let mut waiting: Option<CpuTurn> = None;
            for (rank, progress) in members.iter_mut().enumerate() {
                if matches!(progress, Progress::AtBarrier | Progress::Finished) {
                    continue;
                }
                let resumes = *progress == Progress::Ready;
                let turn = CpuTurn {
                    resumes,
                    rank: rank as u32,
                    cluster_stride: self.stride as u64,
                    ..CpuTurn::new(self.dims)
                };
                let turn = call(turn, self.block(cluster, rank as u64), rank * self.stride);
                *progress = match turn {
                    CpuTurn { is_at_meeting: true, .. } => Progress::AtBarrier,
                    CpuTurn { has_paused: true, .. } => Progress::Ready,
                    _ => Progress::Finished,
                };
                has_worked |= turn.has_worked || *progress != Progress::Ready;
                if *progress == Progress::Ready {
                    let all = waiting.get_or_insert(CpuTurn { digest: 0, ..turn });
                    all.digest = all.digest.rotate_left(17).wrapping_add(turn.digest);
                    all.looks_outside |= turn.looks_outside;
                }
            }
            if waiting.is_some() || members.iter().all(|&progress| progress == Progress::Finished) {
                return waiting.map(|turn| CpuTurn { block: cluster, has_worked, ..turn });
            }
            members.iter_mut().filter(|it| **it == Progress::AtBarrier).for_each(|it| *it = Progress::Ready);
        }
    }
}
