//! Recognises the parts of Markdown that matter to a merge: fences, lists and tables.

/// For each line, and for the end, whether the place before it is inside fenced code.
pub(super) fn fenced(lines: &[&str]) -> Vec<bool> {
    let mut open: Option<&str> = None;
    let mut inside = vec![false];
    for line in lines {
        open = match (open, fence(line)) {
            (None, Some((fence, _))) => Some(fence),
            (Some(open), Some((fence, ""))) if fence.starts_with(open) => None,
            _ => open,
        };
        inside.push(open.is_some());
    }
    inside
}

pub(super) fn is_fence(line: &str) -> bool {
    fence(line).is_some()
}

/// The backticks or tildes of a fence, and what follows them.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let line = line[list_marker(line).unwrap_or(0)..].trim();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some((fence, rest))
}

/// The length of the bullet or number that `text` starts with.
pub(super) fn list_marker(text: &str) -> Option<usize> {
    let digits = text.bytes().take(9).take_while(u8::is_ascii_digit).count();
    let marks: &[char] = if digits == 0 { &['-', '*', '+'] } else { &['.', ')'] };
    let rest = text[digits..].strip_prefix(marks)?;
    rest.starts_with(char::is_whitespace).then_some(digits + 1)
}

/// The length of the checkbox that `text` starts with.
pub(super) fn checkbox(text: &str) -> Option<usize> {
    let is_box = matches!(text.as_bytes(), [b'[', _, b']', next, ..] if next.is_ascii_whitespace());
    is_box.then_some(3)
}

/// Whether a line is an item of a list or a row of a table, which stands by itself.
pub(super) fn is_item(line: &str) -> bool {
    let line = line.trim_start();
    list_marker(line).is_some() || (line.starts_with('|') && !is_table_rule(line))
}

/// Whether this is the line under a table's header.
pub(super) fn is_table_rule(line: &str) -> bool {
    line.contains('|') && line.contains('-') && line.trim().chars().all(|c| "|-: \t".contains(c))
}

/// For each line, whether it is in a table.
pub(super) fn tabled(lines: &[&str]) -> Vec<bool> {
    let mut inside = false;
    let is_row = |(index, line): (usize, &&str)| {
        let is_header = || lines.get(index + 1).is_some_and(|next| is_table_rule(next));
        inside =
            line.contains('|') && (inside || line.trim_start().starts_with('|') || is_header());
        inside
    };
    lines.iter().enumerate().map(is_row).collect()
}

/// What lies before, between and after the bars of a row.
pub(super) fn cells(row: &str) -> Vec<&str> {
    let mut is_escaped = false;
    let is_bar = |c: char| {
        let is_bar = c == '|' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_bar
    };
    row.split(is_bar).collect()
}

/// Whether two neighbouring rows have different numbers of cells.
pub(super) fn is_ragged(text: &str) -> bool {
    let width = |row: &str| cells(row.trim().trim_start_matches('|').trim_end_matches('|')).len();
    let bars = |row: &str| cells(row).len();
    let rows = text.lines().zip(text.lines().skip(1));
    rows.filter(|(a, b)| a.contains('|') && b.contains('|'))
        .any(|(a, b)| bars(a) != bars(b) && width(a) != width(b))
}
