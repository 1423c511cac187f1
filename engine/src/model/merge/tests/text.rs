//! Small merges of prose and code, with their right results.

use super::{checked, gives, gives_each, is_prose, merge, settled_apart, shown};

/// Both lines stay, with or without a final newline.
#[track_caller]
fn keeps_both([base, a, b]: [&str; 3]) {
    gives_each("a.md", [base, a, b], &format!("«{a}¦{b}»"), &format!("«{b}¦{a}»"));
    assert_eq!(merge("a.md", base, a, b).text, format!("{a}\n{b}"));
    let merged = merge("a.md", &format!("{base}\r\n"), &format!("{a}\r\n"), &format!("{b}\r\n"));
    assert_eq!(merged.text, format!("{a}\r\n{b}\r\n"));
    assert!(merged.conflicts[0].sides.iter().all(|side| side.current));
}

#[test]
fn edits_that_touch_keep_both_lines() {
    keeps_both(["due 2026-11-15", "due 2026-11-30", "due 2026-12-15"]);
    keeps_both(["price 100", "price 150", "price 200"]);
    keeps_both(["It is approved", "It is not approved", "It is rejected"]);
    keeps_both(["It is approved", "It is not rejected", "It is rejected"]);
    keeps_both(["- [ ] call Ann", "- [x] call Ann", "- [ ] book venue"]);
    keeps_both(["会议在周一举行。", "会议在周二举行。", "会议在周一取消。"]);
}

#[test]
fn a_rewritten_line_does_not_take_the_other_edit() {
    keeps_both([
        "we ship the old car today",
        "you ship the old car today",
        "we ship nothing at all",
    ]);
}

#[test]
fn edits_with_a_word_between_them_both_apply() {
    gives("a.md", ["a red old car\n", "a blue old car\n", "a red old van\n"], "a blue old van\n");
    gives("a.md", ["一，二，三。", "壹，二，三。", "一，二，叁。"], "壹，二，叁。");
}

#[test]
fn a_tick_merges_with_an_addition_to_the_task() {
    let texts = ["- [ ] call Ann", "- [x] call Ann", "- [ ] call Ann about it"];
    gives("a.md", texts, "- [x] call Ann about it");
    gives("a.md", ["- [ ] milk\n", "- [x] milk\n", "- [ ] milk, oat\n"], "- [x] milk, oat\n");
}

#[test]
fn an_edited_line_outlives_its_deletion() {
    let texts = ["- [ ] a\n- [ ] b\n", "- [ ] b\n", "- [x] a\n- [ ] b\n"];
    gives_each("a.md", texts, "«¦- [x] a\n»- [ ] b\n", "«- [x] a\n¦»- [ ] b\n");
    let texts = ["one\ntwo\nthree\nend\n", "end\n", "one\ntwo more\nthree\nend\n"];
    gives_each("a.md", texts, "«¦two more\n»end\n", "«two more\n¦»end\n");
}

#[test]
fn a_missing_final_newline_joins_no_lines() {
    gives("a.md", ["- milk", "- milk, oat", "- milk\n- jam"], "- milk, oat\n- jam");
    gives_each("a.md", ["- a", "- a\n- b", "- a\n- c"], "- a\n- b\n- c", "- a\n- c\n- b");
    gives_each("a.py", ["a\nb", "a", "a\nc"], "a«¦*\nc»", "a\n«c¦»");
}

#[test]
fn line_endings_and_a_byte_order_mark_are_kept() {
    gives("a.txt", ["a\rb\r", "A\rb\r", "a\rB\r"], "A\rB\r");
    gives("a.py", ["a\nb\n", "a\r\nb\r\n", "a\nB\n"], "a\r\nB\r\n");
    let texts = ["\u{feff}a\n", "\u{feff}b\na\n", "\u{feff}c\na\n"];
    gives_each("a.md", texts, "\u{feff}b\nc\na\n", "\u{feff}c\nb\na\n");
}

