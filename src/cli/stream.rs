//! Answering a file of scans a batch at a time: one thread reads, and the others take turns with the
//! batches, each with a copy of the model.

use std::{
    collections::VecDeque,
    io::{self, Seek, Write},
    path::Path,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use anyhow::{Context, Result, ensure};
use tch::Device;

use super::{
    args::ScansArgs,
    display::{note, print},
};
use crate::{
    backend::threads,
    features::{KnownScans, Matcher},
    locate::Locator,
    run::{DataFacts, ModelFile, RunFolder, as_text, to_csv},
    survey::{self, FileNotes, Label, Survey, in_words},
};

/// Output beyond this waits in a temporary file.
const MAX_BYTES_HELD: usize = 1 << 20;
const BATCHES_AHEAD_PER_WORKER: usize = 2;

pub type Rows = Vec<Vec<String>>;
type RowsFor<'a> = &'a (dyn Fn(&Locator, &[Label], &KnownScans) -> Result<Rows> + Sync);

pub struct Model {
    pub locator: Locator,
    pub facts: DataFacts,
    pub folder: RunFolder,
    /// How many batches may be answered at once.
    pub workers: usize,
}

struct Batch {
    labels: Vec<Label>,
    scans: KnownScans,
    /// Each scan's, where there are several files.
    files: Vec<String>,
    reply: Sender<Result<Vec<u8>>>,
}

/// Prints a CSV row for each scan. Only a live feed is answered as it goes: otherwise a bad line
/// would leave half a table. `header_for` is given the first scans' labels.
pub fn stream(
    args: &ScansArgs,
    model: Model,
    header_for: impl FnOnce(&[Label]) -> Vec<String>,
    rows_for: impl Fn(&Locator, &[Label], &KnownScans) -> Result<Rows> + Sync,
) -> Result<()> {
    let Model { locator, facts, folder, workers } = model;
    let vocabulary = locator.features().vocabulary.clone();
    let mut matcher = vocabulary.matcher();
    let mut header_for = Some(header_for);
    let mut held = tempfile::spooled_tempfile(MAX_BYTES_HELD);
    let mut write = |text: Vec<u8>, is_live: bool| match is_live {
        true => print(text),
        false => held
            .write_all(&text)
            .context("cannot hold the output; set TMPDIR to a folder with room"),
    };

    let survey = thread::scope(|scope| {
        let mut first_copy = Some(locator);
        let mut start_worker = |_| {
            let (sender, batches) = mpsc::channel();
            let locator = first_copy.take();
            scope.spawn(|| {
                let work = || work(batches, locator, &folder, &rows_for);
                threads::on_own_threads(1, false, work)
                    .inspect_err(|error| note(&format!("{error:#}")))
            });
            sender
        };
        let senders: Vec<Sender<Batch>> = (0..workers).map(&mut start_worker).collect();
        let mut replies = VecDeque::new();
        let mut batches_sent = 0;
        let mut consume = |batch: &Survey, is_live: bool| {
            vocabulary.columns.check_matches(batch.columns)?;
            if let Some(header_for) = header_for.take() {
                let mut header = header_for(&batch.labels);
                // Each file numbers its own scans.
                header.extend((batch.files.len() > 1).then(|| "file".into()));
                write(to_csv([header]), is_live)?;
            }
            let (reply, receiver) = mpsc::channel();
            let files = batch
                .labels
                .iter()
                .filter_map(|label| Some(as_text(batch.file_of(label)?).into_owned()))
                .collect();
            // A worker that has ended shows itself by not replying.
            _ = senders[batches_sent % workers].send(Batch {
                labels: batch.labels.clone(),
                scans: matcher.scans_of(batch),
                files,
                reply,
            });
            batches_sent += usize::from(!is_live);
            replies.push_back(receiver);
            if is_live || replies.len() > BATCHES_AHEAD_PER_WORKER * workers {
                write(answer_from(replies.pop_front().expect("one was just added"))?, is_live)?;
            }
            Ok(())
        };
        let hints = facts.hints(&vocabulary);
        let survey = survey::stream_scans(
            &args.scans,
            &args.reading.conventions(),
            &hints,
            &note,
            &mut consume,
        )?;
        replies.into_iter().try_for_each(|reply| write(answer_from(reply)?, false))?;
        anyhow::Ok(survey)
    })?;
    report_reading(&args.scans, &survey, &matcher)?;
    held.rewind()?;
    io::copy(&mut held, &mut io::stdout().lock())?;
    Ok(())
}

/// A worker with no model loads one when its first batch comes, so that a short file costs no more.
fn work(
    batches: Receiver<Batch>,
    mut locator: Option<Locator>,
    folder: &RunFolder,
    rows_for: RowsFor,
) {
    for Batch { labels, scans, files, reply } in batches {
        let answer = || {
            let locator = match &mut locator {
                Some(locator) => locator,
                none => none.insert(ModelFile::load(folder, Device::Cpu)?.0),
            };
            let mut rows = rows_for(locator, &labels, &scans)?;
            rows.iter_mut().zip(files).for_each(|(row, file)| row.push(file));
            Ok(to_csv(rows))
        };
        _ = reply.send(answer());
    }
}

fn answer_from(reply: Receiver<Result<Vec<u8>>>) -> Result<Vec<u8>> {
    reply.recv().context("a thread ended without answering")?
}

pub fn report_reading(path: &Path, survey: &Survey, matcher: &Matcher) -> Result<()> {
    survey.files.iter().take(3).for_each(|file| note(&file.to_string()));
    in_words(FileNotes::all_losses(&survey.files)).iter().for_each(|line| note(line));
    let (known, unknown) = matcher.known_and_unknown();
    ensure!(
        known > 0 || unknown == 0,
        "{} shares no access point with the model: it knows none of these {unknown}; is this the right survey?",
        path.display()
    );
    if unknown > 0 {
        note(&format!(
            "The model does not know {unknown} of these {} access points, and ignores them.",
            known + unknown
        ));
    }
    Ok(())
}
