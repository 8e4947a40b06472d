//! Databases of older and newer versions.
//!
//! `tests/migrations/NNNN.sql` holds sample rows for the tables as migration NNNN leaves them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection};

use crate::served::project;
use crate::toy::{Ran, Toy};

static MIGRATOR: Migrator = sqlx::migrate!();

/// Every value of each table and column, in the order of the table's key.
type Contents = BTreeMap<(String, String), Vec<String>>;

#[tokio::test]
async fn each_migration_keeps_every_value() {
    let toy = project();
    let mut db = connect(&toy).await;
    for migration in MIGRATOR.iter() {
        let before = contents(&mut db).await;
        MIGRATOR.run_to(migration.version, &mut db).await.unwrap();
        assert_keeps(&before, &contents(&mut db).await);
        add_samples(&mut db, migration.version).await;
        assert_eq!(column(&mut db, "PRAGMA integrity_check").await, ["ok"]);
        assert_eq!(column(&mut db, "PRAGMA foreign_key_check").await, [""; 0]);
        for ((table, _), values) in contents(&mut db).await {
            assert!(!values.is_empty(), "`{table}` has no sample rows");
        }
    }
}

#[tokio::test]
async fn the_commands_read_a_database_of_each_version_that_had_a_service() {
    for migration in MIGRATOR.iter().skip(1) {
        let toy = project();
        let mut db = populated(&toy, migration.version).await;
        let before = contents(&mut db).await;
        let status = Ran::of(&mut toy.firstbad(&["status", "--json"]));
        let culprit = &status.json["regressions"][0]["culprit"];
        assert_eq!(culprit, "3c7a7c9a8245d1c742edd7c4e76ed0e5bd4a8a74");
        let report = Ran::of(&mut toy.firstbad(&["report", "1"]));
        assert!(report.stdout.contains("out of registers"));
        assert_keeps(&before, &contents(&mut db).await);
        let applied = column(&mut db, "SELECT description FROM _sqlx_migrations").await;
        assert_eq!(applied.len(), MIGRATOR.iter().len());
    }
}

#[tokio::test]
async fn a_newer_database_is_refused_untouched() {
    let (newer, toy) = (project(), project());
    let mut db = populated(&newer, i64::MAX).await;
    let later = "INSERT INTO _sqlx_migrations VALUES (9999, 'later', 0, 1, x'00', 0)";
    sqlx::raw_sql(later).execute(&mut db).await.unwrap();
    // As a crash leaves it, with the news of its version still in the write-ahead log.
    let files = ["state/firstbad.db", "state/firstbad.db-wal"];
    let read = |toy: &Toy| files.map(|name| fs::read(toy.path(name)).unwrap());
    let before = read(&newer);
    for (name, bytes) in files.iter().zip(&before) {
        toy.write(name, bytes);
    }
    for command in ["status", "report", "outbox", "bisect", "replay", "serve"] {
        Ran::of(&mut toy.firstbad(&[command])).assert_refuses("written by a newer firstbad");
        assert!(read(&toy) == before, "`{command}` changed it");
    }
}

#[tokio::test]
async fn tables_are_not_changed_under_an_older_service() {
    let toy = project();
    let mut db = populated(&toy, 2).await;
    let service = fs::File::create(toy.path("state/service.lock")).unwrap();
    service.lock().unwrap();
    Ran::of(&mut toy.firstbad(&["status"])).assert_refuses("an older firstbad is serving");
    let applied = column(&mut db, "SELECT description FROM _sqlx_migrations").await;
    assert_eq!(applied.len(), 2);
}

async fn connect(toy: &Toy) -> SqliteConnection {
    fs::create_dir_all(toy.path("state")).unwrap();
    let options = SqliteConnectOptions::new()
        .filename(toy.path("state/firstbad.db"))
        .journal_mode(SqliteJournalMode::Wal)
        .create_if_missing(true);
    options.connect().await.unwrap()
}

async fn populated(toy: &Toy, last: i64) -> SqliteConnection {
    let mut db = connect(toy).await;
    for migration in MIGRATOR.iter().filter(|m| m.version <= last) {
        MIGRATOR.run_to(migration.version, &mut db).await.unwrap();
        add_samples(&mut db, migration.version).await;
    }
    db.close().await.unwrap();
    connect(toy).await
}

async fn add_samples(db: &mut SqliteConnection, version: i64) {
    let name = format!("tests/migrations/{version:04}.sql");
    let samples = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&name));
    let samples = samples.unwrap_or_else(|_| panic!("add sample rows in {name}"));
    let added = sqlx::raw_sql(AssertSqlSafe(samples)).execute(db).await;
    assert!(added.unwrap().rows_affected() > 0, "{name} adds no row");
}

async fn contents(db: &mut SqliteConnection) -> Contents {
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*sql*'";
    let mut contents = Contents::new();
    for table in column(db, tables).await {
        for name in column(
            db,
            &format!("SELECT name FROM pragma_table_info('{table}')"),
        )
        .await
        {
            let values = format!("SELECT quote(\"{name}\") FROM \"{table}\" NOT INDEXED");
            contents.insert((table.clone(), name), column(db, &values).await);
        }
    }
    contents
}

#[track_caller]
fn assert_keeps(before: &Contents, after: &Contents) {
    for (place, values) in before {
        assert_eq!(after.get(place), Some(values), "{place:?} changed");
    }
}

async fn column(db: &mut SqliteConnection, sql: &str) -> Vec<String> {
    let query = sqlx::query_scalar(AssertSqlSafe(sql));
    query.fetch_all(db).await.unwrap()
}
