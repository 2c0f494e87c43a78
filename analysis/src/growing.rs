//! Tables by a small number, such as a core's or a superkernel's ordinal.

/// An item of a table that grows as far as it is used.
#[inline]
pub fn at_index<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if table.len() <= index {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
