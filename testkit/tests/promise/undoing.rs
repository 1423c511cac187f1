//! Taking files back to a time, and taking back one author's changes.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use stash_engine::{Clock, ConflictKind, Edit, Keep, Replacement, Revert, Stash};
use stash_testkit::require;
use stash_testkit::simulation::{SimulatedClock, explore};

use crate::peer::{Peer, files, options, path, settle};

const AGENT: &str = "ada (robot)";

/// Two replicas on one clock. An agent works on the first.
struct Team {
    a: Peer,
    b: Peer,
    agent: Stash,
    clock: Arc<SimulatedClock>,
}

impl Team {
    async fn new(first: &[(&str, &str)]) -> Self {
        let (clock, [mut a, mut b]) =
            (Arc::new(SimulatedClock::default()), ["ada", "bob"].map(options));
        (a.clock, b.clock) = (clock.clone(), clock.clone());
        let a = Peer::create(a).await;
        first.iter().for_each(|(path, text)| drop(a.write(path, text)));
        a.sync().await;
        let (b, agent) = (a.join_with(b).await, a.stash.with_author(AGENT));
        Self { a, b, agent, clock }
    }

    /// A second in which nothing happens.
    fn mark(&self) -> SystemTime {
        self.clock.advance(Duration::from_secs(1));
        let now = self.clock.now();
        self.clock.advance(Duration::from_secs(1));
        now
    }

    fn write(&self, at: &str, content: impl AsRef<[u8]>) {
        self.agent.write(&path(at), &Edit::Content(content.as_ref().into())).unwrap();
    }

    fn edit(&self, at: &str, old: &str, new: &str) {
        self.agent.write(&path(at), &Edit::Replace(vec![Replacement::new(old, new)])).unwrap();
    }

    async fn settle(&self) -> BTreeMap<String, String> {
        settle(&[&self.a, &self.b]).await
    }

    /// Has Bob take back what the agent did, and returns the files.
    async fn undo(&self, since: SystemTime) -> BTreeMap<String, String> {
        self.settle().await;
        let what = Revert::Author("Robot".to_owned(), since);
        let (before, preview) = (self.b.files(), self.b.stash.preview_revert(&what).unwrap());
        assert_eq!(self.b.files(), before);
        assert_eq!(self.b.stash.revert(&what).unwrap().files.len(), preview.files.len());
        self.settle().await
    }

    fn conflicts(&self) -> Vec<(String, ConflictKind)> {
        self.b.stash.conflicts().unwrap().iter().map(|it| (it.path.to_string(), it.kind)).collect()
    }
}

#[tokio::test]
async fn an_agents_run_is_taken_back_and_what_others_did_stays() {
    let start = [
        ("a.md", "one\ntwo\nthree\n"),
        ("b.md", "b\n"),
        ("c.md", "c\n"),
        ("d.json", "{\"x\": 1, \"y\": 2}"),
    ];
    let team = Team::new(&start).await;
    team.write("earlier.md", "stays\n");
    let since = team.mark();
    team.edit("a.md", "one", "ONE");
    team.agent.write(&path("a.md"), &Edit::Append("junk\n".into())).unwrap();
    team.a.append("a.md", "four\n");
    team.edit("a.md", "three\n", "");
    team.b.edit("a.md", "two", "TWO").unwrap();
    team.agent.remove(&path("b.md")).unwrap();
    team.agent.rename(&path("c.md"), &path("x/c.md"), false).unwrap();
    team.a.append("x/c.md", "more\n");
    team.edit("d.json", "1", "9");
    team.a.edit("d.json", "2", "3").unwrap();
    team.write("junk.md", "junk");
    team.b.write("new.md", "Bob's\n");
    let (wrecked, later) = (team.settle().await, team.mark());

    let due = [
        ("a.md", "one\nTWO\nthree\nfour\n"),
        ("b.md", "b\n"),
        ("c.md", "c\nmore\n"),
        ("d.json", "{\"x\": 1, \"y\": 3}"),
        ("earlier.md", "stays\n"),
        ("new.md", "Bob's\n"),
    ];
    assert_eq!((team.undo(since).await, team.conflicts()), (files(&due), vec![]));
    assert_eq!((team.undo(since).await, team.conflicts()), (files(&due), vec![]));
    team.a.stash.revert(&Revert::Author("bob".to_owned(), later)).unwrap();
    assert_eq!(team.settle().await, wrecked);
}

