//! All the links of a stash at once.

use std::path::Path;
use std::sync::Arc;

use super::Mirror;
use super::link::{Link, links_in};
use super::tracker::{Demand, Tracker};
use crate::env::Blocking;
use crate::model::{Error, FilePath, MassDeletion, Mount, Result, SyncOptions, SyncReport};

impl Mirror {
    pub(crate) fn at(&self, directory: Option<FilePath>) -> Self {
        Self { mount: Mount(directory), ..self.clone() }
    }

    /// In order of their directories.
    pub(crate) fn links(&self) -> Result<Vec<Link>> {
        links_in(self.replica.layout())
    }

    /// Mirrors the links that are `wanted`, each under the tracker of its folder if it has one. The
    /// failure of one does not stop the others.
    pub(crate) async fn mirror_each(
        &self,
        wanted: impl Fn(&Link) -> bool,
        tracker: impl Fn(&Path) -> Option<Arc<Tracker>>,
        demand: Demand,
    ) -> Result<SyncReport> {
        let (mut outcomes, options) = (Vec::new(), SyncOptions::default());
        for link in self.blocking(Self::links).await? {
            if wanted(&link) {
                let (mirror, tracker) = (self.at(link.directory), tracker(&link.folder));
                outcomes.push(mirror.mirror_tracked(&options, tracker, demand.clone()).await);
            }
        }
        total(outcomes)
    }

    /// Scans and mirrors every link. A decision about deletions is for the one that is paused.
    pub(crate) async fn mirror_all(&self, options: &SyncOptions) -> Result<SyncReport> {
        let links = self.blocking(Self::links).await?;
        let mirrors = Vec::from_iter(links.into_iter().map(|link| self.at(link.directory)));
        if let [only] = &mirrors[..] {
            return only.mirror(options).await;
        }
        let (mut outcomes, mut paused) = (Vec::new(), Vec::new());
        for mirror in &mirrors {
            let outcome = mirror.mirror(&SyncOptions::reporting(&options.progress)).await;
            let remedy = outcome.as_ref().err().and_then(Error::remedy);
            match remedy.is_some_and(|it| it.takes_decision())
                && options.mass_deletion != MassDeletion::Pause
            {
                true => paused.push(mirror),
                false => outcomes.push(outcome),
            }
        }
        match paused[..] {
            [] => {}
            [only] => outcomes.push(only.mirror(options).await),
            _ => {
                let why = "More than one folder is paused, so nothing was decided. Bring back or unlink the others first";
                return Err(Error::Link(why.to_owned()));
            }
        }
        total(outcomes)
    }
}

fn total(outcomes: Vec<Result<SyncReport>>) -> Result<SyncReport> {
    outcomes.into_iter().try_fold(SyncReport::default(), |mut total, outcome| {
        let report = outcome?;
        total.taken_in += report.taken_in;
        total.written_out += report.written_out;
        Ok(total)
    })
}
