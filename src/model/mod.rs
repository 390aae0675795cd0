//! Encoder, code, decoder and head on `nn::VarStore`, and their losses.

mod autoencoder;
mod head;
mod layer;
mod loss;
mod network;

pub use autoencoder::{Autoencoder, Code};
pub use head::Head;
pub use layer::{Layer, Map};
pub use loss::{Task, Term, losses};
pub use network::{Architecture, Network};
