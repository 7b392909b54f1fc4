//! Small trees of lower risk than any pruning of the greedy tree, for every size at once.
//!
//! A node gets several candidate splits, and its table of minimum risk by size is the elementwise
//! minimum of their min-plus convolutions. The search runs on a binned sample. The trees that it
//! finds then get their thresholds and statistics from all rows.

mod columns;
mod graph;
mod histogram;
mod refine;
mod sample;
mod search;
mod splitter;

use mpesr_base::{Job, Result, ensure};
use mpesr_tree::fit::{FittedTree, RowSubset, TreeTrainer};
use mpesr_tree::prune::PruningFrontier;

use refine::Refiner;
use sample::Sample;
use search::Search;
pub use search::{Effort, LOOKAHEAD, THOROUGH};

/// The recursion is at most this deep, and a convolution is quadratic in it.
pub const MAX_LEAVES: usize = 256;
/// On a sample, a size gets its own tree only if that lowers the risk by this fraction. Smaller
/// gains are sampling noise, and each tree costs a pass over all rows.
const SAMPLE_RISK_TOLERANCE: f64 = 0.008;

/// One training set.
#[derive(Clone, Copy)]
pub struct SearchTask<'a> {
    pub train: RowSubset<'a>,
    pub test: Option<RowSubset<'a>>,
}

pub struct SearchResult {
    /// Empty if the task has test rows.
    pub trees: Vec<FittedTree>,
    /// Each tree's risks, and losses on the test rows. Empty without those.
    pub frontiers: Vec<PruningFrontier>,
}

/// Returns trees whose prunings are the best that the search finds, up to `trainer.max_leaves`.
pub fn search_trees(
    job: &Job,
    trainer: &TreeTrainer,
    effort: Effort,
    tasks: &[SearchTask],
) -> Result<Vec<SearchResult>> {
    let max_leaves = trainer.max_leaves;
    ensure!(
        (1..=MAX_LEAVES).contains(&max_leaves),
        "max_leaves is {max_leaves}; expected 1 to {MAX_LEAVES}"
    );
    let subsets = tasks.iter().flat_map(|task| task.test.into_iter().chain([task.train]));
    trainer.check_inputs(subsets)?;
    job.add_steps(tasks.len() * effort.count_steps());
    job.map(tasks, |task| search_training_set(job, trainer, effort, task))
}

fn search_training_set(
    job: &Job,
    trainer: &TreeTrainer,
    effort: Effort,
    task: &SearchTask,
) -> Result<SearchResult> {
    let weights = trainer.quantize_weights(task.train, None)?;
    let options = trainer.resolve_options(task.train.rows);
    let mut sample = Sample::new(job, trainer, task.train, &weights, effort.max_rows)?;
    if let Some(columns) = Search::new(job, &sample, effort).screen_columns()? {
        sample.select_columns(&columns);
    }
    let root = Search::new(job, &sample, effort).search_root()?;
    let is_sampled = sample.row_count() < task.train.rows.len();
    let tolerance = if is_sampled { SAMPLE_RISK_TOLERANCE } else { 0.0 };
    let data = trainer.get_row_data(&weights);
    let refiner = Refiner { job, trainer, sample: &sample, options, data };
    let trees = job.map(root.extract_trees(tolerance), |tree| {
        let grown = refiner.refine_tree(&tree, task.train.rows)?;
        trainer.estimate_tree(grown, &weights, trainer.strengths[0])
    })?;
    let Some(test) = task.test else { return Ok(SearchResult { trees, frontiers: Vec::new() }) };
    let frontiers = job.map(&trees, |tree| trainer.validate_tree(job, tree, test))?;
    Ok(SearchResult { trees: Vec::new(), frontiers })
}
