//! What can be kept of a conflict, once later edits and merges have moved it.

use super::*;
use crate::model::text::apply;

const TEXT: &str = "one\ntwo\nthree\n";

/// Each side's author, and the text that keeping it leaves.
fn choices(sides: [(&str, Range<usize>); 3]) -> Vec<String> {
    let side = |(author, range): (&str, Range<usize>)| Candidate {
        author: Some(author.to_owned()),
        at: Some(range.start),
        text: TEXT[range].to_owned(),
    };
    let overlap = Overlap { id: String::new(), sides: sides.map(side).into() };
    let overlap = overlap.tidied().unwrap();
    let keep = |it: &Candidate| it.author.clone().unwrap() + &apply(TEXT, &overlap.keep(TEXT, it));
    overlap.listed().map(keep).collect()
}

#[test]
fn a_side_that_lies_in_another_can_be_kept_and_so_can_that() {
    let kept = choices([("A ", 0..4), ("B ", 4..8), ("C ", 4..14)]);
    assert_eq!(kept, ["A one\n", "B two\n", "C two\nthree\n"]);
}

#[test]
fn a_side_that_has_become_a_later_one_is_listed_once() {
    let kept = choices([("A ", 0..4), ("B ", 4..14), ("C ", 4..14)]);
    assert_eq!(kept, ["A one\n", "C two\nthree\n"]);
}

struct Someone;

impl Blame for Someone {
    fn additions(&self) -> Additions {
        Additions::None
    }

    fn author(&self, _: &[(&str, bool)]) -> String {
        String::new()
    }
}

fn plain(text: &str) -> State {
    State { text: text.to_owned(), overlaps: Vec::new() }
}

fn joined(path: &str, base: &str, sides: [State; 2]) -> State {
    let (base, salt) = (plain(base), format!("{sides:?}"));
    Joining { path, base, sides, edits: [&Someone; 2], salt }.join("", &|_| true)
}

fn collided(path: &str, [base, first, second]: [&str; 3]) -> State {
    joined(path, base, [first, second].map(plain))
}

/// The text that keeping each side of each conflict leaves.
fn outcomes(State { text, overlaps }: &State) -> Vec<String> {
    let sides = overlaps.iter().flat_map(|overlap| overlap.listed().map(move |it| (overlap, it)));
    let keep = |(overlap, side): (&Overlap, _)| {
        assert!(overlap.has_room(text, side));
        apply(text, &overlap.keep(text, side))
    };
    sides.map(keep).collect()
}

#[test]
fn a_version_that_was_removed_is_not_found_again_in_part_of_the_line_above() {
    let texts = ["a b c\nd e f\n", "a b c\nd e one\n", "a b c\nd e two\n"];
    for above in ["a B c\n", "x y z\n"] {
        let end = joined("a.md", texts[1], [collided("a.md", texts), plain(above)]);
        assert_eq!(end, plain(&format!("{above}d e two\n")));
    }
}

#[test]
fn a_side_stays_a_line_when_its_place_becomes_the_end_of_an_unended_text() {
    for ending in ["\n", "\r\n"] {
        let texts = ["a\nb = 0", "a\nb = 1", "a\n  b = 2"].map(|it| it.replace('\n', ending));
        let texts = texts.each_ref().map(String::as_str);
        let end = joined("a.py", texts[1], [collided("a.py", texts), plain("a")]);
        assert_eq!(outcomes(&end), ["a", texts[2]]);

        let removed = collided("a.py", [texts[0], texts[1], "a"]);
        let end = joined("a.py", texts[1], [removed, plain("a")]);
        assert_eq!(outcomes(&end), [texts[1], "a"]);
    }
}

#[test]
fn a_side_that_was_the_last_line_stays_a_line_when_others_follow_it() {
    let mut state = collided("a.py", ["a = 0", "a = 1", "a = 2"]);
    state.restate("a = 1\n  b".to_owned());
    assert_eq!(outcomes(&state), ["a = 1\n  b", "a = 2\n  b"]);

    let mut state = collided("a.py", ["a = 0", "", "a = 2"]);
    state.restate("b".to_owned());
    assert_eq!(outcomes(&state), ["b", "b\na = 2"]);
}

#[test]
fn an_entry_takes_nothing_from_the_one_above_and_fits_its_place_on_every_side() {
    let base = "a: 0\nz: 0\n";
    let removed = collided("a.yml", [base, "z: 0\n", "a: 2\nz: 0\n"]);
    let met = joined("a.yml", base, [plain("k: old\na: 1\nz: 0\n"), removed]);
    for above in ["j: 0\nk: new\n", "j: 0\n"] {
        let mut state = met.clone();
        state.restate(format!("j: 0\n{}", met.text));
        state.restate(format!("{above}a: 1\nz: 0\n"));
        let wanted = ["a: 1\n", "", "a: 2\n"].map(|entry| format!("{above}{entry}z: 0\n"));
        assert_eq!(outcomes(&state), wanted);
    }
}

#[test]
fn a_side_is_not_mistaken_for_the_same_line_in_a_later_one() {
    let base = "one two three\nfour five six\n";
    let texts =
        ["one two three\nseven five six\n", "two three four\n", "two three four\neight six\n"];
    let earlier = collided("a.md", [base, texts[0], texts[1]]);
    assert_eq!(outcomes(&joined("a.md", base, [earlier, plain(texts[2])])), texts);
}
