//! Which of a batch's scans are located, and which are rebuilt.

use super::Task;
use crate::{backend::RowRange, model::Architecture};

/// On a large site, rebuilding every scan would take most of a step, and its error would outweigh the
/// head's. So beyond this many inputs, a half of the scans is rebuilt, or a quarter, and so on.
const INPUTS_PER_REBUILT_SCAN: u64 = 1024;
/// The same for a decoder of scans, which costs more.
const INPUTS_PER_DECODED_SCAN: u64 = 256;
const MAX_STRIDE: u64 = 16;
const UNLABELLED_PER_REBUILT: usize = 3;
/// An unlabelled scan is rebuilt at most this many times as often as a labelled one, so that a few of
/// them cost little.
const MAX_UNLABELLED_REPEATS: usize = 10;

/// Each stacked member has its own `drawn` rows, and then its own `unlabelled` rows.
#[derive(Clone, Copy, Debug)]
pub struct BatchRows {
    pub members: usize,
    /// From the labelled scans, if the task has labels to learn; else from all.
    pub drawn: usize,
    /// How many of the last of those are rebuilt.
    pub rebuilt: usize,
    /// They are all rebuilt. Being extra, they take no room from the labelled scans.
    pub unlabelled: usize,
    /// Multiplies the weight of their mean reconstruction error, so that each rebuilt scan counts
    /// the same however many there are.
    pub rebuilt_share: f64,
}

impl BatchRows {
    pub fn all(rows: usize) -> Self {
        Self { members: 1, drawn: rows, rebuilt: rows, unlabelled: 0, rebuilt_share: 1.0 }
    }

    pub fn for_training(
        task: Task,
        architecture: &Architecture,
        drawn: usize,
        labelled_scans: usize,
        unlabelled_scans: usize,
    ) -> Self {
        if task != Task::Joint {
            return Self::all(drawn);
        }
        let [height, width] = architecture.input_shape;
        let inputs_per_scan = if architecture.decodes_scans {
            INPUTS_PER_DECODED_SCAN
        } else {
            INPUTS_PER_REBUILT_SCAN
        };
        let stride =
            ((height * width) as u64).div_ceil(inputs_per_scan).next_power_of_two().min(MAX_STRIDE);
        let rebuilt = drawn.div_ceil(stride as usize);
        let unlabelled = (MAX_UNLABELLED_REPEATS * rebuilt * unlabelled_scans)
            .div_ceil(labelled_scans)
            .min(UNLABELLED_PER_REBUILT * rebuilt)
            .min(unlabelled_scans);
        let rebuilt_share = (rebuilt + unlabelled) as f64 / drawn as f64;
        Self { members: 1, drawn, rebuilt, unlabelled, rebuilt_share }
    }

    pub(super) fn to_locate(self) -> RowRange {
        RowRange { members: self.members as i64, start: 0, count: self.drawn as i64 }
    }

    pub(super) fn to_rebuild(self) -> RowRange {
        RowRange {
            members: self.members as i64,
            start: (self.drawn - self.rebuilt) as i64,
            count: (self.rebuilt + self.unlabelled) as i64,
        }
    }
}
