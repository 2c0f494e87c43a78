use super::*;

const START_NS: u64 = 1_790_000_000_000_000_915;
const CLEAN: &str = "\
Model ID,Task ID,Op Name,OP Type,Task Start Time(us),Task Duration(us),Input Shapes
4294967295,9,aclnnAdd_AddAiCore_Add,Add,1790000000000000.915\t,1234.000,\"\"\"1,2\"\"\"
48,0,sk_scope_kernel_begin_dav_2201,Marker,1790000000002000.111\t,1.000,N/A
48,1,sk_3_s_start_a_end_b,SuperKernel,1790000000002001.001\t,616.780,N/A
48,N/A,hcom_allReduce__1_2,N/A,1790000000002002.003\t,0.5,N/A
";

fn open(text: impl AsRef<[u8]>) -> KernelTable {
    KernelTable::read(text.as_ref(), Path::new("k.csv")).unwrap()
}

fn error(text: impl AsRef<[u8]>) -> String {
    KernelTable::read(text.as_ref(), Path::new("k.csv")).unwrap_err().cause
}

#[test]
fn rows_are_exact_and_markers_are_left_out() {
    let table = open(CLEAN);
    let rows: Vec<_> = (table.kernels.iter())
        .map(|it| (table.text(it.operator), it.model, it.task, it.end - it.start))
        .collect();
    assert_eq!(
        rows,
        [
            ("Add", None, Some(9), 1_234_000),
            ("SuperKernel", Some(48), Some(1), 616_780),
            ("hcom_allReduce_", Some(48), None, 500)
        ]
    );
    assert_eq!((table.kernels[0].start.ns(), table.warnings.len()), (START_NS, 0));
}

#[test]
fn a_spreadsheet_changes_nothing() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let reversed: Vec<_> = rows.lines().rev().collect();
    for text in [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{FEFF}My run,,\n\n{}", CLEAN.replace('\n', "\n,,,,,,\n")),
        CLEAN.replace('\t', "").replace(',', "\t"),
        CLEAN.replace(
            "Op Name,OP Type,Task Start Time(us),Task Duration",
            "Name,Type,Start Time (us),DURATION",
        ),
        CLEAN.replace("1234.000", "\"1,234\"").replace("4294967295", "4.29E+09"),
        CLEAN.replace("1234.000", "\"1,234.0\"").replace("\n48,", "\n48.0,"),
        european.replace("1234,000", "1.234"),
        european.replace("1234,000", "1\u{202F}234,0"),
        european,
        format!("{header}\n,,,,us,us,\n{rows}Total,,,,,1851.28,\n"),
        format!("{header}\n{}\n{header}", reversed.join("\n")),
    ] {
        let (table, clean) = (open(&text), open(CLEAN));
        let rows = |table: &KernelTable| -> Vec<_> {
            let row = |it: &Kernel| (table.text(it.name).to_owned(), it.start, it.end, it.model);
            table.kernels.iter().map(row).collect()
        };
        assert_eq!((rows(&table), table.warnings), (rows(&clean), vec![]), "{text}");
    }
    let utf16 = "\u{FEFF}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_eq!(open(utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>()), open(CLEAN));
}

#[test]
fn rounded_starts_are_refused_or_reported() {
    let table = |start: fn(u32) -> String| {
        let rows = (0..9).map(|row| format!("a,{},1.5\n", start(row)));
        "Name,Start Time(us),Duration(us)\n".to_owned() + &rows.collect::<String>()
    };
    assert!(error(table(|_| "1.79E+15".into())).contains("rounded its start times"));
    assert!(
        error(table(|row| format!("17900000000000{row}0"))).contains("rounded its start times")
    );
    assert!(error(table(|row| format!("17900000000000{}0.000", row / 2))).contains("rounded"));
    assert!(open(table(|row| format!("17900000000000{row}0.2"))).warnings[0].contains("0.25 us"));
    assert_eq!(open(table(|row| format!("17900000000000{row}0.000"))).warnings, [""; 0]);
}

#[test]
fn an_unclear_mark_is_not_guessed() {
    let cause = error("Name,Start Time(us),Duration(us)\na,5000.5,\"1,234\"\n");
    assert!(cause.contains("\"1,234\""), "{cause}");
}

#[test]
fn bad_rows_are_counted() {
    let table = open(CLEAN.replace("616.780", "N/A").replace('\n', "\r\n"));
    assert_eq!(table.warnings, ["skipped 1 row(s): line 4 has the duration \"N/A\""]);
    assert_eq!(open(CLEAN.replace("616.780", "616,780")).skipped, 1);
    let cut = open(&CLEAN[..CLEAN.find("780").unwrap()]);
    assert_eq!((cut.kernels.len(), cut.cut), (1, true));
    assert!(error(CLEAN.lines().next().unwrap()).contains("no kernels"));
    assert!(error(CLEAN.to_owned() + &",".repeat(2 << 20)).contains("line 6 is longer than 1 MiB"));
    assert!(error("a,b,c\n1,2,3\n").contains("without the profiler's columns"));
}

#[test]
fn types_cores_and_counters_are_read() {
    let table = open(
        "Name,Accelerator Core,Start Time(us),Duration(us),Input Data Types,aic_mac_ratio,aic_mte2_ratio,aiv_vec_ratio\n\
         a,AI_CORE,1.0,1.0,FLOAT;INT8,0.519,0.0,0.0\n\
         b,AI_CPU,2.0,1.0,N/A,N/A,N/A,N/A\n\
         c,AI_VECTOR_CORE,3.0,1.0,FLOAT,0,0,\"0,25\"\n",
    );
    let [a, b, c] = &table.kernels[..] else { panic!("{table:?}") };
    let text = |index: Option<_>| index.map(|index| table.text(index));
    assert_eq!((text(a.input_types), text(b.input_types)), (Some("FLOAT;INT8"), None));
    assert_eq!(text(b.core), Some("AI_CPU"));
    let counters = |row: &Kernel| row.counters.iter().collect::<Vec<_>>();
    assert_eq!(counters(a), [(Counter::CubeMac, 0.519), (Counter::CubeMte2, 0.0)]);
    assert_eq!(counters(b), []);
    assert_eq!(counters(c), [(Counter::VectorVec, 0.25)]);
}

#[test]
fn a_column_with_a_title_in_another_script_is_a_column() {
    let table = open("\u{FEFF}Name,Start Time(us),Duration(us),说明\na,1.5,2.0,快\n");
    assert_eq!((table.kernels.len(), table.warnings.len()), (1, 0));
}

#[test]
fn names_that_are_not_utf8_are_pointed_out() {
    let table = open(b"Name,Start Time(us),Duration(us)\nscope_\xB2\xE3,1.5,2.0\n");
    assert!(table.warnings[0].contains("not UTF-8"), "{:?}", table.warnings);
}
