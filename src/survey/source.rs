//! Bytes and text out of plain, gzipped and zipped files, within stated limits.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use super::workbook;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_LINE_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub type Input = BufReader<Box<dyn Read>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(PathBuf),
    Zipped {
        archive: Archive,
        entry: String,
        /// The archive's path with the entry's below it.
        path: PathBuf,
    },
    Stdin,
    /// A workbook's sheet, as the workbook's path with the sheet's name below it.
    Sheet(PathBuf),
    /// What a pipe gave, kept so that it can be read again.
    Copy {
        of: Box<Source>,
        file: NamelessFile,
    },
}

/// An open zip archive, whose list of entries is read once for all of them.
#[derive(Clone, Debug)]
pub struct Archive {
    path: PathBuf,
    zip: Arc<Mutex<ZipArchive<BufReader<File>>>>,
}

impl PartialEq for Archive {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// A temporary file, which goes with the last clone.
#[derive(Clone, Debug)]
pub struct NamelessFile(Arc<File>);

impl PartialEq for NamelessFile {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Source {
    /// The files in a zip archive.
    pub fn entries(archive: &Path) -> Result<Vec<Self>> {
        let zip = open_zip(archive)?;
        let names: Vec<String> =
            zip.file_names().map(|name| Ok(name?.into())).collect::<Result<_>>()?;
        let opened = Archive { path: archive.into(), zip: Arc::new(Mutex::new(zip)) };
        let source = |entry: String| {
            let path = archive.join(entry.replace('\\', "/").trim_start_matches('/'));
            Self::Zipped { archive: opened.clone(), entry, path }
        };
        Ok(names.into_iter().filter(|name| !name.ends_with('/')).map(source).collect())
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) | Self::Sheet(path) | Self::Zipped { path, .. } => path,
            Self::Copy { of, .. } => of.path(),
            Self::Stdin => Path::new("-"),
        }
    }

    pub fn file_name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The file's name without its extension or `.gz`.
    pub fn stem(&self) -> String {
        let name = self.file_name();
        Path::new(name.trim_end_matches(".gz"))
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Its size as stored, or None if that cannot be told.
    pub fn bytes(&self) -> Option<u64> {
        match self {
            Self::File(path) => Some(path.metadata().ok()?.len()),
            Self::Zipped { archive, entry, .. } => {
                Some(archive.zip.lock().ok()?.by_name(entry).ok()?.size())
            }
            _ => None,
        }
    }

    /// Itself, or a copy if it is a pipe.
    pub fn rereadable(&self) -> Result<Self> {
        let is_pipe = match self {
            Self::File(path) => path.metadata().is_ok_and(|metadata| !metadata.is_file()),
            other => *other == Self::Stdin,
        };
        if !is_pipe {
            return Ok(self.clone());
        }
        let mut file = tempfile::tempfile()?;
        io::copy(&mut Bounded { inner: self.open()?, left: MAX_UNPACKED_BYTES }, &mut file)
            .with_context(|| {
                format!("cannot copy {self} to a temporary file; set TMPDIR to a folder with room")
            })?;
        Ok(Self::Copy { of: Box::new(self.clone()), file: NamelessFile(Arc::new(file)) })
    }

    /// Whether standard input starts like JSON lines. It waits for the first bytes, and takes none.
    pub fn stdin_is_json() -> Result<bool> {
        let mut input = io::stdin().lock();
        let start = input.fill_buf()?;
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
        Ok(start.trim_ascii_start().starts_with(b"{"))
    }

    /// The unpacked bytes.
    pub fn open(&self) -> Result<Input> {
        let (raw, limit): (Box<dyn Read>, _) = match self {
            Self::File(path) => {
                let file = File::open(path)?;
                ensure!(file.metadata()?.len() <= MAX_UNPACKED_BYTES, too_large());
                (Box::new(file), MAX_UNPACKED_BYTES)
            }
            Self::Zipped { archive, entry, .. } => {
                (Box::new(unzip(archive, entry)?), MAX_UNPACKED_BYTES)
            }
            Self::Sheet(path) => {
                let book = Self::File(path.parent().unwrap_or(path).into());
                return workbook::sheet_as_csv(book.open()?, &self.file_name());
            }
            Self::Copy { file, .. } => {
                let mut file = file.0.try_clone()?;
                file.rewind()?;
                (Box::new(file), MAX_UNPACKED_BYTES)
            }
            // A live feed has no end.
            Self::Stdin => (Box::new(io::stdin()), u64::MAX),
        };
        let mut raw = buffered(raw);
        Ok(if raw.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            buffered(Bounded { inner: MultiGzDecoder::new(raw), left: limit })
        } else {
            buffered(Bounded { inner: raw, left: limit })
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) | Self::Sheet(path) => write!(f, "{}", path.display()),
            Self::Copy { of, .. } => of.fmt(f),
            Self::Zipped { archive, entry, .. } => write!(f, "{}:{entry}", archive.path.display()),
            Self::Stdin => write!(f, "standard input"),
        }
    }
}

