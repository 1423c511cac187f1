//! Replacing passages that are found by their text, and explaining why one was not found.

use std::ops::Range;

use super::edit::{Replacement, check_size};
use super::{Splice, apply, as_typed, fine_diff, line_number};
use crate::model::error::{Error, Result, excerpt};
use crate::model::names::FilePath;

/// How many lines with a match an error names.
const MAX_LISTED: usize = 10;

/// The text after every replacement, each made on the result of the one before.
pub(super) fn replace(path: &FilePath, text: &str, replacements: &[Replacement]) -> Result<String> {
    if replacements.is_empty() {
        return Err(Error::Edit("No edits were given".to_owned()));
    }
    let mut text = text.to_owned();
    for (index, replacement) in replacements.iter().enumerate() {
        let refuse = |why: String| {
            Error::Edit(match replacements.len() {
                1 => why,
                all => format!("Edit {} of {all} failed, so none was made. {why}", index + 1),
            })
        };
        let respelled = respelled(&text, replacement);
        let replacement = respelled.as_ref().unwrap_or(replacement);
        let matches = locate(path, &text, replacement).map_err(refuse)?;
        let removed: usize = matches.iter().map(Range::len).sum();
        let added = matches.len().saturating_mul(replacement.new.len());
        check_size(path, (text.len() - removed).saturating_add(added) as u64)?;

        let adapt = !replacement.old.contains('\r') && !replacement.new.contains('\r');
        let adapt = adapt && replacement.new.contains('\n') && text.contains("\r\n");
        let splices = matches.into_iter().map(|range| Splice {
            text: match adapt {
                true => with_line_ends_of(&text, &range, &replacement.new),
                false => replacement.new.clone(),
            },
            range,
        });
        text = apply(&text, &splices.collect::<Vec<_>>());
    }
    Ok(text)
}

/// The replacement with the text's own spaces and quotes, if its passage is there just once and
/// only with those.
fn respelled(text: &str, wanted: &Replacement) -> Option<Replacement> {
    let Replacement { old, new, .. } = wanted;
    if text.contains(old) {
        return None;
    }
    let text = text.replace("\r\n", "\n");
    let (typed, sought) = (as_typed(&text), as_typed(old));
    let start = typed.find(&sought).filter(|at| typed.rfind(&sought) == Some(*at))?;
    let found = text.chars().skip(typed[..start].chars().count()).take(old.chars().count());
    let found: String = found.collect();
    let starts =
        |text: &str| Vec::from_iter(text.char_indices().map(|(at, _)| at).chain([text.len()]));
    let (from, to) = (starts(old), starts(&found));
    let place = |at: usize| to[from.partition_point(|start| *start < at)];
    let mut splices = fine_diff(old, new);
    splices.iter_mut().for_each(|it| it.range = place(it.range.start)..place(it.range.end));
    Some(Replacement { new: apply(&found, &splices), old: found, all: wanted.all })
}

/// The ranges to replace, or why there is no telling.
fn locate(path: &FilePath, text: &str, wanted: &Replacement) -> Result<Vec<Range<usize>>, String> {
    let old = wanted.old.as_str();
    let Some(first) = old.chars().next() else {
        return Err("old_text is empty; give the passage to replace".to_owned());
    };
    // Models write line feeds whatever the file has, so the search is in text with only those.
    let (plain, dropped): (String, Vec<usize>) = if old.contains('\r') {
        (text.to_owned(), Vec::new())
    } else {
        let returns = text.match_indices("\r\n").enumerate();
        (text.replace("\r\n", "\n"), returns.map(|(before, (at, _))| at - before).collect())
    };
    let mut starts: Vec<usize> = plain.match_indices(old).map(|(at, _)| at).collect();
    if let ([only], false) = (starts.as_slice(), wanted.all) {
        // A second match that overlaps the first makes the place just as uncertain.
        let next = only + first.len_utf8();
        starts.extend(plain[next..].find(old).map(|at| next + at));
    }

    if starts.is_empty() {
        return Err(format!("No match for old_text in {path}. {}", nearest(&plain, old)));
    }
    if starts.len() > 1 && !wanted.all {
        let mut by_line = starts.chunk_by(|one, next| !plain[*one..*next].contains('\n'));
        let listed = by_line.by_ref().take(MAX_LISTED);
        let lines: Vec<_> = listed.map(|line| line_number(&plain, line[0]).to_string()).collect();
        return Err(format!(
            "old_text matches {} times in {path}, at line{} {}{}. Add surrounding text to pick one, \
             or set replace_all",
            starts.len(),
            if lines.len() > 1 { "s" } else { "" },
            lines.join(", "),
            if by_line.next().is_some() { " and more" } else { "" },
        ));
    }
    let original = |at: usize| at + dropped.partition_point(|feed| *feed < at);
    Ok(starts.into_iter().map(|at| original(at)..original(at + old.len())).collect())
}

/// Gives each line of `new` the ending of the line it replaces, or else of the last one replaced.
fn with_line_ends_of(text: &str, range: &Range<usize>, new: &str) -> String {
    let ending = |feed: usize| if text[..feed].ends_with('\r') { "\r\n" } else { "\n" };
    let mut replaced = text[range.clone()].match_indices('\n').map(|(at, _)| range.start + at);
    let nearby = text[range.start..].find('\n').map(|at| range.start + at);
    let mut current = nearby.or_else(|| text.rfind('\n')).map_or("\n", ending);
    let mut result = String::new();
    for line in new.split_inclusive('\n') {
        result.push_str(line.trim_end_matches('\n'));
        if line.ends_with('\n') {
            current = replaced.next().map_or(current, ending);
            result.push_str(current);
        }
    }
    result
}

/// Points at the lines most like the passage that was not found.
fn nearest(text: &str, passage: &str) -> String {
    /// Lines of the passage compared, characters compared in each, and lines of the text tried.
    const LIMITS: (usize, usize, usize) = (3, 200, 50_000);
    let clip = |line: &str| line.chars().take(LIMITS.1).collect::<String>();
    let passage = passage.trim_matches('\n');
    let wanted: Vec<String> = passage.lines().take(LIMITS.0).map(clip).collect();
    let lines: Vec<&str> = text.lines().take(LIMITS.2).collect();
    let likeness = |line: &str, wanted: &str| {
        // The passage may be only a part of the line.
        let (line, wanted) = (clip(line).to_lowercase(), wanted.to_lowercase());
        let words = wanted.split_whitespace();
        let found: usize = words.clone().filter(|w| line.contains(w)).map(str::len).sum();
        let part = found as f64 / words.map(str::len).sum::<usize>().max(1) as f64;
        strsim::sorensen_dice(&line, &wanted).max(0.9 * part)
    };
    let score =
        |at: usize| lines[at..].iter().zip(&wanted).map(|(l, w)| likeness(l, w)).sum::<f64>();
    let best = (0..lines.len()).rev().map(|at| (score(at), at)).max_by(|a, b| a.0.total_cmp(&b.0));
    match best {
        Some((score, at)) if score > 0.4 * wanted.len() as f64 => {
            let end = lines.len().min(at + passage.lines().count());
            let shown = excerpt(&lines[at..end].join("\n"), 1000);
            format!("The nearest text is at line {}:\n{shown}", at + 1)
        }
        _ => "Nothing in it is similar; read the file again".to_owned(),
    }
}