#[test]
fn edits_to_neighbouring_lines_both_apply() {
    for path in ["a.md", "a.py", "a.csv"] {
        gives(path, ["a\nb\n", "A\nb\n", "a\nB\n"], "A\nB\n");
        gives(path, ["milk\neggs\njam\n", "eggs\njam\n", "milk\njam\n"], "jam\n");
        gives(path, ["a\nb\nc\nd\n", "c\nd\n", "a\nd\n"], "d\n");
    }
}

#[test]
fn what_both_sides_add_counts_once() {
    gives("a.md", ["- a\n", "- a\n- b\n", "- a\n- b\n- c\n"], "- a\n- b\n- c\n");
    gives("a.js", ["let a = 1;\n", "const a = 1;\n", "const a = 2;\n"], "const a = 2;\n");
    let texts = ["# Log\n", "# Log\n\n## May\n\n- a\n", "# Log\n\n## May\n\n- b\n"];
    gives_each("a.md", texts, "# Log\n\n## May\n\n- a\n- b\n", "# Log\n\n## May\n\n- b\n- a\n");
}

#[test]
fn added_blocks_stay_whole() {
    let [a, b] = ["a", "b"].map(|name| format!("#[test]\nfn {name}() {{\n    run();\n}}\n"));
    gives_each("a.rs", ["", &a, &b], &format!("{a}{b}"), &format!("{b}{a}"));
    gives_each("a.md", ["x\n", "x\n\na\n", "x\n\nb\n"], "x\n\na\n\nb\n", "x\n\nb\n\na\n");
}

#[test]
fn added_lines_stay_with_what_they_continue() {
    gives("a.md", ["- a\n", "- a\n\n# B\n", "- a\n- c\n"], "- a\n- c\n\n# B\n");
    let texts = ["if x:\n  a\n", "if x:\n  a\nz\n", "if x:\n  a\n  b\n"];
    gives("a.py", texts, "if x:\n  a\n  b\nz\n");
}

#[test]
fn a_rewrapped_paragraph_takes_the_other_edit() {
    let base = "the quick brown fox\njumps over the\nlazy dog\n";
    let wrapped = "the quick brown\nfox jumps over\nthe lazy dog\n";
    let edited = "the quick brown cat\njumps over the\nvery lazy dog\n";
    gives("a.md", [base, wrapped, edited], "the quick brown\ncat jumps over\nthe very lazy dog\n");
    gives("a.md", ["> a b\n> c d\n", "> a b c\n> d\n", "> a b\n> C d\n"], "> a b C\n> d\n");
}

#[test]
fn code_holds_one_version_of_a_line() {
    let texts = ["f(1, x, 2)\n", "f(3, x, 2)\n", "f(1, x, 4)\n"];
    gives_each("a.rs", texts, "«f(3, x, 2)\n¦*f(1, x, 4)\n»", "«f(1, x, 4)\n¦*f(3, x, 2)\n»");
    let texts = ["```\nx = 1\n```\n", "```\nx = 2\n```\n", "```\nx = 3\n```\n"];
    assert_eq!(shown(&checked("a.md", texts)), "```\n«x = 2\n¦*x = 3\n»```\n");
}

#[test]
fn a_line_added_to_a_block_that_moved_or_went_is_a_conflict() {
    let (a, b) = ("if x:\n    a()\n    b()\n", "a()\nc()\nb()\n");
    gives_each("f.py", ["a()\nb()\n", a, b], &format!("«{a}¦*{b}»"), &format!("«{b}¦*{a}»"));
    let texts = ["def f():\n  a\nz\n", "z\n", "def f():\n  a\n  b\nz\n"];
    gives_each("f.py", texts, "«¦*def f():\n  a\n  b\n»z\n", "«def f():\n  a\n  b\n¦»z\n");
}

