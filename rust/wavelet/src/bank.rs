//! Finds the bank of each size whose log band energies jointly carry the most class information.
//!
//! A split may gain nothing until several of its descendants are split too. The best bank of each
//! size therefore generates candidates for larger sizes: one for each path of splits from a band
//! down to a node. The best candidate of a size is then improved by exchanging one split for
//! another. Scoring a candidate costs O(classes²·(channels·bands)³) per group.

use std::collections::BTreeSet;

use mpesr_base::{Job, Result};
use mpesr_gauss::objective::Objective;
use mpesr_gauss::subset::ColumnCovariances;

/// The floating-point operations allowed for scoring one set of banks by "pairwise". A larger set
/// is first shortlisted by "fisher".
const PAIRWISE_BUDGET: f64 = 1e8;
const MIN_SHORTLIST_SIZE: usize = 6;
/// Limits both the rounds of exchanges per size and the merges tried per round.
const MAX_EXCHANGES: usize = 3;
const MIN_GAIN: f64 = 1e-9;

/// Node indices in increasing order.
pub type Bank = Vec<usize>;

/// Scores banks on the log energies of all nodes. The score is the mean over groups of channels.
pub struct BankScorer<'a> {
    pub job: &'a Job,
    pub groups: Vec<ColumnCovariances<'a>>,
    pub max_level: u32,
}

/// Returns `bank` with `node` and its unsplit ancestors split, or `None` if `node` is already
/// split.
fn split_down_to(bank: &[usize], node: usize) -> Option<Bank> {
    let height = (0..=node.ilog2()).find(|height| bank.binary_search(&(node >> height)).is_ok())?;
    let other_bands = bank.iter().copied().filter(|&band| band != node >> height);
    let mut bands: Bank = other_bands
        .chain((0..height).map(|height| (node >> height) ^ 1))
        .chain([2 * node, 2 * node + 1])
        .collect();
    bands.sort_unstable();
    Some(bands)
}

impl BankScorer<'_> {
    fn node_count(&self) -> usize {
        (2 << self.max_level) - 1
    }

    pub fn compute_information(&self, objective: Objective, nodes: &[usize]) -> Result<f64> {
        let score_group = |group: &ColumnCovariances| {
            let channel_offsets = (0..group.dim).step_by(self.node_count());
            group.compute_information(
                objective,
                &channel_offsets
                    .flat_map(|offset| nodes.iter().map(move |node| offset + node - 1))
                    .collect::<Vec<_>>(),
            )
        };
        Ok(self.groups.iter().map(score_group).sum::<Result<f64>>()? / self.groups.len() as f64)
    }

    fn score_banks(&self, objective: Objective, banks: Vec<Bank>) -> Result<Vec<(f64, Bank)>> {
        self.job.map(banks, |bank| Ok((self.compute_information(objective, &bank)?, bank)))
    }

    fn select_best_bank(&self, size: usize, banks: BTreeSet<Bank>) -> Result<Option<(f64, Bank)>> {
        let mut banks = Vec::from_iter(banks);
        let estimate_cost = |group: &ColumnCovariances| {
            (group.priors.len() as f64).powi(2) / 2.0
                * ((size * group.dim / self.node_count()) as f64).powi(3)
        };
        let shortlist_size =
            ((PAIRWISE_BUDGET / self.groups.iter().map(estimate_cost).sum::<f64>()) as usize)
                .max(MIN_SHORTLIST_SIZE);
        if banks.len() > shortlist_size {
            let mut scored = self.score_banks(Objective::Fisher, banks)?;
            scored.sort_by_key(|(score, _)| -(score / MIN_GAIN).round() as i64);
            banks = scored.into_iter().take(shortlist_size).map(|(_, bank)| bank).collect();
        }
        Ok(self
            .score_banks(Objective::Pairwise, banks)?
            .into_iter()
            .reduce(|best, next| if next.0 > best.0 + MIN_GAIN { next } else { best }))
    }

    /// Returns the banks that merge one pair of siblings and split another band. Only the
    /// `MAX_EXCHANGES` merges that lose the least "fisher" information are tried.
    fn list_exchanges(&self, bank: &Bank) -> Result<BTreeSet<Bank>> {
        let merge_siblings = |pair: &[usize]| {
            let mut bands: Bank = bank
                .iter()
                .copied()
                .filter(|band| !pair.contains(band))
                .chain([pair[0] / 2])
                .collect();
            bands.sort_unstable();
            bands
        };
        let merged_banks =
            bank.windows(2).filter(|pair| pair[0] ^ 1 == pair[1]).map(merge_siblings).collect();
        let mut merged_banks = self.score_banks(Objective::Fisher, merged_banks)?;
        merged_banks.sort_by_key(|(score, _)| -(score / MIN_GAIN).round() as i64);
        let splits = merged_banks.iter().take(MAX_EXCHANGES).flat_map(|(_, merged_bank)| {
            merged_bank
                .iter()
                .filter(|&&band| band < 1 << self.max_level)
                .filter_map(|&band| split_down_to(merged_bank, band))
        });
        Ok(splits.filter(|other| other != bank).collect())
    }

    /// Returns the best bank found for each size from 1 to `max_bands`, or to 2^`max_level` if that
    /// is smaller.
    pub fn search_banks(&self, max_bands: usize) -> Result<Vec<Bank>> {
        let mut candidates_by_size = vec![BTreeSet::new(); max_bands.min(1 << self.max_level) + 1];
        for level in 0..=(candidates_by_size.len() - 1).ilog2() {
            candidates_by_size[1 << level].insert((1 << level..2 << level).collect());
        }
        let mut best_banks = Vec::new();
        for size in 1..candidates_by_size.len() {
            let mut best = self
                .select_best_bank(size, std::mem::take(&mut candidates_by_size[size]))?
                .expect("a smaller bank has a band to split");
            for _ in 0..MAX_EXCHANGES {
                match self.select_best_bank(size, self.list_exchanges(&best.1)?)? {
                    Some(other) if other.0 > best.0 + MIN_GAIN => best = other,
                    _ => break,
                }
            }
            for larger in (1..1 << self.max_level).filter_map(|node| split_down_to(&best.1, node)) {
                if let Some(candidates) = candidates_by_size.get_mut(larger.len()) {
                    candidates.insert(larger);
                }
            }
            best_banks.push(best.1);
            self.job.complete_steps(1);
        }
        Ok(best_banks)
    }
}
