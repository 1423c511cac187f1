//! The notes that the benchmarks work on: made-up prose that is the same in every run.

use std::path::Path;
use std::{fs, io};

const COMMON: &str = "the a of to and in that for with on as we it is was will should café";
const SYLLABLES: &str = "ba be con de di en er fi for ga in ing ka la le ly ma men mi no ol pa per \
    pro ra re sa se sion ta ter ti un ver";

/// The path of a note. A directory holds a hundred.
pub fn path(number: usize) -> String {
    format!("topic-{}/note-{number}.md", number / 100)
}

/// A word that only this note has.
pub fn tag(number: usize) -> String {
    format!("tag{number}x")
}

/// The line in the middle of a note, after it has been edited so many times.
pub fn status(edits: usize) -> String {
    format!("Status: revision {edits}.")
}

/// A note of about `size` bytes.
pub fn note(number: usize, size: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let head = format!("# Note {}\n\n", tag(number));
    let mut half = || prose(&mut random, size.saturating_sub(head.len() + 20) / 2);
    format!("{head}{}{}\n{}", half(), status(0), half())
}

/// Lines that come to `size` bytes or a few less. As in English, about half of the words are common.
fn prose(random: &mut fastrand::Rng, size: usize) -> String {
    let [common, syllables]: [Vec<&str>; 2] = [COMMON, SYLLABLES].map(|it| it.split(' ').collect());
    let mut text = String::new();
    loop {
        let (parts, count) = if random.bool() { (&common, 1) } else { (&syllables, 3) };
        let word: String = (0..count).map(|_| parts[random.usize(..parts.len())]).collect();
        if text.len() + word.len() >= size {
            return text.trim_end().to_owned() + "\n";
        }
        text += &word;
        text.push(if random.u8(..14) == 0 { '\n' } else { ' ' });
    }
}

/// Fills a folder with notes.
pub fn write_notes(folder: &Path, count: usize, size: usize) -> io::Result<()> {
    (0..count).try_for_each(|number| {
        let file = folder.join(path(number));
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, note(number, size))
    })
}
