//! Scans on a device, from which batches are cut without leaving it.

use tch::{Device, Kind, Tensor};

use super::KnownScans;
use crate::backend::{self, SparseRows};

/// It holds decibels above the level that stands for not heard, so that 0 is silence.
///
/// The readings lie end to end. A scan is the window that starts at its first reading and is as long
/// as the longest scan, with the values past its own end set to 0.
pub struct ScanTable {
    /// `[scans]` and `[scans, 1]`.
    starts: Tensor,
    lengths: Tensor,
    /// `[readings + slots]`
    inputs: Tensor,
    db_above_floor: Tensor,
    /// 0, 1, 2 and so on, for each slot.
    slots: Tensor,
    pub width: i64,
}

impl ScanTable {
    pub fn new(scans: &KnownScans, width: usize, floor: f64, device: Device) -> Self {
        let lengths: Vec<i64> = scans.iter().map(|scan| scan.len() as i64).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0).max(1) as usize;
        let mut inputs: Vec<i64> =
            scans.flat().access_points.iter().map(|&input| input.into()).collect();
        inputs.resize(inputs.len() + longest, 0);
        let levels =
            Tensor::from_slice(&[scans.flat().levels, &vec![floor as f32; longest]].concat());
        let lengths = Tensor::from_slice(&lengths);
        let starts = lengths.cumsum(0, Kind::Int64) - &lengths;
        Self {
            // A scan with no readings starts at the silence after the last one.
            starts: starts.masked_fill(&lengths.eq(0), scans.flat().len() as i64).to(device),
            lengths: lengths.to_kind(Kind::Float).unsqueeze(1).to(device),
            inputs: Tensor::from_slice(&inputs).to(device),
            db_above_floor: (levels - floor).relu_().to(device),
            slots: Tensor::arange(longest as i64, (Kind::Float, device)),
            width: width as i64,
        }
    }

    pub fn rows(&self) -> Tensor {
        Tensor::arange(self.starts.size()[0], (Kind::Int64, self.starts.device()))
    }

    /// `[rows, slots]`, with as many slots as the longest scan has readings.
    pub fn db_above_floor(&self, rows: &Tensor) -> SparseRows {
        let starts = self.starts.index_select(0, rows);
        let windows = |readings: &Tensor| {
            readings.unfold(0, self.slots.size()[0], 1).index_select(0, &starts)
        };
        let is_own = (self.lengths.index_select(0, rows) - &self.slots).clamp_(0.0, 1.0);
        SparseRows {
            columns: windows(&self.inputs),
            values: windows(&self.db_above_floor) * is_own,
            width: self.width,
        }
    }

    /// For each row, the decibels of `count` of its readings, drawn at random.
    pub fn random_levels(&self, rows: &Tensor, count: i64) -> Tensor {
        let lengths = self.lengths.index_select(0, rows);
        let picks = Tensor::rand([rows.size()[0], count], (Kind::Float, rows.device())) * &lengths;
        let readings = self.starts.index_select(0, rows).unsqueeze(1) + picks.to_kind(Kind::Int64);
        backend::look_up(&self.db_above_floor, &readings)
    }
}
