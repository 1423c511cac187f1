//! What a machine can be given: another release of `stash`, and a way to each kind of remote.

use std::path::PathBuf;

use stash_testkit::github::FakeGitHub;
use stash_testkit::minio::Minio;

use crate::world::Machine;

impl Machine<'_> {
    /// The same user, with another release of `stash`.
    pub(crate) fn running(&self, binary: PathBuf) -> Self {
        let mut machine = self.clone();
        machine.binary = binary;
        machine
    }

    /// With the tests' own `PATH`, and so with git.
    pub(crate) fn with_git(&self) -> Self {
        self.with("PATH", std::env::var("PATH").unwrap())
    }

    pub(crate) fn with_github(&self, github: &FakeGitHub) -> Self {
        self.with("STASH_GITHUB__API_URL", github.url()).with("GH_TOKEN", FakeGitHub::TOKEN)
    }

    pub(crate) fn with_minio(&self, minio: &Minio) -> Self {
        let variables = minio.variables().into_iter();
        variables.fold(self.clone(), |machine, (name, value)| machine.with(name, value))
    }
}
