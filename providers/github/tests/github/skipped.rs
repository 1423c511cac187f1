//! A person's file that a stash cannot hold stays in the repository, whatever the stash does.

use stash_engine::{MAX_FILE_SIZE, ProblemKind};
use stash_testkit::github::Edit;

use crate::machine::Machine;
use crate::rig::{REPOSITORY, Rig};

const A: (&str, &str) = ("a.md", "a");
const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:\
                       0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\nsize 9\n";

fn oversized() -> Vec<u8> {
    vec![0; MAX_FILE_SIZE as usize + 1]
}

fn skipped(machine: &Machine) -> Vec<(String, String)> {
    let problems = machine.stash().status().unwrap().problems.into_iter();
    let problems = problems.inspect(|it| assert_eq!(it.kind, ProblemKind::Skipped));
    problems.map(|it| (it.subject, it.message)).collect()
}

#[tokio::test]
async fn it_outlives_every_change_at_its_path_on_a_replica_that_joined_later() {
    for (content, reason) in [(oversized(), "too large"), (POINTER.into(), "Git LFS pointer")] {
        let rig = Rig::start().await;
        let (a, _) = rig.pair(&[A]).await;
        rig.repository().commit("Ada", [Edit::write("d/theirs", content.clone())]);
        a.sync().await.unwrap();
        a.write("later.md", "later");
        a.sync().await.unwrap();

        let c = rig.machine("c");
        c.join(REPOSITORY, false).await.unwrap();
        let rename = |from: &str, to: &str| {
            c.stash().rename(&from.parse().unwrap(), &to.parse().unwrap(), false).unwrap();
        };
        let remove = |path: &str| _ = c.stash().remove_all(&path.parse().unwrap()).unwrap();
        let steps: [&dyn Fn(); 9] = [
            &|| c.write("d/theirs", "ours"),
            &|| c.write("d/theirs", "edited"),
            &|| rename("d/theirs", "moved"),
            &|| rename("moved", "d/theirs"),
            &|| remove("d/theirs"),
            &|| c.write("d/theirs/below", "ours"),
            &|| remove("d"),
            &|| c.write("d", "ours"),
            &|| remove("d"),
        ];
        for (number, step) in steps.into_iter().enumerate() {
            step();
            c.sync().await.unwrap();
            assert!(rig.repository().rendered()["d/theirs"] == content, "{reason}, step {number}");
        }
        rig.assert_settles([&a, &c], &[A, ("later.md", "later")]).await;
        for machine in [&a, &c] {
            let [(path, message)] = &skipped(machine)[..] else { panic!("{reason}") };
            assert!(path == "d/theirs" && message.contains(reason), "{message}");
        }
    }
}

#[tokio::test]
async fn it_may_take_the_place_of_a_file_that_has_a_pending_edit() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    a.write("a.md", "edited");
    rig.repository().commit("Ada", [Edit::write("a.md", POINTER)]);
    a.sync().await.unwrap();
    rig.repository().commit("Ada", [Edit::write("b.md", "b")]);
    b.write("a.md", "a!");
    b.sync().await.unwrap();
    assert_eq!(rig.repository().text("a.md").unwrap(), POINTER);
    assert_eq!((skipped(&a).len(), skipped(&b).len()), (1, 1));
}

#[tokio::test]
async fn removing_it_shows_the_files_that_it_hid_and_deletes_none() {
    for ours in ["d/theirs", "d/theirs/below", "d"] {
        let rig = Rig::start().await;
        let (a, b) = rig.pair(&[]).await;
        rig.repository().commit("Ada", [Edit::write("d/theirs", POINTER)]);
        a.write(ours, "ours");
        a.sync().await.unwrap();
        rig.repository().commit("Ada", [Edit::delete("d/theirs")]);
        rig.assert_settles([&b, &a], &[(ours, "ours")]).await;
        assert_eq!(rig.repository().rendered(), [(ours.to_owned(), "ours".into())].into());
        assert_eq!([skipped(&a), skipped(&b)], [[], []]);
        assert_eq!(rig.repository().text(".stash/skipped.json"), None);
    }
}

#[tokio::test]
async fn replacing_it_keeps_the_file_that_it_hid_as_a_conflict_copy() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[]).await;
    rig.repository().commit("Ada", [Edit::write("a.md", POINTER)]);
    a.write("a.md", "unseen");
    a.sync().await.unwrap();
    rig.repository().commit("Ada", [Edit::write("a.md", "theirs")]);
    b.sync().await.unwrap();
    let copy = b.texts().into_keys().find(|path| path.contains(".conflict-")).unwrap();
    rig.assert_settles([&a, &b], &[("a.md", "theirs"), (&copy, "unseen")]).await;
    assert_eq!(rig.repository().text(&copy).unwrap(), "unseen");
    assert_eq!(a.stash().status().unwrap().conflicts, 1);
}

#[tokio::test]
async fn putting_back_what_it_replaced_makes_no_copy() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    for content in [POINTER, A.1] {
        rig.repository().commit("Ada", [Edit::write("a.md", content)]);
        rig.assert_settles([&a, &b], &[A]).await;
    }
    assert_eq!(skipped(&b), []);
}

#[tokio::test]
async fn a_list_that_a_person_deletes_is_put_back() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    rig.repository().commit("Ada", [Edit::write("a.md", POINTER)]);
    a.sync().await.unwrap();
    rig.repository().commit("Ada", [Edit::delete(".stash/skipped.json")]);
    b.write("a.md", "edited");
    rig.assert_settles([&b, &a], &[("a.md", "edited")]).await;
    assert_eq!(rig.repository().text("a.md").unwrap(), POINTER);
}

#[tokio::test]
async fn a_path_in_two_unicode_forms_keeps_both_files() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[]).await;
    let (composed, decomposed) = ("\u{e9}", "e\u{301}");
    rig.repository().commit("Ada", [Edit::write(composed, "1"), Edit::write(decomposed, "2")]);
    let rendered = rig.repository().rendered();
    rig.assert_settles([&a, &b], &[(composed, "1")]).await;
    assert_eq!(rig.repository().rendered(), rendered);
    rig.repository().commit("Ada", [Edit::delete(decomposed)]);
    rig.assert_settles([&a, &b], &[(composed, "1")]).await;
}

#[tokio::test]
async fn an_oversized_file_stays_even_if_no_replica_listed_it() {
    let (rig, store, _) = Rig::with_files(&[A]).await;
    let head = rig.repository().commit("Ada", [Edit::write("a.md", oversized())]);
    store.publish(Some(&head), &store.batch(&[("a.md", "new")])).await.unwrap();
    assert!(rig.repository().rendered()["a.md"] == oversized());
}

#[tokio::test]
async fn editing_a_file_that_another_replica_wrote_asks_for_no_size() {
    let rig = Rig::start().await;
    let (a, b) = rig.pair(&[A]).await;
    a.write("a.md", "first");
    a.sync().await.unwrap();
    b.sync().await.unwrap();
    b.write("a.md", "second");
    rig.github.take_log();
    b.sync().await.unwrap();
    assert_eq!((rig.github.requests(), rig.github.writes()), (2, 1));
}
