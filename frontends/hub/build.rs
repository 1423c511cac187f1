//! Has the crate rebuilt when a file of the embedded app is added, changed or removed.

fn main() {
    println!("cargo::rerun-if-changed=app");
}
