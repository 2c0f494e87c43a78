//! `skprof record` as a launcher: the commands here are shells and small programs.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Lines};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, compile, libraries};

const SKPROF: &str = env!("CARGO_BIN_EXE_skprof");
/// No process has it, since pids end below 2^22.
const DEAD_PID: u32 = 5_000_000;

static PROBE: LazyLock<PathBuf> =
    LazyLock::new(|| compile("tests/c/signal_probe.c", "signal_probe", &[]));

/// A shell script, to which `$skprof` and `$probe` are the two programs.
fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut command = scratch.command("/bin/sh".as_ref(), "");
    command.env_remove("LD_LIBRARY_PATH").env("PATH", std::env::var_os("PATH").unwrap());
    command.env("SKPROF_CACHE", scratch.path("cache"));
    command.env("skprof", SKPROF).env("probe", &*PROBE).args(["-c", script]);
    command
}

fn run(scratch: &Scratch, script: &str) -> Ran {
    shell(scratch, script).output().unwrap().into()
}

/// The real path of the scratch folder.
fn home(scratch: &Scratch) -> String {
    scratch.path("").canonicalize().unwrap().display().to_string()
}

/// The value of `name` in the command of `<variables> skprof record <flags>`.
fn seen(scratch: &Scratch, variables: &str, flags: &str, name: &str) -> String {
    let script =
        format!("{variables} $skprof record {flags} -- sh -c 'printf %s \"${{{name}-unset}}\"'");
    run(scratch, &script).ok().stdout
}

/// Whether this system lets a test have namespaces of its own.
fn has_namespaces(scratch: &Scratch) -> bool {
    let has = run(scratch, "unshare -Urmpf mount -t tmpfs none .").code == Some(0);
    if !has {
        eprintln!("skipped: `unshare` is missing or not allowed");
    }
    has
}

mod settings {
    use super::*;

    #[test]
    fn a_long_past_says_what_memory_it_may_take() {
        let scratch = Scratch::new();
        run(&scratch, "$skprof record --keep 1h -- true").ok().says("may take 46800 MiB");
    }

    #[test]
    fn a_flag_outranks_the_environment_which_outranks_the_default() {
        let scratch = Scratch::new();
        for (name, default, inherited, flag, flagged) in [
            ("SKPROF_SLOT_KIB", "1024", "128", "--slot-kib 64", "64"),
            ("SKPROF_START", "launch", "profiler", "--start manual", "manual"),
            ("SKPROF_BUFFER", "once", "ring", "--buffer recycle", "recycle"),
            ("SKPROF_JSON", "off", "on", "--json", "on"),
            ("SKPROF_DISK_MIB", "8192", "5", "--disk-mib 7", "7"),
        ] {
            assert_eq!(seen(&scratch, "", "", name), default);
            assert_eq!(seen(&scratch, &format!("{name}={inherited}"), "", name), inherited);
            assert_eq!(seen(&scratch, &format!("{name}=nonsense"), flag, name), flagged);
        }
    }

    #[test]
    fn the_stock_switch_gives_the_size_last_and_is_removed() {
        let scratch = Scratch::new();
        let size = |variables| seen(&scratch, variables, "", "SKPROF_SLOT_KIB");
        assert_eq!(size("ASCEND_PROF_SK_ON=256"), "256");
        assert_eq!(size("ASCEND_PROF_SK_ON=256 SKPROF_SLOT_KIB=64"), "64");
        assert_eq!(size("ASCEND_PROF_SK_ON=0"), "1024");
        assert_eq!(seen(&scratch, "ASCEND_PROF_SK_ON=256", "", "ASCEND_PROF_SK_ON"), "unset");
    }

    #[test]
    fn nothing_starts_with_a_bad_setting_or_folder() {
        let scratch = Scratch::new();
        fs::write(scratch.path("file"), "").unwrap();
        for (words, code, message) in [
            ("$skprof record --slot-kib 5121", 2, "from 1 to 5120"),
            ("$skprof record --slot-kib 0", 2, "from 1 to 5120"),
            ("$skprof record --start soon", 2, "launch, profiler, manual"),
            ("$skprof record --print-env", 2, "cannot be used with"),
            ("$skprof record --keep 10", 2, "with its unit"),
            ("$skprof record --keep 1s --save-on slow", 2, "slow-step, exception and hang"),
            ("$skprof record --keep 1s --buffer once", 1, "recycle or ring"),
            ("$skprof record --hang-after 1s", 1, "add --keep"),
            ("SKPROF_BUFFER=loop $skprof record", 1, "once or recycle or ring"),
            ("ASCEND_PROF_SK_ON=yes $skprof record", 1, "ASCEND_PROF_SK_ON=\"yes\""),
            ("SKPROF_SLOT_KIB=0 $skprof record", 1, "turns recording off"),
            ("$skprof record -o file/run", 1, "file: recordings cannot be written there"),
        ] {
            let ran = run(&scratch, &format!("{words} -- echo started")).says(message);
            assert_eq!((ran.code, &*ran.stdout), (Some(code), ""), "{words}");
        }
        assert_eq!(run(&scratch, "$skprof record").code, Some(2));
    }