#[test]
fn edits_to_different_cells_merge() {
    gives("a.md", ["|a|a|\n", "|b|a|\n", "|a|c|\n"], "|b|c|\n");
    let texts = ["| a | b |\n", "| a | b | c |\n", "| a | B |\n"];
    gives("a.md", texts, "| a | B | c |\n");
}

#[test]
fn a_new_column_against_a_new_row_is_listed() {
    let base = "| a | b |\n|---|---|\n| 1 | 2 |\n";
    let column = "| a | b | c |\n|---|---|---|\n| 1 | 2 | 3 |\n";
    let row = format!("{base}| 4 | 5 |\n");
    gives_each(
        "a.md",
        [base, column, &row],
        &format!("«{column}¦{row}»"),
        &format!("«{row}¦{column}»"),
    );
    assert_eq!(merge("a.md", base, column, &row).text, format!("{column}| 4 | 5 |\n"));
}

#[test]
fn a_third_writer_adds_a_third_version() {
    let (base, both) = ("price 100\n", "price 150\nprice 200\n");
    let wanted = ["«price 150\nprice 200\n¦price 250\n»", "«price 250\n¦price 150\nprice 200\n»"];
    gives_each("a.md", [base, both, "price 250\n"], wanted[0], wanted[1]);
    gives("a.md", [base, both, "price 150\n"], both);
    gives("a.md", [base, both, "price 200\n"], both);
    assert_eq!(merge("a.md", base, both, "price 200\nprice 150\n").text, both);
    let all = merge("a.md", base, both, "price 200\nprice 250\n").text;
    assert_eq!(all, "price 150\nprice 200\nprice 250\n");
}

#[test]
fn differing_resolutions_are_a_new_conflict() {
    let prices = "#\nprice 150\nprice 200\n";
    assert_eq!(
        settled_apart(prices, "#\nprice 150\n", "#\nprice 200\n"),
        "#\n«price 150\n¦price 200\n»"
    );
    let three = "a\nprice 150\nprice 200\nprice 250";
    assert_eq!(settled_apart(three, "a\nprice 250", "a\nprice 150"), "a\n«price 250¦price 150»");
}

#[test]
fn a_blank_line_that_was_added_does_not_hide_a_deletion() {
    let (first, second) = ("x y\n\nc D e\nf g h i\n\n", "\nn m\na b\nc d e\n");
    let merged = merge("a.md", "\na b\nc d e\nf g h\n", first, second);
    assert_eq!(shown(&merged), "x y\n\nn m\nc D e\n«f g h i\n¦»\n");
}

#[test]
fn neighbouring_deletions_outside_a_conflict_both_apply() {
    assert_eq!(shown(&merge("a.md", "task 1\ntask 2\n", "task 1\n", "task 2\n")), "");
}

#[test]
fn a_side_says_where_its_passage_is() {
    let (first, second) = ("new\n\nprice 150\n", "\nprice 200\n");
    let merged = merge("a.md", "\nprice 100\n", first, second);
    assert_eq!(
        merged.conflicts[0].sides.each_ref().map(|side| side.source.clone()),
        [5..15, 1..11]
    );
}

#[test]
fn the_name_says_what_is_prose() {
    assert!(["a.MD", "b/notes.txt", "LICENSE", "a.unknown"].into_iter().all(is_prose));
    assert!(!["a.rs", "a.json", "b/Makefile", ".gitignore", "a.csv"].into_iter().any(is_prose));
}

#[test]
fn a_paragraph_that_both_delete_leaves_one_blank_line() {
    gives("a.md", ["a b\n\nold\n\nz\n", "a B\n\nz\n", "a b\n\nz\n"], "a B\n\nz\n");
}

#[test]
fn a_different_value_in_code_is_never_taken_for_the_same_change() {
    for texts in [["1.2.0", "1.3.0", "1.3.1"], ["a", "b", "!b"], ["'a b'", "'c b'", "'c d'"]] {
        let texts = texts.map(|value| format!("x = {value}\n"));
        assert_eq!(checked("a.py", texts.each_ref().map(String::as_str)).conflicts.len(), 1);
    }
}

