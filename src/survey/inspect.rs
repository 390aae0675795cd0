//! How data was understood, and what is odd in it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    ColumnIdentity, Dataset, FileNotes, LabelKinds, Survey, Units, address_key, comparison,
    screen::screen, split,
};

const FEW_SCANS: usize = 10;
const MAX_FILES_DESCRIBED: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    pub name: String,
    pub credit: Option<String>,
    pub units: Units,
    pub train: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap: Option<Overlap>,
    pub unused_files: Vec<String>,
    /// Everything odd above, in words.
    pub oddities: Vec<String>,
}

/// One side of the split, as found in its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub scans: usize,
    pub access_points: usize,
    pub readings: usize,
    pub columns: ColumnIdentity,
    pub labels: LabelKinds,
    /// Distinct positions, or rooms where there are no coordinates.
    pub positions: usize,
    pub floors: Vec<FloorCount>,
    pub devices: usize,
    #[serde(default)]
    pub traces: usize,
    pub unlabelled_scans: usize,
    pub empty_scans: usize,
    pub repeated_scans: usize,
    pub impossible_levels: usize,
    /// The positions that were set aside as wrong, in words.
    #[serde(default)]
    pub misplaced: Option<String>,
    pub files: Vec<FileNotes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FloorCount {
    pub name: String,
    pub scans: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    pub access_points_only_in_train: usize,
    pub access_points_only_in_test: usize,
    pub test_scans_also_in_train: usize,
}

impl Inspection {
    pub fn of(dataset: &Dataset) -> Self {
        let mut found = Self {
            name: dataset.title(),
            credit: dataset.description.credit.clone(),
            units: dataset.units,
            train: Part::of(&dataset.train),
            test: dataset.test.as_ref().map(Part::of),
            overlap: dataset.test.as_ref().map(|test| Overlap::of(&dataset.train, test)),
            unused_files: dataset.unused_files.clone(),
            oddities: Vec::new(),
        };
        found.oddities = found.list_oddities();
        let screened = screen(&mut dataset.train.clone(), false);
        found.oddities.extend(in_words(screened).iter().map(|line| format!("train: {line}")));
        if let Some(test) = &dataset.test {
            let surveyed: Vec<_> = dataset.train.labels.iter().map(|label| &label.spot).collect();
            found.oddities.extend(in_words(comparison::label_cautions(&surveyed, test)));
            let refusal = comparison::check_test_split(&dataset.train, test).err();
            found.oddities.extend(refusal.map(|reason| format!("train would refuse: {reason}")));
        }
        found
    }

    /// A few lines on what was read and how.
    pub fn understanding(&self) -> Vec<String> {
        let credit = self.credit.as_ref().map(|credit| format!(": {credit}")).unwrap_or_default();
        let mut lines = vec![format!("Data   {}{credit}", self.name)];
        for (side, part) in self.parts() {
            lines.push(format!("{side:<7}{}", part.counts()));
            let described =
                if part.files.len() > MAX_FILES_DESCRIBED { 1 } else { part.files.len() };
            lines.extend(part.files[..described].iter().map(|file| format!("       {file}")));
            if described < part.files.len() {
                lines.push(format!("       and {} more files", part.files.len() - described));
            }
        }
        lines.extend(self.units.describe().map(|units| format!("Units  {units}")));
        if let Some(height) = self.units.floor_height {
            lines.push(format!("Floors from heights, {height} apart"));
        }
        lines
    }

    /// The oddities by which data goes unused, which no one should have to ask for.
    pub fn losses(&self) -> Vec<String> {
        let mut counts = Vec::new();
        for (side, part) in self.parts() {
            let unlabelled =
                (part.unlabelled_scans, "scans with no label or an incomplete one".into());
            // An unlabelled test scan is among the cautions.
            let unlabelled = (side == "Train").then_some(unlabelled);
            for (count, what) in FileNotes::all_losses(&part.files).into_iter().chain(unlabelled) {
                counts.push((count, format!("{}: {what}", side.to_lowercase())));
            }
        }
        let unused = self.unused_files.iter().map(|file| format!("file not used: {file}"));
        in_words(counts)
            .into_iter()
            .chain(self.parts().filter_map(|(side, part)| {
                Some(format!("{}: {}", side.to_lowercase(), part.misplaced.as_ref()?))
            }))
            .chain(unused)
            .collect()
    }

    fn parts(&self) -> impl Iterator<Item = (&str, &Part)> {
        [("Train", &self.train)].into_iter().chain(self.test.as_ref().map(|test| ("Test", test)))
    }

