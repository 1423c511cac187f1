name: Repository

on:
  workflow_call:

jobs:
  check:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The installers must download from this repository
        run: grep --fixed-strings --line-regexp "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
