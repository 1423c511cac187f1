//! Notes as readers take them: their headings, their links and their words.

mod links;
mod outline;
mod passages;
mod terms;

pub(crate) use self::links::{Files, Link, link_name, links};
pub use self::outline::Heading;
pub(crate) use self::outline::{aliases, headings};
pub(crate) use self::passages::{Weights, passages};
pub(crate) use self::terms::{Stems, terms_of_question};
