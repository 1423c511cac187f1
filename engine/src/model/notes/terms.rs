//! Turning text into the terms that a search compares.

use std::collections::{BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The most terms of a question that count.
const MAX_TERMS: usize = 64;

/// Words that shape a question, and say nothing of its subject.
const COMMON: &str = "a an and are as at be been by can could did do does for from had has have \
    he her him his how i if in into is it its me my of on or our s she should t that the their \
    them there they this to was we were what when where which who whom why will with would you your";

/// Finds the terms of texts, and remembers the stem of each word that it meets.
#[derive(Debug, Default)]
pub(crate) struct Stems(HashMap<String, String>);

impl Stems {
    pub(crate) fn each(&mut self, text: &str, mut take: impl FnMut(&str)) {
        words(text, |word| match self.0.get(word) {
            Some(stem) => take(stem),
            None => take(self.0.entry(word.to_owned()).or_insert_with(|| stem(word))),
        });
    }

    /// The terms, with a space after each.
    pub(crate) fn joined(&mut self, text: &str) -> String {
        let mut all = String::new();
        self.each(text, |term| all.extend([term, " "]));
        all
    }
}

/// Common words count only in a question that has no others.
pub(crate) fn terms_of_question(text: &str) -> BTreeSet<String> {
    let (mut telling, mut common) = (Vec::new(), Vec::new());
    words(text, |word| {
        let is_common = COMMON.split(' ').any(|known| known == word);
        if is_common { &mut common } else { &mut telling }.push(stem(word));
    });
    if telling.is_empty() { common } else { telling }.into_iter().take(MAX_TERMS).collect()
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// The words, in lower case and without accents. Where a script has no spaces, each character is a
/// word, and so is each pair.
fn words(text: &str, mut take: impl FnMut(&str)) {
    let is_part = |c: char| c.is_alphanumeric() || is_combining_mark(c);
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    for run in text.split(|c| !is_part(c)).filter(|run| !run.is_empty()) {
        if run.is_ascii() {
            take(&run.to_ascii_lowercase());
            continue;
        }
        let plain = run.nfkd().filter(|c| !is_accent(c)).nfc().flat_map(char::to_lowercase);
        let plain: Vec<char> = plain.filter(|c| is_part(*c)).collect();
        for part in plain.chunk_by(|one, next| is_unspaced(*one) == is_unspaced(*next)) {
            match is_unspaced(part[0]) {
                true => part
                    .windows(1)
                    .chain(part.windows(2))
                    .for_each(|it| take(&String::from_iter(it))),
                false => take(&String::from_iter(part)),
            }
        }
    }
}

/// Thai and Lao, Burmese, Khmer, kana and Han; and Hangul, whose words carry their particles.
fn is_unspaced(c: char) -> bool {
    matches!(c as u32, 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3005..=0x9fff
        | 0xac00..=0xd7af | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_width_and_endings_make_no_difference() {
        let terms = |text| Stems::default().joined(text);
        assert_eq!(terms("CAFÉS, running; ＡＢＣ"), terms("cafe\u{301} runs abc"));
        assert_eq!(terms("東京でRust"), "東 京 で 東京 京で rust ");
        assert_eq!(Vec::from_iter(terms_of_question("What's the \"plan\"?")), ["plan"]);
        assert_eq!(terms_of_question("The Who").len(), 2);
    }
}