pub fn buffered(reader: impl Read + 'static) -> Input {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(reader))
}

/// UTF-8 with no byte order mark, in which every line ends in `\n`.
pub fn text(bytes: Input) -> Input {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    buffered(Lines { inner: decoded, line: 1, line_bytes: 0, after_return: false })
}

fn open_zip(archive: &Path) -> Result<ZipArchive<BufReader<File>>> {
    let context = || format!("cannot open {}", archive.display());
    ZipArchive::new(BufReader::new(File::open(archive).with_context(context)?)).with_context(|| {
        format!("{} is cut short or is no zip archive; fetch or pack it again", archive.display())
    })
}

/// An entry borrows its archive, so it is handed on through a nameless file.
fn unzip(archive: &Archive, entry: &str) -> Result<File> {
    let mut zip = archive.zip.lock().unwrap_or_else(PoisonError::into_inner);
    let entry = zip.by_name(entry)?;
    ensure!(entry.size() <= MAX_UNPACKED_BYTES, too_large());
    let mut file = tempfile::tempfile()?;
    let bounded = Bounded { left: entry.size(), inner: entry };
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, bounded), &mut file)?;
    file.rewind()?;
    Ok(file)
}

fn too_large() -> String {
    format!("it unpacks to more than it declares or the limit of {} GiB", MAX_UNPACKED_BYTES >> 30)
}

struct Bounded<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).map_err(|error| {
            io::Error::other(format!(
                "it is damaged or cut short ({error}); fetch or pack it again"
            ))
        })?;
        self.left =
            self.left.checked_sub(count as u64).ok_or_else(|| io::Error::other(too_large()))?;
        Ok(count)
    }
}

/// One kind of line end keeps line numbers in messages true.
struct Lines<R> {
    inner: R,
    line: u64,
    line_bytes: usize,
    after_return: bool,
}

impl<R> Lines<R> {
    /// Rewrites line ends in place, and returns the new length.
    fn normalise(&mut self, bytes: &mut [u8]) -> usize {
        let mut from = 0;
        let mut to = 0;
        while from < bytes.len() {
            if std::mem::take(&mut self.after_return) && bytes[from] == b'\n' {
                from += 1;
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', &bytes[from..]);
            let length = end.map_or(bytes.len() - from, |end| end + 1);
            if from != to {
                bytes.copy_within(from..from + length, to);
            }
            from += length;
            to += length;
            self.line_bytes += length;
            if end.is_some() && self.line_bytes <= MAX_LINE_BYTES {
                self.after_return = std::mem::replace(&mut bytes[to - 1], b'\n') == b'\r';
                self.line += 1;
                self.line_bytes = 0;
            }
        }
        to
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.inner.read(buffer)?;
            if count == 0 && self.line_bytes > 0 && !buffer.is_empty() {
                buffer[0] = b'\n';
                self.line_bytes = 0;
                return Ok(1);
            }
            let kept = self.normalise(&mut buffer[..count]);
            if self.line_bytes > MAX_LINE_BYTES {
                return Err(io::Error::other(format!(
                    "line {} is longer than the limit of {} MiB; is this a text file of scans?",
                    self.line,
                    MAX_LINE_BYTES >> 20
                )));
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
