//! The validated child indices of a binary tree. Each operation takes O(nodes).

use mpesr_base::{Result, ensure, ensure_limit};

/// Leaves the top bit of a `u32` node index free.
const MAX_NODES: f64 = 1e9;

/// One binary tree with node 0 as its root. A leaf has -1 for both children.
pub struct Topology<'a> {
    left: &'a [i64],
    right: &'a [i64],
    preorder: Vec<u32>,
    /// The internal nodes, in preorder.
    split_nodes: Vec<u32>,
}

impl<'a> Topology<'a> {
    pub fn new(left: &'a [i64], right: &'a [i64]) -> Result<Self> {
        let node_count = left.len();
        ensure!(node_count > 0, "a tree needs at least one node, but left is empty");
        ensure_limit("nodes", node_count as f64, MAX_NODES, "")?;
        ensure!(
            right.len() == node_count,
            "left has length {node_count} but right has length {}",
            right.len()
        );
        let mut preorder = Vec::with_capacity(node_count);
        let mut split_nodes = Vec::with_capacity(node_count / 2);
        let mut visited = vec![false; node_count];
        visited[0] = true;
        let mut stack = vec![0];
        while let Some(node) = stack.pop() {
            preorder.push(node as u32);
            if left[node] == -1 && right[node] == -1 {
                continue;
            }
            split_nodes.push(node as u32);
            for child in [right[node], left[node]] {
                ensure!(child != -1, "node {node} has one child; a node needs two or none");
                ensure!(
                    (0..node_count as i64).contains(&child),
                    "node {node} has child index {child}, out of range for {node_count} nodes"
                );
                ensure!(
                    !std::mem::replace(&mut visited[child as usize], true),
                    "node {child} is reached twice: the tree has a cycle or a shared child"
                );
                stack.push(child as usize);
            }
        }
        let node = visited.iter().position(|visited| !visited).unwrap_or(0);
        ensure!(
            node == 0,
            "node {node} is unreachable from the root: it is detached or in a cycle"
        );
        Ok(Self { left, right, preorder, split_nodes })
    }

    pub fn node_count(&self) -> usize {
        self.left.len()
    }

    /// Checks that the array called `name` has one entry per node.
    pub fn check_length(&self, name: &str, length: usize) -> Result<()> {
        let expected = self.node_count();
        ensure!(length == expected, "left has length {expected} but {name} has length {length}");
        Ok(())
    }

    /// Checks that each of `leaves` is the index of a leaf.
    pub fn check_leaves(&self, leaves: &[i64]) -> Result<()> {
        for &leaf in leaves {
            let is_leaf = self.left.get(leaf as usize).is_some_and(|&child| child < 0);
            ensure!(is_leaf, "leaves contains {leaf}, which is not the index of a leaf");
        }
        Ok(())
    }

    #[inline]
    pub fn get_children(&self, node: usize) -> Option<[usize; 2]> {
        (self.left[node] >= 0).then(|| [self.left[node] as usize, self.right[node] as usize])
    }

    /// Visits each parent before its children.
    pub fn iter_preorder(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.preorder.iter().map(|&node| node as usize)
    }

    /// Visits each internal node, with its children, in preorder.
    pub fn iter_splits(&self) -> impl DoubleEndedIterator<Item = (usize, [usize; 2])> {
        (self.split_nodes.iter().map(|&node| node as usize))
            .map(|node| (node, [self.left[node] as usize, self.right[node] as usize]))
    }

    /// Returns each node's parent. The root is its own parent.
    pub fn compute_parents(&self) -> Vec<u32> {
        let mut parents = vec![0; self.node_count()];
        for (node, [left, right]) in self.iter_splits() {
            (parents[left], parents[right]) = (node as u32, node as u32);
        }
        parents
    }

    /// Returns each node's distance from the root.
    pub fn compute_depths(&self) -> Vec<i64> {
        let mut depths = vec![0; self.node_count()];
        for (node, [left, right]) in self.iter_splits() {
            (depths[left], depths[right]) = (depths[node] + 1, depths[node] + 1);
        }
        depths
    }

    /// Returns the number of leaves in each node's subtree.
    pub fn count_leaves(&self) -> Vec<u32> {
        let mut leaf_counts = vec![1; self.node_count()];
        for (node, [left, right]) in self.iter_splits().rev() {
            leaf_counts[node] = leaf_counts[left] + leaf_counts[right];
        }
        leaf_counts
    }
}