    fn list_oddities(&self) -> Vec<String> {
        let mut counts: Vec<(usize, String)> = Vec::new();
        for (side, part) in self.parts() {
            let found = [
                (part.empty_scans, "scans that hear nothing"),
                (part.repeated_scans, "scans that repeat an earlier one's readings"),
            ];
            counts.extend(found.map(|(n, what)| (n, format!("{}: {what}", side.to_lowercase()))));
        }
        if let Some(overlap) = &self.overlap {
            let found = [
                (overlap.access_points_only_in_train, "access points heard only in training"),
                (overlap.access_points_only_in_test, "access points heard only in test"),
                (overlap.test_scans_also_in_train, "test scans that also occur in training"),
            ];
            counts.extend(found.map(|(count, what)| (count, what.to_owned())));
        }
        let floors = &self.train.floors;
        let usual = floors.iter().map(|floor| floor.scans).max().unwrap_or(0);
        for floor in floors.iter().filter(|floor| floor.scans < FEW_SCANS.max(usual / 50)) {
            counts.push((floor.scans, format!("very few training scans on {}", floor.name)));
        }
        [self.losses(), in_words(counts)].concat()
    }
}

impl Part {
    fn of(survey: &Survey) -> Self {
        let positions = split::positions(survey);
        let spot = |rows: &Vec<usize>| &survey.labels[rows[0]].spot;
        let floors = positions.chunk_by(|a, b| spot(a).cmp_storey(spot(b)).is_eq()).map(|floor| {
            FloorCount {
                name: spot(&floor[0]).storey_name(),
                scans: floor.iter().map(Vec::len).sum(),
            }
        });
        let devices: HashSet<_> = survey.labels.iter().filter_map(|l| l.device.as_ref()).collect();
        let traces: HashSet<_> = survey
            .labels
            .iter()
            .filter_map(|label| Some((label.origin.file, label.trace.as_ref()?)))
            .collect();
        let prints = fingerprints(survey);
        Self {
            scans: survey.len(),
            access_points: survey.access_points.len(),
            readings: survey.scans.flat().len(),
            columns: survey.columns,
            labels: survey.label_kinds(),
            positions: positions.len(),
            floors: floors.filter(|floor| !floor.name.is_empty()).collect(),
            devices: devices.len(),
            traces: traces.len(),
            unlabelled_scans: survey.len() - positions.iter().map(Vec::len).sum::<usize>(),
            empty_scans: survey.len() - prints.len(),
            repeated_scans: prints.len() - prints.iter().collect::<HashSet<_>>().len(),
            impossible_levels: survey.files.iter().map(|file| file.impossible_levels).sum(),
            misplaced: survey.misplaced_note(),
            files: survey.files.clone(),
        }
    }

    fn counts(&self) -> String {
        let is_images = matches!(self.columns, ColumnIdentity::Pixels { .. });
        let class = if is_images {
            "class"
        } else if self.labels.coordinates {
            "position"
        } else {
            "room"
        };
        let counts = [
            (self.scans, if is_images { "image" } else { "scan" }),
            (self.access_points, if is_images { "pixel" } else { "access point" }),
            (if is_images { 0 } else { self.readings }, "reading"),
            (self.positions, class),
            (self.floors.len(), "floor"),
            (self.devices, "device"),
            (self.traces, "walk"),
        ];
        let found = counts.iter().filter(|(count, _)| *count > 0).map(|&(count, what)| {
            let ending = if count == 1 {
                ""
            } else if what.ends_with('s') {
                "es"
            } else {
                "s"
            };
            format!("{count} {what}{ending}")
        });
        found.collect::<Vec<_>>().join(", ")
    }
}

impl Overlap {
    fn of(train: &Survey, test: &Survey) -> Self {
        let heard = |survey: &Survey| -> HashSet<String> {
            let names = survey.access_points.iter().zip(survey.times_heard());
            names.filter(|(_, times)| *times > 0).map(|(name, _)| address_key(name)).collect()
        };
        let in_train = heard(train);
        let in_test = heard(test);
        let known: HashSet<u64> = fingerprints(train).into_iter().collect();
        Self {
            access_points_only_in_train: in_train.difference(&in_test).count(),
            access_points_only_in_test: in_test.difference(&in_train).count(),
            test_scans_also_in_train: fingerprints(test)
                .iter()
                .filter(|p| known.contains(p))
                .count(),
        }
    }
}

/// A line for each count above 0.
pub fn in_words(counts: impl IntoIterator<Item = (usize, String)>) -> Vec<String> {
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect()
}

/// Of the scans that hear something.
fn fingerprints(survey: &Survey) -> Vec<u64> {
    survey.fingerprints().into_iter().flatten().collect()
}
