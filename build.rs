//! Link options of `libskprof.so`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libskprof.so.0");
    // Msprof cannot unregister a callback, so `dlclose` must leave our code mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
