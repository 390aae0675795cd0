//! Which files in a folder or archive belong together, and to which side of the split.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::{source::Source, workbook};

const EXTENSIONS: [&str; 8] = ["csv", "tsv", "txt", "dat", "jsonl", "ndjson", "json", "data"];
const NOT_DATA: [&str; 5] = ["readme", "license", "licence", "citation", "changelog"];
const MAX_DEPTH: usize = 4;

/// One file of scans, with any files that hold the rest of its rows.
#[derive(Clone, Debug)]
pub struct FileSet {
    pub scans: Source,
    pub companions: Vec<(Companion, Source)>,
    pub month: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Companion {
    Coordinates,
    Device,
    Time,
    Id,
    ImageLabels,
}

/// A word in the name of a scans file, and the word that replaces it in a companion's name.
const COMPANIONS: [(&str, &str, Companion); 10] = [
    ("rss", "crd", Companion::Coordinates),
    ("rss", "coordinates", Companion::Coordinates),
    ("rssi", "coordinates", Companion::Coordinates),
    ("rssi", "coords", Companion::Coordinates),
    ("rss", "device", Companion::Device),
    ("rss", "date", Companion::Time),
    ("rss", "tms", Companion::Time),
    ("rss", "ids", Companion::Id),
    ("images-idx3", "labels-idx1", Companion::ImageLabels),
    ("images.idx3", "labels.idx1", Companion::ImageLabels),
];

#[derive(Debug, Default)]
pub struct Layout {
    pub train: Vec<FileSet>,
    pub test: Vec<FileSet>,
    /// Data files that belong to neither side.
    pub unused: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Train,
    Test,
    Validation,
}

impl FileSet {
    pub fn alone(scans: Source) -> Self {
        Self { scans, companions: Vec::new(), month: None }
    }

    fn among(scans: &Source, files: &[Source]) -> Self {
        let name = bare_name(scans);
        let beside = || files.iter().filter(|file| file.path().parent() == scans.path().parent());
        let companions = COMPANIONS.iter().filter_map(|&(word, other, kind)| {
            let (before, after) = name.rsplit_once(word)?;
            let wanted = format!("{before}{other}{after}");
            Some((kind, beside().find(|file| bare_name(file) == wanted)?.clone()))
        });
        let folder = scans.path().parent().and_then(Path::file_name);
        let month = folder.and_then(|name| name.to_str()?.parse().ok());
        let mut companions: Vec<_> = companions.collect();
        // Without those, a file of devices or dates beside it is a coincidence.
        if !companions
            .iter()
            .any(|(kind, _)| matches!(kind, Companion::Coordinates | Companion::ImageLabels))
        {
            companions.clear();
        }
        Self { scans: scans.clone(), month: month.filter(|_| !companions.is_empty()), companions }
    }

    /// Read from the path below `root`, the nearest name first.
    fn side(&self, root: &Path) -> Option<Side> {
        const WORDS: [(&str, Side); 8] = [
            ("train", Side::Train),
            ("trn", Side::Train),
            ("test", Side::Test),
            ("tst", Side::Test),
            ("t10k", Side::Test),
            ("valid", Side::Validation),
            ("val.", Side::Validation),
            ("eval", Side::Validation),
        ];
        let path = self.scans.path();
        path.strip_prefix(root).unwrap_or(path).iter().rev().find_map(|name| {
            let name = name.to_string_lossy().to_lowercase().replace("latest", "");
            WORDS.iter().find(|(word, _)| name.contains(word)).map(|&(_, side)| side)
        })
    }

    /// Row-aligned files that differ only in their numbers are instalments of one survey, and so are
    /// the files in a folder called train or test.
    fn series(&self) -> Option<String> {
        let folder = self
            .scans
            .path()
            .parent()?
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if ["train", "training", "test", "testing"].contains(&folder.as_str()) {
            return Some(folder);
        }
        let name = self.scans.file_name().to_lowercase();
        let (stem, rest) = name.split_at(name.find("trn").or_else(|| name.find("tst"))?);
        let rest = rest.replace(|c: char| c.is_ascii_digit(), "");
        (!self.companions.is_empty()).then(|| format!("{stem}{rest}"))
    }
}

impl Layout {
    /// Finds the scans at `path`. A lone file is the training side, whatever it is called.
    pub fn discover(path: &Path) -> Result<Self> {
        let metadata =
            path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        let is_zip =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
        let file = Source::File(path.into());
        if metadata.is_file() && has_extension(&file, &workbook::EXTENSIONS) {
            let sheets = file
                .open()
                .and_then(workbook::sheets_of_scans)
                .with_context(|| file.to_string())?;
            if sheets.len() > 1 {
                let sheets: Vec<_> =
                    sheets.iter().map(|name| Source::Sheet(path.join(name))).collect();
                return Self::sort_out(path, &sheets).context(
                    "several sheets hold scans; call them train and test, or save each as CSV",
                );
            }
        }
        if !metadata.is_dir() && !is_zip {
            let path = if path.parent() == Some(Path::new("")) {
                &Path::new(".").join(path)
            } else {
                path
            };
            let beside = files_under(&path.with_file_name(""), 1).unwrap_or_default();
            let set = FileSet::among(&Source::File(path.into()), &beside);
            return Ok(Self { train: vec![set], ..Self::default() });
        }
        let mut files = if is_zip { Source::entries(path)? } else { files_under(path, MAX_DEPTH)? };
        ensure!(
            !is_zip || files.iter().all(|file| file.file_name() != "dataset.toml"),
            "{} holds a dataset.toml, which is not read inside an archive; unpack it",
            path.display()
        );
        let archives: Vec<String> = files
            .iter()
            .filter(|file| bare_name(file).ends_with(".zip"))
            .map(Source::to_string)
            .collect();
        // Beside text files, a workbook is more likely their source or their notes.
        let has_text = files.iter().any(|file| looks_like_data(file, &EXTENSIONS));
        let extensions: &[&str] = if has_text { &EXTENSIONS } else { &workbook::EXTENSIONS };
        files.retain(|file| looks_like_data(file, extensions));
        files.sort_by(|a, b| a.path().cmp(b.path()));
        let mut layout = Self::sort_out(path, &files)?;
        layout.unused.extend(archives);
        Ok(layout)
    }

