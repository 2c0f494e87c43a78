//! Criterion benchmarks of each stage, on a full buffer of 75 slots of 1 MiB.
//!
//! They leave out the disk and the device, to show where a change in `targets` comes from.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use criterion::{Criterion, Throughput};
use skprof_formats::data::{ALL_TIME, Recording};
use skprof_formats::{capture, gm, simulated, trace};
use skprof_sim::Workload;

fn scan(recording: &Recording) {
    let scanned = recording.source.scan(ALL_TIME, &mut |batch| {
        black_box(batch);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
}

fn main() {
    let workload = Workload { superkernels: 637, ..Workload::default() };
    let (image, meta) = simulated::dump(&workload, 40, 1 << 20);
    let image: Arc<[u8]> = image.into();
    let open_dump = || gm::open(Path::new("gm.bin"), image.clone(), Some(&meta), None).unwrap();
    let dump = open_dump();
    let records = simulated::scan_by_core(&dump);
    let encode = |out: &mut Vec<u8>| {
        let mut encoder = capture::Encoder::new(workload.chip, &dump.process, &dump.device);
        records.chunk_by(|a, b| a.core == b.core).for_each(|run| encoder.records(run));
        encoder.end();
        std::mem::swap(out, encoder.ready());
    };
    let mut bytes = Vec::new();
    encode(&mut bytes);
    let captured = capture::open(Path::new("c.skcap"), bytes.clone()).unwrap();

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("records");
    group.throughput(Throughput::Elements(records.len() as u64));
    group.bench_function("open a dump", |bencher| bencher.iter(open_dump));
    group.bench_function("validate", |bencher| bencher.iter(|| scan(&dump)));
    group.bench_function("format JSON", |bencher| {
        bencher.iter(|| trace::Writer::new(std::io::sink()).write(&records, &dump.names))
    });
    group.bench_function("encode a capture", |bencher| bencher.iter(|| encode(&mut bytes)));
    group.bench_function("decode a capture", |bencher| bencher.iter(|| scan(&captured)));
    group.finish();
    criterion.final_summary();
}
