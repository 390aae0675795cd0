//! Which reader a text is for, by its first line of data.

use std::io::{BufRead, Cursor, Read};

use anyhow::{Result, bail, ensure};

use super::{dialect, listed, sensor_log::Format};
use crate::survey::source::{self, Input, Source};

const MAX_LEADING_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    JsonLines,
    SensorLog(Format),
    Listed,
    Table,
}

pub fn is_sensor_log(source: &Source) -> bool {
    let kind = source.open().and_then(|bytes| kind_of(source::text(bytes)));
    matches!(kind, Ok((Kind::SensorLog(_), _)))
}

/// Also gives the text back, whole. Reading no further than that line lets a live feed be answered
/// at once.
pub fn kind_of(mut text: Input) -> Result<(Kind, Input)> {
    let mut start = Vec::new();
    let mut line_start = 0;
    // Every row of a table may start like a comment, with an id such as `#12`.
    while start.len() < MAX_LEADING_BYTES {
        line_start = start.len();
        text.read_until(b'\n', &mut start)?;
        let line = &start[line_start..];
        if line.is_empty()
            || !(line.trim_ascii().is_empty() || dialect::after_comment_mark(line).is_some())
        {
            break;
        }
    }
    if start.trim_ascii().is_empty() {
        ensure!(start.len() >= MAX_LEADING_BYTES, "the file has no scans");
        bail!("the file starts with a megabyte of blank lines");
    }
    ensure!(!start.contains(&0), "this is not text; save it as CSV in UTF-8");
    let line = start[line_start..].trim_ascii();
    ensure!(
        !matches!(line, [b'['] | [b'[', b'{', ..]),
        "this is a JSON array; write one object a line, as `jq -c '.[]'` does"
    );
    // A title above JSON records is an error, but the JSON reader's to report.
    let kind = if line.starts_with(b"{") || text.fill_buf()?.starts_with(b"{\"") {
        Kind::JsonLines
    } else if let Some(format) = Format::of_line(line) {
        Kind::SensorLog(format)
    } else if listed::is_listed(line) {
        Kind::Listed
    } else {
        Kind::Table
    };
    Ok((kind, source::buffered(Cursor::new(start).chain(text))))
}
