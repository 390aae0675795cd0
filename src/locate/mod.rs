//! The fitted locator: scans in, calibrated answers out.

mod autoencode;
mod calibrate;
mod calibration;
mod fitted;
mod locator;

pub use calibrate::calibrate;
pub use calibration::{Calibration, Radius};
pub use fitted::Fitted;
pub use locator::Locator;
