//! Runs tasks that sleep until a stream reaches a point, with one thread for all of a stream's.

use super::{Engine, Point};
use crate::host::lock;
use crate::host::threads::{self, Task};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub(super) struct Watchers {
    tasks: VecDeque<Task>,
    /// The number that the last task waits for. `None` if no thread serves them.
    last: Option<u64>,
}

impl Engine {
    /// Runs `task`, which starts by waiting for `point`, on another thread.
    pub fn watch(&self, point: Point, task: Task) {
        let shared = Arc::clone(&self.lock().streams[point.stream].watchers);
        let mut watchers = lock(&shared);
        if watchers.last.is_some_and(|last| point.number < last) {
            // In the queue it would wait for later work.
            drop(watchers);
            return threads::spawn(task);
        }
        watchers.tasks.push_back(task);
        if watchers.last.replace(point.number).is_none() {
            drop(watchers);
            threads::spawn(Box::new(move || std::iter::from_fn(|| next(&shared)).for_each(|task| task())));
        }
    }
}

fn next(watchers: &Mutex<Watchers>) -> Option<Task> {
    let mut watchers = lock(watchers);
    if watchers.tasks.is_empty() {
        watchers.last = None;
    }
    watchers.tasks.pop_front()
}
