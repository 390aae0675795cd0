//! The fitted locator: scans in, positions out.

mod answer;
mod autoencode;
mod confidence;
pub mod decode;
mod locator;
mod neighbours;
pub mod reference;
pub mod refine;
pub mod votes;

pub use answer::{Answer, Status};
pub use confidence::{Calibration, Evidence, Radius};
pub use locator::{Blueprint, Locator, Neighbours};
pub use neighbours::{Index, Neighbour};
pub use reference::{NeighbourRule, Reference, Space};
pub use votes::{Ballot, Centre, Vote};
