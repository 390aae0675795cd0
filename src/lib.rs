//! Indoor positioning from WiFi scans.
//!
//! [`Locator::open`] opens a run folder, and [`Locator::locate`] turns `(address, dBm)` pairs into
//! an [`Answer`]. To train from Rust, give [`fit`] a [`Survey`] and [`Settings`].
//!
//! ```no_run
//! use latentloc::{Settings, Survey};
//!
//! let survey = Survey::read("survey.csv")?;
//! let settings = Settings::preset("fast")?.set("train.steps", "500")?;
//! let locator = latentloc::fit(&survey, &settings, "runs/first")?;
//! let answer = locator.locate(&[("02:00:00:00:00:01", -61.0), ("02:00:00:00:00:07", -74.0)])?;
//! println!("{:?} ({})", answer.spot.xy, answer.status);
//! # anyhow::Ok(())
//! ```
//!
//! A program that uses this crate builds with `LIBTORCH` set, and runs with `$LIBTORCH/lib` in
//! `LD_LIBRARY_PATH`. The modules are private; `docs/architecture.md` describes them.

#![warn(missing_docs)]

mod backend;
mod bench;
mod cli;
mod estimate;
mod experiment;
mod export;
mod features;
mod library;
mod locate;
mod method;
mod metrics;
mod model;
mod onnx;
mod report;
mod run;
mod settings;
mod statistics;
mod survey;
mod train;

#[doc(hidden)]
pub use cli::main;
pub use estimate::{Answer, Status};
pub use library::{Locator, Scan, Settings, Survey, fit};
pub use survey::Spot;
