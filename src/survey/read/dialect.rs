//! How a table's text is written: its separator, and its comments.

use csv::{ByteRecord, ReaderBuilder};

/// A comma comes late because it may be a decimal mark.
pub const SEPARATORS: [u8; 4] = *b"\t;|,";
const COMMENT_MARKS: [&str; 3] = ["#", "%", "//"];

/// What follows the mark, if the text starts like a comment.
pub fn after_comment_mark(text: &[u8]) -> Option<&[u8]> {
    COMMENT_MARKS.iter().find_map(|mark| text.trim_ascii_start().strip_prefix(mark.as_bytes()))
}

/// The separator, and the usual number of cells in a row.
pub fn sniff(start: &[u8]) -> (u8, usize) {
    let usual_width = |separator| {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(start);
        let rows = reader.into_byte_records().map_while(Result::ok);
        let cells = |row: ByteRecord| {
            row.iter().filter(|cell| separator != b' ' || !cell.is_empty()).count()
        };
        let widths: Vec<usize> = rows.map(cells).collect();
        let rows_with = |width: usize| widths.iter().filter(|&&other| other == width).count();
        // Weighting by width lets a table of a row or two outvote its title lines.
        (
            separator,
            widths.iter().copied().max_by_key(|&width| rows_with(width) * width).unwrap_or(1),
        )
    };
    let candidates = SEPARATORS.map(usual_width);
    let widest = candidates.iter().map(|&(_, width)| width).max().unwrap_or(1);
    let spaced = usual_width(b' ');
    let found = candidates.into_iter().find(|&(_, width)| width > 1 && 2 * width > widest);
    found.unwrap_or(spaced)
}
