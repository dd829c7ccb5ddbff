//! From a table's cells to the jobs that ran.

use std::ops::Range;

use basalt_api::{Place, Problem, TextFile};

use super::JobTables;
use super::cells::{self, Record};
use super::columns::{Column, Header, MIB};
use super::dates::{self, DateOrder};
use super::numbers::Notation;

/// What Slurm and spreadsheets write for a value that does not exist.
const BLANKS: [&str; 10] =
    ["", "-", "unknown", "none", "null", "nan", "n/a", "unlimited", "partition_limit", "invalid"];
/// How a spreadsheet shows the years 2000 to 2049 in a cell that is not formatted as a date.
const DAY_NUMBERS: Range<f64> = 36_526.0..54_789.0;
const TIMES: [Column; 3] = [Column::Submit, Column::Start, Column::End];
const AMOUNTS: [Column; 6] =
    [Column::Runtime, Column::Limit, Column::Gpus, Column::Cpus, Column::Memory, Column::Nodes];

/// Times are in seconds, and amounts are those of the whole job.
pub(super) struct Row {
    pub(super) line: u64,
    pub(super) id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) user: Option<String>,
    pub(super) queue: Option<String>,
    pub(super) submitted: f64,
    pub(super) runtime: f64,
    pub(super) limit: Option<f64>,
    pub(super) size: Size,
}

#[derive(Default)]
pub(super) struct Size {
    pub(super) gpus: Option<f64>,
    pub(super) cpus: Option<f64>,
    pub(super) bytes: Option<f64>,
    pub(super) nodes: Option<f64>,
}

pub(super) fn read(file: &TextFile, options: &JobTables, notes: &mut Vec<String>) -> Result<Vec<Row>, Problem> {
    let sheet = cells::sheet(file, &options.headings)?;
    let cells_of = |columns: &'static [Column]| {
        let positions: Vec<usize> = columns.iter().filter_map(|it| Some(sheet.header.get(it)?.position)).collect();
        positions.into_iter().flat_map(|at| sheet.records.iter().filter_map(move |it| Some(it.cells.get(at)?.as_str())))
    };
    let reader = Reader {
        header: &sheet.header,
        notation: Notation::of(cells_of(&AMOUNTS).chain(cells_of(&TIMES)), sheet.separator),
        date_order: options.date_order.or_else(|| cells_of(&TIMES).find_map(dates::evident_order)),
    };
    let (mut rows, mut unrun, mut last_job) = (Vec::new(), Vec::new(), None);
    for record in sheet.records.iter().filter(|record| !reader.is_total(record)) {
        // `sacct` lists a job's steps under it, as `1234.batch` or `1234.0`.
        let id = reader.cell(record, Column::Id);
        if last_job.is_some() && id.and_then(|id| Some(id.split_once('.')?.0)) == last_job {
            continue;
        }
        last_job = id;
        let place = Place { line: record.line, column: 1, ..Place::file(&file.origin) };
        match reader.row(record).map_err(|message| Problem::new(&place, message))? {
            Some(row) => rows.push(row),
            None => unrun.push(record.line),
        }
    }
    if rows.is_empty() {
        return Err(Problem::new(&Place::file(&file.origin), "the table holds no job that ran"));
    }
    if let Some(heading) = sheet.header.get(&Column::Submit).filter(|heading| heading.unit.is_none())
        && rows.iter().all(|row| DAY_NUMBERS.contains(&row.submitted))
    {
        let message = format!(
            "{} could be seconds, or a spreadsheet's numbers for days; end its heading in (s) or (days)",
            heading.text
        );
        return Err(Problem::new(&Place::file(&file.origin), message));
    }
    let used: Vec<String> = sheet.header.iter().map(|(column, it)| format!("{}={}", column.name(), it.text)).collect();
    notes.push(format!("read {} jobs from {}, with {}", rows.len(), file.origin, used.join(", ")));
    if let Some(first) = unrun.first() {
        notes.push(format!(
            "left out {} jobs of {} that have no run time, the first on line {first}",
            unrun.len(),
            file.origin
        ));
    }
    Ok(rows)
}

struct Reader<'a> {
    header: &'a Header,
    notation: Notation,
    date_order: Option<DateOrder>,
}

