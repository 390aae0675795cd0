//! Scans on a device, from which batches are cut without leaving it.

use tch::{Device, Kind, Tensor};

use crate::{backend::SparseRows, survey::Scans};

/// Fills the spare slots of a batch: so far below any floor that no noise lifts it.
pub const SILENT_DBM: f64 = -1e4;

pub struct ScanTable {
    starts: Tensor,
    lengths: Tensor,
    /// Reading 0 is a silent one, for spare slots to point at.
    inputs: Tensor,
    levels: Tensor,
    slots: Tensor,
    width: i64,
}

impl ScanTable {
    pub fn new(scans: &Scans, width: usize, device: Device) -> Self {
        let lengths: Vec<i64> = scans.iter().map(|scan| scan.len() as i64).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0).max(1);
        let inputs: Vec<i64> =
            [0].iter().chain(scans.flat().access_points).map(|&input| input.into()).collect();
        let levels = [&[SILENT_DBM as f32], scans.flat().levels].concat();
        let lengths = Tensor::from_slice(&lengths).to(device).unsqueeze(1);
        Self {
            starts: lengths.cumsum(0, Kind::Int64) - &lengths + 1,
            lengths,
            inputs: Tensor::from_slice(&inputs).to(device),
            levels: Tensor::from_slice(&levels).to(device),
            slots: Tensor::arange(longest, (Kind::Int64, device)),
            width: width as i64,
        }
    }

    pub fn rows(&self) -> Tensor {
        Tensor::arange(self.starts.size()[0], (Kind::Int64, self.starts.device()))
    }

    /// The levels of `rows`. Every batch has as many slots as the longest scan has readings.
    pub fn levels(&self, rows: &Tensor) -> SparseRows {
        let is_used = self.slots.lt_tensor(&self.lengths.index_select(0, rows));
        let readings = (self.starts.index_select(0, rows) + &self.slots) * is_used;
        SparseRows {
            columns: self.inputs.take(&readings),
            values: self.levels.take(&readings),
            width: self.width,
        }
    }
}
