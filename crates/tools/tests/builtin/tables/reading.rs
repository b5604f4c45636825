use serde_json::json;
use taskloom_tool::ToolOutput;

use super::{assert_noted, desk_with, rows, select};
use crate::support::{Desk, assert_refused};

const CLEAN: &str =
    "id,name,day,amount\n007,\"Zoë, A\",2024-01-31,1200.50\n012,Bo,2024-02-03,-0.20\n";
const SUMMARY: &str =
    "SELECT min(id) a, max(name) b, max(day) c, sum(amount) d, count(*) e FROM data";
const EXPECTED: &str = "a,b,c,d,e\n007,\"Zoë, A\",2024-02-03,1200.3,2";

async fn query(content: impl AsRef<[u8]>, sql: &str) -> ToolOutput {
    let desk = Desk::new();
    desk.put("t.csv", content);
    desk.call("query_table", json!({"path": "t.csv", "sql": sql})).await
}

#[tokio::test]
async fn files_as_people_save_them_give_the_clean_result() {
    let rows = CLEAN.split_once('\n').unwrap().1;
    for content in [
        CLEAN,
        &format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        &CLEAN.replace('\n', "\r"),
        &CLEAN.replace('\n', ",\n,,,,\n \n"),
        &CLEAN.replace("7,", "7, ").replace('ë', "e\u{308}"),
        &CLEAN.replace("1200.50", "\"1,200.50\"").replace("-0.20", "(0.20)"),
        &CLEAN.replace("1200.50", "１２００.５").replace("-0.20", "−2e-1"),
        &CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-03", "3 Feb 2024"),
        &format!("Orders\nExported:,2024-03-01\n\n{CLEAN}"),
        &format!(" ID ,Name,Day,Amount\n{rows}"),
        "id;name;day;amount\n007;Zoë, A;31.01.2024;1.200,50\n012;Bo;03.02.2024;0,20-",
        "sep=|\nid|name|day|amount\n007|Zoë, A|2024/1/31|1 200,5\n012|Bo|2024/2/3|-0,2",
        "{\"id\": \"007\", \"name\": \"Zoë, A\", \"amount\": 1200.5}\n\n\
         {\"amount\": \"-0.2\", \"id\": \"012\", \"day\": \"2024-02-03\"}",
    ] {
        assert_eq!(query(content, SUMMARY).await.text, EXPECTED, "{content}");
    }
    let grouped = query(format!("Who,Who,What,What\n{CLEAN}"), SUMMARY).await;
    assert_eq!(super::rows(&grouped), EXPECTED);
    assert_noted(&grouped, "Who id, Who name, What day, What amount");
}

#[tokio::test]
async fn rows_that_are_not_data_are_left_out_with_a_note() {
    for (content, note) in [
        (
            format!("{CLEAN},Total,,1200.30"),
            "a total of other rows: line 4. To read it, pass totals=\"keep\"",
        ),
        (
            format!("{CLEAN},,,1200.30"),
            "a total of other rows: line 4. To read it, pass totals=\"keep\"",
        ),
        (
            format!("{CLEAN}\nPrices exclude tax"),
            "a remark under the table: line 5. It begins \"Prices exclude tax\"",
        ),
        (format!("{CLEAN}id,name,day,amount"), "a repeated header: line 4"),
        (CLEAN.replacen('\n', "\n,,,EUR\n", 1), "a row of units (EUR): line 2"),
    ] {
        let expected = format!("{EXPECTED}\nNote: Left out as {note}.");
        assert_eq!(query(content, SUMMARY).await.text, expected);
    }
}

