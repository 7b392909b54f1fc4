//! `mpesr._core`: converts arrays, runs kernels and wraps their results.

// pyo3 passes arguments by value.
#![allow(clippy::needless_pass_by_value)]

mod arrays;
mod bins;
mod ensemble;
mod errors;
mod frontier;
mod gauss;
mod info;
mod jobs;
mod scoring;
mod threshold;
mod tree;
mod wavelet;

use pyo3::prelude::*;

// The thread pools rely on the GIL across a fork.
#[pymodule(gil_used = true)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::{check_finite, hash_rows};
    #[pymodule_export]
    use crate::errors::ensure_memory;
    #[pymodule_export]
    use crate::frontier::{Envelope, compute_envelope};
    #[pymodule_export]
    use crate::scoring::compute_row_losses;
    #[pymodule_export]
    use crate::threshold::choose_thresholds;
    #[pymodule_export]
    use crate::{
        bins::bins_module, ensemble::ensemble_module, gauss::gauss_module, info::info_module,
        tree::tree_module, wavelet::wavelet_module,
    };

    #[pymodule_export]
    const DEBUG_BUILD: bool = cfg!(debug_assertions);

    /// Registers the submodules in `sys.modules`, so that `import` and pickle find them.
    #[pymodule_init]
    fn register_submodules(core: &Bound<PyModule>) -> PyResult<()> {
        let modules = core.py().import("sys")?.getattr("modules")?;
        for name in ["bins", "ensemble", "gauss", "info", "tree", "wavelet"] {
            modules.set_item(format!("mpesr._core.{name}"), core.getattr(name)?)?;
        }
        Ok(())
    }
}
