//! Telling the readings that a scan took from those that the phone had cached.
//!
//! Android lists an access point for many seconds after it last heard it. Such readings are from
//! somewhere else, and they repeat from scan to scan.

use super::{
    cell::Decimal,
    grouping::LONGEST_SCAN_S,
    roles,
    time::{Clock, has_date},
};

/// A scan of all channels usually takes less than this.
const MAX_AGE_S: f64 = 2.5;
/// Where even the newest reading is older than this, it is timed by another clock than the scan.
const MAX_LAG_S: f64 = 3600.0;
/// By another clock, a new scan shows itself by at least this share of new readings.
const MIN_NEW_SHARE: f64 = 0.2;

/// Judges one file's scans in turn.
#[derive(Default)]
pub struct Freshness {
    clock: Clock,
    /// The column says how long ago, and not when.
    holds_ages: bool,
    /// Of ages with no stated unit.
    has_milliseconds: bool,
    /// Of the scan before: its time, and when its newest reading was seen.
    previous_time_s: Option<f64>,
    previous_newest_s: Option<f64>,
}

impl Freshness {
    pub fn set_column(&mut self, name: &str, decimal: Decimal) {
        self.clock = Clock::new(name, decimal);
        self.holds_ages = roles::names_an_age(name);
    }

    pub fn seconds(&self, text: &str) -> Option<f64> {
        self.clock.seconds(text)
    }

    /// Whether each reading is cached. `seen_s` has what [`Self::seconds`] made of their cells, and
    /// `time_s` is the scan's time.
    pub fn find_cached(&mut self, time_s: Option<f64>, seen_s: &[f64]) -> Vec<bool> {
        let newest_s = seen_s.iter().copied().fold(f64::MIN, f64::max);
        let least_s = seen_s.iter().copied().fold(f64::MAX, f64::min);
        let previous_time_s = std::mem::replace(&mut self.previous_time_s, time_s);
        let previous_newest_s = self.previous_newest_s.replace(newest_s);

        // A slow phone's own readings are older, but no older than its scan before.
        let since_previous_s =
            time_s.zip(previous_time_s).map_or(0.0, |(now, before)| now - before);
        let max_age_s = if since_previous_s <= LONGEST_SCAN_S {
            since_previous_s.max(MAX_AGE_S)
        } else {
            MAX_AGE_S
        };
        // Times of this century are exact only to a microsecond.
        let is_too_old = |age_s: f64| age_s > max_age_s + 1e-5;

        let has_unit = self.clock.names_its_unit() || has_date(newest_s);
        let on_same_clock =
            time_s.filter(|time_s| (-MAX_AGE_S..MAX_LAG_S).contains(&(time_s - newest_s)));
        match on_same_clock {
            Some(time_s) if has_unit && !self.holds_ages => {
                seen_s.iter().map(|seen_s| is_too_old(time_s - seen_s)).collect()
            }
            _ if has_unit && (self.holds_ages || least_s <= MAX_AGE_S) => {
                seen_s.iter().map(|&age_s| is_too_old(age_s)).collect()
            }
            _ if self.holds_ages => {
                // No phone keeps a reading for a hundred seconds.
                self.has_milliseconds |= newest_s >= 100.0;
                let unit_s = if self.has_milliseconds { 1e-3 } else { 1.0 };
                seen_s.iter().map(|&age| is_too_old(age * unit_s)).collect()
            }
            _ => {
                // In any unit and from any start, a reading is cached if the scan before could have had it.
                let before_s = previous_newest_s.unwrap_or(f64::MIN);
                let new = seen_s.iter().filter(|&&seen_s| seen_s > before_s).count();
                let moves_on = new >= 2 && new as f64 >= MIN_NEW_SHARE * seen_s.len() as f64;
                seen_s.iter().map(|&seen_s| moves_on && seen_s <= before_s).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_column(name: &str) -> Freshness {
        let mut freshness = Freshness::default();
        freshness.set_column(name, Decimal::Point);
        freshness
    }

    #[test]
    fn on_the_scans_clock_a_reading_is_cached_by_its_age() {
        const NOW: f64 = 1.7e9;
        let mut freshness = of_column("last_seen");
        assert_eq!(
            freshness.find_cached(Some(NOW), &[NOW, NOW - 2.5, NOW - 3.0]),
            [false, false, true]
        );
        // A phone that takes five seconds over a scan.
        assert_eq!(freshness.find_cached(Some(NOW + 5.0), &[NOW + 1.0, NOW - 1.0]), [false, true]);
        for name in ["age_ms", "last_seen_ms"] {
            assert_eq!(of_column(name).find_cached(Some(NOW), &[0.1, 9.0]), [false, true]);
        }
    }

    #[test]
    fn on_another_clock_it_is_cached_if_it_is_no_newer_than_the_scan_before() {
        let mut freshness = of_column("last_seen");
        assert_eq!(freshness.find_cached(Some(1.7e9), &[500.0, 510.0, 520.0]), [false; 3]);
        assert_eq!(
            freshness.find_cached(Some(1.7e9 + 2.0), &[2500.0, 510.0, 2520.0]),
            [false, true, false]
        );
        // A column that never changes says nothing.
        assert_eq!(freshness.find_cached(Some(1.7e9 + 4.0), &[2500.0, 510.0, 2520.0]), [false; 3]);
    }
}