#[tokio::test]
async fn a_sum_that_would_be_wrong_is_refused_with_the_cause() {
    for (content, cause) in [
        ("k;n\na;1.200\nb;5", "\"1.200\" (line 2) is ambiguous"),
        ("k;n\na;1.5\nb;2,5", "different decimal marks"),
        ("k,n\na,$5\nb,€5", "different units"),
        ("k,n\na,1\nb,about 2\nc,3", "\"about 2\" (line 3)"),
        ("k,n\na,1\nb,1,200.50", "line 3 has 3 fields"),
        ("k,n,note\na,1,x\nb,1,200,", "line 3 has 4 fields"),
        ("n,k\n1,\"a\n2,b\n3,c\n", "line 2 is never closed"),
        ("", "empty"),
    ] {
        assert_refused(&query(content, "SELECT sum(n) FROM data").await, cause);
    }
}

#[tokio::test]
async fn a_comma_marks_thousands_unless_the_caller_says_otherwise() {
    let desk = desk_with(&[("t.csv", "k,n\na,902\nb,\"3,968\"\n"), ("s.csv", "k;n\na;1.200\n")]);
    let output = select(&desk, "SELECT n FROM 't.csv' ORDER BY n DESC").await;
    assert_eq!(rows(&output), "n\n3968\n902");
    assert_noted(&output, "commas as thousands, as in \"3,968\" (line 3)");
    for (path, decimal, expected) in [
        ("t.csv", ",", "905.968"),
        ("t.csv", ".", "4870"),
        ("s.csv", ",", "1200"),
        ("s.csv", ".", "1.2"),
    ] {
        let arguments =
            json!({"path": path, "decimal": decimal, "sql": "SELECT sum(n) x FROM data"});
        assert_eq!(desk.text("query_table", arguments).await, format!("x\n{expected}"));
    }
}

#[tokio::test]
async fn bytes_that_are_not_utf8_cost_a_note_and_encoding_reads_them() {
    let desk = Desk::new();
    desk.put("t.csv", b"k,n\r\nK\xf6ln,1\r\nLyon,2\r\n\r\nFrom \x93the survey\x94.\r\n");
    let sql = "SELECT min(k) k, sum(n) n FROM 't.csv'";
    let output = select(&desk, sql).await;
    assert_eq!(rows(&output), "k,n\nKöln,3");
    assert_noted(&output, "read as windows-1252");

    let with = |encoding| desk.call("query_table", json!({"sql": sql, "encoding": encoding}));
    assert_eq!(rows(&with("Windows-1252").await), "k,n\nKöln,3");
    assert_noted(&with("utf-8").await, "on line 2, 5. To read them, pass `encoding`");
    assert_refused(&with("ansi").await, "not an encoding");
    desk.put("t.csv", b"k,n\n\xd5\xc5,1\n");
    assert_eq!(with("gbk").await.text, "k,n\n张,1");
    desk.put("t.csv", "k,n\nKöln,1\n");
    assert_noted(&with("latin1").await, "valid UTF-8");
}

#[tokio::test]
async fn how_a_column_was_read_is_noted_beside_the_result() {
    for (content, column, expected, note) in [
        ("k,n\na,1\nb,n/a\nc,2", "avg(n)", "1.5", "\"n/a\" (line 3)"),
        ("k,n\na,$1.5M\nb,$20", "sum(n)", "1500020", "are written out"),
        ("k,n\na,5%\nb,7%", "sum(n)", "12", "is in %"),
        ("k,n\n01/02/2024,1", "k", "01/02/2024", "is ambiguous"),
        ("k,n\nAcme,1\nACME,1", "count(DISTINCT k)", "2", "different values"),
        ("a,5\nb,6", "sum(column2)", "11", "not a header"),
    ] {
        let text = query(content, &format!("SELECT {column} x FROM data")).await.text;
        assert!(
            text.starts_with(&format!("x\n{expected}\nNote: ")) && text.contains(note),
            "{text}"
        );
    }
}

#[tokio::test]
async fn data_that_looks_like_something_else_stays_as_it_is() {
    for content in [
        "k,n\nTotal,5\nShell,7",
        "host,phone\n192.168.100.200,+4930123456\n10.0.0.1,+4930123457",
        "code,seat\nUSD-100,12B\nUSD-200,14B",
    ] {
        assert_eq!(query(content, "SELECT * FROM data").await.text, content);
    }
    assert_eq!(query("a,b,c\nA,B,C\nD,,", "SELECT count(*) x FROM data").await.text, "x\n2");
}

