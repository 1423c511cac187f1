//! How a machine gets its key, over plain HTTP requests. Errors are `{"error": "…"}`.
//!
//! `POST /pair/start` takes a [`PairRequest`] and gives a [`PairOffer`]. With the offer's key as
//! the bearer token, `GET /pair/status` then gives a [`PairStatus`], or 401 once the code has
//! lapsed, and `DELETE /pair` gives the key up.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairRequest {
    pub protocol: u32,
    /// What phones call the machine.
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairOffer {
    /// Six digits, for a person to give to an enrolled phone.
    pub code: String,
    /// Opens the app with the code filled in.
    pub link: String,
    /// Opens nothing until a phone confirms the code.
    pub key: String,
    pub expires_in_secs: u64,
}

impl fmt::Debug for PairOffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PairOffer").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PairStatus {
    pub paired: bool,
}
