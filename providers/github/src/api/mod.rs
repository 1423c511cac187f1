//! GitHub's API: sending a request, the shapes of the replies, and what a refusal means.

mod client;
mod refusal;
pub(crate) mod shapes;

pub(crate) use self::client::{Client, Reply, Request};
pub(crate) use self::refusal::{Refusal, cannot_write};
