//! Safe forms of what `shim.cpp` offers.

use std::{
    ffi::c_void,
    panic::{AssertUnwindSafe, catch_unwind},
};

use tch::{Kind, Tensor};
use torch_sys::C_tensor;

unsafe extern "C" {
    fn latentloc_record(
        output: *const C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        state: *mut c_void,
        backward: unsafe extern "C" fn(
            *mut c_void,
            *mut C_tensor,
            bool,
            *mut *const C_tensor,
        ) -> bool,
        release: unsafe extern "C" fn(*mut c_void, bool),
    );
    pub safe fn latentloc_seed_thread(seed: u64);
    pub safe fn latentloc_stop_openmp_spinning();
    pub safe fn latentloc_forbid_tf32();
}

type Backward = Box<dyn FnOnce(&Tensor) -> Vec<Tensor> + Send>;
type Plain = Box<dyn Fn(&[Tensor]) -> Tensor + Send>;

/// A kernel's result, and the way from that result's gradient to those of its inputs.
pub struct Kernel {
    output: Tensor,
    backward: Option<Backward>,
}

/// A kernel in autograd's graph. The shim lets one thread at a time use it.
struct Node {
    /// None once it has run, since it uses up what the forward pass kept.
    backward: Option<Backward>,
    plain: Plain,
    inputs: Vec<Tensor>,
    /// Kept alive until the shim has copied them.
    gradients: Vec<Tensor>,
}

impl Kernel {
    pub fn new(
        output: Tensor,
        backward: impl FnOnce(&Tensor) -> Vec<Tensor> + Send + 'static,
    ) -> Self {
        Self { output, backward: Some(Box::new(backward)) }
    }

    /// Where no gradient is expected. Should one be asked for, plain tch gives it.
    pub fn forward_only(output: Tensor) -> Self {
        Self { output, backward: None }
    }

    /// Tells autograd that the output was computed from `inputs`, and returns it.
    ///
    /// `plain` is the same operation in tch. It stands in where the kernel's own backward cannot
    /// serve: for a gradient that will be differentiated again, and for a second backward pass.
    pub fn record(
        self,
        inputs: &[&Tensor],
        plain: impl Fn(&[Tensor]) -> Tensor + Send + 'static,
    ) -> Tensor {
        let pointers: Vec<_> = inputs.iter().map(|input| input.as_ptr()).collect();
        let node = Box::new(Node {
            backward: self.backward,
            plain: Box::new(plain),
            inputs: inputs.iter().map(|input| input.shallow_clone()).collect(),
            gradients: Vec::new(),
        });
        // SAFETY: the pointers outlive the call, which takes over the node.
        unsafe {
            latentloc_record(
                self.output.as_ptr(),
                pointers.as_ptr(),
                pointers.len(),
                Box::into_raw(node).cast(),
                run_backward,
                release,
            )
        };
        self.output
    }
}

impl Node {
    fn gradients_from(&mut self, upstream: &Tensor, is_differentiated: bool) -> Vec<Tensor> {
        if let Some(backward) = self.backward.take_if(|_| !is_differentiated) {
            return backward(&upstream.contiguous());
        }
        tch::with_grad(|| {
            // Fresh views, so that only paths through this one operation count. `upstream` and the
            // other inputs may themselves depend on an input.
            let view = |input: &Tensor| match input.requires_grad() {
                true => input.view_as(input),
                false => input.detach().set_requires_grad(true),
            };
            let views: Vec<Tensor> = self.inputs.iter().map(view).collect();
            let product = ((self.plain)(&views) * upstream).sum(Kind::Float);
            Tensor::run_backward(&[product], &views, true, is_differentiated)
        })
    }
}

/// Returns false after a panic, which must not unwind into C++.
unsafe extern "C" fn run_backward(
    state: *mut c_void,
    upstream: *mut C_tensor,
    is_differentiated: bool,
    gradients: *mut *const C_tensor,
) -> bool {
    // SAFETY: `state` is the node that `record` made, and `gradients` has room for a pointer per input.
    let work = || unsafe {
        let node = &mut *state.cast::<Node>();
        node.gradients = node.gradients_from(&Tensor::clone_from_ptr(upstream), is_differentiated);
        assert_eq!(node.gradients.len(), node.inputs.len());
        for (index, gradient) in node.gradients.iter().enumerate() {
            gradients.add(index).write(gradient.as_ptr());
        }
    };
    catch_unwind(AssertUnwindSafe(work)).is_ok()
}

/// Frees the node, or only the gradients that the shim has now copied.
unsafe extern "C" fn release(state: *mut c_void, only_gradients: bool) {
    // SAFETY: `state` is the box that `record` made, which the shim frees once and last.
    let work = || unsafe {
        match only_gradients {
            true => (*state.cast::<Node>()).gradients.clear(),
            false => drop(Box::from_raw(state.cast::<Node>())),
        }
    };
    _ = catch_unwind(AssertUnwindSafe(work));
}
