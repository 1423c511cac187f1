//! Merges of malformed, deep and large texts.

use super::{Random, checked, merge};

const PATHS: [&str; 6] = ["a.md", "a.txt", "a.py", "a.json", "a.yml", "a.toml"];

#[test]
fn any_text_merges() {
    let scraps = [
        "\n", "\n", "\n", "\r\n", "\r", " ", "  ", "\t", "\u{feff}", "\u{a0}", "a", "b", "é", "中",
        "。", "- ", "[ ] ", "|", "> ", "```\n", "---\n", "...\n", "+++\n", "#", "//", "/*", "*/",
        "[", "]", "{", "}", ",", ":", "a: ", "b: ", "? ", "&x ", "*x", "!t ", "\"a\"", "'", "1",
        "a = 1\n", "b=", "[t]\n", "[[u]]\n", "c.d = ",
    ];
    let mut random = Random(1);
    for _ in 0..1000 {
        let base: Vec<_> = (0..random.below(10)).map(|_| random.of(&scraps)).collect();
        let texts = [0, 2, 2].map(|edits| {
            let mut parts = base.clone();
            for _ in 0..edits {
                let at = random.below(parts.len() + 1);
                let end = parts.len().min(at + random.below(2));
                parts.splice(at..end, (0..random.below(3)).map(|_| random.of(&scraps)));
            }
            parts.concat()
        });
        for path in PATHS {
            checked(path, texts.each_ref().map(String::as_str));
        }
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for depth in [60, 75, 250, 500, 50_000] {
        let nest = |open: &str, close: &str| {
            [1, 2, 3].map(|value| format!("{}{value}{}\n", open.repeat(depth), close.repeat(depth)))
        };
        let toml = nest("[", "]").map(|value| format!("a = {value}"));
        let cases = [
            ("a.json", nest("[", "]")),
            ("a.json", nest("{\"a\":", "}")),
            ("a.yml", nest("[", "]")),
            ("a.yml", nest("- ", "")),
            ("a.toml", toml),
        ];
        for (path, texts) in cases {
            assert_eq!(checked(path, texts.each_ref().map(String::as_str)).conflicts.len(), 1);
        }
    }
}

#[test]
fn a_long_line_merges_by_word_or_by_key() {
    let line = |first, last| {
        let middle: String = (0..8_000).map(|number| format!("\"{number}\": 10, ")).collect();
        format!("{{\"a\": {first}, {middle}\"z\": {last} }}")
    };
    for path in ["a.md", "a.json"] {
        assert!(merge(path, &line(1, 1), &line(2, 1), &line(1, 2)).text == line(2, 2));
    }
}

#[test]
fn a_long_repetitive_text_takes_both_edits() {
    let text = |edits: &[usize]| -> String {
        let line =
            |at| if edits.contains(&at) { format!("edit {at}\n") } else { format!("{}\n", at % 7) };
        (0..20_000).map(line).collect()
    };
    let merged = merge("a.csv", &text(&[]), &text(&[5, 19_000]), &text(&[900, 19_990]));
    assert!(merged.text == text(&[5, 900, 19_000, 19_990]));
}
