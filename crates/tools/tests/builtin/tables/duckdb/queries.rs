//! Queries as a model writes them, from a small grammar.
//!
//! In a rule, `<name>` is one of the rules of that name. `{a|b|c}` is `a` for us and `b` for DuckDB,
//! where the dialects differ or DuckDB must be told the meaning. If there is a `c`, it is a reason
//! for which we may refuse.

use fastrand::Rng;

use super::data::{CODES, CUSTOMERS, STATES};

pub struct Query {
    pub ours: String,
    pub duckdb: String,
    pub refusals: Vec<String>,
}

const QUERIES: &[&str] = &[
    "SELECT id, <number> AS x, <day> AS d FROM <orders> WHERE <test> ORDER BY id",
    "SELECT id, code, <text> AS t FROM <orders> WHERE <test> ORDER BY id",
    "SELECT <aggregate> AS a, <aggregate> AS b FROM <orders> WHERE <test>",
    "SELECT <key> AS k, <aggregate> AS a FROM <orders> GROUP BY 1 ORDER BY 1",
    "SELECT <key> AS k, <aggregate> AS a FROM <orders> WHERE <test> GROUP BY k HAVING count(*) > 1 ORDER BY k DESC",
    "SELECT state, sum(qty) AS qty FROM <orders> GROUP BY state HAVING qty > 60 ORDER BY state",
    "SELECT id, <number> AS x FROM <orders> ORDER BY {x|round(x, 9)} <direction>, id LIMIT 3",
    "SELECT id, {budget|TRY_CAST(budget AS INT)} AS b FROM <orders> ORDER BY b <direction>, id LIMIT 2",
    "SELECT id FROM <orders> WHERE <test> ORDER BY id LIMIT {1, 3|3 OFFSET 1}",
    "SELECT region, <aggregate> AS a FROM <orders> <join> customers USING (customer) GROUP BY region ORDER BY region",
    "SELECT {region|min(region)} AS r, <aggregate> AS a FROM <orders> o JOIN (SELECT customer AS name, region FROM customers) c ON c.name = o.customer GROUP BY o.customer ORDER BY o.customer",
    "SELECT {customer|CASE WHEN count(DISTINCT customer) = 1 THEN min(customer) END|GROUP BY} AS c, sum(qty) AS q FROM <orders> WHERE <test>",
    "SELECT count(*) AS n FROM <orders> a <join> <orders> b ON a.<column> = b.qty",
    "SELECT count(*) AS n FROM <orders> a JOIN <orders> b ON a.code = b.code AND a.ordered < b.shipped",
    "SELECT id, sum(<number>) OVER (PARTITION BY <key> ORDER BY ordered, id) AS s FROM <orders> ORDER BY id",
    "SELECT id, rank() OVER (ORDER BY price <direction>) AS r, ordered - lag(ordered) OVER (ORDER BY id) AS gap FROM <orders> ORDER BY id",
    "SELECT state, 100 * count(*) / sum(count(*)) OVER () AS share FROM <orders> GROUP BY state ORDER BY 1",
    "WITH t AS (SELECT <key> AS k, <number> AS x FROM <orders> WHERE <test>) SELECT k, max(x) - min(x) AS spread, sum(x) / count(*) AS mean FROM t GROUP BY k ORDER BY k",
    "SELECT count(*) AS n FROM (SELECT <day> AS d FROM <orders> UNION SELECT shipped FROM <orders>) WHERE d > <date>",
    "SELECT id FROM <orders> o WHERE price > (SELECT avg(price) FROM <orders> i WHERE i.state = o.state) ORDER BY id",
    "SELECT count(*) AS n FROM <orders> WHERE qty NOT IN (SELECT qty + 1 FROM <orders> WHERE {|qty IS NOT NULL AND|NOT IN} <test>)",
    "SELECT count(*) AS n FROM <orders> WHERE customer = (SELECT {customer|min(customer)|several values} FROM <orders> WHERE id < 3)",
];

const TESTS: &[&str] = &[
    "<comparable> <sign> <constant>",
    "<comparable> <sign> <comparable>",
    "qty <sign> '7'",
    "price BETWEEN 100 AND 2000.5",
    "qty IN (1, 2, 3, 10, '20')",
    "{budget|TRY_CAST(budget AS INT)|not a number} > 500",
    "{typeof(budget) != 'text' AND budget|TRY_CAST(budget AS INT)} > 500",
    "<day> <sign> <date>",
    "<day> <sign> <day>",
    "<day> BETWEEN '2024-01-01' AND '2024-03-31'",
    "{seen|CAST(seen AS DATE)|unclear whether} <sign> <date>",
    "{seen|CAST(seen AS DATE)|unclear whether} BETWEEN '2024-01-01' AND '2024-01-31'",
    "{ordered|year(ordered)|compared with a number} = 2024",
    "{strftime('%Y', ordered)|year(ordered)} <sign> 2024",
    "{strftime('%m', shipped)|month(shipped)} IN (1, 2, 12)",
    "strftime(<month>) = '2024-01'",
    "customer {LIKE|ILIKE} <pattern>",
    "customer NOT {LIKE|ILIKE} <pattern>",
    "lower(customer) = lower('<customer>')",
    "state = '<state>'",
    "state NOT IN ('<state>', 'void')",
    "code = '<code>'",
    "shipped IS NULL",
    "rush = 'true'",
    "NOT rush",
    "(<test> AND <test>)",
    "(<test> OR <test>)",
];

