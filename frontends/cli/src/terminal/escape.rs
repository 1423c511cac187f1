//! Makes text from files, peers and servers harmless to a terminal.

use std::borrow::Cow;

/// Whether a terminal would obey the character, or reorder the text around it.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with anything unsafe spelled out as in `\n` and `\u{1b}`.
pub(super) fn line(text: &str) -> Cow<'_, str> {
    spell_out(text, is_unsafe, |c| c.escape_default().to_string())
}

/// JSON with the same value. Its encoder has dealt with the characters below a space.
pub(super) fn json(text: &str) -> Cow<'_, str> {
    spell_out(text, |c| c > ' ' && is_unsafe(c), |c| format!("\\u{:04x}", u32::from(c)))
}

fn spell_out(text: &str, wanted: fn(char) -> bool, spell: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(wanted) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    text.chars().for_each(|c| if wanted(c) { safe += &spell(c) } else { safe.push(c) });
    Cow::Owned(safe)
}

#[cfg(test)]
mod tests {
    #[test]
    fn controls_are_spelled_out_and_ordinary_text_is_kept() {
        assert_eq!(super::line("\x1b[2J\r\n\u{9b}\u{202e}"), r"\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(super::line("café\t😀 \\n"), "café\t😀 \\n");
    }

    #[test]
    fn json_keeps_its_value() {
        let value = serde_json::json!(["\x1b\x7f\u{9b}\u{202e}é"]);
        let encoded = format!("{value:#}");
        let safe = super::json(&encoded);
        assert_eq!(safe, "[\n  \"\\u001b\\u007f\\u009b\\u202eé\"\n]");
        assert_eq!(safe.parse::<serde_json::Value>().unwrap(), value);
    }
}
