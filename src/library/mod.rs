//! The interface for Rust programs: thin, documented wrappers around the private modules.

mod locator;
mod survey;
mod training;

pub use locator::Locator;
pub use survey::{Scan, Survey};
pub use training::{Settings, fit};
