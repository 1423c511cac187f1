//! Two machines go through the same steps, one mirroring under the real watch and one by full scans.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use notify::RecursiveMode;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use stash_engine::{
    Clock, Demand, Edit, Entropy, HistoryQuery, Home, HomeOptions, MassDeletion, Progress, Session,
    SessionOptions, Stash, SyncOptions, Tracker,
};
use tempfile::TempDir;

use super::*;

const FILES: &[&str] = &[
    "a.md",
    "b.md",
    "d/a.md",
    "d/b.md",
    "d/e/a.md",
    "d/e",
    "x/a.log",
    "x/y/b.md",
    "\u{e9}.md",
    "e\u{301}.md",
    "e\u{301}/a.md",
    "d/id_rsa",
    ".a.md.icloud",
    "many/1.md",
    ".env",
];
const DIRECTORIES: &[&str] = &["d", "d/e", "x", "x/y", "z", "many"];
const IGNORE_FILES: &[&str] = &[".gitignore", ".stashignore", "d/.gitignore"];
const RULES: &[&str] = &["", "x/\n", "*.log\n", "e/\n!.env\n", "a.md\n", "b.md\n", "!x/\n", "\0"];
const CHECKOUTS: &[&str] = &["", "d"];

#[derive(Clone, Debug)]
enum Step {
    Disk(Change),
    Write(&'static str, String),
    Remove(&'static str),
    Rename(&'static str, &'static str),
    Allow(&'static str),
    /// A `stash sync`, which knows nothing of the watch.
    Decide(MassDeletion),
    /// With a change during its grace, if it has one.
    Round(Option<Change>),
}

#[derive(Clone, Debug)]
enum Change {
    Save(&'static str, String),
    Delete(&'static str),
    Move(&'static str, &'static str),
    MakePrivate(&'static str),
    Symlink(&'static str),
    /// Saves a file that has a second name outside the folder.
    HardLink(&'static str),
    SaveOutside(String),
    Git(&'static str, &'static str, &'static str),
    /// Saves twelve files in `many`, with this mode.
    Fill(u32),
}

fn text() -> impl Strategy<Value = String> {
    let lines = (0..3, 0..3).prop_map(|(body, end)| format!("A long line, the {body}.\n{end}\n"));
    prop_oneof![8 => lines, 1 => Just(String::new())]
}

fn change() -> impl Strategy<Value = Change> {
    let (file, directory) = (|| select(FILES), || select(DIRECTORIES));
    let git = [
        ("HEAD", "ref: one"),
        ("HEAD", "ref: two"),
        ("info/exclude", "b.md"),
        ("info/exclude", ""),
    ];
    prop_oneof![
        24 => (file(), text()).prop_map(|(name, text)| Change::Save(name, text)),
        1 => (select(IGNORE_FILES), select(RULES)).prop_map(|it| Change::Save(it.0, it.1.into())),
        6 => prop_oneof![file(), directory()].prop_map(Change::Delete),
        8 => (file(), file()).prop_map(|(from, to)| Change::Move(from, to)),
        3 => (directory(), directory()).prop_map(|(from, to)| Change::Move(from, to)),
        2 => file().prop_map(Change::MakePrivate),
        1 => prop_oneof![file(), directory()].prop_map(Change::Symlink),
        1 => file().prop_map(Change::HardLink),
        2 => text().prop_map(Change::SaveOutside),
        1 => (select(CHECKOUTS), select(git.to_vec())).prop_map(|(at, it)| Change::Git(at, it.0, it.1)),
        1 => select(&[0o644, 0o600][..]).prop_map(Change::Fill),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let (file, directory) = (|| select(FILES), || select(DIRECTORIES));
    prop_oneof![
        30 => change().prop_map(Step::Disk),
        12 => (file(), text()).prop_map(|(path, text)| Step::Write(path, text)),
        1 => (select(IGNORE_FILES), select(RULES)).prop_map(|it| Step::Write(it.0, it.1.into())),
        2 => prop_oneof![file(), directory()].prop_map(Step::Remove),
        5 => prop_oneof![(file(), file()), (directory(), directory())].prop_map(|it| Step::Rename(it.0, it.1)),
        1 => prop_oneof![file(), directory()].prop_map(Step::Allow),
        2 => select(&[MassDeletion::Accept, MassDeletion::Restore][..]).prop_map(Step::Decide),
        30 => proptest::option::weighted(0.2, change()).prop_map(Step::Round),
    ]
}

impl Change {
    /// Makes the change, or as much of it as the folder allows.
    fn make(&self, folder: &Path) -> std::io::Result<()> {
        let place = |name: &str| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).map(|()| path)
        };
        let outside = folder.with_file_name("outside");
        match self {
            Self::Save(name, text) => fs::write(place(name)?, text),
            Self::Delete(name) => fs::remove_file(folder.join(name))
                .or_else(|_| fs::remove_dir_all(folder.join(name))),
            Self::Move(from, to) => fs::rename(folder.join(from), place(to)?),
            Self::MakePrivate(name) if folder.join(name).is_file() => {
                fs::set_permissions(folder.join(name), Permissions::from_mode(0o600))
            }
            Self::MakePrivate(_) => Ok(()),
            Self::Symlink(name) => symlink("/dev/null/nowhere", place(name)?),
            Self::HardLink(name) => {
                fs::write(&outside, "linked\n").and_then(|()| fs::hard_link(outside, place(name)?))
            }
            Self::SaveOutside(text) => fs::write(outside, text),
            Self::Git(at, name, text) => {
                fs::write(place(format!("{at}/.git/{name}").trim_start_matches('/'))?, text)
            }
            Self::Fill(mode) => (0..12).try_for_each(|number| {
                let file = place(&format!("many/{number}.md"))?;
                fs::write(&file, format!("{number}\n"))?;
                fs::set_permissions(file, Permissions::from_mode(*mode))
            }),
        }
    }
}

/// Time and randomness that depend on the step alone, so that both machines make equal documents.
#[derive(Default)]
struct Script {
    step: AtomicU64,
    draws: AtomicU64,
    during_grace: Mutex<Option<(Change, PathBuf)>>,
}

#[async_trait]
impl Clock for Script {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_800_000_000 + self.step.load(Ordering::Relaxed))
    }

    async fn sleep(&self, _: Duration) {
        if let Some((change, folder)) = self.during_grace.lock().unwrap().take() {
            let _ = change.make(&folder);
        }
    }
}

impl Entropy for Script {
    fn next(&self) -> u128 {
        let step = self.step.load(Ordering::Relaxed);
        let number = u128::from(step << 16 | self.draws.fetch_add(1, Ordering::Relaxed));
        (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    }
}

/// The real watch, with a count of the full scans under it.
struct Counted(WatchedFolder, Arc<AtomicUsize>);

impl FolderWatch for Counted {
    fn add(&self, directory: &Path) -> Watched {
        self.0.add(directory)
    }

    fn retain(&self, directories: &HashSet<PathBuf>) {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.retain(directories);
    }

    fn take_changes(&self) -> Option<HashSet<PathBuf>> {
        self.0.take_changes()
    }
}

struct Machine {
    session: Session,
    stash: Stash,
    folder: PathBuf,
    script: Arc<Script>,
    full_scans: Arc<AtomicUsize>,
    watch: Option<(Arc<Tracker>, Directories, Arc<Inbox>)>,
    _scratch: TempDir,
}

impl Machine {
    async fn new(directories: Option<&Directories>) -> Self {
        let (scratch, script) = (tempfile::tempdir().unwrap(), Arc::<Script>::default());
        let mut options = HomeOptions::default();
        (options.clock, options.entropy) = (script.clone(), script.clone());
        let home = Home::open(scratch.path().join("home"), options).unwrap();
        let stash = home.create(&"notes".parse().unwrap()).unwrap();
        stash.link(&scratch.path().join("folder"), &Progress::default()).await.unwrap();
        let folder = stash.linked().unwrap().unwrap().folder;
        let (session, full_scans) = (Session::new(home, SessionOptions::default()), Arc::default());
        let watch = directories.map(|directories| {
            let inbox = Inbox::new(vec![(folder.clone(), RecursiveMode::Recursive)], |_, _| true);
            let watched = WatchedFolder::new(directories.clone(), folder.clone(), inbox.clone());
            let counted = Counted(watched, Arc::clone(&full_scans));
            (session.track(folder.clone(), counted), directories.clone(), inbox)
        });
        Self { session, stash, folder, script, full_scans, watch, _scratch: scratch }
    }

    /// One that is watched, and has had its first scan of twelve files.
    async fn watched() -> Self {
        let machine = Self::new(Some(&Directories::new())).await;
        machine.save(Change::Fill(0o644));
        machine.round(Demand::Finished).await;
        machine
    }

    fn save(&self, change: Change) {
        change.make(&self.folder).unwrap();
    }

    /// Returns whether it scanned the whole folder.
    async fn round(&self, demand: Demand) -> bool {
        let before = self.full_scans.load(Ordering::Relaxed);
        assert!(self.session.mirror_for(self.stash.name(), None, demand).await.unwrap());
        self.full_scans.load(Ordering::Relaxed) > before
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8(self.stash.read(&path.parse().unwrap()).unwrap().content).unwrap()
    }

    /// A step that is refused changes nothing, on either machine.
    async fn take(&self, step: &Step) {
        self.script.step.fetch_add(1, Ordering::Relaxed);
        self.script.draws.store(0, Ordering::Relaxed);
        let (stash, path) = (&self.stash, |path: &str| path.parse().unwrap());
        match step.clone() {
            Step::Disk(change) => drop(change.make(&self.folder)),
            Step::Write(to, text) => drop(stash.write(&path(to), &Edit::Content(text.into()))),
            Step::Remove(name) => drop(stash.remove_all(&path(name))),
            Step::Rename(from, to) => drop(stash.rename(&path(from), &path(to), true)),
            Step::Allow(name) => drop(stash.allow(Some(&path(name))).await),
            Step::Decide(decision) => {
                let mut options = SyncOptions::default();
                options.mass_deletion = decision;
                drop(stash.sync(&options).await);
            }
            Step::Round(change) => {
                let during_grace = &self.script.during_grace;
                *during_grace.lock().unwrap() = change.map(|it| (it, self.folder.clone()));
                self.round(Demand::Finished).await;
                during_grace.lock().unwrap().take();
            }
        }
    }

    /// Each file's history in the stash, all that is on disk, and the status of the link.
    fn state(&self) -> BTreeSet<String> {
        let mut state = BTreeSet::new();
        for path in self.stash.glob("**").unwrap() {
            let file = self.stash.read(&path).unwrap();
            // The heads differ, since a save records the time that the real disk gave it.
            let (version, mut query) = (file.version.to_string(), HistoryQuery::default());
            query.path = Some(path.clone());
            let (doc, changes) =
                (version.split('.').next(), self.stash.history(&query).unwrap().changes.len());
            state.insert(format!("stash {path} {doc:?} {changes} {:?}", file.text()));
        }
        self.describe(&self.folder, &mut state);
        let link = self.stash.linked().unwrap().unwrap();
        let status = format!("{:?} {:?}", link.paused, link.skipped);
        state.insert(status.replace(self.folder.to_str().unwrap(), ""));
        state
    }

    fn describe(&self, directory: &Path, state: &mut BTreeSet<String>) {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let (metadata, name) =
                (path.symlink_metadata().unwrap(), path.strip_prefix(&self.folder));
            if metadata.is_dir() {
                self.describe(&path, state);
            }
            let text = fs::read_to_string(&path).ok().filter(|_| !path.ends_with(".stash"));
            let facts = format!("{:o} {} {text:?}", metadata.mode(), metadata.nlink());
            state.insert(format!("disk {} {facts}", name.unwrap().display()));
        }
    }
}

#[test]
fn partial_rounds_do_what_full_ones_do() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (directories, rounds, full_scans) =
        (Directories::new(), AtomicUsize::new(0), AtomicUsize::new(0));
    let play = async |steps: Vec<Step>| {
        let (watched, scanned) = (Machine::new(Some(&directories)).await, Machine::new(None).await);
        for step in [Step::Disk(Change::Fill(0o644))].iter().chain(&steps) {
            watched.take(step).await;
            scanned.take(step).await;
            if matches!(step, Step::Round(_)) {
                rounds.fetch_add(1, Ordering::Relaxed);
                let [partly, fully] = [&watched, &scanned].map(Machine::state);
                prop_assert_eq!(&partly - &fully, &fully - &partly);
            }
        }
        full_scans.fetch_add(watched.full_scans.load(Ordering::Relaxed), Ordering::Relaxed);
        Ok(())
    };
    let mut config = ProptestConfig::with_cases(20);
    (config.rng_seed, config.failure_persistence) = (RngSeed::Fixed(1), None);
    config.max_shrink_time = 20_000;
    let mut runner = TestRunner::new(proptest::test_runner::contextualize_config(config));
    let scripts = prop::collection::vec(step(), 1..80);
    runner.run(&scripts, |steps| runtime.block_on(play(steps))).unwrap_or_else(|it| panic!("{it}"));
    let (rounds, full_scans) = (rounds.into_inner(), full_scans.into_inner());
    assert!(2 * full_scans < rounds, "{full_scans} full scans in {rounds} rounds");
}

#[tokio::test]
async fn everyday_changes_on_either_side_need_no_full_scan() {
    let machine = Machine::watched().await;
    for step in [
        Step::Disk(Change::Save("many/1.md", "edited\n".into())),
        Step::Disk(Change::Save("d/e/\u{e9}.md", "new\n".into())),
        Step::Disk(Change::Move("d", "x")),
        Step::Disk(Change::Save("x/.env", "ignored\n".into())),
        Step::Disk(Change::Delete("many/2.md")),
        Step::Write("z/a.md", "new\n".into()),
        Step::Write("z/a.md", "edited\n".into()),
        Step::Rename("z", "d"),
        Step::Remove("d"),
    ] {
        let before = machine.state();
        machine.take(&step).await;
        assert!(!machine.round(Demand::Finished).await, "{step:?}");
        let after = machine.state();
        assert!(machine.round(Demand::FullScan).await);
        assert!(before != after && after == machine.state(), "{step:?}");
    }
}

#[tokio::test]
async fn a_save_is_not_lost_with_the_events_that_overflow() {
    let machine = Machine::watched().await;
    let most = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let files =
        ["many/1.md", "many/2.md"].map(|it| fs::File::open(machine.folder.join(it)).unwrap());
    // Two files take turns, because equal events in a row are queued as one.
    for file in files.iter().cycle().take(most.trim().parse::<usize>().unwrap() + 1) {
        file.set_modified(UNIX_EPOCH).unwrap();
    }
    machine.save(Change::Save("many/3.md", "saved\n".into()));
    assert!(machine.round(Demand::Finished).await);
    assert_eq!(machine.text("many/3.md"), "saved\n");
}

#[tokio::test]
async fn a_folder_that_is_put_in_the_place_of_the_watched_one_is_scanned() {
    let machine = Machine::watched().await;
    let old = machine.folder.with_file_name("old");
    fs::rename(&machine.folder, &old).unwrap();
    machine.save(Change::Fill(0o644));
    machine.save(Change::Save("many/3.md", "saved\n".into()));
    fs::copy(old.join(".stash"), machine.folder.join(".stash")).unwrap();
    assert!(machine.round(Demand::Finished).await);
    assert_eq!(machine.text("many/3.md"), "saved\n");
}

#[tokio::test]
async fn an_index_that_is_made_anew_hides_no_write() {
    let machine = Machine::watched().await;
    machine.take(&Step::Remove("many/1.md")).await;
    fs::remove_file(machine.session.home().path().join("notes/index.sqlite")).unwrap();
    assert!(machine.round(Demand::Reported).await);
    assert!(!machine.folder.join("many/1.md").exists());
}

#[tokio::test]
async fn without_every_event_only_what_is_safe_goes_without_a_full_scan() {
    let machine = Machine::watched().await;
    machine.round(Demand::Finished).await;
    let (_, directories, inbox) = machine.watch.as_ref().unwrap();
    inbox.is_polled.store(true, Ordering::Relaxed);
    let unreported = |change| {
        machine.save(change);
        directories.catch_up();
        inbox.take_changes();
    };

    unreported(Change::Save("many/1.md", "one\n".into()));
    assert!(!machine.round(Demand::File("many/1.md".parse().unwrap())).await);
    assert_eq!(machine.text("many/1.md"), "one\n");

    unreported(Change::Save("many/2.md", "two\n".into()));
    assert!(machine.round(Demand::Finished).await);
    assert_eq!(machine.text("many/2.md"), "two\n");

    let version = |path: &str| machine.stash.read(&path.parse().unwrap()).unwrap().version;
    let before = version("many/3.md");
    unreported(Change::Move("many/3.md", "a.md"));
    inbox.note(&machine.folder.join("many/3.md"));
    assert!(machine.round(Demand::Reported).await);
    assert_eq!(version("a.md"), before);
}
