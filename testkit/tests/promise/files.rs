//! One replica's operations on files, and their refusals.

use std::fs;

use stash_engine::{Address, Edit, FilePath, MAX_FILE_SIZE, Replacement, Search, TransferOptions};

use crate::peer::{Peer, files, path};

#[test]
fn a_patch_counts_code_points_and_is_never_clamped() {
    let a = Peer::local();
    a.write("f", "a😀b");
    let patch =
        |start, end| a.stash.write(&path("f"), &Edit::Patch { start, end, text: "c".into() });
    assert_eq!(
        patch(2, 4).unwrap_err().to_string(),
        "Patch range 2..4 is out of range: f has 3 code points"
    );
    assert_eq!(patch(2, 1).unwrap_err().to_string(), "Patch range 2..1 ends before it starts");
    patch(2, 3).unwrap();
    assert_eq!(a.read("f"), "a😀c");
}

#[test]
fn either_unicode_form_finds_a_file() {
    let a = Peer::local();
    a.write("caf\u{e9}.md", "x");
    assert_eq!(a.read("cafe\u{301}.md"), "x");
    assert_eq!(a.stash.glob("cafe\u{301}*").unwrap(), [path("caf\u{e9}.md")]);
}

#[test]
fn an_address_splits_at_its_first_colon_and_is_tidied() {
    let file = |text: &str| text.parse::<Address>().unwrap().file().unwrap().to_string();
    assert_eq!(file("notes:RE: why?.md"), "RE: why?.md");
    assert_eq!(file("notes:/./a//b"), "a/b");
}

#[test]
fn a_bad_path_is_refused_by_its_fault() {
    for (text, fault) in [
        ("", "empty"),
        ("a/../b", "'..'"),
        ("a\u{1b}[2J", "control character"),
        ("a\\b", "backslash"),
        ("a/.GIT/config", "'.git'"),
        ("git~1/config", "'.git'"),
        (".Stash/x", "'.stash'"),
        (&"a".repeat(256), "255 bytes"),
        (&"abcdefghijklmnopqrstuvwxyz/".repeat(40), "1,024 bytes"),
        (&"a/".repeat(51), "50 levels"),
    ] {
        let error = text.parse::<FilePath>().unwrap_err().to_string();
        assert!(error.contains(fault) && !error.contains('\u{1b}'), "{error}");
    }
    assert!(
        ["a/.stash", ".gitignore", &"a/".repeat(50)]
            .iter()
            .all(|text| text.parse::<FilePath>().is_ok())
    );
}

#[test]
fn a_replacement_keeps_and_follows_the_line_ends() {
    for (text, old, new, result) in [
        ("a\r\nb\nc\r\n", "a", "x", "x\r\nb\nc\r\n"),
        ("a\r\nb\r\n", "a\nb", "x\ny", "x\r\ny\r\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", "a\r\nB\nc\r\n"),
        ("a\r\nb\r\n", "\nb", "\nx\nb", "a\r\nx\r\nb\r\n"),
        ("a\r\nb", "a\r\n", "a\n", "a\nb"),
    ] {
        let a = Peer::local();
        a.write("f", text);
        a.edit("f", old, new).unwrap();
        assert_eq!(a.read("f"), result);
    }
}

#[test]
fn a_replacement_that_does_not_fit_says_why_and_changes_nothing() {
    let a = Peer::local();
    a.write("f", "alpha\nthe quick brown fox\naaa\nalpha\n");
    let why = |old| a.edit("f", old, "x").unwrap_err().to_string();
    assert!(why("alpha").starts_with("old_text matches 2 times in f, at lines 1, 4."));
    assert!(why("aa").starts_with("old_text matches 2 times"));
    assert!(
        why("the quick  brwn fox").ends_with("The nearest text is at line 2:\nthe quick brown fox")
    );
    let edits = Edit::Replace(vec![Replacement::new("fox", "dog"), Replacement::new("zzz", "")]);
    assert!(
        a.stash
            .write(&path("f"), &edits)
            .unwrap_err()
            .to_string()
            .starts_with("Edit 2 of 2 failed")
    );
    assert_eq!(a.read("f"), "alpha\nthe quick brown fox\naaa\nalpha\n");
}

#[test]
fn a_write_past_the_size_limit_is_refused_before_it_is_built() {
    let a = Peer::local();
    a.write("f", "a".repeat(20_000));
    let mut all = Replacement::new("a", "b".repeat(1 << 20));
    all.all = true;
    for edit in [Edit::Content(vec![0; MAX_FILE_SIZE as usize + 1]), Edit::Replace(vec![all])] {
        assert!(
            a.stash
                .write(&path("f"), &edit)
                .unwrap_err()
                .to_string()
                .starts_with("f is too large: ")
        );
    }
}

