//! CPU kernels in f32, each in place of one tch operation.
//!
//! They are plain loops, which the compiler vectorises once for each instruction set, and one of
//! those is picked at run time. Whatever a loop calls must be `#[inline(always)]` to share in that.

mod adam;
mod dense_linear;
mod losses;
pub mod math;
mod memory;
mod norm_gelu;
mod power;
mod sparse_linear;
mod sparse_rows;

use std::sync::LazyLock;

use tch::Tensor;

pub use adam::{AdamStep, adam};
pub use dense_linear::dense_linear;
pub use losses::{cross_entropy, scan_error, squared_error};
pub use norm_gelu::layer_norm_gelu;
pub use power::power;
pub use sparse_linear::sparse_linear;
pub use sparse_rows::{packed, values_at};

use super::SparseRows;
use memory::values;

/// Below this many values, waking another thread costs more than it saves.
const MIN_VALUES_PER_PART: usize = 8192;

static PROCESSOR: LazyLock<pulp::Arch> = LazyLock::new(pulp::Arch::new);

/// The bound makes the closure `FnOnce` from the start. Otherwise it is called through an adapter,
/// which is compiled for the oldest processors.
pub fn dispatch(body: impl FnOnce()) {
    PROCESSOR.dispatch(body);
}

/// Compiles the loops of an expression for each instruction set, and runs those for this processor.
macro_rules! vectorised {
    ($body:expr) => {
        $crate::backend::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;

/// How many of `rows` rows of `width` values each thread takes.
fn rows_per_part(rows: usize, width: usize) -> usize {
    rows.div_ceil(rayon::current_num_threads()).max(MIN_VALUES_PER_PART.div_ceil(width.max(1)))
}

fn sides(matrix: &Tensor) -> (usize, usize) {
    let (rows, width) = matrix.size2().expect("kernels work on matrices");
    (rows as usize, width as usize)
}

/// [`SparseRows`] without the spare slots.
struct Entries {
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

impl Entries {
    fn of(rows: &SparseRows) -> Self {
        assert!(!rows.values.requires_grad(), "sparse rows are data");
        let columns = rows.columns.contiguous();
        let weights = rows.values.contiguous();
        let slots = sides(&rows.values).1;
        let mut starts = vec![0];
        let mut entries = vec![(0, 0.0); weights.numel() + 1];
        let mut used = 0;
        for (columns, weights) in
            values::<i64>(&columns).chunks(slots).zip(values::<f32>(&weights).chunks(slots))
        {
            for (&column, &value) in columns.iter().zip(weights) {
                // With no branch, since corruption zeroes slots at random.
                entries[used] = (column as u32, value);
                used += usize::from(value != 0.0);
            }
            starts.push(used);
        }
        entries.truncate(used);
        Self { starts, entries }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }
}
