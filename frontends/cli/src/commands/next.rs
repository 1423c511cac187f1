//! What `status` tells a person to do next.

use stash_engine::{ProblemKind, Remedy, StashName, Status};

use crate::clients::{Client, Folders, Presence};
use crate::remedy::advice;

/// The most steps for one stash's problems.
const MAX_PROBLEMS: usize = 3;

/// A stash that cannot be opened has no status. `daemon` says whether that answers, if it runs.
pub(super) fn steps<'a>(
    stashes: impl Iterator<Item = (&'a StashName, Option<&'a Status>)>,
    daemon: Option<bool>,
) -> Vec<String> {
    let (mut steps, mut is_linked) = (Vec::new(), false);
    for (name, status) in stashes {
        is_linked |= status.is_some_and(|it| !it.links.is_empty());
        let unopened = || vec![format!("Mend what the error names, and run `stash check {name}`")];
        let own = status.map_or_else(unopened, |it| of_stash(name, it, daemon.is_some()));
        steps.extend(own.into_iter().map(|step| format!("{name}: {step}")));
    }
    steps.extend(match daemon {
        Some(false) => Some("Restart the daemon: `stash stop`, and then `stash start`".to_owned()),
        None if is_linked => Some(
            "Saves wait until you sync: `stash service install` keeps the daemon running"
                .to_owned(),
        ),
        _ => None,
    });
    if let Ok(folders) = Folders::of_user() {
        for client in Client::found(&folders) {
            if let Presence::Moved(program) = client.presence(&folders) {
                steps.push(format!(
                    "{client} starts {program}, which is gone: run `stash install {client}`"
                ));
            }
        }
    }
    steps
}

fn of_stash(name: &StashName, status: &Status, has_daemon: bool) -> Vec<String> {
    let worded = |remedy: &Remedy| advice(remedy).trim_start_matches([';', '.', ' ']).to_owned();
    let mut steps = Vec::new();
    if status.last_error.is_some() {
        let retry = || format!("Mend what the last error names, and run `stash sync {name}`");
        steps.push(status.remedy.as_ref().map_or_else(retry, worded));
    } else if status.pending > 0 && !has_daemon {
        steps.push(format!("`stash sync {name}` sends what is pending"));
    }
    if status.conflicts > 0 {
        steps.push(format!("`stash conflicts {name}` shows what needs a decision"));
    }
    let most = steps.len() + MAX_PROBLEMS;
    for problem in &status.problems {
        let step = match (&problem.remedy, problem.kind) {
            (Some(remedy), ProblemKind::Held) => {
                format!(
                    "If {} is private, list it in .stashignore. If not, {}",
                    problem.subject,
                    worded(remedy)
                )
            }
            (Some(remedy), _) => worded(remedy),
            (None, ProblemKind::Damaged | ProblemKind::Missing) => {
                format!(
                    "`stash sync {name}` fetches what is damaged or missing, if a remote has it"
                )
            }
            (None, _) => format!("Do what each problem above says, and run `stash sync {name}`"),
        };
        if steps.len() < most && !steps.contains(&step) {
            steps.push(step);
        }
    }
    steps
}
