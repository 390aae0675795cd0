//! Scans on a device, from which batches are cut without leaving it.

use tch::{Device, Kind, Tensor};

use super::KnownScans;
use crate::backend::{self, SparseRows};

/// It holds decibels above the level that stands for not heard, so that 0 is silence.
pub struct ScanTable {
    starts: Tensor,
    lengths: Tensor,
    /// Reading 0 is a silent one, for spare slots to point at.
    inputs: Tensor,
    db_above_floor: Tensor,
    slots: Tensor,
    width: i64,
}

impl ScanTable {
    pub fn new(scans: &KnownScans, width: usize, floor: f64, device: Device) -> Self {
        let lengths: Vec<i64> = scans.iter().map(|scan| scan.len() as i64).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0).max(1);
        let inputs: Vec<i64> =
            [0].iter().chain(scans.flat().access_points).map(|&input| input.into()).collect();
        let levels = Tensor::from_slice(&[&[floor as f32], scans.flat().levels].concat());
        let lengths = Tensor::from_slice(&lengths).to(device).unsqueeze(1);
        Self {
            starts: lengths.cumsum(0, Kind::Int64) - &lengths + 1,
            lengths,
            inputs: Tensor::from_slice(&inputs).to(device),
            db_above_floor: (levels - floor).relu_().to(device),
            slots: Tensor::arange(longest, (Kind::Int64, device)),
            width: width as i64,
        }
    }

    pub fn rows(&self) -> Tensor {
        Tensor::arange(self.starts.size()[0], (Kind::Int64, self.starts.device()))
    }

    /// Every batch has as many slots as the longest scan has readings.
    pub fn db_above_floor(&self, rows: &Tensor) -> SparseRows {
        let is_spare = self.slots.ge_tensor(&self.lengths.index_select(0, rows));
        self.at(&(self.starts.index_select(0, rows) + &self.slots).masked_fill_(&is_spare, 0))
    }

    /// For each row, the decibels of `count` of its readings, drawn at random.
    pub fn random_levels(&self, rows: &Tensor, count: i64) -> Tensor {
        let lengths = self.lengths.index_select(0, rows);
        let picks = Tensor::randint(1 << 30, [rows.size()[0], count], (Kind::Int64, rows.device()));
        let readings =
            self.starts.index_select(0, rows) + picks.remainder_tensor(&lengths.clamp_min(1));
        self.at(&(readings * lengths.sign())).values
    }

    fn at(&self, readings: &Tensor) -> SparseRows {
        SparseRows {
            columns: backend::look_up(&self.inputs, readings),
            values: backend::look_up(&self.db_above_floor, readings),
            width: self.width,
        }
    }
}
