//! Runs kernels with the GIL released. A long kernel runs on a private thread pool, while the
//! calling thread polls for signals and reports progress.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mpesr_base::{Job, Result, ensure_memory};
use numpy::{Element, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arrays::OutputMatrix;
use crate::errors::to_python_error;

/// Shorter kernels run on the calling thread, since waking a pool costs more than it saves.
const MIN_PARALLEL_NANOSECONDS: f64 = 3e5;
/// The latency of Ctrl-C and of progress updates.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The default of Rust's standard library.
const THREAD_STACK_BYTES: f64 = (2 << 20) as f64;
/// Bounds the idle threads left by concurrent calls and by different values of `n_jobs`.
const MAX_CACHED_POOLS: usize = 4;

/// `n_jobs`, and a callable that receives the completed fraction.
#[derive(FromPyObject)]
pub struct ExecutionContext<'py>(isize, Option<Bound<'py, PyAny>>);

/// The owning process's ID and its pools. Locked only under the GIL,
/// so a forked child never inherits it locked.
static POOLS: Mutex<(u32, Vec<Arc<ThreadPool>>)> = Mutex::new((0, Vec::new()));

/// Returns an idle pool. A busy pool is never shared, so that no job waits for another.
fn acquire_pool(_gil: Python, thread_count: usize) -> PyResult<Arc<ThreadPool>> {
    // Checked for an existing pool too, since it also reserves space for small allocations.
    ensure_memory(THREAD_STACK_BYTES * thread_count as f64, "the threads' stacks")
        .map_err(to_python_error)?;
    let mut guard = POOLS.lock().expect("nothing panics under this lock");
    let (owner_pid, pools) = &mut *guard;
    if std::mem::replace(owner_pid, std::process::id()) != *owner_pid {
        // A forked child has none of these pools' threads, so it must not wait for them.
        std::mem::forget(std::mem::take(pools));
    }
    let is_reusable = |pool: &&Arc<ThreadPool>| {
        Arc::strong_count(pool) == 1 && pool.current_num_threads() == thread_count
    };
    if let Some(pool) = pools.iter().find(is_reusable) {
        return Ok(pool.clone());
    }
    let builder =
        ThreadPoolBuilder::new().num_threads(thread_count).thread_name(|i| format!("mpesr-{i}"));
    let pool = Arc::new(builder.build().map_err(|error| {
        to_python_error(mpesr_base::Error::TooLarge(format!(
            "cannot start {thread_count} threads: {error}"
        )))
    })?);
    pools.insert(0, pool.clone());
    pools.truncate(MAX_CACHED_POOLS);
    Ok(pool)
}

impl ExecutionContext<'_> {
    /// Runs a kernel that fills a matrix. NumPy allocates it, since it requests huge pages.
    pub fn fill_matrix<'py, T: Element + Send>(
        &self,
        py: Python<'py>,
        shape: [usize; 2],
        estimated_nanoseconds: f64,
        kernel: impl FnOnce(&Job, &mut [T]) -> Result<()> + Send,
    ) -> PyResult<OutputMatrix<'py, T>> {
        ensure_memory(size_of::<T>() as f64 * shape[0] as f64 * shape[1] as f64, "the result")
            .map_err(to_python_error)?;
        let out = PyArray2::zeros(py, shape, false);
        let mut values = out.readwrite();
        let values = values.as_slice_mut()?;
        self.run(py, estimated_nanoseconds, |job| kernel(job, values))?;
        Ok(out)
    }

    /// Runs `kernel`, on a pool if `estimated_nanoseconds` is large enough to benefit.
    pub fn run<R: Send>(
        &self,
        py: Python,
        estimated_nanoseconds: f64,
        kernel: impl FnOnce(&Job) -> Result<R> + Send,
    ) -> PyResult<R> {
        let job = &Job::default();
        if estimated_nanoseconds < MIN_PARALLEL_NANOSECONDS {
            return py.detach(|| kernel(job)).map_err(to_python_error);
        }
        let thread_count = py
            .import("mpesr._base.execution")?
            .call_method1("get_thread_count", (self.0,))?
            .extract()?;
        let pool = acquire_pool(py, thread_count)?;
        let progress_callback = self.1.clone().map(Bound::unbind);
        let poll = |py: Python| {
            py.check_signals()?;
            progress_callback
                .as_ref()
                .map(|callback| callback.call1(py, (job.get_completed_fraction(),)))
                .transpose()
                .map(drop)
        };
        py.detach(|| {
            let (sender, receiver) = channel();
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| drop(sender.send(kernel(job))));
                loop {
                    match receiver.recv_timeout(POLL_INTERVAL) {
                        Ok(result) => return result.map_err(to_python_error),
                        // The kernel panicked, and the scope will propagate the panic.
                        Err(RecvTimeoutError::Disconnected) => {
                            return Err(to_python_error(mpesr_base::Error::Cancelled));
                        }
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(poll).inspect_err(|_| job.cancel())?;
                        }
                    }
                }
            })
        })
    }
}
