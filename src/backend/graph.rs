//! A CUDA graph, through `cuda_shim.cpp`.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    fs::File,
    io::{self, Write},
    os::fd::{AsRawFd, FromRawFd},
    panic::{self, AssertUnwindSafe, catch_unwind},
    sync::{Mutex, PoisonError},
};

use anyhow::{Result, anyhow, ensure};
use libloading::os::unix::{Library, RTLD_NOW};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cuda_shim.so"));
const ERROR_BYTES: usize = 512;

type Work = unsafe extern "C" fn(*const c_void) -> bool;
type Capture = unsafe extern "C" fn(c_int, Work, *const c_void, *mut c_char, usize) -> *mut c_void;
type Replay = unsafe extern "C" fn(*mut c_void, *mut c_char, usize) -> bool;
type Free = unsafe extern "C" fn(*mut c_void);

pub struct CudaGraph {
    graph: *mut c_void,
    replay: Replay,
    free: Free,
    _library: Library,
}

pub fn has_cuda_graphs() -> bool {
    !SHIM.is_empty()
}

impl CudaGraph {
    /// Runs `work` a few times to warm up, and then records it.
    pub fn capture(device: usize, work: &dyn Fn()) -> Result<Self> {
        // tch panics on an operation that cannot be captured. That is the cause to report, where CUDA
        // says only that something went wrong earlier, and it is no bug to print a trace for.
        static CAUSE: Mutex<Option<String>> = Mutex::new(None);
        let cause = || CAUSE.lock().unwrap_or_else(PoisonError::into_inner);
        let usual_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            cause().get_or_insert_with(|| torch_message(info.payload_as_str().unwrap_or_default()));
        }));
        let captured = Self::capture_with_shim(device, work);
        panic::set_hook(usual_hook);
        captured.map_err(|error| {
            cause().take().map_or(error, |cause| anyhow!("the step cannot be recorded: {cause}"))
        })
    }

    fn capture_with_shim(device: usize, work: &dyn Fn()) -> Result<Self> {
        unsafe extern "C" fn run(state: *const c_void) -> bool {
            // SAFETY: `state` points at `work`, which outlives the capture.
            catch_unwind(AssertUnwindSafe(unsafe { *state.cast::<&dyn Fn()>() })).is_ok()
        }
        let library = load_shim()?;
        let mut error = [0_u8; ERROR_BYTES];
        // SAFETY: the types are those of `cuda_shim.cpp`, and the library is kept with its functions.
        unsafe {
            let replay = *library.get::<Replay>(b"latentloc_graph_replay")?;
            let free = *library.get::<Free>(b"latentloc_graph_free")?;
            let capture = library.get::<Capture>(b"latentloc_graph_capture")?;
            let graph = capture(
                device as c_int,
                run,
                (&raw const work).cast(),
                error.as_mut_ptr().cast(),
                ERROR_BYTES,
            );
            if graph.is_null() {
                Err(reason(&error))
            } else {
                Ok(Self { graph, replay, free, _library: library })
            }
        }
    }

    pub fn replay(&self) -> Result<()> {
        let mut error = [0_u8; ERROR_BYTES];
        // SAFETY: the graph is live.
        let replayed = unsafe { (self.replay)(self.graph, error.as_mut_ptr().cast(), ERROR_BYTES) };
        if replayed { Ok(()) } else { Err(reason(&error)) }
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        // SAFETY: the graph is live, and is not used again.
        unsafe { (self.free)(self.graph) };
    }
}

/// From memory, since a cluster's temporary folders often forbid running code.
fn load_shim() -> Result<Library> {
    ensure!(has_cuda_graphs(), "this binary was built without CUDA headers");
    // SAFETY: the descriptor is new and ours, and the shim's initialisers are plain C++ ones.
    unsafe {
        let descriptor = libc::memfd_create(c"latentloc-cuda-shim".as_ptr(), libc::MFD_CLOEXEC);
        ensure!(descriptor >= 0, io::Error::last_os_error());
        let mut file = File::from_raw_fd(descriptor);
        file.write_all(SHIM)?;
        Ok(Library::open(
            Some(format!("/proc/self/fd/{}", file.as_raw_fd())),
            RTLD_NOW | libc::RTLD_NODELETE,
        )?)
    }
}

/// The first line of libtorch's error, out of the text of tch's `unwrap`.
fn torch_message(panic: &str) -> String {
    let quoted = panic.split_once("Torch(\"").map_or(panic, |(_, rest)| rest);
    quoted.split("\\n").next().unwrap_or_default().trim_end_matches("\")").to_owned()
}

fn reason(error: &[u8]) -> anyhow::Error {
    let text = CStr::from_bytes_until_nul(error).unwrap_or_default().to_string_lossy();
    anyhow!("{}", text.lines().next().unwrap_or_default())
}