impl Reader<'_> {
    fn cell<'r>(&self, record: &'r Record, column: Column) -> Option<&'r str> {
        let text = record.cells.get(self.header.get(&column)?.position)?;
        (!BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank))).then_some(text)
    }

    /// `parse` gets the cell, and the unit that its heading names.
    fn parsed<T>(
        &self,
        record: &Record,
        column: Column,
        parse: impl Fn(&str, Option<f64>) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let (Some(text), Some(heading)) = (self.cell(record, column), self.header.get(&column)) else {
            return Ok(None);
        };
        parse(text, heading.unit).map(Some).map_err(|cause| format!("{} is {text:?}: {cause}", heading.text))
    }

    fn is_total(&self, record: &Record) -> bool {
        let label = record.cells.iter().find(|cell| !cell.is_empty());
        let is_label = |cell: &str| ["total", "sum"].iter().any(|word| cell.to_lowercase().starts_with(word));
        label.is_some_and(|label| is_label(label)) && self.cell(record, Column::Submit).is_none_or(is_label)
    }

    /// `None` for a job that never ran, or still runs.
    fn row(&self, record: &Record) -> Result<Option<Row>, String> {
        let time = |column| self.parsed(record, column, |text, unit| self.time(text, unit));
        let length =
            |column| self.parsed(record, column, |text, unit| self.notation.seconds(text, unit.unwrap_or(1.0)));
        let submitted = time(Column::Submit)?.ok_or("the row has no submit time")?;
        let runtime = match length(Column::Runtime)? {
            Some(runtime) => runtime,
            None => time(Column::End)?.zip(time(Column::Start)?).map_or(0.0, |(end, start)| end - start),
        };
        if runtime < 0.0 {
            return Err("the job ends before it starts".to_owned());
        }
        if runtime == 0.0 {
            return Ok(None);
        }
        let text = |column| self.cell(record, column).map(str::to_owned);
        Ok(Some(Row {
            line: record.line,
            id: text(Column::Id),
            name: text(Column::Name),
            user: text(Column::User),
            queue: text(Column::Queue),
            submitted,
            runtime,
            limit: length(Column::Limit)?.filter(|limit| *limit > 0.0),
            size: self.size(record)?,
        }))
    }

    fn time(&self, text: &str, unit: Option<f64>) -> Result<f64, String> {
        /// As seconds, this is past the year 5000.
        const MILLISECONDS: f64 = 1e11;
        match (self.notation.number(text), unit) {
            (Ok(Some(number)), Some(unit)) => Ok(number * unit),
            (Ok(Some(number)), None) => Ok(if number > MILLISECONDS { number / 1000.0 } else { number }),
            (Ok(None), _) => Ok(dates::seconds(text, self.date_order)?),
            (Err(cause), _) => dates::seconds(text, self.date_order).map_err(|_| cause),
        }
    }

    fn size(&self, record: &Record) -> Result<Size, String> {
        let count = |column| self.parsed(record, column, |text, _| self.count(text));
        let listed = self.parsed(record, Column::Tres, |text, _| self.listed_size(text))?.unwrap_or_default();
        let size = Size {
            gpus: count(Column::Gpus)?.or(listed.gpus),
            cpus: count(Column::Cpus)?.or(listed.cpus),
            nodes: count(Column::Nodes)?.or(listed.nodes),
            bytes: self.parsed(record, Column::Memory, |text, unit| self.bytes(text, unit))?.or(listed.bytes),
        };
        match size {
            Size { gpus: None, cpus: None, nodes: None, .. } => Err("the row has no GPUs, CPUs or nodes".to_owned()),
            size => Ok(size),
        }
    }

    /// Slurm shortens 2048 to `2K`.
    fn count(&self, text: &str) -> Result<f64, String> {
        let (digits, unit) = text.strip_suffix('K').map_or((text, 1.0), |digits| (digits, 1024.0));
        Ok(self.notation.number(digits)?.ok_or("it is not a number")? * unit)
    }

    fn bytes(&self, text: &str, unit: Option<f64>) -> Result<f64, String> {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = match text[digits.len()..].to_uppercase().trim_end_matches(['B', 'I']) {
            "" => unit.ok_or("give it a unit, as in 64G")?,
            "K" => 1024.0,
            "M" => MIB,
            "G" => 1024.0 * MIB,
            "T" => MIB * MIB,
            _ => return Err("write it as 64G".to_owned()),
        };
        Ok(self.count(digits)? * unit)
    }

    fn listed_size(&self, text: &str) -> Result<Size, String> {
        if text.ends_with('+') {
            return Err("it is cut short; run sacct with --parsable2".to_owned());
        }
        let (mut size, mut of_models) = (Size::default(), 0.0);
        for entry in text.split(',') {
            match entry.trim().split_once('=').ok_or("write it as cpu=8,gres/gpu=2")? {
                ("cpu", amount) => size.cpus = Some(self.count(amount)?),
                ("node", amount) => size.nodes = Some(self.count(amount)?),
                ("mem", amount) => size.bytes = Some(self.bytes(amount, Some(MIB))?),
                ("gres/gpu", amount) => size.gpus = Some(self.count(amount)?),
                (name, amount) if name.starts_with("gres/gpu:") => of_models += self.count(amount)?,
                _ => {}
            }
        }
        size.gpus.get_or_insert(of_models);
        Ok(size)
    }
}
