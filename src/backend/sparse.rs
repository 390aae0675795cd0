//! Batches whose rows are mostly zero.

use tch::Tensor;

/// `[batch, width]` values given as `[batch, slots]` columns and values. A column may repeat, and
/// its values then add up; spare slots hold 0.
#[derive(Debug)]
pub struct SparseRows {
    pub columns: Tensor,
    pub values: Tensor,
    pub width: i64,
}

#[derive(Debug)]
pub enum Rows {
    Sparse(SparseRows),
    Dense(Tensor),
}

impl SparseRows {
    pub fn to_dense(&self) -> Tensor {
        let shape = [self.values.size()[0], self.width];
        let mut dense = Tensor::zeros(shape, (self.values.kind(), self.values.device()));
        dense.scatter_add_(1, &self.columns, &self.values)
    }

    pub fn with_values(&self, values: Tensor) -> Self {
        Self { columns: self.columns.shallow_clone(), values, width: self.width }
    }

    pub fn shallow_clone(&self) -> Self {
        self.with_values(self.values.shallow_clone())
    }

    /// Consecutive rows joined, so that there are `rows` of them.
    pub fn reshaped(&self, rows: i64) -> Self {
        Self {
            columns: self.columns.view([rows, -1]),
            values: self.values.view([rows, -1]),
            width: self.width,
        }
    }
}

/// Rows 0, `stride`, 2·`stride` and so on.
pub fn every_nth(rows: &Tensor, stride: i64) -> Tensor {
    if stride == 1 { rows.shallow_clone() } else { rows.slice(0, None, None, stride).contiguous() }
}

impl Rows {
    /// `[batch, width]`
    pub fn shape(&self) -> [i64; 2] {
        match self {
            Self::Sparse(rows) => [rows.values.size()[0], rows.width],
            Self::Dense(rows) => [rows.size()[0], rows.size()[1]],
        }
    }

    pub fn every_nth(&self, stride: i64) -> Self {
        match self {
            Self::Sparse(rows) => Self::Sparse(SparseRows {
                columns: every_nth(&rows.columns, stride),
                values: every_nth(&rows.values, stride),
                width: rows.width,
            }),
            Self::Dense(rows) => Self::Dense(every_nth(rows, stride)),
        }
    }

    /// Dense rows get a slot for every column.
    pub fn to_sparse(&self) -> SparseRows {
        match self {
            Self::Sparse(rows) => rows.shallow_clone(),
            Self::Dense(rows) => {
                let width = rows.size()[1];
                let columns =
                    Tensor::arange(width, (tch::Kind::Int64, rows.device())).expand_as(rows);
                SparseRows { columns, values: rows.shallow_clone(), width }
            }
        }
    }

    pub fn to_dense(&self) -> Tensor {
        match self {
            Self::Sparse(rows) => rows.to_dense(),
            Self::Dense(rows) => rows.shallow_clone(),
        }
    }
}
