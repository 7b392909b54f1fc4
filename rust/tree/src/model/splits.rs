//! The split condition of each node, as flat arrays.

use mpesr_base::{Error, Result, ensure};

use crate::Topology;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i8)]
pub enum SplitKind {
    Leaf = -1,
    Threshold = 0,
    Categories = 1,
    MissingOnly = 2,
}

impl TryFrom<i8> for SplitKind {
    type Error = Error;

    fn try_from(code: i8) -> Result<Self> {
        [Self::Leaf, Self::Threshold, Self::Categories, Self::MissingOnly]
            .into_iter()
            .find(|&kind| kind as i8 == code)
            .ok_or_else(|| Error::Invalid(format!("split_kind is {code}; expected -1, 0, 1 or 2")))
    }
}

/// The non-missing values that go left.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitCondition {
    /// Values up to `threshold`, which lies between the adjacent training values `neighbors`.
    Threshold { threshold: f64, neighbors: [f64; 2] },
    /// These category codes, in ascending order.
    Categories(Vec<u32>),
    /// All of them.
    MissingOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: usize,
    pub condition: SplitCondition,
    pub missing_left: bool,
    /// Whether `missing_left` was learned from rows with a missing value.
    pub saw_missing: bool,
}

impl Split {
    #[inline]
    pub fn sends_left(&self, value: f64) -> bool {
        let is_left = match &self.condition {
            SplitCondition::Threshold { threshold, .. } => value <= *threshold,
            SplitCondition::Categories(codes) => {
                value >= 0.0 && codes.binary_search(&(value as u32)).is_ok()
            }
            SplitCondition::MissingOnly => !value.is_nan(),
        };
        is_left | (value.is_nan() & self.missing_left)
    }
}

/// One entry per node.
#[derive(Clone, Default)]
pub struct Splits {
    pub kind: Vec<SplitKind>,
    /// -1 at a leaf.
    pub feature: Vec<i64>,
    /// NaN at leaves and categorical splits, and infinity at missing-only splits.
    pub threshold: Vec<f64>,
    /// The training values on either side of the threshold.
    pub neighbors: Vec<[f64; 2]>,
    pub missing_left: Vec<bool>,
    pub saw_missing: Vec<bool>,
    /// The number of entries of `categories` that belong to each node.
    pub category_counts: Vec<i64>,
    /// The codes that go left, concatenated in node order.
    pub categories: Vec<u32>,
}

/// The arrays of [`Splits`] that prediction reads.
#[derive(Clone, Copy)]
pub struct SplitsView<'a> {
    pub kind: &'a [SplitKind],
    pub feature: &'a [i64],
    pub threshold: &'a [f64],
    pub missing_left: &'a [bool],
    pub category_counts: &'a [i64],
    pub categories: &'a [u32],
}

impl Splits {
    /// Appends a node; `None` is a leaf.
    pub fn push_node(&mut self, split: Option<&Split>) {
        let (kind, threshold, neighbors, categories) = match split.map(|split| &split.condition) {
            None => (SplitKind::Leaf, f64::NAN, [f64::NAN; 2], &[][..]),
            Some(&SplitCondition::Threshold { threshold, neighbors }) => {
                (SplitKind::Threshold, threshold, neighbors, &[][..])
            }
            Some(SplitCondition::Categories(codes)) => {
                (SplitKind::Categories, f64::NAN, [f64::NAN; 2], &codes[..])
            }
            Some(SplitCondition::MissingOnly) => {
                (SplitKind::MissingOnly, f64::INFINITY, [f64::INFINITY; 2], &[][..])
            }
        };
        self.kind.push(kind);
        self.feature.push(split.map_or(-1, |split| split.feature as i64));
        self.threshold.push(threshold);
        self.neighbors.push(neighbors);
        self.missing_left.push(split.is_some_and(|split| split.missing_left));
        self.saw_missing.push(split.is_some_and(|split| split.saw_missing));
        self.category_counts.push(categories.len() as i64);
        self.categories.extend(categories);
    }

    pub fn as_view(&self) -> SplitsView<'_> {
        SplitsView {
            kind: &self.kind,
            feature: &self.feature,
            threshold: &self.threshold,
            missing_left: &self.missing_left,
            category_counts: &self.category_counts,
            categories: &self.categories,
        }
    }
}

impl SplitsView<'_> {
    /// Returns the validated split of each node. A threshold's `neighbors` equal the threshold.
    pub fn to_splits(self, topology: &Topology) -> Result<Vec<Option<Split>>> {
        check_splits(topology, self)?;
        let codes = group_categories(self)?;
        let convert_node = |node: usize| {
            let threshold = self.threshold[node];
            let condition = match self.kind[node] {
                SplitKind::Leaf => return None,
                SplitKind::Threshold => {
                    SplitCondition::Threshold { threshold, neighbors: [threshold; 2] }
                }
                SplitKind::Categories => SplitCondition::Categories(
                    codes.get(node).copied().unwrap_or_default().to_vec(),
                ),
                SplitKind::MissingOnly => SplitCondition::MissingOnly,
            };
            let (feature, missing_left) = (self.feature[node] as usize, self.missing_left[node]);
            Some(Split { feature, condition, missing_left, saw_missing: false })
        };
        Ok((0..topology.node_count()).map(convert_node).collect())
    }
}

pub(super) fn check_splits(topology: &Topology, splits: SplitsView) -> Result<()> {
    topology.check_length("split_kind", splits.kind.len())?;
    topology.check_length("feature", splits.feature.len())?;
    topology.check_length("threshold", splits.threshold.len())?;
    topology.check_length("missing_left", splits.missing_left.len())?;
    topology.check_length("n_categories", splits.category_counts.len())?;
    for (node, &kind) in splits.kind.iter().enumerate() {
        let (is_leaf, feature) = (kind == SplitKind::Leaf, splits.feature[node]);
        ensure!(
            is_leaf == topology.get_children(node).is_none(),
            "node {node} has split_kind {}, which does not match its children",
            kind as i8
        );
        ensure!(
            is_leaf || u32::try_from(feature).is_ok(),
            "node {node} splits on feature {feature}, which is out of range"
        );
        ensure!(
            kind != SplitKind::Threshold || !splits.threshold[node].is_nan(),
            "node {node} has split_kind 0, but its threshold is NaN"
        );
    }
    Ok(())
}

/// Returns the codes that go left, by node, up to the last node that has any.
pub(super) fn group_categories(splits: SplitsView<'_>) -> Result<Vec<&[u32]>> {
    let (mut remaining, mut by_node) = (splits.categories, Vec::new());
    for (node, &count) in splits.category_counts.iter().enumerate().filter(|pair| *pair.1 != 0) {
        let codes = remaining.split_off(..count as usize).filter(|codes| codes.is_sorted());
        ensure!(codes.is_some(), "categories does not hold {count} sorted codes for node {node}");
        by_node.resize(node, &[][..]);
        by_node.extend(codes);
    }
    Ok(by_node)
}
