//! The user's own git: its credentials are used, and its prompts and settings are not.
//!
//! A process cannot safely change its own environment, so each test runs again in a child.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use stash_engine::provider::RemoteErrorKind::{Auth, Rejected};

use crate::backend::{PASSWORD, http};
use crate::rig::{Rig, assert_settles, files_under, git};

const A: (&str, &str) = ("a.md", "a\r\nb\n");

/// In the child, the scratch home. In the parent `None`, once the child has passed. A `~` in a
/// variable stands for that home.
fn home_with(variables: &[(&str, &str)]) -> Option<PathBuf> {
    if let Some(home) = env::var_os("SCRATCH_HOME") {
        return Some(home.into());
    }
    let (scratch, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let home = scratch.path().to_str().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread.name().unwrap()])
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .envs([("HOME", home), ("SCRATCH_HOME", home), ("GIT_CONFIG_NOSYSTEM", "1")])
        .envs(variables.iter().map(|(name, value)| (name, value.replace('~', home))))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    None
}

fn configure(home: &Path, name: &str, value: &str) {
    let value = value.replace('~', home.to_str().unwrap());
    git(home, &["config", "--file", ".gitconfig", name, &value]);
}

fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn settings_hooks_and_variables_do_not_affect_what_is_written() {
    let Some(home) = home_with(&[
        ("GIT_DIR", "~/other"),
        ("GIT_WORK_TREE", "~/other"),
        ("GIT_OBJECT_DIRECTORY", "~/other"),
        ("GIT_NAMESPACE", "other"),
        ("GIT_AUTHOR_NAME", "Other"),
        ("GIT_DEFAULT_HASH", "sha256"),
    ]) else {
        return;
    };
    let rig = Rig::new();
    fs::write(home.join("attributes"), "* text eol=crlf filter=fail\n").unwrap();
    script(&home.join("hooks/pre-push"), "exit 1");
    // A repository that is served from a path is the server, and runs the hooks set for it.
    script(&home.join("hooks/reference-transaction"), "! grep refs/stash");
    script(&home.join("template/hooks/pre-receive"), "exit 1");
    for (name, value) in [
        ("core.hooksPath", "~/hooks"),
        ("core.attributesFile", "~/attributes"),
        ("core.autocrlf", "true"),
        ("core.ignoreCase", "true"),
        ("filter.fail.clean", "false"),
        ("filter.fail.required", "true"),
        ("commit.gpgSign", "true"),
        ("push.gpgSign", "true"),
        ("push.pushOption", "merge_request.create"),
        ("gpg.program", "false"),
        ("i18n.logOutputEncoding", "UTF-16"),
        ("init.templateDir", "~/template"),
        ("color.ui", "always"),
        ("safe.bareRepository", "explicit"),
    ] {
        configure(&home, name, value);
    }
    let files = [A, ("A.md", "other\n")];
    let (a, b) = rig.pair(&rig.key(), &files).await;
    assert_settles([&a, &b], &files).await;
    assert_eq!(rig.git(&["show", "main:a.md", "main:A.md"]), "a\r\nb\nother");
    assert_eq!(rig.git(&["log", "--format=%an %G?"]).lines().next(), Some("Stash N"));
    assert!(!home.join("other").exists() && !rig.path("notes.git/hooks").exists());
}

#[tokio::test]
async fn a_declining_hook_is_quoted_and_the_change_stays_pending() {
    let Some(_) = home_with(&[]) else { return };
    let rig = Rig::new();
    let (a, b) = rig.pair(&rig.key(), &[]).await;
    let hook = rig.path("notes.git/hooks/pre-receive");
    a.write(A.0, A.1);
    for words in ["You are not allowed to push code to protected branches", "Not on a Friday"] {
        script(&hook, &format!("echo {words}; exit 1"));
        let error = a.sync().await.unwrap_err();
        assert!(
            error.remote_kind() == Some(Rejected) && error.to_string().contains(words),
            "{error}"
        );
    }
    fs::remove_file(hook).unwrap();
    assert_settles([&a, &b], &[A]).await;
}

