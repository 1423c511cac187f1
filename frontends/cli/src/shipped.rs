//! The providers that ship with Stash. Naming a crate links it, and linking it registers it.

use stash_provider_git as _;
use stash_provider_github as _;
use stash_provider_hub as _;
use stash_provider_memory as _;
use stash_provider_object as _;
