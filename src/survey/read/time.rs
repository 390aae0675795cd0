//! Times as loggers write them.

use jiff::{Timestamp, civil, tz::TimeZone};

use super::{cell::Decimal, roles};

/// Times from 1973 on are dates. Smaller ones count from the start of a log, or of the day.
const EARLIEST_DATE_S: f64 = 1e8;
const SECONDS_PER_HALF_DAY: f64 = 43_200.0;

/// Reads one column's times as seconds. Those with a date count from 1970, and are in UTC unless
/// they name a zone.
#[derive(Clone, Copy)]
pub struct Clock {
    /// From the column's name, such as `time_ms`.
    seconds_per_unit: Option<f64>,
    decimal: Decimal,
}

impl Default for Clock {
    fn default() -> Self {
        Self { seconds_per_unit: None, decimal: Decimal::Point }
    }
}

impl Clock {
    pub fn new(column_name: &str, decimal: Decimal) -> Self {
        Self { seconds_per_unit: roles::time_unit(column_name), decimal }
    }

    pub fn names_its_unit(self) -> bool {
        self.seconds_per_unit.is_some()
    }

    pub fn seconds(self, text: &str) -> Option<f64> {
        if let Some(seconds) = packed_digits(text) {
            return Some(seconds);
        }
        if let Ok(Some(number)) = self.decimal.parse(text) {
            return Some(number * self.seconds_per_unit.unwrap_or_else(|| unix_unit(number)));
        }
        if let Ok(moment) = text.parse::<Timestamp>() {
            return Some(moment.as_duration().as_secs_f64());
        }
        if let Ok(moment) = text.parse::<civil::DateTime>() {
            return since_1970(moment);
        }
        match (text.split(' ').find_map(date_seconds), time_of_day(text)) {
            (None, None) => None,
            (date, time) => Some(date.unwrap_or(0.0) + time.unwrap_or(0.0)),
        }
    }
}

pub fn has_date(seconds: f64) -> bool {
    seconds >= EARLIEST_DATE_S
}

/// Whether it is a date and time with no zone, as against a Unix time or one with a zone.
pub fn is_local_time(text: &str) -> bool {
    packed_digits(text).is_some()
        || (text.parse::<f64>().is_err() && text.parse::<Timestamp>().is_err())
}

/// The start of a day such as `2026-03-02`, `20260302` or `02/03/2026`. The last is read day first
/// where that gives a date. A wrong guess only changes the order of days, not which scans share one.
pub fn date_seconds(text: &str) -> Option<f64> {
    let date = text.parse::<civil::Date>().ok().filter(|date| (1990..2100).contains(&date.year()));
    let date = date.or_else(|| {
        let numbers: Option<Vec<i16>> = text
            .trim_end_matches(',')
            .split(['/', '.', '-', '_'])
            .map(|part| part.parse().ok())
            .collect();
        let [first, second, third] = numbers?[..] else { return None };
        let date = |year: i16, month: i16, day: i16| {
            let year = if year < 100 { year + 2000 } else { year };
            civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
        };
        if first > 31 {
            date(first, second, third)
        } else {
            date(third, second, first).or(date(third, first, second))
        }
    })?;
    since_1970(date.into())
}

/// Such as `9:05:01.5` or `09:05 PM`, among other words.
fn time_of_day(text: &str) -> Option<f64> {
    let clock = text.split(' ').find(|part| part.contains(':'))?;
    let mut seconds = 0.0;
    for (part, unit_s) in clock.split(':').zip([3600.0, 60.0, 1.0]) {
        seconds += unit_s * Decimal::Point.parse(&part.replace(',', ".")).ok()??;
    }
    let says = |word: &str| text.split(' ').any(|part| part.eq_ignore_ascii_case(word));
    if says("am") || says("pm") {
        seconds = seconds % SECONDS_PER_HALF_DAY + f64::from(says("pm")) * SECONDS_PER_HALF_DAY;
    }
    Some(seconds)
}

/// `20190325160945`, with or without three more digits for the milliseconds. No Unix time of this
/// century has 14 or 17 digits.
fn packed_digits(text: &str) -> Option<f64> {
    if ![14, 17].contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let moment = civil::DateTime::strptime("%Y%m%d%H%M%S", &text[..14]).ok()?;
    let seconds = since_1970(moment).filter(|_| (1990..2100).contains(&moment.year()))?;
    Some(seconds + text[14..].parse::<f64>().unwrap_or(0.0) / 1e3)
}

fn since_1970(moment: civil::DateTime) -> Option<f64> {
    Some(TimeZone::UTC.to_timestamp(moment).ok()?.as_duration().as_secs_f64())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_is_the_same_however_it_is_written() {
        for text in [
            "1553530185",
            "1553530185000",
            "20190325160945",
            "20190325160945000",
            "2019-03-25T16:09:45Z",
            "2019-03-25T17:09:45+01:00",
            "2019-03-25 16:09:45",
            "2019/03/25 16:09:45",
            "25.03.2019 16:09:45",
            "3/25/19 4:09:45 PM",
        ] {
            assert_eq!(Clock::default().seconds(text), Some(1_553_530_185.0), "{text}");
        }
        assert_eq!(Clock::default().seconds("12:00:01 AM"), Some(1.0));
        assert_eq!(Clock::default().seconds("soon"), None);
    }
}
