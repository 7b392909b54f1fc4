//! The optimal pruning within `max_leaves`: risk tables bottom-up, then backtracking top-down.
//!
//! Storing every table takes O(T·depth) memory. Instead, tables are stored only at checkpoints, and
//! each segment between them is recomputed during backtracking: twice the time, and the square root
//! of the memory.

use std::collections::BTreeMap;

use mpesr_base::{Job, Result, ensure_memory};

use super::frontier::{KernelOptions, RiskTable, TableStep};
use super::{PrunedNodes, Pruner};

/// Up to this many table entries (32 MiB) are stored without checkpointing.
const MIN_SEGMENT_ENTRIES: usize = 1 << 22;

/// Selects the nodes at which the entries since the last checkpoint exceed the segment size.
fn select_checkpoints(
    steps: &[TableStep],
    node_count: usize,
    min_segment_entries: usize,
) -> Result<Vec<bool>> {
    let entries: f64 = steps.iter().map(|step| f64::from(step.len)).sum();
    let segment_entries =
        ((entries * f64::from(steps[0].len)).sqrt() as usize).max(min_segment_entries);
    ensure_memory(24.0 * segment_entries as f64, "the tables of this pruning")?;
    let mut is_checkpoint = vec![false; node_count];
    let mut pending_entries: Vec<usize> = Vec::new();
    for step in steps[1..].iter().rev() {
        let child_entries = if step.needs_children {
            pending_entries.drain(pending_entries.len() - 2..).sum()
        } else {
            0
        };
        is_checkpoint[step.node as usize] = child_entries > segment_entries;
        pending_entries.push(
            step.len as usize + if child_entries > segment_entries { 0 } else { child_entries },
        );
    }
    Ok(is_checkpoint)
}

impl Pruner {
    /// Returns the smallest pruning with the minimum risk within `max_leaves` leaves.
    pub fn prune_to_size(&self, job: &Job, max_leaves: usize) -> Result<PrunedNodes> {
        self.prune_to_size_with(job, KernelOptions::default(), max_leaves, MIN_SEGMENT_ENTRIES)
    }

    pub(super) fn prune_to_size_with(
        &self,
        job: &Job,
        kernel: KernelOptions,
        max_leaves: usize,
        min_segment_entries: usize,
    ) -> Result<PrunedNodes> {
        let max_leaves = max_leaves.clamp(1, self.leaf_count());
        let steps = self.plan_tables(0, max_leaves, |_| false)?;
        let is_checkpoint = select_checkpoints(&steps, self.node_count(), min_segment_entries)?;
        let mut checkpoints: BTreeMap<usize, RiskTable> = BTreeMap::new();
        if is_checkpoint.contains(&true) {
            let unknown = |_| unreachable!("the plan has no checkpoint");
            self.compute_tables(job, kernel, &steps, None, unknown, |node, table| {
                if is_checkpoint[node] {
                    checkpoints.entry(node).or_default().risks.assign_risks(table.risks.as_slice());
                }
            })?;
        }

        let mut size = vec![1u32; self.node_count()];
        size[0] = max_leaves as u32;
        let mut stored: Vec<f64> = Vec::new();
        let mut table_ranges = vec![[0u32; 2]; self.node_count()];
        let mut segment_roots = vec![0];
        while let Some(root) = segment_roots.pop() {
            let steps = self.plan_tables(root, size[root] as usize, |node| is_checkpoint[node])?;
            stored.clear();
            self.compute_tables(
                job,
                kernel,
                &steps,
                None,
                |node| &checkpoints[&node],
                |node, table| {
                    table_ranges[node] = [stored.len() as u32, table.risks.as_slice().len() as u32];
                    stored.extend_from_slice(table.risks.as_slice());
                },
            )?;
            let table = |node: usize| {
                &stored[table_ranges[node][0] as usize..][..table_ranges[node][1] as usize]
            };
            if root == 0 {
                size[0] = self.iter_best_indices(table(0)).last().unwrap_or(0) as u32 + 1;
            }
            for step in &steps {
                let node = step.node as usize;
                if size[node] > 1 && step.needs_children {
                    let (left, right) = self.get_children(node);
                    size[left] = self.find_left_size(table(left), table(right), size[node]);
                    size[right] = size[node] - size[left];
                } else if size[node] > 1 {
                    segment_roots.push(node);
                }
            }
        }
        Ok(self.extract_pruning(|node| size[node]))
    }

    /// Returns the smallest left subtree size that attains the minimum risk with `leaves` leaves.
    fn find_left_size(&self, left: &[f64], right: &[f64], leaves: u32) -> u32 {
        let sum = leaves as usize - 2;
        let mut left_indices = (sum + 1).saturating_sub(right.len())..left.len().min(sum + 1);
        let risk = |left_index: usize| left[left_index] + right[sum - left_index];
        let min_risk = left_indices.clone().map(risk).fold(f64::INFINITY, f64::min);
        let limit = min_risk + self.rounding.get_tie_tolerance(min_risk);
        left_indices
            .find(|&left_index| risk(left_index) <= limit)
            .expect("the least risk ties with itself") as u32
            + 1
    }
}
