//! The scripts, and how they are drawn. An index in a script wraps around whatever it points into,
//! so every script is valid and shrinks freely.

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::github::Fault;

/// Few enough to collide, with a file where a directory is, and names in two cases and two forms.
pub(super) const PATHS: [&str; 7] =
    ["a.md", "b.md", "d", "d/a.md", "A.md", "caf\u{e9}.md", "cafe\u{301}.md"];

#[derive(Clone, Debug)]
pub(super) struct Script {
    pub(super) seed: u64,
    pub(super) clients: usize,
    /// The file systems of the first clients, which have linked folders.
    pub(super) folders: Vec<Quirks>,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Quirks {
    pub(super) folds_case: bool,
    /// Times go in steps of two seconds.
    pub(super) has_coarse_times: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Act(usize, Action),
    Sync(usize, Vec<Trouble>),
    /// Every client syncs, so that what follows starts from common ground.
    SyncAll,
    Restart(usize),
    DeleteIndex(usize),
    Join,
    CopyHome(usize),
    /// A person does this on the host's website.
    Outside(Action),
    /// A person does this in a linked folder; `true` saves by renaming a new file into place.
    InFolder(usize, Action, bool),
    /// A file changes in a linked folder or, if `true`, in its stash. A sync follows, which may crash
    /// at the nth call on the folder, and at once a person edits the same file.
    Interrupt(usize, Target, bool, Option<usize>, Tweak),
    /// An agent calls the client's session. With a gate and an action, the client does that too, and
    /// the agent's change lands while the worker's pass for it is at that gate.
    Call(usize, Caller, Request, Option<(usize, Action)>, Vec<Trouble>),
    /// The session mirrors a linked folder, and its worker syncs.
    Mirror(usize, Vec<Trouble>),
    Flush(usize, Vec<Trouble>),
    /// A client adds a line to a file that an editor has open in a linked folder, and the editor
    /// saves its buffer with another line.
    SaveStale {
        folder: usize,
        writer: usize,
        file: usize,
        lines: [usize; 2],
        by_rename: bool,
    },
    /// A client tweaks or moves a file that a program has open in a linked folder, and the program
    /// appends to it at the nth call on the folder.
    AppendToOpen {
        folder: usize,
        writer: usize,
        file: usize,
        change: (Tweak, Option<usize>),
        call: usize,
    },
    /// The remote goes back this many pushes.
    Rewind(usize),
    /// One object at the remote turns to garbage.
    Damage(usize),
}

/// What a client does to its own replica.
#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Writes the whole text, tweaked, and creates the file if need be.
    Write(Target, Vec<Tweak>),
    Patch(Target, Tweak),
    /// Makes the tweak by quoting the line that it changes.
    Replace(Target, Tweak),
    Append(Target),
    /// Reads a file, for a later stale write.
    Read(Target),
    /// Writes a tweak of what it read last, at that version; `true` repeats the call.
    StaleWrite(Tweak, bool),
    WriteEmpty(Target),
    WriteBinary(Target),
    Move(Target, usize),
    Delete(Target),
    Undelete(usize),
    /// Makes the one correction that every client would make to a line of the shared file.
    Correct(usize),
    /// Puts its own tag in place of a value in the shared file.
    Contest(usize),
    /// Settles one of the overlaps outside the shared file for one of its sides, or as it is.
    Resolve(usize, Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    Named(usize),
    /// One of any number who cannot be told apart.
    Unnamed,
}

/// What an agent asks of a session. No write names its base.
#[derive(Clone, Debug)]
pub(super) enum Request {
    Read(Target),
    /// Whoever holds this one of the texts that were read writes it back, tweaked.
    Rewrite(usize, Tweak),
    /// Puts a new tag in place of one that it quotes.
    Replace(Target),
    Append(Target),
    Delete(Target),
    Move(Target, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    /// One of [`PATHS`].
    Path(usize),
    /// One of the files there are, conflict copies included.
    File(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Tweak {
    AddLine(usize),
    AddWord(usize),
    ChangeWord(usize),
    RemoveWord(usize),
    RemoveLine(usize),
}

/// What goes wrong in a sync. A gate is the moment just before, or just after, a call to the store.
#[derive(Clone, Debug)]
pub(super) enum Trouble {
    /// The call at this gate fails. After a publish, that is a lost reply.
    Fail(usize),
    /// Every call from this gate on fails.
    Offline(usize),
    RateLimit(usize),
    /// The first publish is applied, and its reply is lost.
    LoseReply,
    StaleHead,
    /// The first read returns garbage.
    Garble,
    /// At this gate the same client does something.
    Meanwhile(usize, Action),
    /// Just before the first publish, another client does something and syncs.
    Rival(usize, Action),
    /// The sync is dropped at its nth await.
    Cancel(usize),
    /// The process dies at its nth call on the linked folder.
    Crash(usize),
    /// A person saves a file just before the nth call on the linked folder.
    Save(usize, Target),
    /// The host fails the nth request in this way.
    Request(usize, Fault),
}

pub(super) fn scripts() -> impl Strategy<Value = Script> {
    // A host that loses data loses an outside edit for good, since no client has a copy of it yet.
    // So a script has outside edits or such losses, never both.
    let outside = action().prop_map(Step::Outside).boxed();
    let losses =
        prop_oneof![(1..4usize).prop_map(Step::Rewind), index().prop_map(Step::Damage)].boxed();
    let steps = prop_oneof![vec(step(outside), 1..40), vec(step(losses), 1..40)];
    let quirks = any::<(bool, bool)>()
        .prop_map(|(folds_case, has_coarse_times)| Quirks { folds_case, has_coarse_times });
    (any::<u64>().no_shrink(), 2..=5usize, vec(quirks, 0..=2), steps)
        .prop_map(|(seed, clients, folders, steps)| Script { seed, clients, folders, steps })
}

fn index() -> impl Strategy<Value = usize> {
    0..60usize
}

fn step(at_the_host: BoxedStrategy<Step>) -> impl Strategy<Value = Step> {
    prop_oneof![
        30 => (index(), action()).prop_map(|(client, action)| Step::Act(client, action)),
        14 => (index(), vec(trouble(), 0..3)).prop_map(|(client, troubles)| Step::Sync(client, troubles)),
        3 => Just(Step::SyncAll),
        2 => index().prop_map(Step::Restart),
        1 => index().prop_map(Step::DeleteIndex),
        1 => Just(Step::Join),
        1 => index().prop_map(Step::CopyHome),
        4 => at_the_host,
        5 => (index(), index(), any::<bool>(), proptest::option::weighted(0.8, 5..75usize), tweak())
            .prop_map(|(folder, file, outward, crash, tweak)| Step::Interrupt(folder, Target::File(file), outward, crash, tweak)),
        12 => (index(), action(), any::<bool>()).prop_map(|(folder, action, by_rename)| Step::InFolder(folder, action, by_rename)),
        12 => call(),
        1 => (index(), vec(trouble(), 0..3)).prop_map(|(folder, troubles)| Step::Mirror(folder, troubles)),
        1 => (index(), vec(trouble(), 0..3)).prop_map(|(client, troubles)| Step::Flush(client, troubles)),
        1 => (index(), index(), index(), [index(), index()], any::<bool>())
            .prop_map(|(folder, writer, file, lines, by_rename)| Step::SaveStale { folder, writer, file, lines, by_rename }),
        2 => (index(), index(), index(), (tweak(), proptest::option::weighted(0.3, 0..PATHS.len())), 0..85usize)
            .prop_map(|(folder, writer, file, change, call)| Step::AppendToOpen { folder, writer, file, change, call }),
    ]
}

fn call() -> impl Strategy<Value = Step> {
    // Most calls go to one client, so that its callers meet each other.
    let client = prop_oneof![3 => Just(0), 1 => index()];
    let caller = prop_oneof![(0..2usize).prop_map(Caller::Named), Just(Caller::Unnamed)];
    let request = prop_oneof![
        4 => index().prop_map(|file| Request::Read(Target::File(file))),
        8 => (index(), tweak()).prop_map(|(view, tweak)| Request::Rewrite(view, tweak)),
        1 => target().prop_map(Request::Replace),
        3 => target().prop_map(Request::Append),
        1 => target().prop_map(Request::Delete),
        1 => (target(), 0..PATHS.len()).prop_map(|(from, to)| Request::Move(from, to)),
    ];
    let overlap = proptest::option::weighted(0.3, (0..4usize, action()));
    (client, caller, request, overlap, vec(trouble(), 0..3)).prop_map(
        |(client, caller, request, overlap, troubles)| {
            Step::Call(client, caller, request, overlap, troubles)
        },
    )
}

fn target() -> impl Strategy<Value = Target> {
    prop_oneof![(0..PATHS.len()).prop_map(Target::Path), index().prop_map(Target::File)]
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        8 => (target(), vec(tweak(), 1..3)).prop_map(|(target, tweaks)| Action::Write(target, tweaks)),
        3 => (target(), tweak()).prop_map(|(target, tweak)| Action::Patch(target, tweak)),
        2 => (target(), tweak()).prop_map(|(target, tweak)| Action::Replace(target, tweak)),
        3 => target().prop_map(Action::Append),
        2 => target().prop_map(Action::Read),
        4 => (tweak(), any::<bool>()).prop_map(|(tweak, twice)| Action::StaleWrite(tweak, twice)),
        1 => target().prop_map(Action::WriteEmpty),
        2 => target().prop_map(Action::WriteBinary),
        4 => (target(), 0..PATHS.len()).prop_map(|(from, to)| Action::Move(from, to)),
        4 => target().prop_map(Action::Delete),
        1 => (0..PATHS.len()).prop_map(Action::Undelete),
        2 => (0..2usize).prop_map(Action::Correct),
        2 => (0..2usize).prop_map(Action::Contest),
        3 => (index(), proptest::option::weighted(0.8, index())).prop_map(|(conflict, side)| Action::Resolve(conflict, side)),
    ]
}

fn tweak() -> impl Strategy<Value = Tweak> {
    prop_oneof![
        3 => index().prop_map(Tweak::AddLine),
        3 => index().prop_map(Tweak::AddWord),
        2 => index().prop_map(Tweak::ChangeWord),
        1 => index().prop_map(Tweak::RemoveWord),
        1 => index().prop_map(Tweak::RemoveLine),
    ]
}

fn trouble() -> impl Strategy<Value = Trouble> {
    let minute = Duration::from_secs(60);
    let faults = [
        Fault::Unavailable,
        Fault::ReplyLost,
        Fault::StaleHead,
        Fault::PrimaryLimit(minute),
        Fault::SecondaryLimit(minute),
    ];
    let gate = || 0..10usize;
    prop_oneof![
        1 => gate().prop_map(Trouble::Fail),
        1 => gate().prop_map(Trouble::Offline),
        1 => gate().prop_map(Trouble::RateLimit),
        1 => Just(Trouble::LoseReply),
        1 => Just(Trouble::StaleHead),
        1 => Just(Trouble::Garble),
        3 => (gate(), action()).prop_map(|(gate, action)| Trouble::Meanwhile(gate, action)),
        3 => (index(), action()).prop_map(|(client, action)| Trouble::Rival(client, action)),
        3 => (0..30usize).prop_map(Trouble::Cancel),
        6 => (0..85usize).prop_map(Trouble::Crash),
        6 => (0..85usize, index()).prop_map(|(call, file)| Trouble::Save(call, Target::File(file))),
        3 => (0..8usize, proptest::sample::select(faults.to_vec())).prop_map(|(n, fault)| Trouble::Request(n, fault)),
    ]
}
