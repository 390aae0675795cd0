//! The learning rate as a function of the step.

use std::f64::consts::PI;

use crate::settings::Schedule;

/// As PyTorch's `StepLR` (a tenth after each third), `CosineAnnealingLR` and `OneCycleLR`; or
/// linearly up for a tenth of the steps, and then down.
/// `step` counts from 0.
pub fn learning_rate(schedule: Schedule, peak: f64, step: usize, steps: usize) -> f64 {
    let anneal =
        |from: f64, to: f64, share: f64| to + (from - to) * (1.0 + (PI * share).cos()) / 2.0;
    let now = step as f64;
    let all = steps as f64;
    match schedule {
        Schedule::Constant => peak,
        Schedule::Step => peak * 0.1_f64.powi((step / steps.div_ceil(3)) as i32),
        Schedule::Cosine => anneal(peak, 0.0, now / all),
        Schedule::Linear => {
            peak * ((now + 1.0) / (0.1 * all)).min((all - now) / (0.9 * all)).min(1.0)
        }
        Schedule::OneCycle => {
            let first = peak / 25.0;
            let top = (0.3 * all - 1.0).max(0.0);
            if now < top {
                anneal(first, peak, now / top)
            } else {
                anneal(peak, first / 1e4, (now - top) / (all - 1.0 - top).max(1.0))
            }
        }
    }
}