#[test]
fn lines_that_one_side_deletes_and_the_other_moves_stay_and_are_listed() {
    for path in ["a.md", "a.py"] {
        let texts = ["a\nb\nx\ny\nz\n", "x\ny\nz\n", "x\ny\nz\na\nb\n"];
        gives_each(path, texts, "x\ny\nz\n«¦a\nb\n»", "x\ny\nz\n«a\nb\n¦»");
        // Git does not merge this one, for its neighbouring edits.
        let texts = ["a\nv\nw\nx\ny\nz\n", "v\nw\nX\ny\nz\n", "v\nw\nx\nY\nz\na\n"];
        gives_each(path, texts, "v\nw\nX\nY\nz\n«¦a\n»", "v\nw\nX\nY\nz\n«a\n¦»");
    }
}

#[test]
fn a_line_that_both_move_or_that_is_common_is_not_listed() {
    gives("a.md", ["a\nx\ny\nz\n", "x\ny\nz\na\n", "x\nY\nz\na\n"], "x\nY\nz\na\n");
    gives("a.py", ["a\nx\ny\na\nz\n", "x\ny\na\nz\n", "x\ny\na\nz\na\n"], "x\ny\na\nz\na\n");
}

#[test]
fn two_copies_of_a_new_block_of_code_count_once_and_collide_where_they_differ() {
    let block =
        |name: &str, end: &str| format!("def {name}():\n  a\n  b\n  c\n  d\n  e\n  f\n{end}");
    let [one, other] = ["  g\n", "  h\n"].map(|end| block("run", end));
    let wanted = ["«  g\n¦*  h\n»", "«  h\n¦*  g\n»"].map(|end| block("run", end));
    gives_each("a.py", ["", &one, &other], &wanted[0], &wanted[1]);
    let other = block("walk", "  h\n");
    gives_each("a.py", ["", &one, &other], &format!("{one}{other}"), &format!("{other}{one}"));
}

#[test]
fn a_new_release_stays_next_to_the_one_that_it_follows() {
    let [old, patch, next] = ["2.4.0", "2.4.1", "Unreleased"].map(|it| format!("## {it}\n\n"));
    let texts = [&old, &format!("{patch}{old}"), &format!("{next}{old}")].map(String::clone);
    gives("a.md", texts.each_ref().map(String::as_str), &format!("{next}{patch}{old}"));
}

#[test]
fn a_sorted_list_stays_sorted() {
    gives("a.txt", ["a\nb\ny\nz\n", "a\nb\nD\ny\nz\n", "a\nb\nc\ny\nz\n"], "a\nb\nc\nD\ny\nz\n");
}

#[test]
fn an_edited_paragraph_is_told_from_a_new_one_whatever_blank_lines_came_with_it() {
    let (base, more) = ("\n\nb c d e\n\n", "\nx\n\n\nB c d e\n\ny\n");
    gives("a.md", [base, "\n\nb c d E\n\n", more], "\nx\n\n\nB c d E\n\ny\n");

    let texts = ["a\n\nb c d\n\nz\n", "a\nx\n\nb c D\n\n\nz\n", "a\n\n\nz\n"];
    gives_each("a.md", texts, "a\nx\n\n«b c D\n¦»\n\nz\n", "a\nx\n\n«¦b c D\n»\n\nz\n");
}

#[test]
fn an_empty_cell_does_not_tie_a_row_to_the_next() {
    let table = |rows: &str| format!("| A | B | C |\n|---|---|---|\n{rows}");
    let texts =
        ["| a | b | c |\n| d | e | f |\n", "| A | b | c |\n| | e | f |\n", "| a | b | c |\n"];
    let merged = checked("a.md", texts.map(table).each_ref().map(String::as_str));
    assert_eq!(shown(&merged), table("| A | b | c |\n«| | e | f |\n¦»"));
}
