//! Numbers the nodes in preorder, independently of the order of growth. O(T log T).

use std::cmp::Reverse;
use std::ops::Range;

use crate::model::{Split, Splits};

/// A split, identified by its node's range in the builder's row list.
pub struct AppliedSplit {
    pub rows: Range<usize>,
    pub front_row_count: usize,
    /// The rows in front form the right child.
    pub swapped: bool,
    pub split: Split,
}

pub struct GrownTree {
    pub left: Vec<i64>,
    pub right: Vec<i64>,
    pub splits: Splits,
    /// The rows, grouped by leaf, and the leaf of each.
    pub rows: Vec<u32>,
    pub leaves: Vec<u32>,
}

pub fn assemble_tree(records: &[AppliedSplit], rows: Vec<u32>) -> GrownTree {
    // In this order a split's front subtree comes right after it, and then its back subtree.
    let mut order: Vec<_> = (records.iter().zip(0u32..))
        .map(|(record, index)| (record.rows.start as u32, Reverse(record.rows.end as u32), index))
        .collect();
    order.sort_unstable();
    let find_record = |range: &Range<usize>, hint: usize| {
        let key = (range.start as u32, Reverse(range.end as u32));
        let matches =
            |&index: &usize| order.get(index).is_some_and(|entry| (entry.0, entry.1) == key);
        Some(hint).filter(matches).or_else(|| order.binary_search_by_key(&key, |e| (e.0, e.1)).ok())
    };
    let (mut left, mut right, mut splits) = (Vec::new(), Vec::new(), Splits::default());
    let mut leaves = vec![0; rows.len()];
    let mut stack = vec![(0..rows.len(), None)];
    let mut next = 0;
    while let Some((range, parent_of_right_child)) = stack.pop() {
        let node = left.len();
        left.push(-1);
        right.push(-1);
        if let Some(parent) = parent_of_right_child {
            right[parent] = node as i64;
        }
        let Some(index) = find_record(&range, next) else {
            splits.push_node(None);
            leaves[range].fill(node as u32);
            continue;
        };
        next = index + 1;
        let record = &records[order[index].2 as usize];
        splits.push_node(Some(&record.split));
        left[node] = node as i64 + 1;
        let middle = range.start + record.front_row_count;
        let (front, back) = (range.start..middle, middle..range.end);
        let (left_rows, right_rows) = if record.swapped { (back, front) } else { (front, back) };
        stack.extend([(right_rows, Some(node)), (left_rows, None)]);
    }
    GrownTree { left, right, splits, rows, leaves }
}
