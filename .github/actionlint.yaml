paths:
  # dist writes this file, and refuses to run if it has been changed.
  .github/workflows/release.yml:
    ignore: ["SC2086:info", "SC2129:style"]
