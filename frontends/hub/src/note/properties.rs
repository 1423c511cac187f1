//! A note's front matter, as rows of a name and its values.

use granit_parser::{Event, Parser};

/// `None` unless it is a YAML mapping. Whatever is nested is flattened.
pub(super) fn rows(front_matter: &str) -> Option<Vec<(String, Vec<String>)>> {
    let inside = front_matter.trim().strip_prefix("---")?.rsplit_once('\n')?.0;
    let mut rows: Vec<(String, Vec<String>)> = Vec::new();
    let (mut depth, mut is_value) = (0, false);
    for event in Parser::new_from_str(inside) {
        match event.ok()?.0 {
            Event::MappingStart { .. } => depth += 1,
            Event::SequenceStart { .. } if depth > 0 => depth += 1,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                depth -= 1;
                is_value &= depth > 1;
            }
            Event::SequenceStart { .. } | Event::Alias { .. } => return None,
            Event::Scalar { .. } if depth == 0 => return None,
            Event::Scalar { value, .. } if !is_value => {
                rows.push((value.into_owned(), Vec::new()));
                is_value = true;
            }
            Event::Scalar { value, .. } => {
                rows.last_mut()?
                    .1
                    .extend((!["", "~"].contains(&&*value)).then(|| value.into_owned()));
                is_value = depth > 1;
            }
            _ => {}
        }
    }
    Some(rows)
}
