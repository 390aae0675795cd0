//! How [`ops`](super::ops) compute, on this thread.

use std::cell::Cell;

use tch::Device;

use crate::settings::{self, Precision};

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Tuned kernels on the CPU, and graph replay on CUDA.
    pub tuned: bool,
    /// Of dense matrix products. All else is f32.
    pub precision: Precision,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode { tuned: true, precision: Precision::F32 }) };
}

impl Mode {
    /// bf16 by default only where the processor has instructions for it.
    pub fn for_training(train: &settings::Train, device: Device) -> Self {
        let native = if device == Device::Cpu && train.tuned && has_native_bf16() {
            Precision::Bf16
        } else {
            Precision::F32
        };
        Self { tuned: train.tuned, precision: train.precision.0.unwrap_or(native) }
    }

    pub fn current() -> Self {
        MODE.get()
    }

    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        /// Puts the outer mode back, also when `work` panics.
        struct Restore(Mode);

        impl Drop for Restore {
            fn drop(&mut self) {
                MODE.set(self.0);
            }
        }

        let _restore = Restore(MODE.replace(self));
        work()
    }
}

fn has_native_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
