//! Which files in a folder or archive belong together, and to which side of the split.

mod file_set;
mod walks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

pub use file_set::{Companion, FileSet, WaypointFile, rereadable, short_names};

use super::{source::Source, workbook};
use file_set::{Side, holds_all};

const EXTENSIONS: [&str; 8] = ["csv", "tsv", "txt", "dat", "jsonl", "ndjson", "json", "data"];
const NOT_DATA: [&str; 5] = ["readme", "license", "licence", "citation", "changelog"];
const MAX_DEPTH: usize = 4;

#[derive(Debug, Default)]
pub struct Layout {
    pub train: Vec<FileSet>,
    pub test: Vec<FileSet>,
    /// Data files that belong to neither side.
    pub unused: Vec<String>,
    /// Every file that was found, for floor plans to be sought among.
    pub files: Vec<Source>,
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
                return Self::sort_out(path, file_sets(&sheets)).context(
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
            let mut set = FileSet::among(&Source::File(path.into()), &beside);
            let tables = beside.into_iter().filter(|file| looks_like_data(file, &EXTENSIONS));
            let mut sets: Vec<FileSet> = tables.map(FileSet::alone).collect();
            walks::pair_with_waypoints(&mut sets, true);
            let itself = sets
                .into_iter()
                .find(|other| other.scans == set.scans && set.companions.is_empty());
            set.waypoints = itself.and_then(|itself| itself.waypoints);
            return Ok(Self { train: vec![set], ..Self::default() });
        }
        let mut files = if is_zip { Source::entries(path)? } else { files_under(path, MAX_DEPTH)? };
        ensure!(
            !is_zip || files.iter().all(|file| file.file_name() != "dataset.toml"),
            "{} holds a dataset.toml, which is not read inside an archive; unpack it",
            path.display()
        );
        let mut archives: Vec<Source> =
            files.extract_if(.., |file| has_extension(file, &["zip"])).collect();
        // Beside data, an archive is more likely what that was unpacked from.
        let is_data = |file: &Source| {
            looks_like_data(file, &EXTENSIONS) || looks_like_data(file, &workbook::EXTENSIONS)
        };
        if !is_zip && !files.iter().any(is_data) {
            for archive in archives.drain(..) {
                files.extend(Source::entries(archive.path())?);
            }
        }
        files.sort_by(|a, b| a.path().cmp(b.path()));
        let all_files = files.clone();
        // Beside text files, a workbook is more likely their source or their notes.
        let has_text = files.iter().any(|file| looks_like_data(file, &EXTENSIONS));
        let extensions: &[&str] = if has_text { &EXTENSIONS } else { &workbook::EXTENSIONS };
        files.retain(|file| looks_like_data(file, extensions));
        let (sets, notes) =
            walks::sensor_logs(&files).unwrap_or_else(|| (file_sets(&files), Vec::new()));
        let mut layout = Self::sort_out(path, sets)?;
        layout.unused.extend(archives.iter().chain(notes).map(Source::to_string));
        Ok(Self { files: all_files, ..layout })
    }

    fn sort_out(root: &Path, sets: Vec<FileSet>) -> Result<Self> {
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
            sets.array_windows()
                .all(|[set, next]| set.series().is_some() && set.series() == next.series())
        };
        if sets.iter().all(|set| set.side(common).is_none()) && is_one_survey(&sets) {
            return Ok(Self { train: sets, ..Self::default() });
        }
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

/// Each file of scans with its companions.
fn file_sets(files: &[Source]) -> Vec<FileSet> {
    let mut sets: Vec<_> = files.iter().map(|file| FileSet::among(file, files)).collect();
    let companions: Vec<_> =
        sets.iter().flat_map(|set| &set.companions).map(|(_, file)| file.clone()).collect();
    sets.retain(|set| !companions.contains(&set.scans));
    walks::pair_with_waypoints(&mut sets, false);
    sets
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
