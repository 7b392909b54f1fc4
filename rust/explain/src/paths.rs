//! The nodes from the root to each row's leaf, as compressed sparse rows. O(rows·depth).

use mpesr_base::{Job, Result, ensure_limit};
use mpesr_tree::Topology;

const TASK_ROWS: usize = 1 << 13;

pub struct PathTable<'a> {
    parents: Vec<u32>,
    leaves: &'a [i64],
    /// For each row, where its path starts; and then the total length.
    pub starts: Vec<i32>,
}

impl<'a> PathTable<'a> {
    pub fn new(topology: &Topology, leaves: &'a [i64]) -> Result<Self> {
        topology.check_leaves(leaves)?;
        let (depths, mut total) = (topology.compute_depths(), 0);
        let mut starts = Vec::with_capacity(leaves.len() + 1);
        starts.push(0);
        starts.extend(leaves.iter().map(|&leaf| {
            total += depths[leaf as usize] + 1;
            total as i32
        }));
        ensure_limit("nodes on all paths", total as f64, i32::MAX.into(), "; pass fewer rows")?;
        Ok(Self { parents: topology.compute_parents(), leaves, starts })
    }

    pub fn write_nodes(&self, job: &Job, mut out: &mut [i32]) -> Result<()> {
        let tasks =
            self.leaves.chunks(TASK_ROWS).zip((0..).step_by(TASK_ROWS)).map(|(leaves, first)| {
                let starts = &self.starts[first..=first + leaves.len()];
                let length = (starts[leaves.len()] - starts[0]) as usize;
                (leaves, starts, out.split_off_mut(..length).expect("out holds every path"))
            });
        job.map(tasks, |(leaves, starts, out)| {
            for (&leaf, bounds) in leaves.iter().zip(starts.windows(2)) {
                let mut node = leaf as u32;
                let range = (bounds[0] - starts[0]) as usize..(bounds[1] - starts[0]) as usize;
                for entry in out[range].iter_mut().rev() {
                    (*entry, node) = (node as i32, self.parents[node as usize]);
                }
            }
            Ok(())
        })?;
        Ok(())
    }
}
