//! Finds the projection of each size that maximizes the objective (eq. 19).
//!
//! The objectives depend only on a projection's row space, and the optimal spaces are not nested,
//! so each size is optimized separately. The search starts from the previous size's solution plus
//! one direction, and at small sizes also from LDA and from the leading eigenvectors of log Σ − Σ_y
//! p_y log Σ_y.

mod maximize;
mod ridge;
mod search;
mod space;
mod span;

use mpesr_base::{ClassificationDataset, Job, Result, ensure_memory};

use crate::settings::require_dataset;
use crate::{ReducedModel, SearchSettings, TrainingSet};
use search::ProjectionSearch;
use space::WhitenedSpace;

/// Returns the best projection of each size up to `settings.max_size` or the rank of the data.
pub fn search_projections(
    job: &Job,
    data: Option<ClassificationDataset>,
    training_set: &TrainingSet,
    settings: SearchSettings,
) -> Result<Vec<ReducedModel>> {
    let space = if let Some(moments) = training_set.merge_moments()? {
        WhitenedSpace::new(job, &moments, settings, None)?
    } else {
        let data = require_dataset(data)?;
        let (span, coordinates) = span::compute_row_span(job, data, training_set.rows)?;
        let moments = coordinates.compute_moments(job, settings.is_pooled())?;
        WhitenedSpace::new(job, &moments, settings, Some(span))?
    };
    if settings.full_rank {
        let identity = faer::Mat::identity(space.model.dim, space.model.dim);
        return Ok(vec![space.build_reduced_model(identity, |model| {
            settings.objective.evaluate_moments(model, None)
        })]);
    }
    let (max_size, matrix_count) =
        (settings.max_size.min(space.model.dim) as f64, space.model.matrix_count() as f64);
    let value_count =
        max_size * max_size * (space.center.len() as f64 / 2.0 + matrix_count * max_size / 3.0);
    ensure_memory(16.0 * value_count, &format!("the projections of every size up to {max_size}"))?;
    ProjectionSearch::new(job, &space, data.map(|data| (data, training_set)), settings)?
        .search_sizes(settings.max_size)
}
