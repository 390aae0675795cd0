//! Gathers what the readers find into a [`Survey`], whole or a batch at a time.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::FileNotes;
use crate::survey::{ColumnIdentity, Label, Name, Scans, Survey, address_key};

pub const MAX_ACCESS_POINTS: usize = 100_000;
pub const MAX_READINGS: usize = 200_000_000;
pub const MAX_SCANS: usize = 20_000_000;
const SCANS_A_BATCH: usize = 1024;

/// Takes a batch, and whether it comes from a live feed.
pub type Consumer<'a> = &'a mut dyn FnMut(&Survey, bool) -> Result<()>;

#[derive(Default)]
pub struct Collector<'a> {
    survey: Survey,
    index_by_key: HashMap<String, u32>,
    index_by_spelling: HashMap<String, u32>,
    names_by_folded: HashMap<String, Name>,
    readings: Vec<(u32, f32)>,
    repeated_readings: usize,
    scans_read: usize,
    consumer: Option<(Consumer<'a>, usize)>,
}

impl<'a> Collector<'a> {
    pub fn streaming(consume: Consumer<'a>) -> Self {
        Self { consumer: Some((consume, SCANS_A_BATCH)), ..Self::default() }
    }

    pub fn hand_over_each_scan(&mut self) {
        if let Some((_, batch_size)) = &mut self.consumer {
            *batch_size = 1;
        }
    }

    pub fn scans_read(&self) -> usize {
        self.scans_read
    }

    pub fn begin_file(&mut self, columns: ColumnIdentity) -> Result<()> {
        if self.survey.files.is_empty() {
            self.survey.columns = columns;
        }
        self.survey.columns.check_matches(columns)
    }

    pub fn access_point(&mut self, name: &str) -> Result<u32> {
        if let Some(&index) = self.index_by_spelling.get(name) {
            return Ok(index);
        }
        let known = self.survey.access_points.len();
        let index = *self.index_by_key.entry(address_key(name)).or_insert(known as u32);
        if index as usize == known {
            ensure!(
                known < MAX_ACCESS_POINTS,
                "more than the limit of {MAX_ACCESS_POINTS} access points"
            );
            self.survey.access_points.push(name.trim().into());
            self.index_by_spelling.insert(name.into(), index);
        }
        Ok(index)
    }

    /// "Kitchen" and "kitchen" are one name, spelt as it first was.
    pub fn name(&mut self, text: &str) -> Name {
        self.names_by_folded.entry(text.to_lowercase()).or_insert_with(|| text.into()).clone()
    }

    pub fn reading(&mut self, access_point: u32, level: f32) {
        self.readings.push((access_point, level));
    }

    pub fn end_scan(&mut self, label: Label) -> Result<()> {
        let (given, scans) = (self.readings.len(), &mut self.survey.scans);
        scans.push(&mut self.readings);
        self.repeated_readings += given - scans.get(scans.len() - 1).len();
        check_size(scans.len(), scans.flat().len())?;
        self.survey.labels.push(label);
        self.scans_read += 1;
        match self.consumer {
            Some((_, batch_size)) if self.survey.len() >= batch_size => self.hand_over(),
            _ => Ok(()),
        }
    }

    pub fn end_file(&mut self, notes: FileNotes) {
        let repeated_readings = std::mem::take(&mut self.repeated_readings);
        self.survey.files.push(FileNotes { repeated_readings, ..notes });
    }

    pub fn finish(mut self) -> Result<Survey> {
        self.hand_over()?;
        Ok(self.survey)
    }

    fn hand_over(&mut self) -> Result<()> {
        if let Some((consume, batch_size)) =
            self.consumer.as_mut().filter(|_| !self.survey.is_empty())
        {
            consume(&self.survey, *batch_size == 1)?;
            self.survey.scans = Scans::default();
            self.survey.labels.clear();
            self.names_by_folded.clear();
        }
        Ok(())
    }
}

pub fn check_size(scans: usize, readings: usize) -> Result<()> {
    ensure!(scans <= MAX_SCANS, "more than the limit of {MAX_SCANS} scans");
    ensure!(readings <= MAX_READINGS, "more than the limit of {MAX_READINGS} readings");
    Ok(())
}
