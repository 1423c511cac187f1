//! Finding the passages that answer a question. The index names the likeliest files, and their best
//! passages decide the order.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::env::batches;
use crate::model::merge::is_note;
use crate::model::notes::{Stems, Weights, aliases, headings, passages, terms_of_question};
use crate::model::{Error, FilePath, Glob, Result};
use crate::replica::{Kind, Replica, Transaction};

/// In bytes.
const MAX_QUESTION: usize = 4096;
const MAX_LIMIT: usize = 50;

/// How many files have their passages weighed, beyond the limit.
const CANDIDATES: usize = 30;

/// A search for passages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// Plain words, in which no punctuation has a meaning.
    pub text: String,
    /// As [`Search::glob`](crate::Search::glob).
    pub glob: Option<String>,
    /// The most passages to return, up to 50.
    pub limit: usize,
}

impl Question {
    /// A search of every file for the ten best passages.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), glob: None, limit: 10 }
    }
}

/// Part of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Passage {
    /// Its file.
    pub path: FilePath,
    /// Its first line, from 1.
    pub line: usize,
    /// The heading that it is under, in a Markdown file.
    pub heading: Option<String>,
    /// Up to 600 bytes. Of a binary, whose name matched, there are none.
    pub text: String,
}

pub(crate) fn search(replica: &Replica, question: &Question) -> Result<Vec<Passage>> {
    if question.text.len() > MAX_QUESTION {
        return Err(Error::invalid("query", &question.text, "it is longer than 4 KiB"));
    }
    let glob = Glob::of_filter(question.glob.as_deref())?;
    let (terms, limit) = (terms_of_question(&question.text), question.limit.min(MAX_LIMIT));
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    replica.sweep_once()?;
    // In batches, so that the first search of a large stash keeps no writer waiting.
    for paths in batches(replica.query(|tx| tx.terms().stale())?, |_| 0) {
        replica.query(|tx| index(tx, &paths))?;
    }
    let (weights, files) = replica.query(|tx| {
        index(tx, &tx.terms().stale()?)?;
        tx.terms().caught_up()?;
        let is_wanted = |path: &FilePath| glob.matches(path.as_str());
        let choose = if replica.hides_any() { among_visible } else { among_all };
        let (weights, paths) = choose(tx, &terms, limit + CANDIDATES, &is_wanted)?;
        let files = paths
            .into_iter()
            .map(|path| Ok((content(tx, &path, true)?.unwrap_or_default().0, path)));
        Ok((weights, files.collect::<Result<Vec<_>>>()?))
    })?;

    let (mut found, mut stems) = (Vec::new(), Stems::default());
    for (text, path) in &files {
        for it in passages((path.as_str(), text), &weights, limit, &mut stems) {
            let text = text[it.range].trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
            found.push((
                it.score,
                Passage { path: path.clone(), line: it.line, heading: it.heading, text },
            ));
        }
    }
    found.sort_by(|one, other| {
        other.0.total_cmp(&one.0).then_with(|| one.1.path.cmp(&other.1.path))
    });
    Ok(found.into_iter().take(limit).map(|(_, passage)| passage).collect())
}

/// How much each term tells, and up to `most` of the wanted files that are likeliest to have an answer.
fn among_all(
    tx: &Transaction<'_>,
    terms: &BTreeSet<String>,
    most: usize,
    is_wanted: &dyn Fn(&FilePath) -> bool,
) -> Result<(Weights, Vec<FilePath>)> {
    let counts = terms.iter().map(|term| Ok((term.clone(), tx.terms().count(term)?)));
    let weights = Weights::new(counts.collect::<Result<_>>()?, tx.paths().file_count()? as u32);
    Ok((weights, tx.terms().find(terms, most, is_wanted)?))
}

/// The same without the index's own figures, by which the order would betray what hidden files say.
fn among_visible(
    tx: &Transaction<'_>,
    terms: &BTreeSet<String>,
    most: usize,
    is_wanted: &dyn Fn(&FilePath) -> bool,
) -> Result<(Weights, Vec<FilePath>)> {
    let (mut counts, mut hits) = (Vec::new(), BTreeMap::<FilePath, Vec<usize>>::new());
    for (place, term) in terms.iter().enumerate() {
        let paths =
            tx.terms().find(&[term.clone()].into(), usize::MAX, |it| !tx.replica.hides(it))?;
        counts.push((term.clone(), paths.len() as u32));
        paths
            .into_iter()
            .filter(is_wanted)
            .for_each(|path| hits.entry(path).or_default().push(place));
    }
    let total = tx.paths().names("")?.iter().filter(|it| !tx.replica.hides(it)).count();
    let weights = Weights::new(counts, total as u32);
    let mut scored =
        Vec::from_iter(hits.into_iter().map(|(path, hits)| (weights.score(&hits), path)));
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    Ok((weights, scored.into_iter().take(most).map(|(_, path)| path).collect()))
}

fn index(tx: &mut Transaction<'_>, paths: &[FilePath]) -> Result<()> {
    let mut stems = Stems::default();
    for path in paths {
        tx.terms().remove(path)?;
        let Some((text, digest)) = content(tx, path, true)? else { continue };
        let outline = is_note(path.as_str()).then(|| headings(&text)).into_iter().flatten();
        let outline = Vec::from_iter(outline.map(|it| it.text)).join("\n");
        let name = format!("{path} {}", aliases(&text));
        tx.terms().add(path, &digest, [&name, &outline, &text].map(|it| stems.joined(it)))?;
    }
    Ok(())
}

/// The text and the digest of the file at a path, each empty if there is none to be had.
pub(super) fn content(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    wants_text: bool,
) -> Result<Option<(String, String)>> {
    let Some(entry) = tx.paths().entry(path.as_str())? else { return Ok(None) };
    let Some(summary) = tx.summary(&entry.doc)?.filter(|it| it.kind != Kind::Nothing) else {
        return Ok(Some(Default::default()));
    };
    let body = (wants_text && summary.kind != Kind::Binary)
        .then(|| tx.body(&summary, path))
        .transpose()?;
    let text = body.and_then(|body| String::from_utf8(body.into_bytes()).ok());
    Ok(Some((text.unwrap_or_default(), summary.digest)))
}
