- name: Write the man pages and completions
  shell: bash
  run: .ci/extras cargo run --locked --