    #[test]
    fn the_folder_becomes_an_absolute_pattern_and_is_not_created() {
        let scratch = Scratch::new();
        for (variables, flags, pattern) in [
            ("", "", "sk_meta/%pid"),
            ("SKPROF_DIR=other", "-o ./a/100%/", "a/100%%/%pid"),
            ("", "-o a/%host/r%rank", "a/%host/r%rank"),
            ("SKPROF_DIR=a/p%pid", "", "a/p%pid"),
            ("SKPROF_DIR=a/5%%", "", "a/5%%/%pid"),
            ("mkdir %pid; cd %pid;", "-o a", "%%pid/a/%pid"),
        ] {
            let expected = format!("{}/{pattern}", home(&scratch));
            assert_eq!(seen(&scratch, variables, flags, "SKPROF_DIR"), expected);
        }
        assert_eq!(run(&scratch, "ls -A . %pid").stdout, "%pid:\n\n.:\n%pid\ncache\n");
    }

    #[test]
    fn our_preload_comes_first_and_once_and_others_stay() {
        let scratch = Scratch::new();
        let ours = seen(&scratch, "", "", "LD_PRELOAD");
        let others = "LD_PRELOAD='libm.so.6 libdl.so.2'";
        let expected = format!("{ours}:libm.so.6:libdl.so.2");
        assert_eq!(seen(&scratch, others, "", "LD_PRELOAD"), expected);
        let nested =
            format!("{others} SKPROF_CACHE=outer $skprof record -- env SKPROF_CACHE=$SKPROF_CACHE");
        assert_eq!(seen(&scratch, &nested, "", "LD_PRELOAD"), expected);
        run(&scratch, "$skprof record -- cat /proc/self/maps").ok().says("libskprof_preload.so");
    }

