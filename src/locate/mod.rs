//! The fitted locator: scans in, positions out.

mod answer;
mod decode;
mod locator;
mod neighbours;
mod reference;
mod votes;

pub use answer::{Answer, Status};
pub use locator::{Blueprint, Calibration, Locator};
pub use neighbours::{Index, Neighbour};
pub use reference::{NeighbourRule, Reference};
pub use votes::{Ballot, Centre, Vote};
