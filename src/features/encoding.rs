//! Levels into input values, and back.
//!
//! With `p = max(level − floor, 0) / span`, the representations of Torres-Sospedra et al. 2015 are:
//! positive `p·span`, normalised `p`, exponential `exp((p − 1)·span / 24)` and powed `p^exponent`.

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::{InputValues, KnownScans};
use crate::{
    backend::{self, Rows, SparseRows, ops},
    settings::{Input, Representation, Standardise},
    survey::ColumnIdentity,
};

pub const EXPONENTIAL_DB: f64 = 24.0;
/// Less than this is rounding.
pub const MIN_DB_ABOVE_FLOOR: f64 = 0.5;
const BRIGHTEST_PIXEL: f64 = 255.0;
/// Of the survey's readings, this share is weaker than [`Encoding::faintest`].
const FAINT_SHARE: f64 = 0.05;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Encoding {
    pub input: Input,
    /// The level that stands for not heard.
    pub floor: f64,
    /// From the floor to the strongest possible level.
    pub span: f64,
    pub faintest: f64,
    /// Of all the survey's input values.
    pub mean: f64,
    pub deviation: f64,
}

impl Encoding {
    pub fn fit(input: Input, scans: &KnownScans, inputs: usize, columns: ColumnIdentity) -> Self {
        let mut levels = scans.flat().levels.to_vec();
        let faint_rank = (FAINT_SHARE * levels.len() as f64) as usize;
        let (weaker, &mut faint, _) = levels.select_nth_unstable_by(faint_rank, f32::total_cmp);
        let weakest = f64::from(weaker.iter().copied().fold(faint, f32::min));
        let floor = input.floor_dbm.0.unwrap_or(weakest - 1.0);
        let (floor, span, faintest) = match columns {
            ColumnIdentity::Pixels { .. } => (0.0, BRIGHTEST_PIXEL, 0.0),
            _ => (floor, -floor, f64::from(faint).max(floor)),
        };
        let mut encoding = Self { input, floor, span, faintest, mean: 0.0, deviation: 1.0 };
        if input.standardise != Standardise::None {
            let cells = (scans.len() * inputs) as f64;
            let values = encoding.values_of(scans);
            let moment = |power| {
                values.flat().levels.iter().map(|&v| f64::from(v).powi(power)).sum::<f64>() / cells
            };
            encoding.mean = moment(1) + encoding.silence();
            encoding.deviation = (moment(2) - moment(1).powi(2)).max(1e-12).sqrt();
        }
        encoding
    }

    /// The same floor and span, with another representation and a scale of 1.
    pub fn unscaled(self, representation: Representation, exponent: f64) -> Self {
        Self { input: Input { representation, exponent, scale: 1.0, ..self.input }, ..self }
    }

    /// The value of an access point that is not heard.
    pub fn silence(&self) -> f64 {
        match self.input.representation {
            Representation::Exponential => self.input.scale * (-self.span / EXPONENTIAL_DB).exp(),
            _ => 0.0,
        }
    }

    /// Input values from decibels above the floor, less [`Self::silence`], which keeps them sparse.
    pub fn values(&self, db_above_floor: &SparseRows) -> SparseRows {
        db_above_floor.with_values(self.represent(&db_above_floor.values))
    }

    /// The same scans with [`Self::values`] in place of levels.
    pub fn values_of(&self, scans: &KnownScans) -> InputValues {
        let db_above_floor = (Tensor::from_slice(scans.flat().levels) - self.floor).relu_();
        scans.converted(backend::to_vec(&self.represent(&db_above_floor)))
    }

    fn represent(&self, db_above_floor: &Tensor) -> Tensor {
        let Input { scale, exponent, .. } = self.input;
        match self.input.representation {
            Representation::Positive => db_above_floor * scale,
            Representation::Normalised => db_above_floor * (scale / self.span),
            Representation::Exponential => {
                (db_above_floor / EXPONENTIAL_DB).expm1() * self.silence()
            }
            Representation::Powed => {
                ops::power(db_above_floor, exponent) * (scale / self.span.powf(exponent))
            }
        }
    }

    /// The network's input, from [`Self::values`].
    pub fn input(&self, values: SparseRows) -> Rows {
        let dense = || values.to_dense() + self.silence();
        match self.input.standardise {
            Standardise::None if self.silence() == 0.0 => Rows::Sparse(values),
            Standardise::None => Rows::Dense(dense()),
            Standardise::Survey => Rows::Dense((dense() - self.mean) / self.deviation),
            Standardise::Scan => {
                let dense = dense();
                let (mean, deviation) = row_moments(&dense);
                Rows::Dense((dense - mean) / deviation)
            }
        }
    }

    /// Levels from the network's inputs: the floor where nothing is heard. Standardising by scan is
    /// undone with the moments of the `original` values, or else with the survey's.
    pub fn levels(&self, rebuilt: &Tensor, original: Option<&SparseRows>) -> Tensor {
        let Input { scale, exponent, .. } = self.input;
        let values = match original.filter(|_| self.input.standardise == Standardise::Scan) {
            Some(original) => {
                let (mean, deviation) = row_moments(&(original.to_dense() + self.silence()));
                rebuilt * deviation + mean
            }
            None => rebuilt * self.deviation + self.mean,
        };
        let unit = (values / scale).clamp_min(1e-30);
        let above = match self.input.representation {
            Representation::Positive => unit,
            Representation::Normalised => unit * self.span,
            Representation::Exponential => unit.log() * EXPONENTIAL_DB + self.span,
            Representation::Powed => unit.pow_tensor_scalar(1.0 / exponent) * self.span,
        };
        above.clamp(0.0, self.span) + self.floor
    }

    /// From `[scans, inputs]` levels, of which those at the floor are not heard.
    pub fn scans(&self, dbm: &Tensor) -> KnownScans {
        let weakest = (self.floor + MIN_DB_ABOVE_FLOOR) as f32;
        let all = backend::to_vec(dbm);
        let rows = all.chunks(dbm.size()[1] as usize);
        rows.map(|row| (0..).zip(row.iter().copied()).filter(|&(_, dbm)| dbm >= weakest)).collect()
    }
}

fn row_moments(rows: &Tensor) -> (Tensor, Tensor) {
    (rows.mean_dim(1, true, Kind::Float), rows.std_dim(1, false, true).clamp_min(1e-6))
}