    #[test]
    fn a_stand_in_that_cargo_puts_before_cann_is_warned_of() {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("cann")).unwrap();
        fs::write(scratch.path("cann/libacl_rt.so"), "").unwrap();
        for (variables, is_warned_of) in [
            ("CARGO=cargo LD_LIBRARY_PATH=empty:$built:cann", true),
            ("CARGO=cargo LD_LIBRARY_PATH=cann:$built", false),
            ("LD_LIBRARY_PATH=$built:cann", false),
        ] {
            let mut command = shell(&scratch, &format!("{variables} $skprof record -- echo ran"));
            let ran = Ran::from(command.env("built", libraries()).output().unwrap()).ok();
            assert_eq!(ran.stdout, "ran\n");
            let warning = "libacl_rt.so: cargo has put this simulated runtime first";
            assert_eq!(ran.stderr.contains(warning), is_warned_of, "{variables}: {}", ran.stderr);
        }
    }

    #[test]
    fn the_printed_environment_is_what_a_command_gets() {
        let scratch = Scratch::new();
        let prelude = r#"export ASCEND_PROF_SK_ON=64; out="it's \$(a) \"b\" \\ *";"#;
        let show = "env | grep -E '^(SKPROF_[^C]|LD_PRELOAD|ASCEND)' | sort";
        let output = |script: &str| run(&scratch, &format!("{prelude} {script}")).ok().stdout;
        let given = output(&format!(r#"$skprof record -o "$out" -- {show}"#));
        let evaluated =
            output(&format!(r#"eval "$($skprof record -o "$out" --print-env)"; {show}"#));
        assert!(given.contains("it's $(a) \"b\" \\ */%pid") && evaluated == given, "{evaluated}");

        let file = output(r#"$skprof record -o "$out" --print-env=env-file"#);
        let mut lines: Vec<_> = given.lines().chain(["ASCEND_PROF_SK_ON=0"]).collect();
        lines.sort_unstable();
        assert_eq!(file.lines().collect::<Vec<_>>(), lines);
        let object = output(r#"$skprof record -o "$out" --print-env=json"#);
        let expected: Value = lines.iter().filter_map(|line| line.split_once('=')).collect();
        assert_eq!(serde_json::from_str::<Value>(&object).unwrap(), expected);

        let broken = run(&scratch, "$skprof record -o 'a\nb' --print-env=env-file");
        assert_eq!(broken.says("line break").code, Some(1));
    }
}

mod cache {
    use super::*;

    fn preload(scratch: &Scratch, variables: &str) -> PathBuf {
        seen(scratch, variables, "", "LD_PRELOAD").into()
    }

    fn cache_of(preload: &Path) -> &Path {
        preload.ancestors().nth(2).unwrap()
    }

    #[test]
    fn the_file_is_world_readable_reused_and_mended() {
        let scratch = Scratch::new();
        let path = preload(&scratch, "umask 077;");
        for place in path.ancestors().take(3) {
            assert_eq!(place.metadata().unwrap().mode() & 0o777, 0o755, "{place:?}");
        }
        let inode = path.metadata().unwrap().ino();
        assert_eq!(preload(&scratch, "").metadata().unwrap().ino(), inode);

        let whole = fs::read(&path).unwrap();
        fs::write(&path, vec![0; whole.len()]).unwrap();
        assert!(fs::read(preload(&scratch, "")).unwrap() == whole);
    }

    #[test]
    fn many_launchers_may_start_at_once() {
        let scratch = Scratch::new();
        let one = "$skprof record -- grep -q libskprof_preload /proc/self/maps && echo loaded";
        let ran = run(
            &scratch,
            &format!("for n in 1 2 3 4 5 6 7 8; do ({one}) & done; wait; ls -A cache/*"),
        );
        assert_eq!(ran.stdout, "loaded\n".repeat(8) + "libskprof_preload.so\n");
    }

    #[test]
    fn unusable_places_are_skipped_unless_they_were_asked_for() {
        let scratch = Scratch::new();
        fs::write(scratch.path("file"), "").unwrap();
        let root = PathBuf::from(home(&scratch));
        let in_temp = root.join(format!("skprof-{}", root.metadata().unwrap().uid()));
        let unset = "unset SKPROF_CACHE; TMPDIR=$PWD";
        for (variables, expected) in [
            ("HOME=$PWD/me XDG_CACHE_HOME=$PWD/xdg", root.join("xdg/skprof")),
            ("HOME=$PWD/me", root.join("me/.cache/skprof")),
            ("HOME=$PWD/file", in_temp.clone()),
            ("HOME=\"$PWD/a b\"", in_temp.clone()),
            ("", in_temp.clone()),
        ] {
            assert_eq!(cache_of(&preload(&scratch, &format!("{unset} {variables}"))), expected);
        }

        fs::set_permissions(&in_temp, Permissions::from_mode(0o777)).unwrap();
        for (variables, cause) in [
            (unset, "other users can write to it"),
            ("SKPROF_CACHE=a:b", "a space or a colon"),
            ("SKPROF_CACHE=file/below", "file/below: cannot keep the preload there"),
        ] {
            let ran = run(&scratch, &format!("{variables} $skprof record -- true"));
            assert_eq!(ran.says(cause).says("set SKPROF_CACHE").code, Some(1));
        }
    }

    #[test]
    fn a_noexec_disk_is_no_place() {
        let scratch = Scratch::new();
        if has_namespaces(&scratch) {
            let inside = "mount -t tmpfs -o noexec none cache && $skprof record -- true";
            let ran = run(&scratch, &format!("mkdir cache; unshare -Urm sh -c '{inside}'"));
            assert_eq!(ran.says("mounted noexec").code, Some(1));
        }
    }
}

mod process {
    use super::*;

    /// A launcher whose command prints each signal that it gets.
    fn listening(scratch: &Scratch) -> (Child, Lines<BufReader<ChildStdout>>) {
        let mut command = shell(scratch, "exec $skprof record -- $probe listen");
        let mut launcher = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(launcher.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        (launcher, lines)
    }

    fn send(scratch: &Scratch, launcher: &Child, signal: i32) {
        run(scratch, &format!("kill -{signal} {}", launcher.id())).ok();
    }

    #[test]
    fn the_streams_and_the_exit_code_are_the_commands() {
        let scratch = Scratch::new();
        let ran = run(&scratch, "echo in | $skprof record -- sh -c 'cat; echo err >&2; exit 42'");
        assert_eq!((ran.code, &*ran.stdout), (Some(42), "in\n"));
        assert!(ran.stderr.starts_with("err\nskprof: "));
        assert_eq!(run(&scratch, "$skprof record echo -o --json").stdout, "-o --json\n");
    }

    #[test]
    fn a_command_that_cannot_start_gives_127_or_126() {
        let scratch = Scratch::new();
        let missing = run(&scratch, "$skprof record -- ./none").says("./none: cannot run it");
        assert_eq!(missing.code, Some(127));
        assert_eq!(run(&scratch, ": >text; $skprof record -- ./text").code, Some(126));
    }

    #[test]
    fn the_launcher_dies_by_the_signal_that_killed_the_command() {
        let scratch = Scratch::new();
        for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGSEGV, libc::SIGPIPE] {
            let script = format!("exec $skprof record -- sh -c 'ulimit -c 0; kill -{signal} $$'");
            let output = shell(&scratch, &script).output().unwrap();
            assert_eq!(output.status.signal(), Some(signal));
            assert!(!output.status.core_dumped());
            Ran::from(output).says("no process recorded");
        }
    }

    #[test]
    fn the_command_starts_with_the_signal_state_that_the_launcher_was_given() {
        let scratch = Scratch::new();
        let show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
        for parent in ["", "$probe nohup"] {
            let direct = run(&scratch, &format!("{parent} {show}")).ok();
            let launched = run(&scratch, &format!("{parent} $skprof record -- {show}")).ok();
            assert_eq!(launched.stdout, direct.stdout);
        }
    }

    #[test]
    fn signals_are_passed_on() {
        use libc::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
        let scratch = Scratch::new();
        let (mut launcher, mut lines) = listening(&scratch);
        for signal in [SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGABRT] {
            send(&scratch, &launcher, signal);
            assert_eq!(lines.next().unwrap().unwrap(), signal.to_string());
        }
        send(&scratch, &launcher, libc::SIGRTMIN());
        assert_eq!(launcher.wait().unwrap().code(), Some(7));
    }

    #[test]
    fn ctrl_c_arrives_once_and_ctrl_z_stops_the_job() {
        let ran = run(&Scratch::new(), "$probe shell $skprof record -- $probe listen");
        assert_eq!((ran.code, &*ran.stdout), (Some(7), "ready\n2\nstopped\n"), "{}", ran.stderr);
    }

    #[test]
    fn killing_the_launcher_kills_the_command() {
        let script = "exec $skprof record -- sh -c 'kill -9 $PPID; sleep 20 >&- 2>&-; echo orphan'";
        assert_eq!(run(&Scratch::new(), script).stdout, "");
    }

    #[test]
    fn as_pid_1_it_reaps_orphans_passes_signals_on_and_exits_with_128_more() {
        let scratch = Scratch::new();
        let script = "orphan=$(sleep 0.1 & echo $!)
            for n in $(seq 600); do kill -0 $orphan || break; sleep 0.05; done
            kill -0 $orphan || echo reaped
            kill -TERM 1
            exec sleep 30";
        fs::write(scratch.path("server"), script).unwrap();
        if has_namespaces(&scratch) {
            let ran = run(&scratch, "unshare -Urpf $skprof record -- sh server");
            assert_eq!((ran.code, &*ran.stdout), (Some(143), "reaped\n"));
        }
    }
}

mod closing {
    use super::*;

    /// The metadata of a process that finished with 2 superkernels and 1,500 records.
    fn meta(pid: u32) -> Value {
        let superkernel = |id| json!({"id": id, "name": "sk", "nodes": []});
        json!({
            "version": 1,
            "process": {"pid": pid, "run_id": format!("run-{pid}")},
            "run": {"start": "launch", "finished": true},
            "devices": [{"id": 0, "soc": "", "core_size": 65536, "recorded": {"records": 1500}}],
            "models": [{"index": 0, "id": "1_1", "superkernels": [superkernel(0), superkernel(1)]}],
        })
    }

    fn write(scratch: &Scratch, folder: &str, meta: &Value) {
        fs::create_dir_all(scratch.path(folder)).unwrap();
        fs::write(scratch.path(folder).join("sk_meta.json"), format!("{meta:#}")).unwrap();
    }

    /// The closing lines of a command that records what is in `staged`.
    fn record_staged(scratch: &Scratch) -> Ran {
        run(scratch, "$skprof record -o run -- cp -R staged/. run").ok()
    }

    #[test]
    fn each_process_is_told_with_its_losses_and_causes() {
        let scratch = Scratch::new();
        let mut full = meta(11);
        full["process"]["rank"] = json!(0);
        full["devices"][0]["recorded"] = json!({
            "records": 20, "needed_slot_kib": 2048,
            "loss": {"uncounted_gaps": 3, "gaps": {"slot_full": 3}},
        });
        write(&scratch, "staged/11", &full);
        let mut dead = meta(DEAD_PID);
        dead["process"]["rank"] = json!(1);
        dead["run"] = json!({"unrecorded_causes": {"constant_codegen": 4}});
        write(&scratch, "staged/12", &dead);
        write(&scratch, "run/old", &meta(9));

        let expected = "\
skprof: rank 0, pid 11 (finished): device 0, 2 superkernels, 20 records; 3 slots filled, and dropped an unknown number of records
skprof: rank 1, pid 5000000 (died): device 0, 2 superkernels, 1,500 records; 4 superkernels unrecorded; its last records may be missing
skprof: in all, 2 processes (1 finished, 1 died): 1,520 records; 2 processes may lack some
skprof: slots filled: --slot-kib 2048 would have been enough
skprof: 4 superkernels left unrecorded: they have constant-codegen entries, which never record; unset SK_CONSTANT and turn that fusion option off
skprof: a process that a signal ends, such as Ctrl-C or SIGTERM with no handler, loses its last 0.1 s
skprof: ./run also holds 1 earlier recording, which `summary` would read together with this run
skprof: next: skprof summary ./run/11 ./run/12
";
        assert_eq!(record_staged(&scratch).stderr.replace(&home(&scratch), "."), expected);
    }

    #[test]
    fn no_new_folder_means_that_no_graph_was_fused() {
        let scratch = Scratch::new();
        write(&scratch, "sk_meta/9", &meta(9));
        let ran = run(&scratch, "$skprof record -- touch sk_meta/9/sk_meta.json")
            .says("no graph was fused")
            .says("fusion is off")
            .says("GE mode")
            .says("did not inherit")
            .says("holds only 1 earlier recording");
        assert!(!ran.stderr.contains("skprof summary"));
    }

    #[test]
    fn superkernels_without_records_get_the_likely_reason() {
        for (start, reason) in [
            ("launch", "no graph was replayed"),
            ("manual", "no window was opened; run `skprof trigger`"),
            ("profiler", "no window was opened; run CANN's profiler"),
        ] {
            let scratch = Scratch::new();
            let mut idle = meta(1);
            idle["run"]["start"] = json!(start);
            idle["devices"][0]["recorded"] = json!({});
            write(&scratch, "staged/1", &idle);
            assert!(!record_staged(&scratch).says(reason).stderr.contains("skprof summary"));
        }
    }

    #[test]
    fn a_process_that_runs_on_does_not_hold_the_launcher() {
        let scratch = Scratch::new();
        let mut running = meta(std::process::id());
        running["run"]["finished"] = json!(false);
        write(&scratch, "staged/1", &running);
        running["process"]["host"] = json!("some other host");
        write(&scratch, "staged/2", &running);
        record_staged(&scratch).says("(1 still running, 1 unfinished on another host)");
    }

    #[test]
    fn hundreds_of_processes_take_a_screen_and_trouble_comes_first() {
        let scratch = Scratch::new();
        for pid in 1..384 {
            write(&scratch, &format!("staged/{pid}"), &meta(pid));
        }
        let mut dead = meta(DEAD_PID);
        dead["run"]["finished"] = json!(false);
        dead["devices"][0]["recorded"]["needed_slot_kib"] = json!(9000);
        write(&scratch, "staged/384", &dead);
        let ran = record_staged(&scratch)
            .says("384 processes (383 finished, 1 died): 576,000 records")
            .says("no --slot-kib would have been enough");
        assert!(ran.stderr.starts_with("skprof: pid 5000000 (died)"));
        assert!(ran.stderr.lines().count() < 24);
    }

    #[test]
    fn a_pattern_finds_only_its_own_folders_also_when_they_are_reused() {
        let scratch = Scratch::new();
        write(&scratch, "my run-0", &meta(1));
        write(&scratch, "staged", &meta(2));
        let script = "cp staged/* my*0; cp -R staged unrelated";
        let ran = run(&scratch, &format!("$skprof record -o 'my run-%rank' -- sh -c '{script}'"))
            .says("pid 2 (finished)")
            .says("/'my run-'*\n");
        assert_eq!(ran.stderr.lines().count(), 2, "{}", ran.stderr);
    }

    #[test]
    fn damaged_metadata_is_named_harmlessly_and_keeps_the_exit_code() {
        let scratch = Scratch::new();
        write(&scratch, "staged/\x1b[2J", &json!([]));
        let ran = record_staged(&scratch).says("sk_meta.json: it is not skprof metadata");
        assert!(!ran.stderr.contains('\x1b'));
    }
}
