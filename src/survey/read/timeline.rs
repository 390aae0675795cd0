//! What a file's times tell about its scans, whatever its layout: when and where each was taken, and
//! which readings are left over from earlier.

use anyhow::{Result, anyhow, ensure};

use super::{
    FileNotes,
    cell::Decimal,
    freshness::Freshness,
    time::{Clock, date_seconds, has_date, is_local_time},
    waypoints::Waypoints,
};
use crate::survey::{Label, Name, Role, layout::FileSet};

pub const CACHED: &str = "cached readings left out";
const UNPLACED: &str = "scans outside their waypoints, left unlabelled";

#[derive(Default)]
pub struct Timeline {
    pub clock: Clock,
    pub freshness: Freshness,
    /// The date that the file's folder is named after.
    folder_date_s: Option<f64>,
    /// The file's stem, and whether the file is one walk.
    stem: Option<Name>,
    pub is_one_walk: bool,
    /// A table that cannot be read is an error only once a scan needs it.
    pub waypoints: Option<Result<Waypoints>>,
    placed: usize,
    unplaced: usize,
    cached: usize,
    /// Whether only one of a scan and its waypoints says which zone its time is in.
    has_unlike_clocks: bool,
}

impl Timeline {
    pub fn of(set: &FileSet) -> Self {
        Self {
            folder_date_s: set.folder_date_s(),
            stem: Some(set.scans.stem().into()),
            is_one_walk: set.is_named_as_walk(),
            ..Self::default()
        }
    }

    pub fn set_time_column(&mut self, name: &str, decimal: Decimal) {
        self.clock = Clock::new(name, decimal);
    }

    /// The scan's time, with the date from a column or folder of its own if the time has none.
    pub fn seconds_of(&self, label: &Label) -> Option<f64> {
        let date_s = label.date.as_deref().and_then(date_seconds);
        match label.time.as_deref().and_then(|time| self.clock.seconds(time)) {
            Some(seconds) if has_date(seconds) => Some(seconds),
            Some(seconds) => Some(seconds + date_s.unwrap_or(0.0)),
            None => date_s,
        }
    }

    /// Fills in the scan's time, walk and place, and drops its cached readings. `seen_s` says when
    /// some of the readings, given by their indices, were last seen.
    pub fn complete(
        &mut self,
        label: &mut Label,
        readings: &mut Vec<(u32, f32)>,
        seen_s: &[(usize, f64)],
    ) -> Result<()> {
        let seconds = self.seconds_of(label);
        if !seen_s.is_empty() {
            self.drop_cached(seconds, readings, seen_s);
        }
        if let Some(seconds) = seconds.filter(|_| label.spot.xy.is_none()) {
            self.place(label, seconds)?;
        }
        if self.is_one_walk && label.trace.is_none() {
            label.trace.clone_from(&self.stem);
        }
        label.seconds = match (seconds, self.folder_date_s) {
            (Some(seconds), Some(date_s)) if !has_date(seconds) => Some(date_s + seconds),
            (seconds, date_s) => seconds.or(date_s),
        };
        Ok(())
    }

    pub fn add_to(&self, notes: &mut FileNotes) -> Result<()> {
        ensure!(
            !self.has_unlike_clocks || 4 * self.unplaced <= self.placed,
            "{} scans lie outside the waypoints, and only one of the two tables gives its time zone; give both one clock",
            self.unplaced
        );
        let counts = [(CACHED, self.cached), (UNPLACED, self.unplaced)];
        notes.left_out.extend(
            counts
                .into_iter()
                .filter(|&(_, count)| count > 0)
                .map(|(what, count)| (what.into(), count)),
        );
        if let Some(Ok(waypoints)) = &self.waypoints
            && self.placed + self.unplaced > 0
            && !waypoints.notes.roles.is_empty()
        {
            notes.layout += " beside waypoints";
            notes.has_waypoint_table = true;
            for (&role, column) in
                waypoints.notes.roles.iter().filter(|(role, _)| **role != Role::Scan)
            {
                notes.roles.entry(role).or_insert_with(|| column.clone());
            }
            notes.ignored_columns.extend(waypoints.notes.ignored_columns.iter().cloned());
        }
        Ok(())
    }

    fn drop_cached(
        &mut self,
        seconds: Option<f64>,
        readings: &mut Vec<(u32, f32)>,
        seen_s: &[(usize, f64)],
    ) {
        let times_s: Vec<f64> = seen_s.iter().map(|&(_, seen_s)| seen_s).collect();
        let mut is_cached = vec![false; readings.len()];
        for (&(index, _), verdict) in
            seen_s.iter().zip(self.freshness.find_cached(seconds, &times_s))
        {
            is_cached[index] = verdict;
            self.cached += usize::from(verdict);
        }
        let mut verdicts = is_cached.into_iter();
        readings.retain(|_| verdicts.next() == Some(false));
    }

    fn place(&mut self, label: &mut Label, seconds: f64) -> Result<()> {
        let waypoints = match &self.waypoints {
            None => return Ok(()),
            Some(Err(error)) => return Err(anyhow!("{error:#}")),
            Some(Ok(waypoints)) => waypoints,
        };
        if label.trace.is_none() && waypoints.names_trace(&self.stem) {
            label.trace.clone_from(&self.stem);
        }
        self.has_unlike_clocks |= has_date(seconds)
            && label.time.as_deref().is_some_and(is_local_time) != waypoints.is_local;
        if waypoints.place(label, seconds)? {
            self.placed += 1;
        } else {
            self.unplaced += 1;
        }
        Ok(())
    }
}
