//! A program written against release 0.1.0, which uses all of its Rust API. Never edit it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skprof::{
    Cond, CoreKind, Error, ErrorKind, KernelType, LiveBatch, LogLevel, Node, RangeGuard, Record,
    Stats, Subscription,
};

fn names() -> Result<(), Error> {
    let blob = [0; 48];
    let matmul = Node::kernel("MatMul", 24).kernel_type(KernelType::AicOnly).stream_id(3);
    let nodes =
        [matmul.shape_blob(&blob), Node::other(), Node::kernel(b"Gelu", 48), Node::default()];
    let name: Vec<u8> = skprof::superkernel_name(7, "mlp", &nodes);
    assert_eq!(name, b"sk_7_mlp_start_MatMul_end_Gelu");

    // Args with nothing but a header and a config.
    #[repr(align(8))]
    struct Args([u8; 80]);
    let mut args = Args([0; 80]);
    (args.0[24], args.0[40]) = (48, 80);
    assert_eq!(skprof::register_model("47_1")?, 0u16);
    skprof::register_superkernel("48_1", 7, &name, &nodes, Some(&mut args.0))?;
    let word = u64::from_le_bytes(args.0[32..40].try_into().unwrap());
    let Cond { model_index, scope_id, task, state, .. } = skprof::decode_cond(word | 0x0203);
    assert_eq!((model_index, scope_id, task, state), (1u16, 7u16, 2u8, 3u8));

    assert_eq!(skprof::model_count(), 2usize);
    assert_eq!(skprof::find_model(1), Some(b"48_1".to_vec()));
    assert_eq!(skprof::find_superkernel("48_1", 7), Some(name.clone()));
    assert_eq!(skprof::find_node("48_1", 7, 2), Some((b"Gelu".to_vec(), 48u32)));
    let merged = skprof::merge_shape_blobs(&name, Some(KernelType::MixAic12), 24, &[&blob]);
    assert_eq!(merged.len(), 48);

    let refused = skprof::register_superkernel("48_1", 8, "short", &[], Some(&mut args.0[..8]));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::BadDeviceArgs);
    Ok(())
}

fn control() -> Result<(), Error> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let heard = lines.clone();
    skprof::set_logger(Some(Box::new(move |level: LogLevel, line: &str| {
        heard.lock().unwrap().push((level, line.to_owned()));
    })))?;
    skprof::log_models();
    skprof::set_logger(None)?;
    assert!(
        lines
            .lock()
            .unwrap()
            .iter()
            .any(|(it, line)| *it > LogLevel::Warning && line.contains("48_1"))
    );

    let need_profiling: [fn() -> Result<(), Error>; 5] =
        [skprof::init, skprof::start, skprof::stop, skprof::empty_slots, skprof::save_gm_image];
    for call in need_profiling {
        let error: Box<dyn std::error::Error + Send + Sync> = call().unwrap_err().clone().into();
        assert_eq!(error.downcast_ref::<Error>().unwrap().kind(), ErrorKind::Disabled);
    }
    assert!(!skprof::is_enabled());
    assert_eq!(skprof::output_dir(), None::<PathBuf>);
    assert!(skprof::subscribe(16).map(read_feed).is_err());

    let stats: Stats = skprof::stats();
    let counts: [u64; 9] = [
        stats.devices,
        stats.records,
        stats.lost_records,
        stats.uncounted_gaps,
        stats.full_slots,
        stats.bytes_written,
        stats.unrecorded_superkernels,
        stats.dropped_host_events,
        stats.unbalanced_ranges,
    ];
    assert!(counts == [0; 9] && stats == Stats::default());
    skprof::flush()?;
    skprof::shutdown()
}

/// It has to compile. With profiling off there is no feed to read.
fn read_feed(subscription: Subscription) -> Result<u64, Error> {
    let batch: LiveBatch = subscription.next(Duration::from_millis(1))?;
    let _: (i32, u64, u64) =
        (batch.device(), subscription.missed_batches(), subscription.missed_records());
    let unique: HashSet<Record> = batch.records().iter().copied().collect();
    let time_ns = |record: &Record| {
        let Record { start_ns, end_ns, sk_id, node_id, model, core, block, blocks, kind, .. } =
            *record;
        let _: (u64, u64, u32, u16, u16, u8, u8) =
            (start_ns, end_ns, sk_id, model, core, block, blocks);
        assert_eq!(record.is_superkernel(), node_id == Record::SUPERKERNEL);
        match kind {
            CoreKind::Cube | CoreKind::Vector => record.duration_ns(),
        }
    };
    Ok(unique.iter().map(time_ns).sum())
}

fn host_events() {
    skprof::name_thread("main");
    let _step: RangeGuard = skprof::range("step");
    skprof::range_push(String::from("inner"));
    skprof::mark(b"mark");
    skprof::counter("tokens", 1.5);
    skprof::graph_launch("48_1", 0);
    skprof::range_pop();
}

fn enums() {
    use {ErrorKind as E, KernelType as K};
    let types = [K::AicOnly, K::AivOnly, K::MixAiv10, K::MixAic10, K::MixAic11, K::MixAic12];
    assert_eq!(types.map(|it| it as u8), [1, 2, 3, 4, 5, 6]);
    assert_eq!([LogLevel::Info, LogLevel::Warning, LogLevel::Error].map(|it| it as u8), [1, 2, 3]);
    let kinds = [
        E::Disabled,
        E::InvalidSetting,
        E::InvalidArgument,
        E::BadDeviceArgs,
        E::NoDevice,
        E::Device,
        E::Io,
        E::Timeout,
        E::Internal,
    ];
    assert_eq!(kinds.iter().map(|it| format!("{it:?}")).collect::<HashSet<_>>().len(), 9);
    let kind: Option<CoreKind> = skprof::core_kind(Some("Ascend910B2"), 25);
    assert_eq!(kind.map(CoreKind::label), Some("AIV"));
}

fn main() -> Result<(), Error> {
    names()?;
    host_events();
    enums();
    control()
}
