//! Times as loggers write them.

use jiff::{Timestamp, civil};

use super::{cell::Decimal, roles};

/// Reads one column's times as seconds from some fixed moment.
#[derive(Clone, Copy)]
pub struct Clock {
    /// From the column's name, such as `time_ms`.
    seconds_per_unit: Option<f64>,
    decimal: Decimal,
}

impl Clock {
    pub fn new(column_name: &str, decimal: Decimal) -> Self {
        Self { seconds_per_unit: roles::time_unit(column_name), decimal }
    }

    pub fn seconds(self, text: &str) -> Option<f64> {
        if let Ok(Some(number)) = self.decimal.parse(text) {
            return Some(number * self.seconds_per_unit.unwrap_or_else(|| unix_unit(number)));
        }
        if let Ok(moment) = text.parse::<Timestamp>() {
            return Some(moment.as_duration().as_secs_f64());
        }
        if let Ok(moment) = text.parse::<civil::DateTime>() {
            return Some(moment.duration_since(civil::DateTime::default()).as_secs_f64());
        }
        // 03/02/2026 could be either of two days, but its time of day still tells gaps.
        let time: civil::Time = text.split(' ').find(|part| part.contains(':'))?.parse().ok()?;
        Some(time.duration_since(civil::Time::midnight()).as_secs_f64())
    }
}

/// A Unix time of this century shows its unit by its size. Smaller numbers are taken as seconds.
fn unix_unit(number: f64) -> f64 {
    match number {
        1e17.. => 1e-9,
        1e14.. => 1e-6,
        1e11.. => 1e-3,
        _ => 1.0,
    }
}
