//! The handle through which a kernel uses threads, reports progress and checks for cancellation.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::{Error, Result};

/// A parallel sum has this many chunks, so that its rounding does not depend on the thread count.
pub const REDUCTION_CHUNKS: usize = 4;

#[derive(Default)]
pub struct Job {
    cancelled: AtomicBool,
    completed_steps: AtomicU64,
    total_steps: AtomicU64,
}

impl Job {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Returns [`Error::Cancelled`] after [`Job::cancel`]. Loops call it every few milliseconds.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Adds `steps` to the total that [`Job::complete_steps`] counts towards.
    pub fn add_steps(&self, steps: usize) {
        self.total_steps.fetch_add(steps as u64, Relaxed);
    }

    pub fn complete_steps(&self, steps: usize) {
        self.completed_steps.fetch_add(steps as u64, Relaxed);
    }

    pub fn get_completed_fraction(&self) -> f64 {
        (self.completed_steps.load(Relaxed) as f64 / self.total_steps.load(Relaxed).max(1) as f64)
            .min(1.0)
    }

    /// Returns 1 outside a pool: rayon's global pool hangs in a forked child, so it is never used.
    pub fn thread_count(&self) -> usize {
        rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
    }

    /// Applies `task` to each item, on the current pool if there is one, keeping their order.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(items, || (), |(), item| task(item))
    }

    /// Like [`Job::map`], with scratch space created once per thread. Items start in input order.
    pub fn map_with<T: Send, S, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        create_scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_bounded(usize::MAX, items, create_scratch, task)
    }

    /// Like [`Job::map_with`], with at most `max_concurrency` items in progress.
    pub fn map_bounded<T: Send, S, R: Send>(
        &self,
        max_concurrency: usize,
        items: impl IntoIterator<Item = T>,
        create_scratch: impl Fn() -> S + Sync,
        task: impl Fn(&mut S, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items: Vec<T> = items.into_iter().collect();
        let worker_count = self.thread_count().min(items.len()).min(max_concurrency);
        let queue = std::sync::Mutex::new(items.into_iter().enumerate());
        let pop_item = || queue.lock().expect("taking an item cannot panic").next();
        let run_worker = |_| {
            let mut scratch = None;
            let mut results = Vec::new();
            while let Some((index, item)) = pop_item() {
                let scratch = scratch.get_or_insert_with(&create_scratch);
                let result = self.check_cancelled().and_then(|()| task(scratch, item));
                let failed = result.is_err();
                results.push((index, result));
                if failed {
                    break;
                }
            }
            results
        };
        let mut results: Vec<_> = if worker_count > 1 {
            (0..worker_count).into_par_iter().flat_map_iter(run_worker).collect()
        } else {
            run_worker(0)
        };
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
