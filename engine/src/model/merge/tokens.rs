//! Splits prose into the tokens that a merge never divides, and the white space between them.

use super::markdown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Word,
    /// Punctuation that stands alone.
    Mark,
    /// What makes a line a list item, a heading or a row.
    Marker,
    Checkbox,
}

pub(super) struct Tokens<'a> {
    pub(super) texts: Vec<&'a str>,
    pub(super) roles: Vec<Role>,
    /// What comes before each token, and after the last: white space, and the `>` of a quotation.
    pub(super) gaps: Vec<&'a str>,
}

impl<'a> Tokens<'a> {
    /// In a row of a table, each bar is a word.
    pub(super) fn new(text: &'a str, is_row: bool) -> Self {
        let mut tokens = Self { texts: Vec::new(), roles: Vec::new(), gaps: Vec::new() };
        let (mut rest, mut opens_line) = (text, true);
        loop {
            let is_gap = |c: char| {
                opens_line |= c == '\n';
                c.is_whitespace() || (c == '>' && opens_line)
            };
            let (gap, after) = rest.split_at(rest.len() - rest.trim_start_matches(is_gap).len());
            tokens.gaps.push(gap);
            if after.is_empty() {
                return tokens;
            }
            let follows_marker = tokens.roles.last() == Some(&Role::Marker);
            let (length, role) = match (markdown::list_marker(after), markdown::checkbox(after)) {
                (Some(length), _) if opens_line => (length, Role::Marker),
                (_, Some(length)) if follows_marker => (length, Role::Checkbox),
                _ if is_row && after.starts_with('|') => (1, Role::Word),
                _ => {
                    let token = &after[..token_length(after, is_row)];
                    (token.len(), role(token, opens_line))
                }
            };
            tokens.texts.push(&after[..length]);
            tokens.roles.push(role);
            (rest, opens_line) = (&after[length..], false);
        }
    }

    pub(super) fn is_word(&self, index: usize) -> bool {
        self.roles[index] == Role::Word
    }

    /// Whether the gap before a token is one that wrapping the text anew could change.
    pub(super) fn is_soft(&self, index: usize) -> bool {
        index > 0
            && self.roles.get(index).is_some_and(|role| *role != Role::Marker)
            && self.gaps[index].matches('\n').nth(1).is_none()
    }
}

/// Whether a character is of a script that is written without spaces.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether two tokens stay two when nothing is between them.
pub(super) fn can_abut(left: &str, right: &str) -> bool {
    let is_divider = |token: &str| token.chars().all(|c| ends_clause(c) || ",;!?|".contains(c));
    is_divider(left) || is_divider(right)
}

fn ends_clause(c: char) -> bool {
    "、。，；：！？「」『』（）《》【】။၊។".contains(c)
}

fn token_length(text: &str, is_row: bool) -> usize {
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let is_bar = is_row && c == '|' && previous != '\\';
        if c.is_whitespace()
            || is_bar
            || ends_clause(c)
            || (is_unspaced(previous) && ",;!?".contains(c))
        {
            return if at == 0 { c.len_utf8() } else { at };
        }
        if at == 0 && ",;!?".contains(c) && text[1..].starts_with(is_unspaced) {
            return 1;
        }
        previous = c;
    }
    text.len()
}

fn role(token: &str, opens_line: bool) -> Role {
    if opens_line && token.chars().all(|c| c == '#' || c == '|') {
        Role::Marker
    } else if token.contains(char::is_alphanumeric) {
        Role::Word
    } else {
        Role::Mark
    }
}
