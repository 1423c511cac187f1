//! Small merges of data files, with their right results.

use super::{checked, gives, gives_each, parses, shown, spoils_data};

#[test]
fn a_key_with_two_values_holds_the_first() {
    let texts = [r#"{"v": "1.2.0"}"#, r#"{"v": "1.2.1"}"#, r#"{"v": "1.3.0"}"#];
    gives_each("p.json", texts, r#"{"v": «"1.2.1"¦*"1.3.0"»}"#, r#"{"v": «"1.3.0"¦*"1.2.1"»}"#);
}

#[test]
fn removals_leave_the_commas_right() {
    let base = "{\n  \"a\": 1,\n  \"b\": 2,\n  \"c\": 3\n}\n";
    let sides = ["{\n  \"a\": 1,\n  \"c\": 3\n}\n", "{\n  \"a\": 1,\n  \"b\": 2\n}\n"];
    gives("p.json", [base, sides[0], sides[1]], "{\n  \"a\": 1\n}\n");
}

#[test]
fn additions_to_an_object_both_stay() {
    let texts = [r#"{"a": 1}"#, r#"{"a": 1, "b": 2}"#, r#"{"a": 1, "c": 3}"#];
    gives_each("p.json", texts, r#"{"a": 1, "b": 2, "c": 3}"#, r#"{"a": 1, "c": 3, "b": 2}"#);
    let texts = ["{}", r#"{"a":1}"#, r#"{"b":2}"#];
    gives_each("p.json", texts, r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#);
}

#[test]
fn a_conflict_is_only_about_its_value() {
    let node = |place: &str| format!(r#"{{"nodes":[{{"id":"n",{place}}}]}}"#);
    let texts = [r#""x":0,"y":0"#, r#""x":-40,"y":0"#, r#""x":-75,"y":9"#].map(node);
    let wanted = [r#""x":«-40¦*-75»,"y":9"#, r#""x":«-75¦*-40»,"y":9"#].map(node);
    gives_each("b.canvas", texts.each_ref().map(String::as_str), &wanted[0], &wanted[1]);
}

#[test]
fn an_item_is_matched_by_its_id_wherever_it_moved() {
    let texts = [
        r#"[{"id":1,"n":0},{"id":2,"n":0},{"id":3}]"#,
        r#"[{"id":2,"n":0},{"id":3},{"id":1,"n":0,"m":1}]"#,
        r#"[{"id":1,"n":5},{"id":2,"n":0},{"id":3}]"#,
    ];
    gives("b.json", texts, r#"[{"id":2,"n":0},{"id":3},{"id":1,"n":5,"m":1}]"#);
}

#[test]
fn numbers_are_matched_by_place() {
    gives("a.json", ["[1, 2]", "[2, 2]", "[1, 5]"], "[2, 5]");
}

#[test]
fn a_removal_against_a_change_can_be_settled_either_way() {
    let texts = [r#"{"a": 1, "b": 2, "c": 3}"#, r#"{"b": 2}"#, r#"{"a": 4, "b": 2, "c": 5}"#];
    let wanted = [r#"{«¦*"a": 4, »"b": 2«¦*, "c": 5»}"#, r#"{«"a": 4, ¦»"b": 2«, "c": 5¦»}"#];
    gives_each("p.json", texts, wanted[0], wanted[1]);
    let texts = ["a: 1\nb: 2\n", "a: 1\n", "a: 1\nb: 3\n"];
    gives_each("p.yml", texts, "a: 1«¦*\nb: 3»\n", "a: 1«\nb: 3¦»\n");
}

#[test]
fn a_key_added_in_two_places_is_there_once() {
    let texts = ["a = 1\nb = 2\n", "k = 1\na = 1\nb = 2\n", "a = 1\nb = 2\nk = 2\n"];
    gives_each("c.toml", texts, "k = «1¦*2»\na = 1\nb = 2\n", "a = 1\nb = 2\nk = «2¦*1»\n");
}

#[test]
fn a_plain_key_stays_above_a_new_table() {
    let texts = ["a = 1\n", "a = 1\n\n[t]\nx = 1\n", "a = 1\nb = 2\n"];
    gives("c.toml", texts, "a = 1\nb = 2\n\n[t]\nx = 1\n");
}

#[test]
fn tables_of_one_array_both_stay() {
    let [base, a, b] = ["a", "b", "c"].map(|name| format!("\n[[bin]]\nname = \"{name}\"\n"));
    let texts = [&base, &format!("{base}{a}"), &format!("{base}{b}")].map(String::clone);
    let wanted = [format!("{base}{a}{b}"), format!("{base}{b}{a}")];
    gives_each("c.toml", texts.each_ref().map(String::as_str), &wanted[0], &wanted[1]);
}

#[test]
fn comments_stay_with_their_entries() {
    let texts = [
        "{\n  \"a\": 1 // one\n}\n",
        "{\n  \"a\": 1, // one\n  // two\n  \"b\": 2\n}\n",
        "{\n  \"a\": 3 // uno\n}\n",
    ];
    gives("a.jsonc", texts, "{\n  \"a\": 3, // uno\n  // two\n  \"b\": 2\n}\n");
    let texts = ["# top\na: 1 # x\n", "# top\na: 2 # x\n", "# TOP\na: 1 # y\n"];
    gives("a.yaml", texts, "# TOP\na: 2 # y\n");
}

#[test]
fn yaml_keeps_anchors_blocks_and_documents() {
    let file =
        |a, b| format!("x: &n !t\n  a: {a}\n  b: |\n    {b}\ny: *n\n---\n- {a}\n- k: '{b}'\n");
    gives("a.yml", [&file("p", "q"), &file("r", "q"), &file("p", "s")], &file("r", "s"));
}

#[test]
fn an_alias_is_never_left_without_its_anchor() {
    let texts = ["a: &n 1\nb: 2\nc: 3\n", "a: 1\nb: 2\nc: 3\n", "a: &n 1\nb: 2\nc: *n\n"];
    assert_eq!(checked("a.yml", texts).conflicts.len(), 1);
}

#[test]
fn a_new_indent_in_yaml_gives_way_to_an_edit() {
    let texts = [
        "a:\n  b: 1\n  c:\n  - x\n",
        "a:\n    b: 1\n    c:\n      - x\n",
        "a:\n  b: 2\n  c:\n  - x\n",
    ];
    gives("a.yml", texts, texts[2]);
}

#[test]
fn two_new_blocks_of_front_matter_become_one() {
    let texts = ["Hi\n", "---\ntags: [a]\n---\nHi\n", "---\ndue: May\n---\nHi\n"];
    let wanted = ["---\ntags: [a]\ndue: May\n---\nHi\n", "---\ndue: May\ntags: [a]\n---\nHi\n"];
    gives_each("a.md", texts, wanted[0], wanted[1]);
}

#[test]
fn tags_from_both_sides_make_one_list() {
    let note = |tags: &str| format!("---\ntags:{tags}\n---\n");
    let texts = [" []", " [work]", " [urgent]"].map(note);
    let wanted = [" [work, urgent]", " [urgent, work]"].map(note);
    gives_each("a.md", texts.each_ref().map(String::as_str), &wanted[0], &wanted[1]);
    let texts = [" [a]", "\n  - a\n  - b", " [a, c]"].map(note);
    let wanted = ["\n  - a\n  - b\n  - c", "\n  - a\n  - c\n  - b"].map(note);
    gives_each("a.md", texts.each_ref().map(String::as_str), &wanted[0], &wanted[1]);
}

#[test]
fn data_that_does_not_parse_merges_as_code() {
    assert_eq!(shown(&checked("a.json", ["[1]\n", "[2\n", "[3]\n"])), "«[2\n¦*[3]\n»");
}

#[test]
fn only_data_parses_and_only_with_each_key_once() {
    assert_eq!(parses("a.md", "Hi\n"), None);
    assert_eq!(parses("a.rs", "{}"), None);
    assert_eq!(parses("a.json", "\u{feff}// c\n{\"a\": [1,]}"), Some(true));
    assert_eq!(parses("a.json", r#"{"a": 1, "\u0061": 2}"#), Some(false));
    assert_eq!(parses("a.json", r#"{"a": 1 "b": 2}"#), Some(false));
    assert_eq!(parses("a.toml", "a = 1\na = 2\n"), Some(false));
    assert_eq!(parses("a.md", "---\na: 1\n'a': 2\n---\n"), Some(false));
    assert_eq!(parses("a.md", "+++\na = 1\n+++\n"), Some(true));
}

#[test]
fn a_comment_that_both_sides_add_under_is_there_once() {
    let texts = ["# top\na: 1\n", "# top\nb: 2\na: 1\n", "# top\nc: 3\na: 1\n"];
    gives_each("a.yml", texts, "# top\nb: 2\nc: 3\na: 1\n", "# top\nc: 3\nb: 2\na: 1\n");
}

#[test]
fn a_list_that_mostly_changed_is_the_same_item_though_a_value_came_beside_it() {
    let texts = ["[[1, 2, 3]]", "[[1, 5, 6], \"new\"]", "[[4, 2, 3]]"];
    gives("a.json", texts, "[[4, 5, 6], \"new\"]");
}

#[test]
fn data_is_spoilt_by_a_trailing_comma_an_unclosed_front_matter_or_a_header_above_a_key() {
    assert!(spoils_data("a.toml", "a = 1\nk = 2\n", "a = 1\n[t]\nb = 3\nk = 2\n"));
    assert!(!spoils_data("a.toml", "a = 1\n[u]\nk = 2\n", "a = 1\n[t]\nb = 3\n[u]\nk = 2\n"));
    assert!(!spoils_data("a.toml", "[t]\nk = 2\n", "[t]\nb = 3\nk = 2\n"));
    let note = "---\na: 1\n---\nText\n";
    assert!(spoils_data("a.json", "[1]", "[1,]"));
    assert!(spoils_data("a.md", note, "---\na: 1\n  ---\nText\n"));
    assert!(!spoils_data("a.json", "[1,]", "[2,]"));
    assert!(!spoils_data("a.md", note, "Text\n"));
}
