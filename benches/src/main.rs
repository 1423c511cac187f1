//! Measures Stash beside its peers, and prints a table for each section. Every answer is checked,
//! and a wrong one fails the run; a time never does.

mod bare;
mod http;
mod hub;
mod machine;
mod peak;
mod sections;
mod stdio;
mod syncthing;
mod table;
mod timing;

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::sections::Section;

// Bare Automerge gets the allocator that Stash has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Stash beside its peers
#[derive(Parser)]
struct Run {
    /// What to measure [default: all but merges]
    sections: Vec<Section>,
    /// Do little of each, to check the answers; the times then mean nothing
    #[arg(long)]
    short: bool,
    /// A folder of editing traces, as gzipped JSON
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
    /// A folder of LoCoMo's conversations, a JSON file each
    #[arg(long, value_name = "FOLDER")]
    locomo: Option<PathBuf>,
    /// The git repository whose merges to replay
    #[arg(long, value_name = "PATH", required_if_eq("sections", "merges"))]
    repo: Option<PathBuf>,
    /// A folder in which to save each merge whose result is not simply git's
    #[arg(long, value_name = "FOLDER", requires = "repo")]
    save: Option<PathBuf>,
    /// The binary to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    stash: Option<PathBuf>,
}

impl Run {
    fn sections(&self) -> Vec<Section> {
        let usual = Section::value_variants().iter().filter(|it| **it != Section::Merges);
        if self.sections.is_empty() { usual.copied().collect() } else { self.sections.clone() }
    }

    /// An amount of work, in the full form and in the short one.
    fn size<T>(&self, full: T, short: T) -> T {
        if self.short { short } else { full }
    }

    fn binary(&self) -> Result<PathBuf> {
        let name = format!("stash{}", std::env::consts::EXE_SUFFIX);
        let binary = self.stash.clone().unwrap_or(std::env::current_exe()?.with_file_name(name));
        ensure!(binary.is_file(), "{} is not built; use benches/run", binary.display());
        Ok(binary)
    }
}

fn main() -> Result<()> {
    let run = Run::parse();
    for section in run.sections() {
        let table = section.measure(&run).with_context(|| format!("in the section {section:?}"))?;
        writeln!(stdout(), "{table}")?;
    }
    Ok(())
}