#[tokio::test]
async fn what_someone_has_built_on_stays_and_is_a_conflict() {
    let team = Team::new(&[("a.md", "The sky is blue.\n\nEnd\n"), ("taken.md", "old\n")]).await;
    let since = team.mark();
    team.edit("a.md", "blue", "green");
    team.edit("a.md", "End", "Fin");
    team.write("plan.md", "A plan\n");
    team.agent.remove(&path("taken.md")).unwrap();
    team.settle().await;
    team.b.edit("a.md", "green", "grey").unwrap();
    team.b.append("plan.md", "Agreed\n");
    team.b.write("taken.md", "new\n");

    let mut after = team.undo(since).await;
    let (copy, old) = after.extract_if(.., |path, _| path.contains("conflict")).next().unwrap();
    let due = [
        ("a.md", "The sky is grey.\n\nEnd\n"),
        ("plan.md", "A plan\nAgreed\n"),
        ("taken.md", "new\n"),
    ];
    assert_eq!((after, old.as_str()), (files(&due), "old\n"));
    let kinds = [
        ("a.md", ConflictKind::Overlap),
        ("plan.md", ConflictKind::Revived),
        (&copy, ConflictKind::Copy),
    ];
    assert_eq!(team.conflicts(), kinds.map(|(path, kind)| (path.to_owned(), kind)));
    team.b.stash.resolve(&path("a.md"), None, Keep::Side(2)).unwrap();
    assert_eq!(team.b.read("a.md"), "The sky is blue.\n\nEnd\n");
}

#[tokio::test]
async fn an_edit_that_collided_with_the_agents_is_left_alone() {
    let team = Team::new(&[("a.md", "The sky is blue.\n")]).await;
    let since = team.mark();
    team.edit("a.md", "blue", "green");
    team.b.edit("a.md", "blue", "grey").unwrap();
    assert_eq!(team.undo(since).await, files(&[("a.md", "The sky is grey.\n")]));
}

#[tokio::test]
async fn a_binary_comes_back_though_the_versions_between_never_arrived() {
    let team = Team::new(&[]).await;
    team.a.write("photo", b"\xff first");
    team.settle().await;
    let since = team.mark();
    team.write("photo", b"\xff second");
    team.write("photo", b"\xff third");
    team.write("scratch", "gone before any sync");
    team.agent.remove(&path("scratch")).unwrap();
    team.settle().await;
    let preview = team.b.stash.preview_revert(&Revert::Author(AGENT.to_owned(), since)).unwrap();
    assert_eq!(preview.elsewhere, [path("scratch")]);
    assert_eq!(team.undo(since).await, files(&[("photo", "\u{fffd} first")]));
}

#[tokio::test]
async fn a_directory_goes_back_alone_and_its_files_return_to_where_they_were() {
    let team = Team::new(&[("d/a", "a"), ("d/b", "b"), ("out", "out"), ("other", "1")]).await;
    let then = team.mark();
    team.a.rename("d/a", "left");
    team.a.rename("out", "d/in");
    team.a.write("d/b", "B");
    team.a.write("d/new", "new");
    team.a.write("other", "2");
    let diffs = team.a.stash.diff_since(Some(&path("d")), then).unwrap();
    let sides = diffs
        .iter()
        .map(|it| [&it.from, &it.to].map(|it| it.as_ref().map_or("", |it| it.as_str())));
    assert_eq!(
        Vec::from_iter(sides),
        [["d/b", "d/b"], ["out", "d/in"], ["", "d/new"], ["d/a", "left"]]
    );
    team.a.stash.revert(&Revert::To(Some(path("d")), then)).unwrap();
    assert_eq!(
        team.settle().await,
        files(&[("d/a", "a"), ("d/b", "b"), ("out", "out"), ("other", "2")])
    );
    assert!(team.a.stash.revert(&Revert::To(Some(path("nowhere")), then)).is_err());
}

#[tokio::test]
async fn nothing_goes_back_unless_everything_can() {
    let team = Team::new(&[("edited", "old"), ("pruned", "old")]).await;
    let then = team.mark();
    team.a.write("edited", "new");
    team.a.remove("pruned");
    team.settle().await;
    team.a.stash.prune(Duration::ZERO).unwrap();
    let refusal = team.a.stash.revert(&Revert::To(None, then)).unwrap_err().to_string();
    assert!(refusal.contains("pruned is not on this replica"), "{refusal}");
    assert_eq!(team.a.files(), files(&[("edited", "new")]));
}

#[tokio::test]
async fn a_revert_that_a_crash_cut_short_is_finished_around_any_later_write() {
    let team = Team::new(&[("a.md", "one\n\ntwo\n"), ("b.md", "b"), ("c.md", "c")]).await;
    let then = team.mark();
    team.a.write("a.md", "ONE\n\ntwo\n");
    team.a.write("b.md", "B");
    team.a.remove("c.md");
    let (crashed, names) = (team.a.copied(), [team.a.object("a.md"), team.a.object("b.md")]);
    team.a.stash.revert(&Revert::To(None, then)).unwrap();
    crashed.write("a.md", "ONE\n\nTWO\n");
    let changeset = crashed.folder().join("changeset");
    fs::create_dir(&changeset).unwrap();
    for name in names.iter().map(String::as_str).chain(["structure.automerge"]) {
        let id = name.trim_start_matches("docs/").trim_end_matches(".automerge");
        fs::copy(team.a.folder().join(name), changeset.join(id)).unwrap();
    }
    let due = files(&[("a.md", "one\n\nTWO\n"), ("b.md", "b"), ("c.md", "c")]);
    assert_eq!((crashed.reopened().files(), changeset.exists()), (due, false));
}

