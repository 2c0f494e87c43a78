//! With the `bindgen` feature, generates the bindings that are otherwise read from `src/`.

fn main() {
    println!("cargo::rerun-if-changed=include/cann.h");
    #[cfg(feature = "bindgen")]
    generate::run();
}

#[cfg(feature = "bindgen")]
mod generate {
    use std::env;
    use std::path::PathBuf;

    const FUNCTIONS: &str = "aclrt(GetDevice|[GS]etCurrentContext|Malloc|Free|Memset|Memcpy|Memcpy2d\
        |GetSocName|GetDeviceInfo|GetLogicDevIdByUserDevId|RegDeviceStateCallback\
        |CreateContext|DestroyContext|GetPrimaryCtxState|StreamGetId|GetFunctionName)\
        |aclmdlRI(CaptureThreadExchangeMode|GetStreams|GetTasksByStream|TaskGet(Type|SeqId|Params))\
        |aclFinalizeCallbackRegister|halGetDeviceInfo\
        |Msprof(RegisterCallback|GetPath|Str2Id|Id2Str)";

    pub fn run() {
        let mut builder = bindgen::builder()
            .allowlist_function(FUNCTIONS)
            .allowlist_type("MsprofCommandHandle")
            .dynamic_library_name("Symbols")
            .wrap_unsafe_ops(true)
            .generate_comments(false)
            .formatter(bindgen::Formatter::Prettyplease);
        if cfg!(feature = "cann-headers") {
            println!("cargo::rerun-if-env-changed=ASCEND_HOME_PATH");
            let home = env::var("ASCEND_HOME_PATH")
                .expect("ASCEND_HOME_PATH must name a CANN installation");
            let folders = ["include", "include/external", "pkg_inc"];
            builder = builder.clang_args(folders.map(|folder| format!("-I{home}/{folder}"))).clang_arg("-xc++").header_contents(
                "installed.h",
                "#include <acl/acl_rt.h>\n#include <profiling/aprof_pub.h>\n#include <driver/ascend_hal_base.h>\n",
            );
        } else {
            builder = builder.header("include/cann.h");
        }
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        let bindings = builder.generate().expect("the headers must parse");
        bindings.write_to_file(out.join("bindings.rs")).expect("OUT_DIR must be writable");
    }
}
