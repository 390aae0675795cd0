//! Choosing a device, and saying why one cannot be had.

use std::{env, fmt, path::Path, str::FromStr};

use anyhow::{Context, Result, anyhow, bail, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
use tch::{Cuda, Device, Kind, Tensor};

use super::driver::Driver;

const OTHER_BUILD: &str =
    "name a PyTorch build that suits it in LATENTLOC_TORCH or LIBTORCH, and build again";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text.strip_prefix("cuda:").and_then(|index| index.parse().ok()))
                .map(Self::Cuda)
                .ok_or("expected auto, cpu, cuda or cuda:N"),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(f, "auto"),
            Self::Cpu => write!(f, "cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// Must come before any other use of libtorch, which looks for CUDA only once.
pub fn select(choice: DeviceChoice) -> Result<Device> {
    let device = find(choice)?;
    if device != Device::Cpu {
        try_a_product(device).with_context(|| {
            format!("{} cannot be used (--device cpu goes without it)", describe(device))
        })?;
    }
    Ok(device)
}

/// As [`select`], but without taking hold of a GPU, which in exclusive mode has one user at a time.
pub fn find(choice: DeviceChoice) -> Result<Device> {
    match choice {
        DeviceChoice::Cpu => Ok(Device::Cpu),
        DeviceChoice::Auto if !gpu_is_visible() => Ok(Device::Cpu),
        DeviceChoice::Auto => open_cuda(0).context(
            "this machine has a GPU, but it cannot be used (--device cpu goes without it)",
        ),
        DeviceChoice::Cuda(index) => open_cuda(index).context("CUDA cannot be used"),
    }
}

pub fn describe(device: Device) -> String {
    match device {
        Device::Cuda(index) => DeviceChoice::Cuda(index).to_string(),
        _ => DeviceChoice::Cpu.to_string(),
    }
}

pub fn gpu_count() -> usize {
    match Driver::probe() {
        Driver::Ready { gpus, .. } => gpus,
        _ => 0,
    }
}

/// The version that the binary was built against.
pub fn libtorch_version() -> &'static str {
    env!("LIBTORCH_VERSION")
}

fn gpu_is_visible() -> bool {
    let is_hidden =
        env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| ["", "-1"].contains(&list.trim()));
    !is_hidden
        && match Driver::probe() {
            Driver::Missing => Path::new("/dev/nvidiactl").exists(),
            Driver::NoDevice => false,
            Driver::Failed { .. } => true,
            Driver::Ready { gpus, .. } => gpus > 0,
        }
}

fn open_cuda(index: usize) -> Result<Device> {
    let (gpus, version) = match Driver::probe() {
        Driver::Missing => bail!("there is no NVIDIA driver (libcuda.so.1 was not found)"),
        Driver::NoDevice => {
            bail!("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")
        }
        Driver::Failed { code } => {
            bail!("the NVIDIA driver failed to start with CUDA error {code}; check nvidia-smi")
        }
        Driver::Ready { gpus, cuda_version } => (gpus, cuda_version),
    };
    ensure!(
        index < gpus,
        "there is no cuda:{index}; the driver sees {gpus} GPU(s), counted from 0"
    );

    // SAFETY: loading it registers libtorch's CUDA operations, and it is never unloaded.
    let library = unsafe { Library::open(Some("libtorch_cuda.so"), RTLD_LAZY | RTLD_GLOBAL) };
    std::mem::forget(library.map_err(|error| {
        anyhow!("this libtorch is without CUDA ({error}); run scripts/setup --cuda and build again")
    })?);
    ensure!(
        Cuda::is_available(),
        "libtorch cannot use this driver, which goes up to CUDA {}.{}; update it, or {OTHER_BUILD}",
        version / 1000,
        version % 1000 / 10
    );
    // With TF32, convolutions would not answer as they do on a CPU.
    super::shim::latentloc_forbid_tf32();
    Ok(Device::Cuda(index))
}

fn try_a_product(device: Device) -> Result<()> {
    let ones = Tensor::f_ones([2, 2], (Kind::Float, device));
    let product = ones.and_then(|ones| ones.f_matmul(&ones)?.f_double_value(&[0, 0]));
    product
        .map(drop)
        .map_err(|error| anyhow!(advice_on(error.to_string().lines().next().unwrap_or_default())))
}

/// From the first line of CUDA's error.
fn advice_on(reason: &str) -> String {
    let says = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    let advice = if says(&["out of memory", "ALLOC_FAILED"]) {
        "its memory is full; see who is using it with nvidia-smi, or choose another with --device cuda:N".into()
    } else if says(&["busy or unavailable", "already in use"]) {
        "another process has it to itself; wait, or choose another with --device cuda:N".into()
    } else if says(&["no kernel image", "ARCH_MISMATCH"]) {
        format!("it is too old or too new for this libtorch; {OTHER_BUILD}")
    } else {
        "a first product failed; check nvidia-smi".into()
    };
    format!("{advice} ({reason})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_or_full_gpu_is_not_called_old() {
        assert!(advice_on("CUDA error: out of memory").starts_with("its memory is full"));
        assert!(
            advice_on("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
                .starts_with("another process")
        );
        assert!(
            advice_on("CUDA error: no kernel image is available for execution on the device")
                .contains("too old")
        );
    }
}
