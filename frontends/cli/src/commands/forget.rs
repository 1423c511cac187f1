//! `forget`.

use clap::Args;
use stash_engine::{Forgotten, Home, Stash};

use super::{Consent, place};
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::wording::count;
use crate::terminal::{Terminal, prompt};

#[derive(Args)]
pub(super) struct Forget {
    /// A file, present or deleted, or a directory, as STASH:PATH; with --text, the stash
    addr: String,
    /// Read a secret from stdin, and remove it from every file, version and conflict
    #[arg(long)]
    text: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Forget {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, path) = place(home, &self.addr)?;
        let name = stash.name();
        let (what, subject) = match (path, self.text) {
            (Some(path), false) => (stash_engine::Forget::Path(path), "the whole history of"),
            (None, true) => {
                let secret = prompt::secret_from_stdin("The text to forget")?;
                (stash_engine::Forget::Text(secret), "the text in")
            }
            (Some(_), true) => {
                return Err(Failure::usage("A text is forgotten in a whole stash")
                    .hint(format_args!("run `stash forget {name} --text`")));
            }
            (None, false) => {
                return Err(Failure::usage("Name a file as STASH:PATH, or give --text")
                    .hint(format_args!("`stash delete {name} --remote` removes a whole stash")));
            }
        };
        let describe = |it: &Forgotten| format!("{subject} {}", count(it.files.len(), "file"));

        let Consent { dry_run, yes } = self.consent;
        if dry_run || !yes {
            let preview = out.with_progress(format_args!("Searching {name}"), |progress| {
                block_on(async { Ok(stash.preview_forget(&what, &progress).await?) })
            })?;
            preview.files.iter().for_each(|path| out.line(path));
            say_if_absent(&preview, out);

            if dry_run {
                out.line(format_args!("Would forget {}", describe(&preview)));
                return Ok(());
            }
            out.flush();
            let question = format!("Forget {}, for good and on every machine?", describe(&preview));
            prompt::require_consent(&question, "Forgetting cannot be undone")?;
        }
        let forgotten = out.with_progress(format_args!("Forgetting in {name}"), |progress| {
            block_on(async { Ok(stash.forget(&what, &progress).await?) })
        })?;
        forgotten.files.iter().filter(|_| yes).for_each(|path| out.line(path));
        out.line(format_args!("Forgot {}", describe(&forgotten)));
        if yes {
            say_if_absent(&forgotten, out);
        }

        say_what_is_left(&stash, &forgotten, self.text, out)
    }
}

fn say_if_absent(found: &Forgotten, out: &mut Terminal) {
    if found.files.is_empty() {
        out.warn("That text is in no file, version or conflict here, so check how it is spelled. Other replicas look for it at their next sync");
    }
}

fn say_what_is_left(stash: &Stash, done: &Forgotten, is_text: bool, out: &mut Terminal) -> Result {
    let name = stash.name();
    if done.is_in_names {
        out.warn(
            "It is also in a name that a file or an author has had, and names stay in history",
        );
    }
    if let Some(error) = &done.sync_error {
        out.warn(format_args!(
            "The remote or the linked folder still holds it, until `stash sync {name}` succeeds: {error}"
        ));
    }
    match stash.key()? {
        Some(key) if done.is_in_old_revisions => {
            out.warn(format_args!(
                "Old commits at {key} still hold it, and Stash never forces a push. Rotate the secret, if it is one"
            ));
            out.note("To be rid of those commits too:");
            out.note(format_args!("  1. Run `stash sync {name}` on every other machine."));
            out.note(format_args!(
                "  2. Run `stash connect {name} KEY` with a new repository, here and then on each of those."
            ));
            out.note("  3. Delete the old repository, and its clones and forks.");
        }
        Some(_) if is_text => {
            out.hint("rotate the secret too, since it may have been read or backed up");
        }
        _ => {}
    }
    Ok(())
}
