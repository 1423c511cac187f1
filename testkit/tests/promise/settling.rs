//! Conflicts through their life: three writers, later edits, and settling them once for everyone.

use stash_engine::{ConflictKind, Edit, Keep};

use crate::peer::{Peer, files, pair, path, settle};

const PRICES: [&str; 3] = ["top\nprice 100\n", "top\nprice 150\n", "top\nprice 200\n"];
const VALUES: [&str; 3] = [r#"{"v": 1, "w": 0}"#, r#"{"v": 2, "w": 0}"#, r#"{"v": 3, "w": 0}"#];

/// Each conflict's sides as `AUTHOR: TEXT`, with a star before those that are not in the file.
fn sides(peer: &Peer) -> Vec<Vec<String>> {
    let conflicts = peer.stash.conflicts().unwrap().into_iter();
    let side = |it: stash_engine::ConflictSide| {
        format!("{}{}: {}", if it.current { "" } else { "*" }, it.author, it.text)
    };
    conflicts.map(|conflict| conflict.sides.into_iter().map(side).collect()).collect()
}

/// `A` reaches the remote first.
async fn collided(name: &str, [base, first, second]: [&str; 3]) -> (Peer, Peer) {
    let (a, b) = pair(&[(name, base)]).await;
    a.write(name, first);
    b.write(name, second);
    settle(&[&a, &b]).await;
    (a, b)
}

fn keep(peer: &Peer, name: &str, keep: Keep) {
    assert_eq!(peer.stash.resolve(&path(name), None, keep).unwrap(), 1);
}

#[tokio::test]
async fn the_value_that_the_remote_had_first_stays_and_the_other_is_listed() {
    let (a, b) = collided("p.json", VALUES).await;
    assert_eq!(b.read("p.json"), VALUES[1]);
    assert_eq!(sides(&b), [["A: 2", "*B: 3"]]);
    assert_eq!(a.stash.conflicts().unwrap(), a.join("C").await.stash.conflicts().unwrap());
    assert_eq!(a.stash.read(&path("p.json")).unwrap().conflicts, b.stash.conflicts().unwrap());
}

#[tokio::test]
async fn keeping_a_side_gives_that_side_s_file_on_every_replica() {
    let table = "| a | b |\n|---|---|\n| 1 | 2 |\n";
    for (name, texts) in [
        ("n.md", PRICES),
        ("n.md", ["price 100", "price 150", "price 200"]),
        ("n.md", ["a\r\nprice 100", "a\r\nprice 150", "a\r\nprice 200"]),
        ("n.md", ["é\nb two\nc\n", "é\nc\n", "é\nb 2\nc\n"]),
        (
            "n.md",
            [
                table,
                "| a | b | c |\n|---|---|---|\n| 1 | 2 | 3 |\n",
                &format!("{table}| 4 | 5 |\n"),
            ],
        ),
        ("p.json", VALUES),
        ("p.json", [VALUES[0], r#"{"w": 0}"#, VALUES[2]]),
        ("p.json", [VALUES[0], VALUES[1], r#"{"w": 0}"#]),
        ("f.py", ["a()\nb()\n", "a()\n", "a()\nb(2)\n"]),
    ] {
        for side in 1..=2 {
            let (a, b) = collided(name, texts).await;
            keep(&a, name, Keep::Side(side));
            assert_eq!(settle(&[&a, &b]).await, files(&[(name, texts[side])]), "{texts:?}");
            assert_eq!(sides(&b).len(), 0, "{texts:?}");
        }
    }
}

#[tokio::test]
async fn three_writers_are_three_sides_in_every_order() {
    for (name, [base, first, second], third) in
        [("n.md", PRICES, "top\nprice 300\n"), ("p.json", VALUES, r#"{"v": 4, "w": 0}"#)]
    {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let (a, b) = pair(&[(name, base)]).await;
            let c = a.join("C").await;
            let (peers, texts) = ([&a, &b, &c], [first, second, third]);
            peers.iter().zip(texts).for_each(|(peer, text)| drop(peer.write(name, text)));
            settle(&order.map(|index| peers[index])).await;
            let conflicts = c.stash.conflicts().unwrap();
            let authors: Vec<_> =
                conflicts.iter().flat_map(|it| &it.sides).map(|it| it.author.as_str()).collect();
            assert_eq!(
                (conflicts.len(), authors),
                (1, order.map(|index| ["A", "B", "C"][index]).into())
            );

            keep(&a, name, Keep::Side(2));
            assert_eq!(settle(&peers).await[name], texts[order[1]]);
        }
    }
}

#[tokio::test]
async fn a_side_has_the_author_of_its_passage_and_not_the_last_one_of_the_file() {
    let (a, b) = pair(&[("n.md", "one\n\nprice 100\n\ngone soon\n\nend\n")]).await;
    let c = a.join("C").await;
    a.write("n.md", "one\n\nprice 150\n\n\nend\n");
    settle(&[&a, &b]).await;
    b.edit("n.md", "one", "ONE").unwrap();
    b.sync().await;
    c.write("n.md", "one\n\nprice 200\n\ngone later\n\nend\n");
    c.sync().await;
    assert_eq!(sides(&c), [["A: price 150", "C: price 200"], ["*A: ", "C: gone later"]]);
}

#[tokio::test]
async fn only_an_edit_that_decides_a_conflict_settles_it() {
    for (name, texts, old, new, is_open) in [
        ("n.md", PRICES, "top", "TOP\nand more", true),
        ("n.md", PRICES, "150\n", "150\nbetween\n", true),
        ("n.md", PRICES, "price 200\n", "", false),
        ("n.md", PRICES, "200", "200 EUR", false),
        ("p.json", VALUES, "0", "9", true),
        ("p.json", VALUES, "2,", "2, \"x\": 2,", true),
        ("p.json", VALUES, "2", "25", false),
    ] {
        let (a, b) = collided(name, texts).await;
        let before = sides(&a);
        b.edit(name, old, new).unwrap();
        settle(&[&a, &b]).await;
        assert_eq!(sides(&a), if is_open { before } else { Vec::new() }, "{old:?} to {new:?}");
    }
}

#[tokio::test]
async fn an_edit_by_someone_who_has_not_seen_the_conflict_leaves_it_open() {
    let (a, b) = pair(&[("p.json", VALUES[0])]).await;
    a.write("p.json", VALUES[1]);
    a.sync().await;
    b.write("p.json", VALUES[2]);
    b.sync().await;
    a.edit("p.json", "2", "5").unwrap();
    settle(&[&a, &b]).await;
    assert_eq!(sides(&b), [["A: 5", "*B: 3"]]);
}

#[tokio::test]
async fn two_who_settle_alike_get_that_once_and_otherwise_a_new_conflict() {
    for (name, texts) in [("n.md", PRICES), ("p.json", VALUES)] {
        for (one, other) in [(1, 1), (2, 2), (1, 2), (2, 1)] {
            let (a, b) = collided(name, texts).await;
            keep(&a, name, Keep::Side(one));
            keep(&b, name, Keep::Side(other));
            let end = settle(&[&a, &b]).await.remove(name).unwrap();
            assert_eq!(sides(&a).len(), usize::from(one != other), "{end}");
            if one != other {
                keep(&a, name, Keep::Side(1));
            }
            assert_eq!(a.read(name), texts[one]);
        }
    }
}

#[tokio::test]
async fn other_line_ends_on_one_side_are_no_edit() {
    let texts = ["a: 1\nb: 2\n", "a: 5\r\nb: 2\r\n", "a: 1\nb: 2\nc: 3\n"];
    for name in ["n.md", "p.yaml", "f.py"] {
        let (a, _) = collided(name, texts).await;
        assert_eq!((a.read(name).as_str(), sides(&a).len()), ("a: 5\r\nb: 2\r\nc: 3\r\n", 0));
    }
    let (a, _) = collided("n.md", PRICES).await;
    let before = sides(&a);
    a.write("n.md", a.read("n.md").replace('\n', "\r\n"));
    assert_eq!(sides(&a), before);
}

#[tokio::test]
async fn keeping_the_file_as_it_is_changes_no_text() {
    let (a, b) = collided("n.md", PRICES).await;
    let text = a.read("n.md");
    keep(&a, "n.md", Keep::Current);
    assert_eq!((settle(&[&a, &b]).await, sides(&b).len()), (files(&[("n.md", &text)]), 0));
}

#[tokio::test]
async fn a_copy_and_a_revived_file_are_settled_for_everyone() {
    for (choice, wanted) in
        [(Keep::Side(1), (0, 1)), (Keep::Side(2), (1, 1)), (Keep::Current, (0, 2))]
    {
        let (a, b) = pair(&[]).await;
        a.write("n.md", "A");

        b.write("n.md", "B");
        settle(&[&a, &b]).await;
        let texts = if a.read("n.md") == "A" { ["A", "B"] } else { ["B", "A"] };
        assert_eq!(sides(&a), [[format!("{0}: {0}", texts[0]), format!("*{0}: {0}", texts[1])]]);
        keep(&a, "n.md", choice);
        let end = settle(&[&a, &b]).await;
        assert_eq!(
            (end["n.md"].as_str(), end.len(), sides(&b).len()),
            (texts[wanted.0], wanted.1, 0)
        );
    }
    for (choice, left) in [(Keep::Side(1), 1), (Keep::Side(2), 0), (Keep::Current, 1)] {
        let (a, b) = pair(&[("n.md", "old\n")]).await;
        a.remove("n.md");
        b.write("n.md", "new\n");
        settle(&[&a, &b]).await;
        assert_eq!(a.stash.conflicts().unwrap()[0].kind, ConflictKind::Revived);
        assert_eq!(sides(&a), [["B: new\n", "*A: "]]);
        keep(&a, "n.md", choice);
        assert_eq!((settle(&[&a, &b]).await.len(), sides(&b).len()), (left, 0));
    }
}

#[tokio::test]
async fn a_wrong_id_or_side_changes_nothing() {
    let (a, _) = collided("n.md", PRICES).await;
    let before = a.stash.read(&path("n.md")).unwrap();
    let refusal = |id, keep| a.stash.resolve(&path("n.md"), id, keep).unwrap_err().to_string();
    assert!(refusal(Some("nothing"), Keep::Current).contains(&before.conflicts[0].id));
    assert!(
        refusal(None, Keep::Side(3)).contains("only 2")
            && refusal(None, Keep::Side(0)).contains("only 2")
    );
    assert_eq!(a.stash.read(&path("n.md")).unwrap(), before);
}

#[test]
fn a_writer_whose_value_lost_is_told_and_one_whose_value_stands_is_not() {
    let a = Peer::local();
    let base = a.write("p.json", VALUES[0]).version;
    let write = |text: &str, base| {
        a.stash.write_at(&path("p.json"), &Edit::Content(text.into()), base).unwrap()
    };
    let (first, second) = (write(VALUES[1], &base), write(VALUES[2], &base));
    assert_eq!((second.is_overruled, second.conflicts.len()), (true, 1));
    let later = write(&VALUES[1].replace('0', "7"), &first.version);
    assert_eq!((later.is_overruled, later.conflicts), (false, second.conflicts));
}

#[test]
fn added_lines_start_a_line_in_prose_alone() {
    for (name, old, added, new) in [
        ("n.md", "- milk", "- jam\n", "- milk\n- jam\n"),
        ("n.md", "a\r\nb", "c\r\n", "a\r\nb\r\nc\r\n"),
        ("n.md", "- milk", ", oat", "- milk, oat"),
        ("n.md", "- milk", "\n- jam\n", "- milk\n- jam\n"),
        ("n.md", "", "- jam\n", "- jam\n"),
        ("f.py", "a(", ")\n", "a()\n"),
    ] {
        let a = Peer::local();
        a.write(name, old);
        a.stash.write(&path(name), &Edit::AppendText(added.to_owned())).unwrap();
        assert_eq!(a.read(name), new);
    }
}
