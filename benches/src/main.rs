//! Measures Stash beside its peers, and prints a table for each section. Every answer is checked,
//! and a wrong one fails the run; a time never does.

mod bare;
mod courier;
mod http;
mod machine;
mod sections;
mod stdio;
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
    /// What to measure [default: all]
    sections: Vec<Section>,
    /// Do little of each, to check the answers; the times then mean nothing
    #[arg(long)]
    short: bool,
    /// A folder of editing traces, as gzipped JSON
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
    /// The binary to measure [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    stash: Option<PathBuf>,
}

impl Run {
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
    let all = Section::value_variants();
    for section in if run.sections.is_empty() { all } else { &run.sections } {
        let table = section.measure(&run).with_context(|| format!("in the section {section:?}"))?;
        writeln!(stdout(), "{table}")?;
    }
    Ok(())
}
