//! From a table's text to its header and the cells of its rows.

use std::ops::Range;

use basalt_api::{Place, Problem, TextFile};

use super::columns::{Column, Header, header, lack};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for, below titles and notes.
const HEADER_LINES: usize = 50;

pub(super) struct Sheet {
    pub(super) header: Header,
    /// `None` for columns of fixed width.
    pub(super) separator: Option<u8>,
    pub(super) records: Vec<Record>,
}

pub(super) struct Record {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
}

enum Layout {
    Separated(u8),
    /// As `sacct` prints by default, with a line of dashes under the headings. The ranges count characters.
    Fixed(Vec<Range<usize>>),
}

pub(super) fn sheet(file: &TextFile, given: &[(Column, String)]) -> Result<Sheet, Problem> {
    let text = file.text.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<&str> = text.split_inclusive('\n').take(HEADER_LINES + 1).collect();
    let mut best: Option<(usize, Layout, Vec<String>, Header)> = None;
    for (number, line) in lines.iter().enumerate().take(HEADER_LINES) {
        let fixed = lines.get(number + 1).and_then(|next| underlined(next)).map(Layout::Fixed);
        for layout in fixed.into_iter().chain(SEPARATORS.map(Layout::Separated)) {
            let cells = layout.records(line, 0).next().map(|record| record.cells).unwrap_or_default();
            let found = header(&cells, given);
            if found.len() > best.as_ref().map_or(0, |(.., best)| best.len()) {
                best = Some((number, layout, cells, found));
            }
        }
    }
    let at = |line: usize| Place { line: line as u64 + 1, column: 1, ..Place::file(&file.origin) };
    let Some((number, layout, headings, header)) = best else {
        let message = "no line names the columns; a job table needs a header such as `submit,runtime,gpus`";
        return Err(Problem::new(&Place::file(&file.origin), message));
    };
    let choices = || format!("the headings are {}", headings.join(", "));
    if let Some((_, heading)) = given.iter().find(|(column, _)| !header.contains_key(column)) {
        return Err(Problem::new(&at(number), format!("no column is headed {heading:?}; {}", choices())));
    }
    if let Some(column) = lack(&header) {
        let message = format!("no column holds `{column}`; name it with --column {column}=HEADING; {}", choices());
        return Err(Problem::new(&at(number), message));
    }
    let body = &text[lines.iter().take(number + 1).map(|line| line.len()).sum()..];
    let mut records = Vec::new();
    for record in layout.records(body, number as u64 + 1).filter(|record| record.cells != headings) {
        let is_rule = |cell: &String| cell.chars().all(|it| it == '-');
        if record.cells.iter().all(is_rule) || record.cells.first().is_some_and(|cell| cell.starts_with('#')) {
            continue;
        }
        if record.cells.iter().skip(headings.len()).any(|cell| !cell.is_empty()) {
            let message = format!(
                "the row has {} cells under {} headings; put a value that holds the separator in quotes",
                record.cells.len(),
                headings.len()
            );
            return Err(Problem::new(&at(record.line as usize - 1), message));
        }
        records.push(record);
    }
    let separator = if let Layout::Separated(separator) = layout { Some(separator) } else { None };
    Ok(Sheet { header, separator, records })
}

fn underlined(line: &str) -> Option<Vec<Range<usize>>> {
    let line = line.trim_end();
    if !line.contains("- -") || line.contains(|it| it != '-' && it != ' ') {
        return None;
    }
    let (mut ranges, mut start) = (Vec::new(), 0);
    for dashes in line.split(' ') {
        ranges.push(start..start + dashes.len());
        start += dashes.len() + 1;
    }
    Some(ranges)
}

impl Layout {
    /// `lines_before` is how many lines of the file precede the text.
    fn records<'a>(&'a self, text: &'a str, lines_before: u64) -> Box<dyn Iterator<Item = Record> + 'a> {
        match self {
            Self::Fixed(ranges) => Box::new(text.lines().zip(lines_before + 1..).map(|(text, line)| {
                let cell = |range: &Range<usize>| text.chars().skip(range.start).take(range.len()).collect::<String>();
                Record { line, cells: ranges.iter().map(|range| cell(range).trim().to_owned()).collect() }
            })),
            Self::Separated(separator) => {
                let mut builder = csv::ReaderBuilder::new();
                builder.has_headers(false).flexible(true).delimiter(*separator);
                // A flexible reader of valid text in memory has no errors.
                let records = builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
                Box::new(records.map(move |record| {
                    let (line, byte) = record.position().map_or((1, 0), |it| (it.line(), it.byte() as usize));
                    let blank_lines =
                        text.as_bytes().iter().skip(byte).take_while(|byte| **byte == b'\n').count() as u64;
                    let cells = record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
                    Record { line: lines_before + line + blank_lines, cells }
                }))
            }
        }
    }
}
