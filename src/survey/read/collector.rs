//! Gathers what the readers find into a [`Survey`], whole or a batch at a time.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};

use super::{
    FileNotes, Guidance,
    access_points::AccessPoints,
    census::Verdict,
    levels::Levels,
    timeline::{CACHED, Timeline},
};
use crate::survey::{
    ColumnIdentity, Label, Name, NotHeard, Origin, Scans, Survey, label::name_key, layout::FileSet,
};

const MAX_READINGS: usize = 200_000_000;
const MAX_SCANS: usize = 20_000_000;
const SCANS_PER_BATCH: usize = 256;

/// Takes a batch, and whether it comes from a live feed.
pub type Consumer<'a> = &'a mut dyn FnMut(&Survey, bool) -> Result<()>;

/// Where the scans go.
pub enum Destination<'a> {
    Memory,
    Batches(Consumer<'a>),
    /// Each scan is handed over as it ends, so its values are judged from those so far.
    LiveFeed(Consumer<'a>),
}

pub struct Collector<'a> {
    guidance: Guidance<'a>,
    destination: Destination<'a>,
    survey: Survey,
    access_points: AccessPoints,
    names_by_key: HashMap<String, Name>,
    /// The `--column` names that some file has had.
    columns_used: BTreeSet<String>,
    /// Of the current file.
    pub levels: Levels,
    pub timeline: Timeline,
    origin: Origin,
    repeated_readings: usize,
    /// Of the current scan.
    readings: Vec<(u32, f32)>,
    /// When some of those were last seen, with their indices.
    seen_s: Vec<(usize, f64)>,
    scans: usize,
}

impl<'a> Collector<'a> {
    /// `files` names all that will be read.
    pub fn new(files: Vec<String>, guidance: Guidance<'a>, destination: Destination<'a>) -> Self {
        let files = files.into_iter().map(|file| FileNotes { file, ..FileNotes::default() });
        Self {
            guidance,
            destination,
            survey: Survey { files: files.collect(), ..Survey::default() },
            access_points: AccessPoints::new(guidance),
            names_by_key: HashMap::new(),
            columns_used: BTreeSet::new(),
            levels: Levels::default(),
            timeline: Timeline::default(),
            origin: Origin::default(),
            repeated_readings: 0,
            readings: Vec::new(),
            seen_s: Vec::new(),
            scans: 0,
        }
    }

    /// `earlier` is the verdict on this file's values, if it has been read before.
    pub fn begin_file(&mut self, file: usize, set: &FileSet, earlier: Option<&Verdict>) {
        self.timeline = Timeline::of(set);
        self.levels = Levels::new(self.guidance, earlier);
        self.origin = Origin { file, number: 0, line: 0 };
        self.repeated_readings = 0;
    }

    pub fn set_columns(&mut self, columns: ColumnIdentity) -> Result<()> {
        if self.origin.file == 0 {
            self.survey.columns = columns;
        }
        self.survey.columns.check_matches(columns)
    }

    pub fn use_column(&mut self, name: &str) {
        if !self.columns_used.contains(name) {
            self.columns_used.insert(name.into());
        }
    }

    pub fn access_point(&mut self, name: &str) -> Result<u32> {
        self.access_points.index_of(name, &mut self.survey.access_points)
    }

    pub fn set_network(&mut self, access_point: u32, network: &str) {
        self.access_points.set_network(access_point, network);
    }

    /// "Kitchen" and "kitchen" are one name, as are "01" and "1", spelt as it first was.
    pub fn name(&mut self, text: &str) -> Name {
        self.names_by_key.entry(name_key(text)).or_insert_with(|| text.into()).clone()
    }

    pub fn reading(&mut self, access_point: u32, level: f32) {
        self.readings.push((access_point, level));
    }

    /// A reading that may be cached. `seen_s` is from [`Timeline::freshness`].
    pub fn reading_seen(&mut self, access_point: u32, level: f32, seen_s: Option<f64>) {
        self.seen_s.extend(seen_s.map(|seen_s| (self.readings.len(), seen_s)));
        self.reading(access_point, level);
    }

