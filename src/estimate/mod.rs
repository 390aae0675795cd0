//! From weighted votes for surveyed positions to what is said about a scan.

mod answer;
mod votes;

pub use answer::{Answer, Evidence, Status};
pub use votes::{Ballot, Centre, MEDIAN_ITERATIONS, Vote, heaviest};
