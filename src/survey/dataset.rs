//! From what the user typed as `DATA` to surveys.

use std::{
    collections::BTreeSet,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::{
    Conventions, Description, Hints, NotHeard, Role, Survey, Units, catalogue,
    layout::{FileSet, Layout},
    plans::{self, Picture, Plan},
    read::{self, Consumer, Guidance},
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
    pub plans: Vec<Plan>,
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
        Self::load_for(None, data, test_file, flags, on_note)
    }

    /// With a stored `model`'s hints and units, the data is read as more of that model's.
    pub fn load_for(
        model: Option<(&Hints, Units)>,
        data: &Path,
        test_file: Option<&Path>,
        flags: &Conventions,
        on_note: &dyn Fn(&str),
    ) -> Result<Self> {
        let no_hints = Hints::default();
        let hints = model.map_or(&no_hints, |(hints, _)| hints);
        let Located { mut description, layout } = locate(data, flags, on_note)?;
        let conventions = description.read.clone();
        let name = description.name.clone().unwrap_or_default();
        let mut names_used = BTreeSet::new();
        let (mut train, test) = match &layout {
            Some(layout) => {
                let reading = read::whole(&layout.train, Guidance::new(&conventions, hints))?;
                names_used = reading.names_used;
                (reading.survey, None)
            }
            None => {
                let (train, test) = simulate::campus(1);
                (train, Some(test))
            }
        };
        check_no_position_is_ignored(&train, &conventions)?;
        let Layout { test: mut test_files, unused: unused_files, files, .. } =
            layout.unwrap_or_default();
        let pictures = match &description.plans[..] {
            [] => Picture::all_among(&files)?,
            entries => entries.iter().map(Picture::of_entry).collect::<Result<_>>()?,
        };
        let units = match model {
            Some((hints, units)) => hints
                .identity
                .check_matches(train.columns)
                .and_then(|()| units.adopt(&mut train, &conventions))
                .map(|()| units),
            None => Units::settle(&mut train, &conventions, &pictures),
        };
        let units = units.with_context(|| name.clone())?;
        let plans: Vec<Plan> = pictures
            .into_iter()
            .map(|picture| picture.place(&train, units))
            .collect::<Result<_>>()?;
        plans::check_each_has_its_floor(&plans, &description.plans, &train)?;

        if let Some(path) = test_file {
            test_files = Layout::discover(path)?.test_or_all();
            description.test = vec![path::absolute(path)?];
        }
        let mut dataset = Self { train, test, units, plans, description, unused_files };
        if let Some(first) = test_files.first() {
            let train = &dataset.train;
            let own_hints =
                Hints::new(&train.access_points, train.columns, dataset.not_heard(), units);
            let hints = model.map_or(&own_hints, |(hints, _)| hints);
            let conventions = conventions.clone().for_later_files();
            let reading = read::whole(&test_files, Guidance::new(&conventions, hints))?;
            names_used.extend(reading.names_used);
            let mut test = reading.survey;
            train
                .columns
                .check_matches(test.columns)
                .and_then(|()| units.adopt(&mut test, &conventions))
                .with_context(|| format!("{} does not go with the training data", first.scans))?;
            dataset.test = Some(test);
        }
        conventions.check_all_used(&names_used).with_context(|| name.clone())?;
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

/// The test part of `data`, or all of it if there is none, in a model's `units`; and its title.
pub fn load_for_scoring(
    data: &Path,
    flags: &Conventions,
    hints: &Hints,
    units: Units,
    on_note: &dyn Fn(&str),
) -> Result<(Survey, String)> {
    let Located { description, layout } = locate(data, &Conventions::default(), on_note)?;
    let title = title(&description);
    let conventions = description.read.for_later_files().overridden_by(flags);
    let (mut survey, names_used) = match layout {
        Some(layout) => {
            let reading = read::whole(&layout.test_or_all(), Guidance::new(&conventions, hints))?;
            (reading.survey, reading.names_used)
        }
        None => (simulate::campus(1).1, BTreeSet::new()),
    };
    flags
        .check_all_used(&names_used)
        .and_then(|()| hints.identity.check_matches(survey.columns))
        .and_then(|()| units.adopt(&mut survey, &conventions))
        .with_context(|| data.display().to_string())?;
    Ok((survey, title))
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
    let reading = if scans == Path::new("-") {
        let guidance = Guidance::new(flags, hints);
        let stdin = FileSet::alone(Source::Stdin);
        if Source::stdin_is_json()? {
            // Whatever a flag names may yet come.
            return Ok(read::live(stdin, guidance, consume)?.survey);
        }
        read::in_batches(&[stdin], guidance, consume)?
    } else {
        let Located { description, layout } = locate(scans, &Conventions::default(), on_note)?;
        let Some(layout) = layout else {
            flags.check_all_used(&BTreeSet::new())?;
            let test = simulate::campus(1).1;
            consume(&test, false)?;
            return Ok(test.select(&[]));
        };
        let conventions = description.read.for_later_files().overridden_by(flags);
        read::in_batches(&layout.test_or_all(), Guidance::new(&conventions, hints), consume)?
    };
    flags.check_all_used(&reading.names_used).with_context(|| scans.display().to_string())?;
    Ok(reading.survey)
}

/// A model with no coordinates is rarely what the owner of `tag_x` and `tag_y` wants.
fn check_no_position_is_ignored(train: &Survey, conventions: &Conventions) -> Result<()> {
    for file in train.files.iter().filter(|file| !file.roles.contains_key(&Role::X)) {
        if let Some([x, y]) = file.ignored_axes().filter(|[x, _]| conventions.role_of(x).is_none())
        {
            bail!(
                "{}: there are no coordinates, unless `{x}` and `{y}` are; say --column '{x}=x' \
                 --column '{y}=y', or --column '{x}=ignore'",
                file.file
            );
        }
    }
    Ok(())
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
        let catalogue::Found { folder, credit, coordinates } =
            catalogue::find(&data.to_string_lossy(), on_note)?;
        let mut found = describe(&folder)?;
        found.read.coordinates = found.read.coordinates.or(coordinates);
        Description { credit: credit.or(found.credit.clone()), ..found }
    };
    description.read = description.read.overridden_by(flags);
    let layout = (!description.train.is_empty()).then(|| layout_of(&description)).transpose()?;
    for path in description.paths() {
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
        all.files.extend(layout.files);
    }
    for path in &description.test {
        all.test.extend(Layout::discover(path)?.test_or_all());
    }
    Ok(all)
}
