//! The fitted locator: scans in, calibrated answers out.

mod autoencode;
mod calibrate;
mod calibration;
mod decoding;
mod fitted;
mod locator;
mod sample;

pub use autoencode::ReconstructionFigures;
pub use calibrate::{calibrate, recalibrate};
pub use calibration::{Calibration, Radius};
pub use decoding::{DecodedLevels, Decoding};
pub use fitted::Fitted;
pub use locator::Locator;
