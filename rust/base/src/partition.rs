//! A stable partition without branches. O(items).

/// Moves the items whose `get_side(position, item)` is 1 to the back, stably, and returns the number
/// in front. `buffer` is longer than the number that move, and receives them.
pub fn partition_items<T: Copy>(
    items: &mut [T],
    get_side: impl Fn(usize, T) -> u8,
    buffer: &mut [T],
) -> usize {
    let mut right_count = 0;
    for index in 0..items.len() {
        let item = items[index];
        (items[index - right_count], buffer[right_count]) = (item, item);
        right_count += usize::from(get_side(index, item));
    }
    let left_count = items.len() - right_count;
    items[left_count..].copy_from_slice(&buffer[..right_count]);
    left_count
}
