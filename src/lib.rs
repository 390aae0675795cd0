//! WiFi fingerprint positioning with a deep stacked autoencoder.
//!
//! Data flows left to right, and a module imports only from its left and from the rows below:
//!
//! ```text
//! bench -> cli
//! experiment
//! survey -> features -> model -> train -> locate -> metrics -> run -> report -> export
//! statistics -> settings -> backend
//! ```

pub mod backend;
pub mod bench;
pub mod cli;
pub mod experiment;
pub mod export;
pub mod features;
pub mod locate;
pub mod metrics;
pub mod model;
pub mod report;
pub mod run;
pub mod settings;
pub mod statistics;
pub mod survey;
pub mod train;
