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

    /// With `change` made to the columns, and then to the values.
    pub fn map(&self, mut change: impl FnMut(&Tensor) -> Tensor) -> Self {
        Self { columns: change(&self.columns), values: change(&self.values), width: self.width }
    }

    pub fn shallow_clone(&self) -> Self {
        self.map(Tensor::shallow_clone)
    }

    pub fn part(&self, range: RowRange) -> Self {
        self.map(|rows| range.of(rows))
    }

    /// Consecutive rows joined, so that there are `rows` of them.
    pub fn reshaped(&self, rows: i64) -> Self {
        self.map(|slots| slots.view([rows, -1]))
    }
}

/// The same rows of each stacked member's share of a batch.
#[derive(Clone, Copy, Debug)]
pub struct RowRange {
    pub members: i64,
    pub start: i64,
    pub count: i64,
}

impl RowRange {
    /// From `[members · rows, width]` to `[members · count, width]`.
    pub fn of(self, rows: &Tensor) -> Tensor {
        let [all, width] = rows.size()[..] else { panic!("a batch is a matrix") };
        if all == self.members * self.count {
            return rows.shallow_clone();
        }
        let by_member = rows.reshape([self.members, -1, width]);
        by_member.narrow(1, self.start, self.count).reshape([-1, width])
    }
}

impl Rows {
    pub fn map(&self, mut change: impl FnMut(&Tensor) -> Tensor) -> Self {
        match self {
            Self::Sparse(rows) => Self::Sparse(rows.map(change)),
            Self::Dense(rows) => Self::Dense(change(rows)),
        }
    }

    pub fn shallow_clone(&self) -> Self {
        self.map(Tensor::shallow_clone)
    }

    pub fn part(&self, range: RowRange) -> Self {
        self.map(|rows| range.of(rows))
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