#[test]
fn grep_sees_past_a_byte_order_mark_and_line_ends() {
    let a = Peer::local();
    a.write("docs/f.md", "\u{feff}---\r\ntitle\r\n---\r\n");
    a.write("g.txt", "---\n");
    a.write("binary.md", b"---\n\xff");
    let mut search = Search::new("^---$");
    (search.glob, search.context) = (Some("*.md".to_owned()), 1);
    let found = a.stash.grep(&search).unwrap();
    assert_eq!(
        found.iter().map(|it| (it.line, it.text.as_str())).collect::<Vec<_>>(),
        [(1, "---"), (3, "---")]
    );
    assert_eq!(
        (&found[0].after, &found[1].before),
        (&vec!["title".to_owned()], &vec!["title".to_owned()])
    );
    assert_eq!(a.read("docs/f.md"), "\u{feff}---\r\ntitle\r\n---\r\n");
}

#[test]
fn every_kind_of_anchor_applies_to_each_line() {
    let a = Peer::local();
    a.write("f", "one\r\ntwo\r\nthree\r\n");
    for pattern in ["^two$", r"\Atwo", r"two\z", "(?-m)^two", "(?i-R:TWO$)"] {
        let found = a.stash.grep(&Search::new(pattern)).unwrap();
        assert_eq!(found.iter().map(|it| it.line).collect::<Vec<_>>(), [2], "{pattern}");
    }
}

#[test]
fn a_bad_pattern_is_refused() {
    let a = Peer::local();
    for pattern in ["[", &"a".repeat(4097)] {
        assert!(a.stash.glob(pattern).unwrap_err().to_string().starts_with("Invalid pattern"));
        assert!(
            a.stash
                .grep(&Search::new(pattern))
                .unwrap_err()
                .to_string()
                .starts_with("Invalid pattern")
        );
    }
}

#[test]
fn a_directory_moves_whole_and_only_onto_free_ground() {
    let a = Peer::local();
    for at in ["d/a", "d/e/b", "t/a", "t/c"] {
        a.write(at, at);
    }
    let rename = |from, to, overwrite| {
        a.stash.rename(&path(from), &path(to), overwrite).map_err(|e| e.to_string())
    };
    assert_eq!(rename("d", "t", false).unwrap_err(), "File already exists: t");
    assert!(rename("d", "d/e/f", true).unwrap_err().contains("into itself"));
    assert_eq!(rename("d", "t", true).unwrap().len(), 2);
    assert_eq!(a.files(), files(&[("t/a", "d/a"), ("t/c", "t/c"), ("t/e/b", "d/e/b")]));
}

#[test]
fn an_import_and_an_export_keep_every_byte_and_name_what_they_skip() {
    let (a, from, to) = (Peer::local(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let taken: [(&str, &[u8]); 4] = [
        (".gitignore", b"target/\n"),
        ("latin1.txt", b"caf\xe9\r\n"),
        ("sub/empty", b""),
        ("utf16", b"\xff\xfea\0"),
    ];
    for (name, bytes) in
        taken.iter().chain(&[("target/x", &b"x"[..]), (".env", b"KEY=1"), (".git/HEAD", b"x")])
    {
        fs::create_dir_all(from.path().join(name).parent().unwrap()).unwrap();
        fs::write(from.path().join(name), bytes).unwrap();
    }
    fs::File::create(from.path().join("huge")).unwrap().set_len(MAX_FILE_SIZE + 1).unwrap();
    let options = TransferOptions::default();
    let imported = a.stash.import(from.path(), &options).unwrap();
    let skipped: Vec<_> =
        imported.skipped.iter().map(|it| (it.path.as_str(), it.ignored)).collect();
    assert_eq!(
        (imported.copied, skipped),
        (4, vec![(".env", true), ("huge", false), ("target", true)])
    );
    assert_eq!(a.stash.import(from.path(), &options).unwrap().unchanged, 4);

    fs::write(to.path().join("utf16"), "somebody's work").unwrap();
    assert_eq!(a.stash.export(to.path(), &options).unwrap().skipped[0].path, "utf16");
    assert_eq!(fs::read(to.path().join("utf16")).unwrap(), b"somebody's work");
    taken[..3]
        .iter()
        .for_each(|(name, bytes)| assert_eq!(fs::read(to.path().join(name)).unwrap(), *bytes));
}

#[test]
fn an_export_overwrites_a_name_in_another_case_only_if_it_is_another_file() {
    let (a, to) = (Peer::local(), tempfile::tempdir().unwrap());
    fs::write(to.path().join("f"), "old").unwrap();
    let folds_case = to.path().join("F").exists();
    a.write("F", "upper");
    a.write("f", "lower");
    let mut options = TransferOptions::default();
    options.overwrite = true;
    let exported = a.stash.export(to.path(), &options).unwrap();
    let read = |name| fs::read_to_string(to.path().join(name)).unwrap();
    assert_eq!(read("F"), "upper");
    let due = if folds_case { ("upper", 1) } else { ("lower", 0) };
    assert_eq!((read("f").as_str(), exported.in_the_way), due);
}

#[cfg(unix)]
#[test]
fn an_export_never_writes_through_a_link() {
    let (a, to, elsewhere) =
        (Peer::local(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    a.write("link/f", "x");
    std::os::unix::fs::symlink(elsewhere.path(), to.path().join("link")).unwrap();
    assert_eq!(a.stash.export(to.path(), &TransferOptions::default()).unwrap().skipped.len(), 1);
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
}
