//! One tree of an ensemble. Each operation is O(nodes), and routing is O(rows·depth).

use mpesr_base::{Result, Table};
use mpesr_tree::model::{Split, Splits, TreePredictor};
use mpesr_tree::{Features, Topology};

#[derive(Clone, Default)]
pub struct Tree {
    pub left: Vec<i64>,
    pub right: Vec<i64>,
    pub splits: Vec<Option<Split>>,
    /// Row-major, with one row per node.
    pub values: Vec<f64>,
    /// The index of the model's output that a boosted tree adds to.
    pub output: usize,
}

impl Tree {
    pub fn create_leaf(value: Vec<f64>, output: usize) -> Self {
        Self { left: vec![-1], right: vec![-1], splits: vec![None], values: value, output }
    }

    pub fn node_count(&self) -> usize {
        self.left.len()
    }

    pub fn split_count(&self) -> usize {
        self.node_count() / 2
    }

    pub fn value_width(&self) -> usize {
        self.values.len() / self.node_count()
    }

    pub fn create_topology(&self) -> Result<Topology<'_>> {
        Topology::new(&self.left, &self.right)
    }

    pub fn flatten_splits(&self) -> Splits {
        let mut splits = Splits::default();
        self.splits.iter().for_each(|split| splits.push_node(split.as_ref()));
        splits
    }

    /// Returns the leaf of every row.
    pub fn find_leaves(&self, table: Table) -> Result<Vec<u32>> {
        let predictor =
            TreePredictor::new(&self.create_topology()?, self.flatten_splits().as_view())?;
        let rows: Vec<u32> = (0..table.row_count() as u32).collect();
        let leaves = predictor.find_subset_leaves(Features::Dense(table), &rows);
        Ok(leaves.into_iter().map(|leaf| leaf as u32).collect())
    }

    /// Gives the leaf `node` two children, whose values are zero, and returns their indices.
    pub fn split_leaf(&mut self, node: usize, split: Split) -> [usize; 2] {
        let (first, width) = (self.node_count(), self.value_width());
        (self.left[node], self.right[node]) = (first as i64, first as i64 + 1);
        self.splits[node] = Some(split);
        self.left.extend([-1; 2]);
        self.right.extend([-1; 2]);
        self.splits.extend([None, None]);
        self.values.resize((first + 2) * width, 0.0);
        [first, first + 1]
    }

    /// Keeps the splits for which `keeps_split` holds, there and at every ancestor. A split with a
    /// child for which `is_empty` holds is replaced by its other child.
    ///
    /// Returns each new node's old index, and each old leaf's new index.
    pub fn prune_splits(
        &mut self,
        keeps_split: impl Fn(usize) -> bool,
        is_empty: impl Fn(usize) -> bool,
    ) -> (Vec<usize>, Vec<u32>) {
        let (width, mut new_indices) = (self.value_width(), vec![0; self.node_count()]);
        let mut pruned = Self { output: self.output, ..Self::default() };
        let (mut old_indices, mut stack) = (vec![0], Vec::new());
        while let Some(mut node) = old_indices.get(pruned.node_count()).copied() {
            let (index, get_children) = (pruned.node_count(), |node: usize| {
                [self.left[node] as usize, self.right[node] as usize]
            });
            while self.left[node] >= 0 && get_children(node).into_iter().any(&is_empty) {
                node = get_children(node)[usize::from(is_empty(self.left[node] as usize))];
            }
            old_indices[index] = node;
            pruned.values.extend(&self.values[node * width..][..width]);
            let is_split = self.left[node] >= 0 && keeps_split(node);
            pruned.left.push(if is_split { old_indices.len() as i64 } else { -1 });
            pruned.right.push(if is_split { old_indices.len() as i64 + 1 } else { -1 });
            pruned.splits.push(self.splits[node].take().filter(|_| is_split));
            if is_split {
                old_indices.extend(get_children(node));
                continue;
            }
            stack.push(node);
            while let Some(node) = stack.pop() {
                new_indices[node] = index as u32;
                stack.extend(get_children(node).into_iter().filter(|_| self.left[node] >= 0));
            }
        }
        *self = pruned;
        (old_indices, new_indices)
    }
}
