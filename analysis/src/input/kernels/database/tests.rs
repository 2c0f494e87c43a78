use std::fs;
use std::path::Path;

use rusqlite::Connection;

use super::*;
use crate::input::tests::{gzip, tree};

/// Two steps of a simulated run. The device runs behind, so step 5's graph begins in the host's
/// step 6. Both replays share their ids, and the call that was captured.
pub const RUN: &str = r#"
CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO STRING_IDS VALUES (1, 'aclnnAdd_Add'), (2, 'Add'), (3, 'AI_VECTOR_CORE'), (4, '"8,2;2"'),
    (5, 'FLOAT;FLOAT'), (6, 'sk_1_s_start_a_end_b'), (7, 'SuperKernel'), (8, 'MIX_AIC'), (9, 'N/A'),
    (10, 'hcom_allReduce__7_0_1'), (11, 'hcom_allReduce_'), (12, 'sk_placeholder_kernel'),
    (13, 'aic_mac_ratio'), (14, 'aiv_vec_ratio'), (15, 'aic_total_cycles');
CREATE TABLE COMPUTE_TASK_INFO (globalTaskId INTEGER PRIMARY KEY, name, opType, taskType, inputShapes, inputDataTypes);
INSERT INTO COMPUTE_TASK_INFO VALUES (1, 1, 2, 3, 4, 5), (2, 6, 7, 8, 9, 9), (3, 12, 9, 9, 9, 9), (4, 1, 2, 3, 4, 5);
CREATE TABLE TASK (globalTaskId, startNs, endNs, deviceId, modelId, streamId, taskId, connectionId);
INSERT INTO TASK VALUES
    (1, 9000, 11001, 3, 4294967295, 2, 70, 100),
    (8, 11500, 19000, 3, 4294967295, 2, 71, 101), -- the wait for the graph
    (3, 11600, 11700, 3, 48, 9, 0, 99),
    (2, 12000, 15000, 3, 48, 9, 1, 99),
    (9, 15000, 18000, 3, 48, 10, 2, 99), -- a part of the collective
    (4, 21000, 23000, 3, 4294967295, 2, 72, 102),
    (2, 24000, 27500, 3, 48, 9, 1, 99);
CREATE TABLE COMMUNICATION_TASK_INFO (globalTaskId, opId);
INSERT INTO COMMUNICATION_TASK_INFO VALUES (9, 1);
CREATE TABLE COMMUNICATION_OP (opId, opName, opType, startNs, endNs, connectionId);
INSERT INTO COMMUNICATION_OP VALUES (1, 10, 11, 15000, 18000, 99);
CREATE TABLE TASK_PMU_INFO (globalTaskId, name, value);
INSERT INTO TASK_PMU_INFO VALUES (1, 13, 0), (2, 13, 0.5206), (2, 13, 0.25), (1, 14, 0.79), (1, 15, 4000);
CREATE TABLE STEP_TIME (id, startNs, endNs);
INSERT INTO STEP_TIME VALUES (5, 1000, 7999), (6, 8000, 14000);
CREATE TABLE CANN_API (connectionId INTEGER PRIMARY KEY, startNs);
INSERT INTO CANN_API VALUES (99, 1500), (100, 2000), (101, 3000), (102, 9000);
CREATE TABLE RANK_DEVICE_MAP (rankId, deviceId);
INSERT INTO RANK_DEVICE_MAP VALUES (11, 3);
"#;

const SAME_RUN_AS_CSV: &str = r#"Step Id,Device_id,Model ID,Task ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types,aic_mac_ratio,aiv_vec_ratio
5,3,4294967295,70,2,aclnnAdd_Add,Add,AI_VECTOR_CORE,9.0,2.0010,"""8,2;2""",FLOAT;FLOAT,0.0,0.79
5,3,48,0,9,sk_placeholder_kernel,N/A,N/A,11.6,0.1,N/A,N/A,N/A,N/A
5,3,48,1,9,sk_1_s_start_a_end_b,SuperKernel,MIX_AIC,12.0,3.0,N/A,N/A,0.521,N/A
5,3,48,N/A,N/A,hcom_allReduce__7_0_1,hcom_allReduce_,COMMUNICATION,15.0,3.0,N/A,N/A,N/A,N/A
6,3,4294967295,72,2,aclnnAdd_Add,Add,AI_VECTOR_CORE,21.0,2.0,"""8,2;2""",FLOAT;FLOAT,N/A,N/A
6,3,48,1,9,sk_1_s_start_a_end_b,SuperKernel,MIX_AIC,24.0,3.5,N/A,N/A,0.25,N/A
"#;

fn create(path: &Path, script: &str) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
    connection.execute_batch(script).unwrap();
    connection
}

/// The file of a closed database in WAL mode, as the profiler leaves it.
pub fn database(script: &str) -> Vec<u8> {
    let folder = tree(&[]);
    drop(create(&folder.path().join("db"), script));
    fs::read(folder.path().join("db")).unwrap()
}

