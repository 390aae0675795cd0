//! The one training loop, its phases, optimisers, schedules and resumable state.

mod optimizer;
mod phase;
#[cfg(test)]
mod pytorch_tests;
mod record;
mod sampler;
mod schedule;
mod step;
mod step_inputs;
mod trainer;

use optimizer::Optimizer;
pub use phase::{Phase, Start, phases};
pub use record::{Curve, Figures, Part, PhaseName, Quantity, Record, Stage};
use schedule::learning_rate;
pub use trainer::{Cursor, Observer, Trainer, Validation};
