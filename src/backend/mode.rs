//! How [`ops`](super::ops) compute, on this thread.

use std::cell::Cell;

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
    pub fn for_training(train: &settings::Train) -> Self {
        Self { tuned: train.tuned, precision: train.precision.0.unwrap_or(Precision::F32) }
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
