//! From what the user typed as `DATA` to surveys.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

use super::{
    Conventions, Description, Hints, NotHeard, Survey, Units, catalogue,
    layout::{FileSet, Layout},
    read::{self, Collector, Consumer},
    simulate,
    source::Source,
};

const DEMO: &str = "demo";

/// A training survey, and its test split if it came with one.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub train: Survey,
    pub test: Option<Survey>,
    pub units: Units,
    /// Loads this data again from anywhere.
    pub description: Description,
    pub unused_files: Vec<String>,
}

/// `DATA` looked up, but not yet read.
struct Located {
    description: Description,
    /// None for the demo.
    layout: Option<Layout>,
}

impl Dataset {
    pub fn load(
        data: &Path,
        test_file: Option<&Path>,
        flags: &Conventions,
        on_note: &dyn Fn(&str),
    ) -> Result<Self> {
        let Located { mut description, layout } = locate(data, flags, on_note)?;
        let (mut train, test, mut test_files, unused_files) = match layout {
            Some(layout) => {
                let train = read::whole(&layout.train, &description.read, &Hints::default())?;
                (train, None, layout.test, layout.unused)
            }
            None => {
                let (train, test) = simulate::campus(1);
                (train, Some(test), Vec::new(), Vec::new())
            }
        };
        let name = description.name.clone().unwrap_or_default();
        let units = Units::infer(&train, &description.read).with_context(|| name.clone())?;
        units.apply(&mut train).with_context(|| name.clone())?;

        if let Some(path) = test_file {
            test_files = Layout::discover(path)?.test_or_all();
            description.test = vec![path::absolute(path)?];
        }
        let mut dataset = Self { train, test, units, description, unused_files };
        if let Some(first) = test_files.first() {
            let (conventions, train) = (&dataset.description.read, &dataset.train);
            let hints = Hints::new(&train.access_points, train.columns, dataset.not_heard(), units);
            let mut test = read::whole(&test_files, conventions, &hints)?;
            let matched = train
                .columns
                .check_matches(test.columns)
                .and_then(|()| units.adopt(&mut test, conventions));
            matched
                .with_context(|| format!("{} does not go with the training data", first.scans))?;
            dataset.test = Some(test);
        }
        Ok(dataset)
    }

    /// For [`Hints::not_heard`].
    pub fn not_heard(&self) -> Option<NotHeard> {
        let inferred = self.train.files.first().map(|file| file.not_heard);
        self.description.read.not_heard.or(inferred.filter(|&found| found != NotHeard::None))
    }

    /// The name to show beside any figure.
    pub fn title(&self) -> String {
        title(&self.description)
    }
}

/// The test part of `data`, or all of it if there is none, and its title.
pub fn load_for_scoring(
    data: &Path,
    flags: &Conventions,
    hints: &Hints,
    on_note: &dyn Fn(&str),
) -> Result<(Survey, String)> {
    let Located { description, layout } = locate(data, flags, on_note)?;
    let survey = match layout {
        Some(layout) => read::whole(&layout.test_or_all(), &description.read, hints)?,
        None => simulate::campus(1).1,
    };
    Ok((survey, title(&description)))
}

/// Hands `consume` the same scans a batch at a time. `-` is standard input, whose JSON lines are
/// handed over as they arrive. Returns the access points and file notes, with no scans.
pub fn stream_scans(
    scans: &Path,
    flags: &Conventions,
    hints: &Hints,
    on_note: &dyn Fn(&str),
    consume: Consumer,
) -> Result<Survey> {
    let (sets, conventions) = if scans == Path::new("-") {
        (vec![FileSet::alone(Source::Stdin)], flags.clone())
    } else {
        let Located { description, layout } = locate(scans, flags, on_note)?;
        let Some(layout) = layout else {
            let test = simulate::campus(1).1;
            consume(&test, false)?;
            return Ok(test.select(&[]));
        };
        (layout.test_or_all(), description.read)
    };
    read::into(Collector::streaming(consume), &sets, &conventions, hints)
}

fn title(description: &Description) -> String {
    let suffix = if description.simulated { " (simulated)" } else { "" };
    format!("{}{suffix}", description.name.as_deref().unwrap_or_default())
}

fn locate(data: &Path, flags: &Conventions, on_note: &dyn Fn(&str)) -> Result<Located> {
    let is_name = !data.exists() && data.components().count() == 1 && data.extension().is_none();
    let mut description = if !is_name {
        describe(data)?
    } else if data == Path::new(DEMO) {
        let name = Some(DEMO.into());
        Description { name, simulated: true, ..Description::default() }
    } else {
        let (folder, credit) = catalogue::find(&data.to_string_lossy(), on_note)?;
        let found = describe(&folder)?;
        Description { credit: credit.or(found.credit.clone()), ..found }
    };
    description.read = description.read.overridden_by(flags);
    let layout = (!description.train.is_empty()).then(|| layout_of(&description)).transpose()?;
    for path in description.train.iter_mut().chain(&mut description.test) {
        *path = path::absolute(&*path)?;
    }
    Ok(Located { description, layout })
}

fn describe(path: &Path) -> Result<Description> {
    let inside = path.join("dataset.toml");
    let mut description = if path.extension().is_some_and(|extension| extension == "toml") {
        Description::load(path)?
    } else if inside.is_file() {
        Description::load(&inside)?
    } else {
        Description { train: vec![PathBuf::from(path)], ..Description::default() }
    };
    let whole = if path.file_name().is_some() { path.into() } else { path.canonicalize()? };
    let file_name = whole.file_name().unwrap_or_default().to_string_lossy();
    let stem = Path::new(file_name.trim_end_matches(".gz")).file_stem().unwrap_or_default();
    let name = if path.is_dir() { file_name.clone() } else { stem.to_string_lossy() };
    description.name.get_or_insert_with(|| name.into_owned());
    Ok(description)
}

fn layout_of(description: &Description) -> Result<Layout> {
    let mut all = Layout::default();
    for path in &description.train {
        let layout = Layout::discover(path)?;
        all.train.extend(layout.train);
        all.test.extend(layout.test.into_iter().filter(|_| description.test.is_empty()));
        all.unused.extend(layout.unused);
    }
    for path in &description.test {
        all.test.extend(Layout::discover(path)?.test_or_all());
    }
    Ok(all)
}
