//! Tests of the replay on a repository made here, and of each check on results made to fail it.

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::Parser;

use super::corpus::Case;
use super::judge::Finding::{self, *};
use super::judge::{self, Outcome};
use super::{measure, replay};
use crate::Run;
use crate::machine::output;
use crate::sections::Section;

/// Each file's name, and its text in the base, in each parent and in the merge.
const FILES: [(&str, [&str; 4]); 4] = [
    ("apart.md", ["a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"]),
    ("words.md", ["a red old car\n", "a blue old car\n", "a red old van\n", "a blue old van\n"]),
    ("price.md", ["price 100\n", "price 150\n", "price 200\n", "price 200\n"]),
    ("p.json", [r#"{"v": 1}"#, r#"{"v": 2}"#, r#"{"v": 3}"#, r#"{"v": 3}"#]),
];

fn make_repository(folder: &Path) {
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]);
        output(command.current_dir(folder).args(arguments)).unwrap().trim().to_owned()
    };
    let commit = |version: usize, parents: &[&str]| {
        for (name, texts) in FILES {
            fs::write(folder.join(name), texts[version]).unwrap();
        }
        git(&["add", "."]);
        git(&[&["commit-tree", &git(&["write-tree"]), "-m", "Edit"], parents].concat())
    };
    git(&["init"]);
    let base = commit(0, &[]);
    let [first, second] = [1, 2].map(|version| commit(version, &["-p", &base]));
    git(&["update-ref", "HEAD", &commit(3, &["-p", &first, "-p", &second])]);
}

#[test]
fn a_repository_is_replayed_and_its_cases_are_saved() {
    let [repository, saved] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    make_repository(repository.path());
    let [from, to] = [&repository, &saved].map(|folder| folder.path().to_str().unwrap());
    let table = measure(&Run::parse_from(["run", "merges", "--repo", from, "--save", to]));
    let table = table.unwrap().to_string();
    let counts: Vec<_> = table.lines().skip(4).filter_map(|row| row.split(" | ").nth(1)).collect();
    let wanted = "1 of 1 |0 of 3 |0 of 1 |0 of 3 |1 of 3 |0 of 3 |2 of 3 |0 of 1 |";
    assert_eq!(counts.concat(), wanted, "{table}");

    let commit = fs::read_dir(saved.path().join("Listed")).unwrap().next().unwrap().unwrap();
    let read = |name| fs::read_to_string(commit.path().join("price.md.d").join(name)).unwrap();
    assert_eq!(read("merged"), "price 150\nprice 200\n");
    assert_eq!(read("settled-for-second"), "price 200\n");
}

#[test]
fn merges_run_only_when_named_and_with_a_repository() {
    assert!(!Run::parse_from(["run"]).sections().contains(&Section::Merges));
    assert!(Run::try_parse_from(["run", "calls", "merges"]).is_err());
}

fn case(path: &str, [base, first, second]: [&str; 3]) -> Case {
    let sides = [first, second].map(str::to_owned);
    Case { path: path.to_owned(), base: base.to_owned(), sides, ..Case::default() }
}

fn clean(text: &str) -> Outcome {
    let settled = [text; 2].map(str::to_owned);
    Outcome { text: text.to_owned(), conflicts: Vec::new(), settled }
}

fn finds(finding: Finding, case: &Case, result: &str) -> bool {
    judge::findings(case, &clean(result)).contains(&finding)
}

#[test]
fn a_result_unlike_gits_is_found() {
    let case = Case { by_git: Some("a\nb\n".to_owned()), ..case("a.md", ["", "a\n", "b\n"]) };
    assert!(finds(SameAsGit, &case, "a\nb\n"));
    assert!(finds(UnlikeGit, &case, "b\na\n"));
}

#[test]
fn an_invented_word_is_found() {
    let case = case("a.md", ["due 2026-11-15", "due 2026-11-30", "due 2026-12-15"]);
    assert!(finds(InventedWord, &case, "due 2026-12-30"));
    assert!(!finds(InventedWord, &case, "due 2026-11-30\ndue 2026-12-15"));
}

#[test]
fn broken_data_is_found() {
    for (path, good, bad) in [
        ("a.json", r#"{"a": 1}"#, r#"{"a": 1,}"#),
        ("a.json", r#"{"a": 1}"#, r#"{"a": 1, "a": 1}"#),
        ("a.json", "// Note\n[1, 2]", "// Note\n[1 2]"),
        ("a.toml", "a = 1\n", "a = 1\na = 1\n"),
        ("a.yml", "a: [1]\n", "a: [1\n"),
        ("a.yml", "a:\n  a: a\n", "a:\n  a: a\na: 1\n"),
    ] {
        let case = case(path, [good; 3]);
        assert!(finds(BrokenData, &case, bad) && !finds(BrokenData, &case, good), "{bad}");
    }
}

#[test]
fn a_lost_edit_is_found() {
    for (texts, good, bad) in [
        // A new word, another use of an old one, a deletion, and a deletion of a line that moved.
        (["a b c", "x b c", "a b y"], "x b y", "x b c"),
        (["a\nb\n", "a\nb\na\n", "a\nB\n"], "a\nB\na\n", "a\nB\n"),
        (["a\nb\n", "b\n", "a\nB\n"], "B\n", "a\nB\n"),
        (["a\nb\nc\n", "b\nc\n", "b\nc\na\n"], "b\nc\n", "b\nc\na\n"),
    ] {
        let case = case("a.md", texts);
        assert!(finds(LostEdit, &case, bad) && !finds(LostEdit, &case, good), "{bad}");
    }
}

#[test]
fn a_conflict_excuses_only_the_edit_that_it_holds() {
    let case = case("a.py", ["a\n\nb\n", "x\n\nb\n", "y\n\nb\ny\n"]);
    let conflicts = vec![["x", "y"].map(str::to_owned)];
    let settled = |end: &str| ["x", "y"].map(|side| format!("{side}\n\nb\n{end}"));
    for (end, is_lost) in [("y\n", false), ("", true)] {
        let (settled, conflicts) = (settled(end), conflicts.clone());
        let outcome = Outcome { text: settled[0].clone(), conflicts, settled };
        assert_eq!(judge::findings(&case, &outcome).contains(&LostEdit), is_lost);
    }
}

#[test]
fn replicas_that_differ_fail_the_run() {
    let [one, other] = ["a", "b"].map(|text| (text.to_owned(), Vec::new()));
    assert!(replay::agreed([&one, &one]).is_ok());
    assert!(replay::agreed([&one, &other]).is_err());
}

#[test]
fn each_replica_settles_for_its_own_side() {
    let [base, deleted, moved] = ["a\nx\ny\n", "x\ny\n", "x\ny\na\n"];
    let cases = [case("a.md", [base, deleted, moved]), case("a.md", [base, moved, deleted])];
    for (case, outcome) in cases.iter().zip(replay::outcomes(&cases).unwrap()) {
        assert_eq!((outcome.text.as_str(), &outcome.settled), (moved, &case.sides));
    }
}
