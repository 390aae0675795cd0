//! The one training loop, its phases, optimisers, schedules and resumable state.

mod feed;
mod optimizer;
mod phase;
mod record;
mod sampler;
mod schedule;
mod step;
mod trainer;

pub use optimizer::Optimizer;
pub use phase::{Phase, phases};
pub use record::{Figures, Record};
pub use schedule::learning_rate;
pub use trainer::{Cursor, Observer, Trainer, Validation};
