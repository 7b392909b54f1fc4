//! One node's part of a sorted column, and its stable partition between the children. O(entries).

use mpesr_base::{Simd, SortedIndex};

/// Extra entries that the partition buffer needs, because whole vectors are stored.
pub const VECTOR_PADDING: usize = 16;

pub struct Column<'a> {
    pub entries: &'a mut [SortedIndex],
    feature: u32,
    missing_count: u32,
}

impl<'a> Column<'a> {
    /// Returns `None` if the feature is constant in the node, and hence in its descendants.
    #[inline(always)]
    pub fn new(
        entries: &'a mut [SortedIndex],
        feature: usize,
        missing_count: usize,
        node_row_count: usize,
    ) -> Option<Self> {
        let varies = !entries.is_empty()
            && (entries.len() < node_row_count
                || entries[1..].iter().any(|entry| entry.starts_run()));
        varies.then_some(Self {
            entries,
            feature: feature as u32,
            missing_count: missing_count as u32,
        })
    }

    pub fn feature(&self) -> usize {
        self.feature as usize
    }

    /// The number of leading entries whose value is missing.
    pub fn missing_count(&self) -> usize {
        self.missing_count as usize
    }

    pub fn iter_runs(&self) -> impl Iterator<Item = &[SortedIndex]> {
        self.entries.chunk_by(|_, next| !next.starts_run())
    }

    /// The left and right children's columns. `goes_right` holds 0 or 1 for each row.
    #[inline(always)]
    pub fn partition_entries(
        self,
        simd: Simd,
        goes_right: &[u8],
        buffer: &mut [SortedIndex],
        child_rows: [usize; 2],
    ) -> [Option<Self>; 2] {
        let (feature, missing_count) = (self.feature(), self.missing_count());
        let missing_right: usize = self.entries[..missing_count]
            .iter()
            .map(|entry| usize::from(goes_right[entry.row()]))
            .sum();
        let left_count = partition_stable(simd, self.entries, goes_right, buffer);
        let (left, right) = self.entries.split_at_mut(left_count);
        [
            Self::new(left, feature, missing_count - missing_right, child_rows[0]),
            Self::new(right, feature, missing_right, child_rows[1]),
        ]
    }
}

/// The state that the vectorized loop passes to the scalar loop.
#[derive(Default)]
struct PartitionState {
    processed_count: usize,
    right_count: usize,
    /// Whether a run has started since the last entry that went to each side.
    left_run_pending: u32,
    right_run_pending: u32,
}

/// Moves the entries that go right to the back, stably, and returns the number that go left.
#[inline(always)]
fn partition_stable(
    simd: Simd,
    entries: &mut [SortedIndex],
    goes_right: &[u8],
    buffer: &mut [SortedIndex],
) -> usize {
    let mut state = PartitionState::default();
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = simd.avx512() {
        state = avx512::partition_stable(simd, entries, goes_right, buffer);
    }
    let PartitionState {
        processed_count,
        mut right_count,
        mut left_run_pending,
        mut right_run_pending,
    } = state;
    for index in processed_count..entries.len() {
        let entry = entries[index];
        let right = u32::from(goes_right[entry.row()]);
        let (to_left, to_right) = (entry.0 | left_run_pending, entry.0 | right_run_pending);
        entries[index - right_count] = SortedIndex(to_left);
        buffer[right_count] = SortedIndex(to_right);
        left_run_pending = to_left & right;
        right_run_pending = to_right & (right ^ 1);
        right_count += right as usize;
    }
    let left_count = entries.len() - right_count;
    entries[left_count..].copy_from_slice(&buffer[..right_count]);
    left_count
}

/// Sixteen entries at a time, with AVX-512's compress.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::__m512i;

    use pulp::cast;
    use pulp::x86::V4;

    use super::{PartitionState, SortedIndex, VECTOR_PADDING};

    #[inline(always)]
    pub fn partition_stable(
        simd: V4,
        entries: &mut [SortedIndex],
        goes_right: &[u8],
        buffer: &mut [SortedIndex],
    ) -> PartitionState {
        let avx = simd.avx512f;
        let one = avx._mm512_set1_epi32(1);
        let mut state = PartitionState::default();
        while let Some(chunk) = entries[state.processed_count..].first_chunk::<VECTOR_PADDING>() {
            let mut right = 0u32;
            for entry in chunk.iter().rev() {
                right = 2 * right + u32::from(goes_right[entry.row()]);
            }
            let left = right ^ 0xFFFF;
            let vector: __m512i = cast(chunk.map(|entry| entry.0));
            let starts = u32::from(avx._mm512_test_epi32_mask(vector, one));
            // Carry propagation moves each run start past the other side's entries.
            let (to_left, to_right) = (
                right + (starts & right) + state.left_run_pending,
                left + (starts & left) + state.right_run_pending,
            );
            let marked = avx._mm512_mask_or_epi32(
                vector,
                ((to_left & left) | (to_right & right)) as u16,
                vector,
                one,
            );
            let left_entries: [u32; VECTOR_PADDING] =
                cast(avx._mm512_maskz_compress_epi32(left as u16, marked));
            let right_entries: [u32; VECTOR_PADDING] =
                cast(avx._mm512_maskz_compress_epi32(right as u16, marked));
            entries[state.processed_count - state.right_count..][..VECTOR_PADDING]
                .copy_from_slice(&left_entries.map(SortedIndex));
            buffer[state.right_count..][..VECTOR_PADDING]
                .copy_from_slice(&right_entries.map(SortedIndex));
            state = PartitionState {
                processed_count: state.processed_count + VECTOR_PADDING,
                right_count: state.right_count + right.count_ones() as usize,
                left_run_pending: to_left >> 16,
                right_run_pending: to_right >> 16,
            };
        }
        state
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn partition_preserves_order_and_runs_at_each_simd_level(rows in prop::collection::vec((0..9u8, 0..2u8), 1..90)) {
            let (mut values, goes_right): (Vec<u8>, Vec<u8>) = rows.into_iter().unzip();
            values.sort_unstable();
            let make_entries = |side: Option<u8>| {
                let mut previous = None;
                let rows = (0..values.len()).filter(|&row| side.is_none_or(|side| goes_right[row] == side));
                rows.map(|row| SortedIndex::new(row as u32, previous.replace(values[row]) != Some(values[row]))).collect::<Vec<_>>()
            };
            let to_bits = |entries: &[SortedIndex]| entries.iter().map(|entry| entry.0).collect::<Vec<_>>();
            for simd in Simd::get_supported_instruction_sets() {
                let (mut entries, mut buffer) = (make_entries(None), vec![SortedIndex::default(); values.len() + VECTOR_PADDING]);
                let left_count = simd.run(|| partition_stable(simd, &mut entries, &goes_right, &mut buffer));
                prop_assert_eq!(to_bits(&entries[..left_count]), to_bits(&make_entries(Some(0))));
                prop_assert_eq!(to_bits(&entries[left_count..]), to_bits(&make_entries(Some(1))));
            }
        }
    }
}
