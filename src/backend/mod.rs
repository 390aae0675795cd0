//! Devices, and the operations that have tuned kernels. All `unsafe` lives here.

#![allow(unsafe_code)]

mod device;
mod driver;
mod graph;
mod kernels;
mod mode;
pub mod ops;
pub mod process;
pub mod random;
mod replay;
mod shim;
mod sparse;
#[cfg(test)]
mod tests;
pub mod threads;

pub use device::{DeviceChoice, describe, find, gpu_count, libtorch_version, select};
pub use graph::{CudaGraph, has_cuda_graphs};
pub(crate) use kernels::{dispatch, math, vectorised};
pub use mode::Mode;
pub use replay::{Recording, Replay};
pub use sparse::{RowRange, Rows, SparseRows};

/// A seed for one purpose, unrelated to the seeds for other purposes.
pub fn derive_seed(seed: u64, purpose: u64) -> u64 {
    use rand::{Rng, SeedableRng};
    rand_pcg::Pcg64::seed_from_u64(seed.rotate_left(32) ^ purpose).next_u64()
}

/// Seeds this thread's generator for the CPU, and those of the GPUs, which all threads share.
pub fn seed_torch(seed: u64) {
    shim::latentloc_seed_thread(seed >> 1);
    tch::manual_seed((seed >> 1) as i64);
}

/// A tensor's values, in row order.
pub fn to_vec(tensor: &tch::Tensor) -> Vec<f32> {
    Vec::try_from(tensor.detach().reshape([-1])).expect("any numeric tensor converts to f32")
}

/// The rows of a matrix.
pub fn to_rows(matrix: &tch::Tensor) -> Vec<Vec<f32>> {
    to_vec(matrix).chunks(matrix.size()[1] as usize).map(<[f32]>::to_vec).collect()
}

/// A vector's values at `indices`, in their shape. On the CPU this is faster than `take`.
pub fn look_up(vector: &tch::Tensor, indices: &tch::Tensor) -> tch::Tensor {
    vector.index_select(0, &indices.reshape([-1])).view_as(indices)
}
