//! The variables that a sync needs, for clients that hand a server only some of their own.

use stash_engine::provider::Registry;

/// What git, ssh, credential helpers and the check of certificates read.
const SYSTEM: [&str; 8] = [
    "SSH_AUTH_SOCK",
    "GIT_SSH_COMMAND",
    "GIT_CONFIG_GLOBAL",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// The names of those, and of every variable that a provider takes a setting from.
pub(crate) fn needed_to_sync(registry: &Registry) -> Vec<String> {
    let mut names = SYSTEM.map(str::to_owned).to_vec();
    for about in registry.iter().map(|provider| provider.about()) {
        for setting in about.settings {
            names.push(format!("STASH_{}__{}", about.prefix, setting.name).to_uppercase());
            names.extend(setting.fallbacks.iter().map(|name| (*name).to_owned()));
        }
    }
    names
}

/// Whether Gemini CLI keeps a variable of this name from a server whose entry does not ask for it.
///
/// An entry asks for no others, because one that is not set arrives empty, and git takes an empty
/// command or proxy at its word.
pub(super) fn is_withheld_by_gemini(name: &str) -> bool {
    const WORDS: [&str; 9] = [
        "AUTH",
        "CERT",
        "CRED",
        "KEY",
        "PASSW",
        "PRIVATE",
        "SECRET",
        "TOKEN",
        "AWS_DEFAULT_REGION",
    ];
    // An empty one of these would hide the system's certificates.
    !name.starts_with("SSL_") && WORDS.iter().any(|word| name.contains(word))
}