#[tokio::test]
async fn sums_of_money_are_exact_in_windows_too() {
    let sql = "SELECT sum(n) OVER (ROWS 2 PRECEDING) x FROM data";
    assert_eq!(query("n\n0,1\n0,2\n-0,3\n1", sql).await.text, "x\n0.1\n0.3\n0\n0.9");
}

#[tokio::test]
async fn the_columns_are_shown_on_request_and_after_a_mistake() {
    let columns = r#""id" TEXT, "name" TEXT, "day" DATE_TEXT, "amount" REAL"#;
    let outline = query(CLEAN, "").await;
    assert!(outline.text.contains(columns) && outline.text.ends_with("012,Bo,2024-02-03,-0.2"));
    assert!(outline.trace.seen.contains_key("t.csv"));
    assert_refused(&query(CLEAN, r#"SELECT "amuont" FROM data"#).await, columns);
}

#[tokio::test]
async fn a_query_can_only_select_and_only_for_so_long() {
    let desk = Desk::with(json!({"files": {"query_timeout_s": 0}}), vec![]);
    let other = desk.path("other.db").display().to_string();
    let (attach, vacuum) = (format!("ATTACH '{other}' AS o"), format!("VACUUM INTO '{other}'"));
    for sql in ["DELETE FROM data", "PRAGMA temp_store = 1", &attach, &vacuum] {
        assert_refused(&query(CLEAN, sql).await, "only SELECT");
    }
    assert!(!desk.path("other.db").exists());
    desk.put("t.csv", CLEAN);
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    let output = desk.call("query_table", json!({"path": "t.csv", "sql": sql})).await;
    assert_refused(&output, "ran longer than");
}

#[tokio::test]
async fn a_long_result_gives_its_total_and_the_way_on() {
    let content = format!("k\n{}", "some words\n".repeat(3_000));
    let text = query(content, "SELECT * FROM data").await.text;
    assert!(text.len() < 12_000 && text.contains("of 3000. For more, skip "), "{text}");
}

#[tokio::test]
async fn random_amounts_add_up_in_every_notation() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let notations = [("", '.'), (",", '.'), (".", ','), ("\u{a0}", ','), ("'", '.')];
        let (group, mark) = rng.choice(notations).unwrap();
        let separator = rng.choice([',', ';', '\t']).unwrap();
        let (mut content, mut total) = (format!("k{separator}n\n"), 0);
        for row in 0..rng.u32(1..20) {
            let (thousands, units, cents) =
                (rng.i64(1..999), rng.i64(..).rem_euclid(1000), rng.i64(0..100));
            let (minus, sign) = rng.choice([("", 1), ("-", -1)]).unwrap();
            content += &format!(
                "r{row}{separator}\"{minus}{thousands}{group}{units:03}{mark}{cents:02}\"\n"
            );
            total += sign * (thousands * 100_000 + units * 100 + cents);
        }
        let text = query(&content, "SELECT sum(n) x FROM data").await.text;
        assert_eq!(text, format!("x\n{}", total as f64 / 100.0), "{content}");
    }
}

#[tokio::test]
async fn random_text_never_crashes_the_reader() {
    let mut rng = fastrand::Rng::with_seed(4);
    let tokens: Vec<_> =
        ",|,|\n|\n|;|\"| |1|000|.|-|/|:|e|€|用|2024|Total|(|)|{|\0".split('|').collect();
    let desk = Desk::new();
    for _ in 0..600 {
        let text: String = (0..rng.usize(..30)).map(|_| *rng.choice(&tokens).unwrap()).collect();
        desk.put("t.csv", &text);
        let output = desk.call("query_table", json!({"path": "t.csv"})).await;
        assert!(!output.text.contains("crashed"), "{text:?}: {}", output.text);
    }
}
