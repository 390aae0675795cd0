//! Safe forms of what `shim.cpp` offers.

use std::{
    ffi::c_void,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
};

use tch::Tensor;
use torch_sys::C_tensor;

unsafe extern "C" {
    fn latentloc_record(
        output: *const C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        state: *mut c_void,
        backward: unsafe extern "C" fn(*mut c_void, *mut C_tensor, *mut *const C_tensor) -> bool,
        release: unsafe extern "C" fn(*mut c_void),
    );
    fn latentloc_parallel(
        parts: i64,
        work: unsafe extern "C" fn(*const c_void, i64),
        state: *const c_void,
    );
    pub safe fn latentloc_forbid_tf32();
}

type Backward = Box<dyn FnOnce(&Tensor) -> Vec<Tensor> + Send>;

struct Node {
    backward: Option<Backward>,
    inputs: usize,
    /// Kept alive until the caller has copied them.
    gradients: Vec<Tensor>,
}

/// Tells autograd that `output` was computed from `inputs`. `backward` turns the output's gradient
/// into theirs, once.
pub fn record(
    output: Tensor,
    inputs: &[&Tensor],
    backward: impl FnOnce(&Tensor) -> Vec<Tensor> + Send + 'static,
) -> Tensor {
    unsafe extern "C" fn run(
        state: *mut c_void,
        upstream: *mut C_tensor,
        gradients: *mut *const C_tensor,
    ) -> bool {
        // SAFETY: `state` is the node made below, or null once it has run. `gradients` has room for
        // a pointer per input.
        let work = || unsafe {
            let node = state.cast::<Node>().as_mut().expect("backward runs once");
            let backward = node.backward.take().expect("backward runs once");
            node.gradients = backward(&Tensor::clone_from_ptr(upstream).contiguous());
            assert_eq!(node.gradients.len(), node.inputs);
            node.gradients
                .iter()
                .enumerate()
                .for_each(|(index, gradient)| gradients.add(index).write(gradient.as_ptr()));
        };
        catch_unwind(AssertUnwindSafe(work)).is_ok()
    }
    unsafe extern "C" fn release(state: *mut c_void) {
        // SAFETY: the shim calls this once, with the box made below.
        drop(unsafe { Box::from_raw(state.cast::<Node>()) });
    }
    let pointers: Vec<_> = inputs.iter().map(|input| input.as_ptr()).collect();
    let node = Box::new(Node {
        backward: Some(Box::new(backward)),
        inputs: inputs.len(),
        gradients: Vec::new(),
    });
    // SAFETY: the pointers outlive the call, which takes over the node.
    unsafe {
        latentloc_record(
            output.as_ptr(),
            pointers.as_ptr(),
            pointers.len(),
            Box::into_raw(node).cast(),
            run,
            release,
        )
    };
    output
}

/// Works on each part, on libtorch's own threads: a second pool would fight them for the cores.
pub fn in_parallel<T: Send>(parts: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    unsafe extern "C" fn run(state: *const c_void, part: i64) {
        // SAFETY: `state` points at `by_number` below, which outlives the call.
        unsafe { (*state.cast::<&(dyn Fn(usize) + Sync)>())(part as usize) }
    }
    let parts: Vec<_> = parts.map(|part| Mutex::new(Some(part))).collect();
    let take = |number: usize| parts[number].lock().ok().and_then(|mut part| part.take());
    let by_number: &(dyn Fn(usize) + Sync) =
        &|number| work(take(number).expect("each part is worked on once"));
    // SAFETY: see `run`.
    unsafe { latentloc_parallel(parts.len() as i64, run, (&raw const by_number).cast()) };
}