/// A step is what is done, and to which two paths.
fn act(stash: &Stash, number: usize, (kind, first, second): (u8, usize, usize)) {
    let [from, to] =
        [first, second].map(|it| path(["a.md", "b.md", "d", "d/c.md", "d/e/f.md"][it]));
    // What is refused changes nothing.
    let _ = match kind {
        0 | 1 => stash.write(&from, &Edit::Append(format!("line {number}\n").into())).map(drop),
        2 => stash.write(&from, &Edit::Content(format!("text {number}\n").into())).map(drop),
        3 => stash.write(&from, &Edit::Content(vec![0xff, number as u8])).map(drop),
        4 => stash.remove_all(&from).map(drop),
        5 => stash.restore(&from, None).map(drop),
        _ => stash.rename(&from, &to, true).map(drop),
    };
}

#[test]
fn any_run_can_be_taken_back_to_any_of_its_moments() {
    let steps = proptest::collection::vec((0..8_u8, 0..5_usize, 0..5_usize), 2..25);
    explore(60, &(steps, any::<[usize; 2]>()), async |(steps, [start, end])| {
        let (team, start) = (Team::new(&[]).await, start % steps.len());
        let mut moments = Vec::new();
        for (number, step) in steps.into_iter().enumerate() {
            moments.push((team.mark(), team.a.files()));
            act(if number < start { &team.a.stash } else { &team.agent }, number, step);
        }
        moments.push((team.mark(), team.a.files()));
        let undo = Revert::Author(AGENT.to_owned(), moments[start].0);
        let [other, last] = [end % moments.len(), moments.len() - 1];
        let back = [other, last].map(|it| (Revert::To(None, moments[it].0), it));
        for (what, moment) in [(undo, start)].into_iter().chain(back) {
            team.a.stash.revert(&what)?;
            let (found, due) = (team.a.files(), &moments[moment].1);
            require!(found == *due, "{what:?} gave {found:?}, not {due:?}");
        }
        Ok(())
    });
}

#[tokio::test]
async fn a_replaced_text_that_is_brought_back_is_no_longer_part_of_the_file_that_replaced_it() {
    for is_edited in [false, true] {
        let team = Team::new(&[("a.md", "text\n")]).await;
        team.a.write("a.md", b"\xff");
        team.a.rename("a.md", "b.md");
        let (before, since) = (team.a.files(), team.mark());
        if is_edited {
            team.write("b.md", b"\xff\xff");
        }
        team.agent.restore(&path("a.md"), None).unwrap();
        team.write("a.md", "text\nmore\n");
        team.a.stash.revert(&Revert::Author(AGENT.to_owned(), since)).unwrap();
        assert_eq!(team.a.files(), before);
    }
}

#[tokio::test]
async fn a_time_at_which_replicas_were_apart_gives_their_merge() {
    let team = Team::new(&[("a.toml", "x = 1\n")]).await;
    team.a.edit("a.toml", "1", "2").unwrap();
    team.b.edit("a.toml", "1", "3").unwrap();
    let at = team.mark();
    team.a.append("a.toml", "y = 1\n");
    team.settle().await;
    team.a.stash.revert(&Revert::To(None, at)).unwrap();
    let text = team.a.read("a.toml");
    assert!(["x = 2\n", "x = 3\n"].contains(&text.as_str()), "{text}");
}

#[tokio::test]
async fn going_back_moves_no_file_that_was_not_asked_for() {
    let team = Team::new(&[("d/x.md", "x")]).await;
    let at = team.mark();
    team.a.remove("d/x.md");
    team.a.write("d", "in the way");
    let outcome = team.a.stash.revert(&Revert::To(Some(path("d/x.md")), at));
    assert!(matches!(outcome, Err(stash_engine::Error::IsFile(_))));
    assert_eq!(team.a.files(), files(&[("d", "in the way")]));
}

#[tokio::test]
async fn edits_in_a_text_that_was_replaced_since_are_a_conflict() {
    let team = Team::new(&[("a.md", "one\n")]).await;
    let since = team.mark();
    team.edit("a.md", "one", "junk");
    team.a.write("a.md", b"junk\n\xff");
    team.a.stash.revert(&Revert::Author("robot".to_owned(), since)).unwrap();
    assert_eq!(Vec::from_iter(team.settle().await.into_values()), ["one\n", "junk\n\u{fffd}"]);
    assert_eq!(team.conflicts()[0].1, ConflictKind::Copy);
}
