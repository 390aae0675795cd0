//! One test binary, since each would link libtorch.

mod bench;
mod catalogue;
mod cuda;
mod devices;
mod docs;
mod export;
mod layouts;
mod library;
mod oddities;
mod plans;
mod readers;
mod readers_properties;
mod real_data;
mod resume;
mod setup;
mod slurm;
mod splits;
mod stored_runs;
mod support;
mod surveys;
mod train;
mod variants;
mod walking;
mod walks;
