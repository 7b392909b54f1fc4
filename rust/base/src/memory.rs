//! Checks an allocation against the available memory before it is made. A failed allocation aborts
//! a Rust process, and exceeding a cgroup's limit kills it.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// Without an address-space limit, smaller requests are not checked: the query takes about 0.3 ms.
const MIN_CHECKED_BYTES: f64 = 2.5e8;
/// Under an address-space limit, a request is multiplied by this factor. The limit also counts
/// unused vector capacity and scratch buffers, which callers leave out of their estimates.
const ADDRESS_SPACE_FACTOR: f64 = 2.0;
/// Under an address-space limit, this much must remain for the allocations that are not checked.
const ADDRESS_SPACE_RESERVE: f64 = 4.8e7;

/// Returns the soft `RLIMIT_AS` in bytes, if one is set. Only Linux enforces it.
fn get_address_space_limit() -> Option<u64> {
    cfg_select! {
        target_os = "linux" => rustix::process::getrlimit(rustix::process::Resource::As).current,
        _ => None,
    }
}

/// Returns the largest request that fits in physical memory, in the process's cgroup and in
/// `address_space_limit`, or `None` where the platform does not report its memory.
fn get_available_bytes(address_space_limit: Option<u64>) -> Option<f64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
    let process = system.process(pid)?;
    let in_cgroup =
        process.cgroup_limits().map(|cgroup| cgroup.total_memory.saturating_sub(cgroup.rss) as f64);
    let in_address_space = address_space_limit.map(|limit| {
        let unmapped = limit.saturating_sub(process.virtual_memory()) as f64;
        (unmapped - ADDRESS_SPACE_RESERVE).max(0.0) / ADDRESS_SPACE_FACTOR
    });
    [Some(system.available_memory() as f64), in_cgroup, in_address_space]
        .into_iter()
        .flatten()
        .reduce(f64::min)
}

/// Returns [`Error::TooLarge`], naming `purpose`, unless `bytes` more can be allocated.
pub fn ensure_memory(bytes: f64, purpose: &str) -> Result<()> {
    if bytes < ADDRESS_SPACE_RESERVE / 48.0 {
        return Ok(());
    }
    let address_space_limit = get_address_space_limit();
    if address_space_limit.is_none() && bytes < MIN_CHECKED_BYTES {
        return Ok(());
    }
    match get_available_bytes(address_space_limit) {
        Some(available) if bytes > available => Err(Error::TooLarge(format!(
            "{purpose} would take {:.3} GB of memory, but {:.3} GB is available",
            bytes / 1e9,
            available / 1e9
        ))),
        _ => Ok(()),
    }
}