    /// `line` is where the scan starts in its file.
    pub fn end_scan(&mut self, mut label: Label, line: u64) -> Result<()> {
        self.timeline
            .complete(&mut label, &mut self.readings, &self.seen_s)
            .with_context(|| format!("line {line}"))?;
        self.seen_s.clear();
        self.scans += 1;
        let is_live = matches!(self.destination, Destination::LiveFeed(_));
        if is_live {
            self.levels.settle(self.guidance)?;
            self.readings.retain(|&(_, level)| !self.levels.is_silent(level));
        }
        let given = self.readings.len();
        let scans = &mut self.survey.scans;
        scans.push(&mut self.readings);
        self.repeated_readings += given - scans.get(scans.len() - 1).len();
        check_size(scans.len(), scans.flat().len())?;
        self.origin.number += 1;
        self.survey.labels.push(Label { origin: Origin { line, ..self.origin }, ..label });
        if is_live || self.survey.len() == SCANS_PER_BATCH {
            self.hand_over()?;
        }
        Ok(())
    }

    /// Returns the verdict on the file's values, and whether they were read accordingly.
    pub fn end_file(&mut self, mut notes: FileNotes) -> Result<(Verdict, bool)> {
        if self.origin.number == 0 {
            // A short walk may end before the phone's first scan.
            let has_others = self.scans > 0 || self.origin.file + 1 < self.survey.files.len();
            ensure!(self.timeline.is_one_walk && has_others, "the file has no scans");
            notes.left_out.insert("walks with no WiFi scan".into(), 1);
        }
        let first_site = self.survey.files.iter().find(|file| file.site.is_some());
        if let Some(other) =
            first_site.filter(|other| notes.site.is_some() && other.site != notes.site)
        {
            bail!(
                "it is from another site than {}, with other coordinates; give one site at a time",
                other.file
            );
        }
        self.timeline.add_to(&mut notes)?;
        let (verdict, was_right) = self.levels.settle(self.guidance)?;
        let slot = &mut self.survey.files[self.origin.file];
        *slot = FileNotes {
            file: std::mem::take(&mut slot.file),
            not_heard: verdict.marker.map_or(notes.not_heard, NotHeard::Level),
            impossible_levels: verdict.set_aside.iter().map(|&(_, count)| count).sum(),
            impossible_values: verdict.set_aside.iter().take(4).map(|&(value, _)| value).collect(),
            repeated_readings: self.repeated_readings,
            ..notes
        };
        Ok((verdict, was_right))
    }

    /// Also returns the `--column` names and access point patterns that had an effect.
    pub fn finish(mut self) -> Result<(Survey, BTreeSet<String>)> {
        self.hand_over()?;
        let is_whole = matches!(self.destination, Destination::Memory);
        if is_whole && !self.access_points.are_all_wanted() {
            let before = self.survey.access_points.len();
            self.survey.retain_access_points(|index| self.access_points.is_wanted(index));
            let dropped = before - self.survey.access_points.len();
            self.survey.files[0].left_out.insert("access points dropped as asked".into(), dropped);
        }
        if is_whole && self.survey.files.iter().any(|file| file.left_out.contains_key(CACHED)) {
            let times_heard = self.survey.times_heard();
            self.survey.retain_access_points(|index| times_heard[index as usize] > 0);
        }
        if let Some(file) = self.survey.files.iter().find(|file| file.has_waypoint_table) {
            ensure!(
                !is_whole || self.survey.label_kinds().any(),
                "{}: no scan's time lies between two waypoints' times; give both tables one clock, time zone and unit",
                file.file
            );
        }
        self.columns_used.append(&mut self.access_points.patterns_used);
        Ok((self.survey, self.columns_used))
    }

    fn hand_over(&mut self) -> Result<()> {
        let is_live = matches!(self.destination, Destination::LiveFeed(_));
        let (Destination::Batches(consume) | Destination::LiveFeed(consume)) =
            &mut self.destination
        else {
            return Ok(());
        };
        if self.survey.is_empty() {
            return Ok(());
        }
        // A consumer relies on the numbers, so the unwanted names stay and only their readings go.
        if !self.access_points.are_all_wanted() {
            self.survey.scans = self.survey.scans.filter_map(|access_point, level| {
                self.access_points.is_wanted(access_point).then_some((access_point, level))
            });
        }
        consume(&self.survey, is_live)?;
        self.survey.scans = Scans::default();
        self.survey.labels.clear();
        self.names_by_key.clear();
        Ok(())
    }
}

pub fn check_size(scans: usize, readings: usize) -> Result<()> {
    ensure!(scans <= MAX_SCANS, "more than the limit of {MAX_SCANS} scans");
    ensure!(readings <= MAX_READINGS, "more than the limit of {MAX_READINGS} readings");
    Ok(())
}