#[tokio::test]
async fn a_password_comes_from_the_credential_helper_and_is_never_asked_for_or_kept() {
    let asking = [("GIT_ASKPASS", "~/ask"), ("SSH_ASKPASS", "~/ask"), ("GIT_TERMINAL_PROMPT", "1")];
    let Some(home) = home_with(&asking) else { return };
    script(&home.join("ask"), "touch ~/asked");
    configure(&home, "core.askPass", "~/ask");
    let rig = Rig::new();
    rig.init("main");
    let server = http(&rig).await;
    let key = format!("git:{}/notes.git", server.uri());
    let sign_in = |user: &str, password: &str| {
        let helper = format!("!f() {{ echo username={user}; echo password={password}; }}; f");
        configure(&home, "credential.helper", &helper);
    };

    let error = rig.machine("a").create(&key).await.unwrap_err();
    assert!(error.remote_kind() == Some(Auth) && error.to_string().contains("helper"), "{error}");
    sign_in("ada", "wrong");
    assert_eq!(rig.machine("a").create(&key).await.unwrap_err().remote_kind(), Some(Auth));

    sign_in("ada", PASSWORD);
    let (a, b) = rig.pair(&key, &[A]).await;
    sign_in("bob", PASSWORD);
    assert_settles([&a, &b], &[A]).await;
    b.write("b.md", "b");
    assert_eq!(b.sync().await.unwrap_err().remote_kind(), Some(Auth));

    let in_url = key.replace("://", &format!("://ada:{PASSWORD}@"));
    rig.machine("c").join(&in_url, false).await.unwrap_err();
    for path in files_under(&rig.path("")) {
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(PASSWORD), "{path:?}");
    }
    assert!(!home.join("asked").exists());
}

/// The stand-in for ssh runs the server's side here, without the protocol version that a plain sshd
/// also drops. So git is not told the empty repository's branch, and pushes to another.
#[tokio::test]
async fn the_users_ssh_command_is_used_and_has_no_way_to_ask() {
    let Some(home) = home_with(&[("GIT_SSH_COMMAND", "~/ssh"), ("GIT_SSH_VARIANT", "simple")])
    else {
        return;
    };
    let record = "echo $1 $SSH_ASKPASS $SSH_ASKPASS_REQUIRE > ~/call";
    script(&home.join("ssh"), &format!("(: < /dev/tty) && exit 1\n{record}\nexec sh -c \"$2\""));
    let rig = Rig::new();
    rig.init("trunk");
    let (a, b) = rig.pair(&format!("git:ada@git.invalid:{}", rig.location()), &[A]).await;
    b.write("b.md", "b");
    assert_settles([&a, &b], &[A, ("b.md", "b")]).await;
    assert_eq!(fs::read_to_string(home.join("call")).unwrap(), "ada@git.invalid false force\n");
}

#[tokio::test]
async fn a_missing_git_is_named() {
    let Some(_) = home_with(&[("PATH", "~")]) else { return };
    let rig = Rig::new();
    let error = rig.machine("a").create(&rig.key()).await.unwrap_err();
    assert!(error.to_string().contains("Install git"), "{error}");
}

#[tokio::test]
async fn a_sync_runs_a_few_commands_however_many_files_there_are_and_forces_no_push() {
    let Some(home) = home_with(&[]) else { return };
    configure(&home, "trace2.eventTarget", "~/trace");
    // A command that git itself started has its parent's session before a slash.
    let commands = || {
        let trace = fs::read_to_string(home.join("trace")).unwrap();
        fs::remove_file(home.join("trace")).unwrap();
        let starts =
            trace.lines().filter_map(|line| line.strip_prefix(r#"{"event":"start","sid":""#));
        let own: Vec<_> =
            starts.filter(|rest| !rest.split('"').next().unwrap().contains('/')).collect();
        for push in own.iter().filter(|line| line.contains("\"push\"")) {
            assert!(!push.contains("\"--force") && !push.contains("\"+"), "{push}");
        }
        own.len()
    };
    for count in [1, 150] {
        let rig = Rig::new();
        let (a, b) = rig.pair(&rig.key(), &[A]).await;
        (0..count).for_each(|n| a.write(&format!("{n}/file.md"), &n.to_string()));
        commands();
        let mut costs = Vec::new();
        for machine in [&a, &b, &b] {
            machine.sync().await.unwrap();
            costs.push(commands());
        }
        rig.machine("c").join(&rig.key(), false).await.unwrap();
        costs.push(commands());
        assert_eq!(costs, [4, 6, 1, 6], "push, pull, idle and join of {count}");
    }
}
