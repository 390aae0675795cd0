//! Work on sparse rows that would otherwise go through their dense form or their spare slots.

use tch::Tensor;

use super::{Entries, memory::Buffer, rows_per_part, sides, values};
use crate::backend::SparseRows;

/// `[batch, picks]`: the rows' values in `columns`. One dense row serves for all in turn.
pub fn values_at(rows: &SparseRows, columns: &Tensor) -> Tensor {
    let (batch, picks) = sides(columns);
    let columns = columns.contiguous();
    let columns = values::<i64>(&columns);
    let entries = Entries::of(rows);
    let width = rows.width as usize;
    let part_rows = rows_per_part(batch, picks);
    let [found] =
        Buffer::fill_in_blocks(batch, [picks], part_rows, part_rows, |first_row, [found]| {
            let mut dense = vec![0.0; width];
            for (row, found) in (first_row..).zip(found.chunks_mut(picks)) {
                entries
                    .row(row)
                    .iter()
                    .for_each(|&(column, value)| dense[column as usize] += value);
                for (found, &column) in found.iter_mut().zip(&columns[row * picks..]) {
                    *found = dense[column as usize];
                }
                entries.row(row).iter().for_each(|&(column, _)| dense[column as usize] = 0.0);
            }
        });
    found.into_tensor()
}

/// The same rows, in no more slots than the fullest needs.
pub fn packed(rows: &SparseRows) -> SparseRows {
    let (batch, _) = sides(&rows.values);
    let entries = Entries::of(rows);
    let slots = (0..batch).map(|row| entries.row(row).len()).max().unwrap_or(0).max(1);
    let mut columns = vec![0_i64; batch * slots];
    let mut weights = vec![0.0_f32; batch * slots];
    for row in 0..batch {
        for (slot, &(column, value)) in (row * slots..).zip(entries.row(row)) {
            columns[slot] = column.into();
            weights[slot] = value;
        }
    }
    let shape = [batch as i64, slots as i64];
    SparseRows {
        columns: Tensor::from_slice(&columns).view(shape),
        values: Tensor::from_slice(&weights).view(shape),
        width: rows.width,
    }
}
