//! Threads for work that must not hold up its caller. They are kept for a while, asleep, for the next task.
//!
//! A task may block on any other, so each gets a thread at once. That rules out rayon's pool.

use super::lock;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

const KEPT_FOR: Duration = Duration::from_secs(10);
/// As a main thread's, since a kernel's blocks run here.
const STACK_BYTES: usize = 8 << 20;

pub(super) type Task = Box<dyn FnOnce() + Send>;

struct Threads {
    tasks: VecDeque<Task>,
    /// Threads that have no task, be they asleep or still starting.
    idle: usize,
}

static THREADS: Mutex<Threads> = Mutex::new(Threads { tasks: VecDeque::new(), idle: 0 });
static HAS_TASK: Condvar = Condvar::new();

/// Starts the task on another thread. If the system has none to give, it runs on this one, so hold no lock.
pub(super) fn spawn(task: Task) {
    let mut threads = lock(&THREADS);
    if threads.idle > threads.tasks.len() {
        threads.tasks.push_back(task);
        drop(threads);
        return HAS_TASK.notify_one();
    }
    if std::thread::Builder::new().name("choir".into()).stack_size(STACK_BYTES).spawn(serve).is_ok() {
        threads.idle += 1;
        return threads.tasks.push_back(task);
    }
    drop(threads);
    task();
}

fn serve() {
    let mut threads = lock(&THREADS);
    loop {
        let woken = HAS_TASK.wait_timeout_while(threads, KEPT_FOR, |threads| threads.tasks.is_empty());
        threads = woken.unwrap_or_else(PoisonError::into_inner).0;
        threads.idle -= 1;
        let Some(task) = threads.tasks.pop_front() else { return };
        drop(threads);
        task();
        threads = lock(&THREADS);
        threads.idle += 1;
    }
}
