//! A sparse table as constants of an ONNX graph.

use crate::onnx::{Builder, Value, proto::Type};

/// Where each row's entries lie among those of all rows, end to end. One more entry comes after the
/// last, of zeros, for spare slots to point at.
pub struct RowBounds<'a> {
    pub starts: Value<'a>,
    pub ends: Value<'a>,
    entries: usize,
    longest: usize,
}

impl<'a> RowBounds<'a> {
    pub fn new(graph: &'a Builder, lengths: impl Iterator<Item = usize>) -> Self {
        let mut bounds = vec![0];
        let mut longest = 1;
        for length in lengths {
            bounds.push(bounds[bounds.len() - 1] + length);
            longest = longest.max(length);
        }
        let rows = bounds.len() - 1;
        Self {
            starts: graph.indices(bounds[..rows].iter().copied()),
            ends: graph.indices(bounds[1..].iter().copied()),
            entries: bounds[rows],
            longest,
        }
    }

    /// One value for each entry.
    pub fn column(&self, kind: Type, values: impl Iterator<Item = f64>) -> Value<'a> {
        self.starts.builder.constant(kind, &[-1], values.chain([0.0]))
    }

    /// `[rows, longest row]`: the entries of some `[rows]`.
    pub fn slots(&self, rows: Value<'a>) -> Value<'a> {
        let of_rows = |table: Value<'a>| table.gather(0, rows).reshape(&[-1, 1]);
        let slots = of_rows(self.starts) + rows.builder.indices(0..self.longest);
        slots.only_where(slots.and("Less", of_rows(self.ends)), slots.number(self.entries as f64))
    }
}
