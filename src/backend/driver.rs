//! What NVIDIA's driver says, asked directly because libtorch reports every failure as "no GPU".

use std::ffi::{c_int, c_uint};

use libloading::Library;

const SUCCESS: c_int = 0;
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;

pub enum Driver {
    Missing,
    NoDevice,
    Failed { code: c_int },
    Ready { gpus: usize, cuda_version: c_int },
}

impl Driver {
    pub fn probe() -> Self {
        // SAFETY: the signatures are those of the CUDA driver API, and the library is never
        // unloaded, since libtorch goes on to use it.
        let ask = || unsafe {
            let library = Box::leak(Box::new(Library::new("libcuda.so.1")?));
            let query = |name: &[u8]| -> Result<c_int, libloading::Error> {
                let mut value = 0;
                library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(name)?(&mut value);
                Ok(value)
            };
            Ok::<_, libloading::Error>(
                match library.get::<unsafe extern "C" fn(c_uint) -> c_int>(b"cuInit")?(0) {
                    SUCCESS => Self::Ready {
                        gpus: query(b"cuDeviceGetCount")? as usize,
                        cuda_version: query(b"cuDriverGetVersion")?,
                    },
                    STUB_LIBRARY => Self::Missing,
                    NO_DEVICE => Self::NoDevice,
                    code => Self::Failed { code },
                },
            )
        };
        ask().unwrap_or(Self::Missing)
    }
}
