//! Barriers and warp operations, on the host.

// A few seeds may not use it all.
#![allow(dead_code)]

use crate::device::SLOTS;
use std::cell::{Cell, RefCell};
use std::task::Poll;

/// The payload of the unwinding that ends a launch which is too long.
pub struct OutOfRounds;

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Warp,
    Block,
}

#[derive(Clone, Copy)]
struct Call {
    reach: Reach,
    value: u32,
}

pub struct Block<'a> {
    warp_size: usize,
    rounds_left: &'a Cell<usize>,
    tile: RefCell<Vec<u32>>,
    slots: RefCell<Vec<[u32; SLOTS]>>,
    /// What each thread waits in. One that has ended waits in nothing.
    calls: RefCell<Vec<Option<Call>>>,
    /// For each thread that may go on, the threads that it met and their values.
    met: RefCell<Vec<Option<Offers>>>,
}

type Offers = Vec<(usize, u32)>;

impl<'a> Block<'a> {
    pub fn new(threads: usize, warp_size: usize, rounds_left: &'a Cell<usize>) -> Self {
        Self {
            warp_size,
            rounds_left,
            tile: vec![0; threads].into(),
            slots: vec![[0; SLOTS]; threads].into(),
            calls: vec![None; threads].into(),
            met: vec![None; threads].into(),
        }
    }

    pub fn member(&self, t: usize) -> Team<'_> {
        Team { block: self, t }
    }

    /// Lets the threads go on, once each has ended or is waiting. Those that wait have all made the same call.
    pub fn release(&self) {
        let mut calls = self.calls.borrow_mut();
        let Some(reach) = calls.iter().flatten().next().map(|call| call.reach) else { return };
        assert!(calls.iter().flatten().all(|call| call.reach == reach), "the generator let threads part");
        let group_size = if reach == Reach::Warp { self.warp_size } else { calls.len() };
        for (group, calls) in calls.chunks_mut(group_size).enumerate() {
            let threads = (group * group_size..).zip(calls);
            let offers: Offers = threads.filter_map(|(t, call)| Some((t, call.take()?.value))).collect();
            offers.iter().for_each(|&(t, _)| self.met.borrow_mut()[t] = Some(offers.clone()));
        }
    }
}

/// The twin of [`crate::device::Team`].
#[derive(Clone, Copy)]
pub struct Team<'a> {
    block: &'a Block<'a>,
    t: usize,
}

fn sum(offers: impl IntoIterator<Item = (usize, u32)>) -> u32 {
    offers.into_iter().fold(0, |total, (_, value)| total.wrapping_add(value))
}

impl Team<'_> {
    pub fn tick(self) {
        match self.block.rounds_left.get().checked_sub(1) {
            Some(left) => self.block.rounds_left.set(left),
            None => std::panic::resume_unwind(Box::new(OutOfRounds)),
        }
    }

    pub fn keep(self, slot: usize, value: u32) {
        self.block.slots.borrow_mut()[self.t][slot % SLOTS] = value;
    }

    pub fn kept(self, slot: usize) -> u32 {
        self.block.slots.borrow()[self.t][slot % SLOTS]
    }

    pub fn kept_by_call(self, slot: usize) -> u32 {
        self.kept(slot)
    }

    async fn meet(self, reach: Reach, value: u32) -> Offers {
        self.tick();
        self.block.calls.borrow_mut()[self.t] = Some(Call { reach, value });
        std::future::poll_fn(|_| self.block.met.borrow_mut()[self.t].take().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub async fn barrier(self) {
        self.meet(Reach::Block, 0).await;
    }

    pub async fn exchange(self, value: u32, from: usize) -> u32 {
        self.block.tile.borrow_mut()[self.t] = value;
        self.barrier().await;
        let taken = self.block.tile.borrow()[from];
        self.barrier().await;
        taken
    }

    pub async fn block_sum(self, value: u32) -> u32 {
        sum(self.meet(Reach::Block, value).await)
    }

    pub async fn warp_sum(self, value: u32) -> u32 {
        sum(self.meet(Reach::Warp, value).await)
    }

    pub async fn warp_scan(self, value: u32) -> u32 {
        sum(self.meet(Reach::Warp, value).await.into_iter().filter(|&(t, _)| t <= self.t))
    }

    pub async fn count_votes(self, vote: bool) -> u32 {
        self.warp_sum(vote.into()).await
    }

    pub async fn shuffle_up(self, value: u32, lanes: usize) -> u32 {
        let offers = self.meet(Reach::Warp, value).await;
        offers.into_iter().find(|&(t, _)| t + lanes == self.t).map_or(value, |(_, offer)| offer)
    }
}
