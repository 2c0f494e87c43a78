//! Compiles the real kernel header, so that the simulator runs it and not a copy of its logic.

fn main() {
    println!("cargo::rerun-if-changed=kernel");
    println!("cargo::rerun-if-changed=../kernel-abi/include");
    cc::Build::new()
        .cpp(true)
        .cpp_link_stdlib(None)
        .std("c++14")
        .flag("-fno-exceptions")
        .include("../kernel-abi/include")
        .files(["kernel/direct.cpp", "kernel/cached.cpp"])
        .compile("skprof_sim_kernel");
}