/// Numbers that are exact in DuckDB too, so that both sides agree on what is equal.
const COMPARABLES: &[&str] = &[
    "qty",
    "price",
    "qty * price",
    "price * 1.1",
    "price - 0.1 - 0.2",
    "(shipped - ordered)",
    "abs(price)",
    "round(price * 0.5, 2)",
    "round(price, -2)",
    "coalesce(qty, 0)",
    "qty % 3",
    "length(customer)",
];

const NUMBERS: &[&str] = &[
    "<comparable>",
    "<comparable>",
    "<comparable> + <comparable>",
    "price / {qty|nullif(qty, 0)}",
    "qty / 4",
    "qty / id * 100.0",
    "price % 2",
    "floor(qty / 10) * 10",
    "{CAST(qty / 10 AS INTEGER)|qty // 10}",
    "{qty / 10 * 10|qty // 10 * 10|drop the remainder}",
    "{budget|TRY_CAST(budget AS INT)|not a number} * 2",
    "{CAST(budget AS REAL)|TRY_CAST(budget AS DOUBLE)|not a number}",
    "{julianday(shipped) - julianday(ordered)|shipped - ordered}",
    "{strftime('%Y', shipped)|year(shipped)} - 2000",
    "CASE WHEN <test> THEN price ELSE 0 END",
    "CASE state WHEN 'paid' THEN 1 WHEN 'late' THEN -1.5 END",
];

const AGGREGATES: &[&str] = &[
    "count(*)",
    "count(DISTINCT <key>)",
    "sum(<number>)",
    "avg(<number>)",
    "min(<number>)",
    "max(<number>)",
    "median({price|CAST(price AS DOUBLE)})",
    "stddev(qty)",
    "max(<day>)",
    "max(shipped) - min(ordered)",
    "max({budget|TRY_CAST(budget AS INT)|not a number})",
    "sum({state = 'late'|CAST(state = 'late' AS INT)}) / count(*) * 100",
    "sum(price) FILTER (WHERE <test>)",
];

const DAYS: &[&str] = &[
    "ordered",
    "shipped",
    "ordered + 30",
    "CAST(seen AS DATE)",
    "coalesce(shipped, ordered)",
    "{date(ordered, '+1 month')|CAST(ordered + INTERVAL 1 MONTH AS DATE)}",
    "{date(shipped, 'start of month', '-1 day')|CAST(date_trunc('month', shipped) AS DATE) - 1}",
];

const KEYS: &[&str] = &[
    "state",
    "customer",
    "qty",
    "rush",
    "ordered",
    "upper(customer)",
    "strftime(<month>)",
    "{(strftime('%m', ordered) + 2) / 3|quarter(ordered)|drop the remainder}",
    "CASE WHEN price > 1000 THEN 'large' ELSE 'small' END",
];

fn rules(name: &str) -> &'static [&'static str] {
    match name {
        "query" => QUERIES,
        "test" => TESTS,
        "comparable" => COMPARABLES,
        "number" => NUMBERS,
        "aggregate" => AGGREGATES,
        "day" => DAYS,
        "key" => KEYS,
        "orders" => &["{'orders/*.csv'|orders}"],
        "text" => {
            &["upper(customer)", "lower(customer)", "substr(customer, 2, 3)", "state || '-' || qty"]
        }
        "column" => &["id", "qty", "price"],
        "join" => &["JOIN", "LEFT JOIN", "FULL JOIN"],
        "sign" => &["=", "<>", "<", "<=", ">", ">="],
        "direction" => &["ASC", "DESC"],
        "constant" => &["0", "2", "10", "99.5", "1500"],
        "date" => &["'2024-01-31'", "'2024-02-29'", "'2023-12-15'"],
        "month" => &["'%Y-%m', ordered", "'%Y-%m', seen"],
        "pattern" => &["'%müller%'", "'%ромашка'", "'éc_le%'", "'%e%e%'", "'ACME, INC.'"],
        "customer" => &CUSTOMERS,
        "state" => &STATES,
        "code" => &CODES,
        _ => &[],
    }
}

pub fn random(rng: &mut Rng) -> Query {
    let text = expand("<query>", rng);
    let mut query = Query { ours: String::new(), duckdb: String::new(), refusals: Vec::new() };
    for (position, piece) in text.split(['{', '}']).enumerate() {
        let mut sides = if position % 2 == 0 { vec![piece; 2] } else { piece.split('|').collect() };
        query.refusals.extend(sides.split_off(2).into_iter().map(str::to_owned));
        query.ours += sides[0];
        query.duckdb += sides[1];
    }
    query
}

fn expand(rule: &str, rng: &mut Rng) -> String {
    let mut pieces = rule.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('>').unwrap_or_default();
        text += &match rng.choice(rules(name)) {
            Some(rule) => expand(rule, rng) + rest,
            None => format!("<{piece}"),
        };
    }
    text
}
