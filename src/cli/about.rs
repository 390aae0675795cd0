//! `--version` and `completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{args::Cli, display::print};
use crate::backend::{self, DeviceChoice};

pub fn version() -> Result<()> {
    let cuda = match backend::select(DeviceChoice::Cuda(0)) {
        Ok(_) => format!("usable, with {} GPU(s)", backend::gpu_count()),
        Err(error) => format!("not usable: {}", error.root_cause()),
    };
    let graphs = if backend::has_cuda_graphs() {
        "built in"
    } else {
        "left out, since the build found no CUDA headers"
    };
    print(format!(
        "latentloc {}\nlibtorch {}\nCUDA: {cuda}\nCUDA graphs: {graphs}\n",
        env!("CARGO_PKG_VERSION"),
        backend::libtorch_version()
    ))
}

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "latentloc", &mut script);
    print(script)
}
