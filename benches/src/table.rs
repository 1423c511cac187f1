//! Results, as Markdown.

use std::fmt;
use std::time::Duration;

/// Something measured.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Time(Duration),
    /// Absent where the system does not tell.
    Bytes(Option<u64>),
}

impl Figure {
    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes.map_or(f64::NAN, |bytes| bytes as f64),
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match (self, self.value()) {
            (Self::Bytes(None), _) => return f.write_str("unknown"),
            (Self::Bytes(_), bytes) => (bytes / 1e6, "MB"),
            (Self::Time(_), seconds @ 1.0..) => (seconds, "s"),
            (Self::Time(_), seconds) => (seconds * 1e3, "ms"),
        };
        let decimals = [10.0, 1.0, 0.1].iter().filter(|bound| value < **bound).count();
        write!(f, "{value:.decimals$} {unit}")
    }
}

pub(crate) struct Table {
    title: String,
    columns: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(title: impl Into<String>, columns: &[&'static str]) -> Self {
        Self { title: title.into(), columns: columns.to_vec(), rows: Vec::new() }
    }

    /// A table for [`compare`](Self::compare), with the names of the two things compared.
    pub(crate) fn of_ratios(title: impl Into<String>, [ours, theirs]: [&'static str; 2]) -> Self {
        Self::new(title, &["Work", ours, theirs, "Ratio", "Target"])
    }

    pub(crate) fn row(&mut self, cells: &[&dyn fmt::Display]) {
        self.rows.push(cells.iter().map(ToString::to_string).collect());
    }

    /// Adds two figures and their ratio, which should be at most `target`.
    pub(crate) fn compare(
        &mut self,
        work: &str,
        pair: [impl Into<Figure>; 2],
        target: Option<f64>,
    ) {
        let [ours, theirs]: [Figure; 2] = pair.map(Into::into);
        let ratio = ours.value() / theirs.value();
        let target = target.map(|most| verdict(format!("{most}×"), ratio, most));
        self.row(&[&work, &ours, &theirs, &format!("{ratio:.2}×"), &target.unwrap_or_default()]);
    }
}

/// Says whether memory stayed under so many megabytes.
pub(crate) fn under(memory: Figure, megabytes: f64) -> String {
    verdict(format!("{megabytes} MB"), memory.value() / 1e6, megabytes)
}

/// Says whether a count, if the system tells it, is at most `most`.
pub(crate) fn at_most(count: Option<u64>, most: u64) -> String {
    verdict(most.to_string(), count.unwrap_or_default() as f64, most as f64)
}

pub(crate) fn verdict(target: String, value: f64, most: f64) -> String {
    if value > most { format!("{target}, **missed**") } else { target }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n| {} |", self.title, self.columns.join(" | "))?;
        writeln!(f, "|{}", "---|".repeat(self.columns.len()))?;
        self.rows.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
    }
}
