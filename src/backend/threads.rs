//! Who works on which core.
//!
//! Networks train side by side, each on threads of its own, so that no core waits for another within
//! a step. Kernels share out their work through rayon, whose threads sleep when idle and whose caller
//! does the work itself if no one else comes. libtorch's own threads do neither, so it gets one.

use std::{
    panic::resume_unwind,
    sync::{Condvar, Mutex, Once, PoisonError},
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use rayon::{ThreadPoolBuilder, prelude::*};

use super::shim;

/// Beyond this, networks of this size spend more on waking threads than they gain.
const MAX_THREADS_BY_DEFAULT: usize = 8;
/// Long enough that refilling a core's cache costs next to nothing.
const TURN: Duration = Duration::from_millis(200);

/// Sets how many threads work, and returns that. The default is the cores that the process may use,
/// within a container's or a Slurm job's limits.
pub fn use_threads(threads: Option<usize>) -> usize {
    let threads = threads.unwrap_or(cores().min(MAX_THREADS_BY_DEFAULT));
    give_libtorch(1);
    // This fails only if the pool is already running, which is harmless.
    _ = pool_of(threads).build_global();
    threads
}

/// The standard library heeds affinity and cgroup quotas, but not every cluster sets either.
pub fn cores() -> usize {
    let available = thread::available_parallelism().map_or(1, usize::from);
    let granted = ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    granted.map_or(available, |granted| granted.clamp(1, available))
}

/// Runs `work` on `threads` threads that do nothing else. They are libtorch's if `for_libtorch`, as
/// suits convolutions and other large operations that have no kernel.
pub fn on_own_threads<T: Send>(
    threads: usize,
    for_libtorch: bool,
    work: impl FnOnce() -> T + Send,
) -> Result<T> {
    if !for_libtorch || threads == 1 {
        return Ok(pool_of(threads).build()?.install(work));
    }
    static NO_SPINNING: Once = Once::new();
    NO_SPINNING.call_once(|| shim::latentloc_stop_openmp_spinning());
    Ok(pool_of(1).build()?.install(|| {
        give_libtorch(threads);
        work()
    }))
}

fn pool_of(threads: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(threads).start_handler(|_| give_libtorch(1))
}

/// Sets how many threads libtorch uses for the operations of this one.
fn give_libtorch(threads: usize) {
    // Asking makes it set this thread up now, which would otherwise undo the setting later.
    tch::get_num_threads();
    tch::set_num_threads(threads as i32);
}

/// Runs `other` on a new thread while this one runs `own`.
pub fn join<A: Send, B>(other: impl FnOnce() -> A + Send, own: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let other = start(scope, other);
        let own = own();
        (finish(other), own)
    })
}

/// Runs each job on a thread of its own, and gives their results in order.
pub fn side_by_side<T: Send>(jobs: impl IntoIterator<Item = impl FnOnce() -> T + Send>) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = jobs.into_iter().map(|job| start(scope, job)).collect();
        threads.into_iter().map(finish).collect()
    })
}

fn start<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    job: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    scope.spawn(|| {
        give_libtorch(1);
        job()
    })
}

fn finish<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// Works on each part, on this thread's pool.
pub(super) fn in_parallel<T: Send>(parts: impl Iterator<Item = T>, work: impl Fn(T) + Sync + Send) {
    let parts: Vec<T> = parts.collect();
    if parts.len() > 1 {
        parts.into_par_iter().for_each(work)
    } else {
        parts.into_iter().for_each(work)
    }
}

/// Lets some jobs work at a time, in turns, so that five on two cores all end together and neither
/// core is idle for the last one.
pub struct Turns {
    at_once: usize,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// As at a counter: tickets below `admitted` have been served or are being served.
struct Queue {
    next_ticket: usize,
    admitted: usize,
}

pub struct Turn<'a> {
    turns: &'a Turns,
    since: Instant,
}

impl Turns {
    pub fn new(at_once: usize) -> Self {
        Self {
            at_once,
            queue: Mutex::new(Queue { next_ticket: 0, admitted: at_once }),
            changed: Condvar::new(),
        }
    }

    pub fn wait(&self) -> Turn<'_> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        drop(self.changed.wait_while(queue, |queue| ticket >= queue.admitted));
        Turn { turns: self, since: Instant::now() }
    }

    fn waiting(&self) -> usize {
        let queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.next_ticket.saturating_sub(queue.admitted)
    }
}

impl Turn<'_> {
    /// Goes to the back of the queue if the turn is up. While the queue is long it does not, since
    /// every job that has begun holds its memory.
    pub fn renewed(self) -> Self {
        let turns = self.turns;
        let is_due = turns.at_once > 1 && self.since.elapsed() >= TURN;
        if !is_due || !(1..2 * turns.at_once).contains(&turns.waiting()) {
            return self;
        }
        drop(self);
        turns.wait()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.queue.lock().unwrap_or_else(PoisonError::into_inner).admitted += 1;
        self.turns.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use tch::{Tensor, kind::FLOAT_CPU};

    use super::*;
    use crate::backend::{seed_torch, to_vec};

    #[test]
    fn no_more_jobs_work_at_once_than_there_are_turns() {
        let turns = Turns::new(2);
        let working = AtomicUsize::new(0);
        let job = || {
            let _turn = turns.wait();
            let with_us = working.fetch_add(1, SeqCst) + 1;
            thread::sleep(Duration::from_millis(5));
            working.fetch_sub(1, SeqCst);
            with_us
        };
        assert!(side_by_side([job; 9]).into_iter().all(|with_us| with_us <= 2));
    }

    #[test]
    fn each_thread_draws_its_own_random_numbers() {
        let draw = || {
            seed_torch(7);
            let round = |_| {
                let noise = Tensor::rand([50], FLOAT_CPU) + Tensor::randn([50], FLOAT_CPU);
                thread::yield_now();
                to_vec(&(noise.dropout(0.5, true) + Tensor::randint(9, [50], FLOAT_CPU)))
            };
            Vec::from_iter((0..200).map(round))
        };
        let alone = draw();
        assert!(
            alone[0] != alone[1] && side_by_side([draw; 4]).iter().all(|drawn| *drawn == alone)
        );
    }
}
