# Steps that dist puts before each build in workflows/release.yml.
- name: The installers must download from this repository
  if: github.ref_type == 'tag'
  shell: bash
  run: grep -Fx "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
- name: Write the man pages and completions
  shell: bash
  run: .ci/extras cargo run --locked --