    fn sort_out(root: &Path, files: &[Source]) -> Result<Self> {
        let mut sets: Vec<_> = files.iter().map(|file| FileSet::among(file, files)).collect();
        let companions: Vec<_> =
            sets.iter().flat_map(|set| &set.companions).map(|(_, file)| file.clone()).collect();
        sets.retain(|set| !companions.contains(&set.scans));
        ensure!(
            !sets.is_empty(),
            "{} holds no CSV, text, JSON Lines, workbook or IDX file",
            root.display()
        );
        if sets.len() == 1 {
            return Ok(Self { train: sets, ..Self::default() });
        }

        // A word in a folder that holds all the files says nothing about any of them.
        let common = sets[0]
            .scans
            .path()
            .ancestors()
            .find(|folder| holds_all(folder, &sets))
            .unwrap_or(root);
        let has_test = sets.iter().any(|set| set.side(common) == Some(Side::Test));
        let mut layout = Self::default();
        for set in sets.iter().cloned() {
            match set.side(common) {
                Some(Side::Train) => layout.train.push(set),
                Some(Side::Test) => layout.test.push(set),
                // UJIIndoorLoc's test split is published under that name.
                Some(Side::Validation) if !has_test => layout.test.push(set),
                _ => layout.unused.push(set.scans.to_string()),
            }
        }
        let is_one_survey = |sets: &[FileSet]| {
            sets.windows(2)
                .all(|pair| pair[0].series().is_some_and(|s| Some(s) == pair[1].series()))
        };
        if layout.train.is_empty() || !is_one_survey(&layout.train) || !is_one_survey(&layout.test)
        {
            let names: Vec<_> = sets.iter().take(8).map(|set| set.scans.file_name()).collect();
            bail!(
                "cannot tell which files in {} to train on and which to test on ({}); \
                 name them as `FILE --test FILE`, or in a dataset TOML",
                root.display(),
                names.join(", ")
            );
        }
        Ok(layout)
    }

    /// The test side if there is one, and otherwise everything.
    pub fn test_or_all(self) -> Vec<FileSet> {
        if self.test.is_empty() { self.train } else { self.test }
    }
}

/// The same sets, with pipes copied so that they can be read twice.
pub fn rereadable(sets: &[FileSet]) -> Result<Vec<FileSet>> {
    sets.iter().map(|set| Ok(FileSet { scans: set.scans.rereadable()?, ..set.clone() })).collect()
}

/// Each scans file's path below the folder that holds them all.
pub fn short_names(sets: &[FileSet]) -> Vec<String> {
    let folder = sets.first().and_then(|first| {
        first.scans.path().ancestors().skip(1).find(|folder| holds_all(folder, sets))
    });
    let short_name = |set: &FileSet| {
        let path = set.scans.path();
        folder
            .and_then(|folder| path.strip_prefix(folder).ok())
            .unwrap_or(path)
            .display()
            .to_string()
    };
    sets.iter().map(short_name).collect()
}

fn holds_all(folder: &Path, sets: &[FileSet]) -> bool {
    sets.iter().all(|set| set.scans.path().starts_with(folder))
}

fn files_under(folder: &Path, depth: usize) -> Result<Vec<Source>> {
    let is_run =
        |path: &Path| path.join("config.toml").exists() && path.join("survey.json").exists();
    let walk =
        WalkDir::new(folder).follow_links(depth > 1).min_depth(1).max_depth(depth).into_iter();
    let visible = walk.filter_entry(|entry| {
        !entry.file_name().as_encoded_bytes().starts_with(b".") && !is_run(entry.path())
    });
    let paths: Vec<PathBuf> = visible.map(|entry| Ok(entry?.into_path())).collect::<Result<_>>()?;
    Ok(paths.into_iter().filter(|path| path.is_file()).map(Source::File).collect())
}

fn bare_name(file: &Source) -> String {
    file.file_name().to_lowercase().trim_end_matches(".gz").to_owned()
}

fn has_extension(file: &Source, extensions: &[&str]) -> bool {
    bare_name(file).rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}

fn looks_like_data(file: &Source, extensions: &[&str]) -> bool {
    let name = bare_name(file);
    (has_extension(file, extensions) || name.ends_with("-ubyte"))
        && !name.starts_with(['.', '~'])
        && !NOT_DATA.iter().any(|word| name.starts_with(word))
}