/// Reads the first of some files, and checks that none is added or changed.
fn open_first(files: &[(&str, &[u8])]) -> Result<KernelTable, FileError> {
    let folder = tree(files);
    let table = read(&Place::file(folder.path().join(files[0].0)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len());
    assert!(files.iter().all(|(name, it)| fs::read(folder.path().join(name)).unwrap() == *it));
    table.map(|(table, _)| table)
}

fn open(script: &str) -> Result<KernelTable, FileError> {
    open_first(&[("a?b#c%20.db", &database(script))])
}

/// Everything in each row, with texts in place of their indices.
fn rows(table: &KernelTable) -> Vec<String> {
    let row = |kernel: &Kernel| {
        let mut kernel = *kernel;
        let texts: Vec<_> = kernel.texts_mut().map(|it| table.text(std::mem::take(it))).collect();
        format!("{texts:?} {kernel:?}")
    };
    table.kernels.iter().map(row).collect()
}

#[test]
fn its_rows_are_those_of_the_csv() {
    let expected = rows(&KernelTable::read(SAME_RUN_AS_CSV.as_bytes(), Path::new("k")).unwrap());
    assert_eq!(expected.len(), 5);
    for bytes in [database(RUN), gzip(&database(RUN))] {
        let table = open_first(&[("p.db", &bytes), ("p.db-wal", b"")]).unwrap();
        assert_eq!(rows(&table), expected);
        assert!(table.has_models && table.warnings.is_empty());
    }
}

#[test]
fn a_replay_with_a_call_of_its_own_takes_that_call_s_step() {
    let script = format!(
        "{RUN} DELETE FROM TASK WHERE modelId <> 48; UPDATE TASK SET connectionId = 102 WHERE startNs = 24000"
    );
    let steps: Vec<_> = open(&script).unwrap().kernels.iter().map(|it| it.step).collect();
    assert_eq!(steps, [Some(5), Some(5), Some(6)]);
}

#[test]
fn missing_tasks_are_counted_and_missing_names_are_refused() {
    assert_eq!(open(&format!("{RUN} DELETE FROM TASK WHERE globalTaskId = 4")).unwrap().skipped, 1);
    let script = format!(
        "{RUN} DROP TABLE COMPUTE_TASK_INFO; INSERT INTO STRING_IDS VALUES (16, 'KERNEL_AIVEC')"
    );
    assert!(open(&script).err().unwrap().cause.contains("no table COMPUTE_TASK_INFO"));
}

#[test]
fn a_collective_has_its_count_as_its_shape() {
    let table =
        open(&format!("{RUN} ALTER TABLE COMMUNICATION_OP ADD COLUMN count DEFAULT 4096")).unwrap();
    assert_eq!(table.kernels[2].input_shapes.map(|it| table.text(it)), Some("4096"));
}

#[test]
fn an_old_one_lacks_tables_and_columns() {
    let table = open(
        "CREATE TABLE STRING_IDS (id, value);
         INSERT INTO STRING_IDS VALUES (1, 'Cast_1'), (2, 'hcom_broadcast__4_0'), (3, 'NULL');
         CREATE TABLE TASK (startNs TEXT, endNs TEXT, globalTaskId);
         INSERT INTO TASK VALUES (1790000000000000915, 1790000000000001916, 0), (9, 5, 0);
         CREATE TABLE COMPUTE_TASK_INFO (name, globalTaskId, inputShapes);
         INSERT INTO COMPUTE_TASK_INFO VALUES (1, 0, 3);
         CREATE TABLE COMMUNICATION_OP (opName, startNs, endNs, opType DEFAULT -1);
         INSERT INTO COMMUNICATION_OP VALUES (2, 1790000000000002000, 1790000000000002500, -1);",
    )
    .unwrap();
    let row = |it: &Kernel| (table.text(it.operator), it.end - it.start, it.input_shapes);
    let rows: Vec<_> = table.kernels.iter().map(row).collect();
    assert_eq!(rows, [("Cast_1", 1001, None), ("hcom_broadcast_", 500, None)]);
    assert_eq!(table.warnings, ["skipped 1 row(s): task 0 has no valid start and end"]);
}

#[test]
fn changes_in_its_log_are_read_or_missed_aloud() {
    let folder = tree(&[]);
    let path = folder.path().join("db");
    drop(create(&path, RUN));
    let _writer = create(&path, "INSERT INTO TASK VALUES (4, 30000, 31000, 3, NULL, 2, 73, 102)");
    let main = fs::read(&path).unwrap();
    let log = fs::read(folder.path().join("db-wal")).unwrap();

    let table = open_first(&[("p.db", &main), ("p.db-wal", &log)]).unwrap();
    assert_eq!((table.kernels.len(), table.cut, table.warnings.len()), (6, false, 1));
    let table = open_first(&[("p.db.gz", &gzip(&main)), ("p.db-wal.gz", &gzip(&log))]).unwrap();
    assert_eq!(table.kernels.len(), 6);
    let table = open_first(&[("p.db", &main), ("p.db-wal", &log[..100])]).unwrap();
    assert_eq!((table.kernels.len(), table.cut), (5, true));
}

#[test]
fn a_damaged_one_is_refused() {
    let whole = database(RUN);
    let mut overwritten = whole.clone();
    overwritten[4096..].fill(0xAB);
    let packed = gzip(&whole);
    let cuts =
        [&whole[..50], &whole[..8192], &whole[..whole.len() - 9], &packed[..packed.len() / 2]];
    for bytes in cuts.into_iter().chain([&overwritten[..]]) {
        let cause = open_first(&[("p.db", bytes)]).unwrap_err().cause;
        assert!(cause.contains("damaged or cut short"), "{cause}");
    }
}

#[test]
fn a_foreign_one_is_refused_and_its_views_are_not_run() {
    let cause = |script: &str| open(script).unwrap_err().cause;
    assert!(cause("CREATE TABLE people (name)").ends_with("no table STRING_IDS"));
    let endless = "DROP TABLE TASK; CREATE VIEW TASK AS WITH RECURSIVE n(i) AS \
        (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i startNs, i endNs, i globalTaskId FROM n";
    assert!(cause(&format!("{RUN} {endless}")).ends_with("no table TASK"));
    assert!(cause(&format!("{RUN} ALTER TABLE TASK DROP endNs")).ends_with("no column TASK.endNs"));
    assert_eq!(
        cause(&format!("{RUN} DELETE FROM TASK; DROP TABLE COMMUNICATION_OP")),
        "none of its rows can be read: task 1 has no times"
    );
}
