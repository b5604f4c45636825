//! A PDF's tables where they break, merge cells or are only a form's labels.

use crate::{
    documents::pdf,
    pdf::{at, text_of},
    support::Desk,
};

/// Rows of cells that are parted by commas, 14 points apart from 700 down.
fn table(rows: &[&str]) -> String {
    let row = |(line, row): (i32, &&str)| {
        let cells = (0..).zip(row.split(','));
        let y = 700.0 - 14.0 * f64::from(line);
        String::from_iter(cells.map(|(it, text)| at(72.0 + 120.0 * f64::from(it), y, text)))
    };
    (0..).zip(rows).map(row).collect()
}

async fn rows_of(pages: &[&str]) -> String {
    let desk = Desk::new();
    desk.put("a.pdf", pdf(pages));
    desk.rows("a.pdf").await
}

#[tokio::test]
async fn a_last_row_alone_on_a_page_is_a_record_and_a_carried_sum_is_none() {
    let pages = [
        table(&["Item,Cost", "Rope,10", "Sail,25", "Carried forward,35"]),
        table(&["Item,Cost", "Brought forward,35", "Oar,4", "Mast,7"]),
        table(&["Flag,2"]),
    ];
    let rows = rows_of(&[&pages[0], &pages[1], &pages[2]]).await;
    assert_eq!(rows, "Item,Cost\nRope,10\nSail,25\nOar,4\nMast,7\nFlag,2");
}

/// Lines of texts, each on one of a word processor's default tab stops.
fn on_stops(lines: &[&[(u8, &str)]]) -> String {
    let line = |(line, texts): (u8, &&[(u8, &str)])| {
        let y = 700.0 - 14.0 * f64::from(line);
        String::from_iter(texts.iter().map(|(stop, it)| at(72.0 + 36.0 * f64::from(*stop), y, it)))
    };
    (0..).zip(lines).map(line).collect()
}

#[tokio::test]
async fn figures_that_a_long_label_pushed_on_stay_in_their_columns() {
    let page = on_stops(&[
        &[(0, "Name"), (2, "Hours"), (4, "Extra"), (6, "Total")],
        &[(0, "Al"), (2, "40"), (6, "40")],
        &[(0, "Christopher Wallace"), (4, "38"), (6, "4"), (8, "42")],
        &[(0, "Jo"), (4, "6"), (6, "6")],
    ]);
    assert_eq!(
        rows_of(&[&page]).await,
        "Name,Hours,Extra,Total\nAl,40,NULL,40\nChristopher Wallace,38,4,42\nJo,NULL,6,6"
    );
    let page = on_stops(&[
        &[(0, "Item"), (2, "Cost")],
        &[(0, "Anchor with its chain"), (4, "90")],
        &[(0, "Oar"), (2, "4")],
    ]);
    assert_eq!(rows_of(&[&page]).await, "Item,Cost\nAnchor with its chain,90\nOar,4");
}

#[tokio::test]
async fn a_pushed_row_with_a_blank_puts_its_table_in_doubt() {
    let page = on_stops(&[
        &[(0, "Name"), (2, "Hours"), (4, "Extra"), (6, "Total")],
        &[(0, "Al"), (2, "40"), (4, "1"), (6, "41")],
        &[(0, "Christopher Wallace"), (4, "38"), (8, "38")],
    ]);
    let desk = Desk::new();
    desk.put("a.pdf", pdf(&[&page]));
    let sql = serde_json::json!({"sql": "SELECT sum(Hours) FROM 'a.pdf'"});
    let sum = desk.text("query_table", sql).await;
    assert!(sum.contains("may go on from the line \"Christopher Wallace 38 38\""), "{sum}");
}

#[tokio::test]
async fn a_label_that_spans_rows_belongs_to_each() {
    let mut page = table(&["Team,Name,Hours", ",Ana,4", "Deck,Bo,5", ",Cy,6", "Engine,Di,7"]);
    page.extend([68, 188, 308, 428].map(|x| format!("{x} 710 m {x} 640 l S ")));
    let rules = [(68, 710), (68, 696), (188, 682), (188, 668), (68, 654), (68, 640)];
    page.extend(rules.map(|(x, y)| format!("{x} {y} m 428 {y} l S ")));
    assert_eq!(
        rows_of(&[&page]).await,
        "Team,Name,Hours\nDeck,Ana,4\nDeck,Bo,5\nDeck,Cy,6\nEngine,Di,7"
    );
}

#[tokio::test]
async fn lines_with_figures_of_their_own_in_one_ruled_cell_stay_apart() {
    let mut page = table(&["Room,,Member,Guest", "Hall,Day,40,60", ",Night,,95", ",Week,200"]);
    page.extend([68, 188, 548].map(|x| format!("{x} 710 m {x} 654 l S ")));
    page.extend([710, 696, 654].map(|y| format!("68 {y} m 548 {y} l S ")));
    let text = text_of(&page).await;
    assert!(text.lines().any(|line| line.contains("Night") && !line.contains("200")), "{text}");
}

#[tokio::test]
async fn quarters_under_a_year_are_part_of_the_header() {
    let page = table(&[",2030,2031", "Region,Q4,Q1", "North,1,2", "South,5,6"]);
    assert_eq!(rows_of(&[&page]).await, "Region,2030 Q4,2031 Q1\nNorth,1,2\nSouth,5,6");
}

#[tokio::test]
async fn a_value_stays_under_its_label() {
    let page = table(&["First name,Last name", ",Holm"]);
    assert_eq!(text_of(&page).await, "First name | Last name\n| Holm");
}

#[tokio::test]
async fn headings_that_are_printed_on_their_side_head_their_columns() {
    for (turn, y) in [("0 1 -1 0", 700), ("0 -1 1 0", 730)] {
        let mut page = table(&["Room", "Hall,1,3", "Shed,,6", "Loft,7,"]);
        for (x, heading) in [(196, "Heating"), (316, "Lighting")] {
            page += &format!("BT /F1 10 Tf {turn} {x} {} Tm ({heading}) Tj ET ", y + 3);
        }
        assert_eq!(
            rows_of(&[&page]).await,
            "Room,Heating,Lighting\nHall,1,3\nShed,NULL,6\nLoft,7,NULL"
        );
    }
}

#[tokio::test]
async fn tables_that_stand_side_by_side_are_two() {
    let mut page = table(&[
        "Earned,Sum,Deducted,Sum",
        "Salary,2100,Tax,400",
        "Bonus,150,Pension,90",
        ",,Union,8",
    ]);
    for (x, rows) in [(68, 3), (308, 4)] {
        for y in (0..rows).map(|row| 696 - 14 * row) {
            page += &format!("{x} {y} 120 14 re S {} {y} 80 14 re S ", x + 120);
        }
    }
    let tables = "Earned | Sum\nSalary | 2100\nBonus | 150\nDeducted | Sum\nTax | 400\nPension | 90\nUnion | 8";
    assert_eq!(text_of(&page).await, tables);
}

#[tokio::test]
async fn tables_with_one_header_and_two_titles_are_told_apart() {
    let page = |title: &str, row| title.to_owned() + &table(&["Name,Value", row]);
    let assets = page(&at(72.0, 725.0, "Assets"), "Boat,10");
    let debts = page(&at(72.0, 725.0, "Debts"), "Loan,5");
    assert_eq!(
        rows_of(&[&assets, &debts]).await,
        "Name,Value,section\nBoat,10,Assets\nLoan,5,Debts"
    );
    let more = page(&at(72.0, 800.0, "Skerry Ferries"), "Pier,5");
    assert_eq!(rows_of(&[&assets, &more]).await, "Name,Value\nBoat,10\nPier,5");
}

#[tokio::test]
async fn tight_columns_of_figures_are_parted_and_spaced_thousands_and_ranges_are_not() {
    let rows = [
        ("Skerry", ["120", "45", "1300"]),
        ("Holm", ["7", "", "980"]),
        ("North Voe", ["33", "610", "12"]),
        ("Ayre", ["450", "800", "1450"]),
    ];
    let expected = "Skerry | 120 | 45 | 1300\nHolm | 7 | | 980\nNorth Voe | 33 | 610 | 12\nAyre | 450 | 800 | 1450";
    for is_set_right in [false, true] {
        let mut page = String::new();
        for (y, (port, figures)) in [700.0, 688.0, 676.0, 664.0].into_iter().zip(rows) {
            page += &at(72.0, y, port);
            // Three points part the widest figures, which is as much as a space.
            for ((left, digits), figure) in
                [(121.0, 3), (140.7, 3), (160.4, 4)].into_iter().zip(figures)
            {
                let indent = if is_set_right { 5.56 * (digits - figure.len()) as f64 } else { 0.0 };
                page += &at(left + indent, y, figure);
            }
        }
        assert_eq!(text_of(&page).await, expected);
    }
    let amounts = [(700.0, "12 345"), (688.0, "17 890"), (676.0, "40 100")];
    let page =
        String::from_iter(amounts.map(|(y, it)| at(72.0, y, "Port dues") + &at(200.0, y, it)));
    assert!(text_of(&page).await.starts_with("Port dues | 12 345\nPort dues | 17 890\n"));
    let week = |y| at(72.0, y, "Port dues") + &at(200.0, y, "10.05. to") + &at(244.0, y, "17.05.");
    let text = text_of(&String::from_iter([700.0, 688.0, 676.0].map(week))).await;
    assert!(text.starts_with("Port dues | 10.05. to 17.05.\n"), "{text}");
}

#[tokio::test]
async fn digits_that_are_set_wide_are_one_number() {
    let wide = |x, y, digits| format!("q 2.5 Tc {} Q ", at(x, y, digits));
    let page = at(72.0, 700.0, "The sum due is")
        + &wide(145.0, 700.0, "1250")
        + &at(72.0, 686.0, "for berths 1 2 3")
        + &wide(290.0, 40.0, "11");
    assert_eq!(text_of(&page).await, "The sum due is 1250\nfor berths 1 2 3\n11");
}

fn rules(upright: &[i32], level: &[(i32, i32)], bottom: i32) -> String {
    let right = upright[upright.len() - 1];
    let upright = upright.iter().map(|x| format!("{x} 710 m {x} {bottom} l S "));
    upright.chain(level.iter().map(|(x, y)| format!("{x} {y} m {right} {y} l S "))).collect()
}

#[tokio::test]
async fn rows_beside_a_tall_cell_stay_apart() {
    let page = table(&["Team,In,Out", "Deck,5,", ",,7", "Engine,1,2"])
        + &rules(
            &[68, 188, 308, 428],
            &[(68, 710), (68, 696), (188, 682), (68, 668), (68, 654)],
            654,
        );
    assert_eq!(rows_of(&[&page]).await, "Team,In,Out\nDeck,5,NULL\nDeck,NULL,7\nEngine,1,2");
}

#[tokio::test]
async fn a_header_is_found_whichever_rules_it_has() {
    let cells = table(&["Item,In,Out", "Rope,1,2", "Sail,3,4", "Oar,5,6"]);
    let under_each_record = rules(&[428], &[(68, 682), (68, 668), (68, 654)], 710);
    let walled_head = rules(&[68, 428], &[], 654) + &rules(&[188, 308], &[], 696);
    for lines in [under_each_record, walled_head] {
        let rows = rows_of(&[&(cells.clone() + &lines)]).await;
        assert_eq!(rows, "Item,In,Out\nRope,1,2\nSail,3,4\nOar,5,6", "{lines}");
    }
}

#[tokio::test]
async fn a_page_may_start_with_a_row_that_has_no_figure_or_only_a_year() {
    for first in ["Rope,,Oslo", "Mast,1994,Oslo"] {
        let pages = [table(&["Item,Cost,Port", "Rope,10,Cork"]), table(&[first, "Oar,4,Riga"])];
        let rows = rows_of(&[&pages[0], &pages[1]]).await.replace("NULL", "");
        assert_eq!(rows, format!("Item,Cost,Port\nRope,10,Cork\n{first}\nOar,4,Riga"));
    }
}

/// As a workbook is printed without its grid.
#[tokio::test]
async fn figures_on_the_right_stay_under_headings_on_the_left() {
    let row =
        |y, cells: &[(f64, &str)]| String::from_iter(cells.iter().map(|&(x, text)| at(x, y, text)));
    let figures = |y| row(y, &[(72.0, "Ash"), (175.0, "10"), (235.0, "20"), (295.0, "30")]);
    let header = row(700.0, &[(72.0, "Item"), (130.0, "In"), (190.0, "Out"), (250.0, "Tax")]);
    let text = text_of(&(header + &figures(686.0) + &figures(672.0))).await;
    assert_eq!(text, "Item | In | Out | Tax\nAsh | 10 | 20 | 30\nAsh | 10 | 20 | 30");

    let ports = [700.0, 686.0, 672.0].map(|y| row(y, &[(72.0, "Red oak"), (190.0, "Bad Ems")]));
    let text = text_of(
        &(ports.concat()
            + &at(176.0, 686.0, "51")
            + &row(714.0, &[(72.0, "Item"), (130.0, "Debit"), (190.0, "Town")])),
    )
    .await;
    assert!(text.ends_with("Red oak | 51 | Bad Ems\nRed oak | | Bad Ems"), "{text}");
}

#[tokio::test]
async fn a_rule_parts_two_words_that_nearly_touch() {
    let row = |y| at(72.0, y, "1000") + &at(95.4, y, "2000") + &at(150.0, y, "3");
    let page =
        row(700.0) + &row(686.0) + "68 710 m 68 682 l 94.8 710 m 94.8 682 l 140 710 m 140 682 l S";
    assert_eq!(text_of(&page).await, "1000 | 2000 | 3\n1000 | 2000 | 3");
}

#[tokio::test]
async fn a_printed_sheets_figures_stay_in_their_columns_beside_blank_cells() {
    let mut page = table(&["Item,In,Out,Bin", "Rope,,,Aft", "Sail on the fore mast,,,Bow", "Oar"]);
    // Each ends just before the next column.
    for (column, y, figure) in [(1, 686.0, "10"), (2, 672.0, "25"), (2, 658.0, "30")] {
        page += &at(179.2 + 120.0 * f64::from(column), y, figure);
    }
    assert_eq!(
        rows_of(&[&page]).await,
        "Item,In,Out,Bin\nRope,10,NULL,Aft\nSail on the fore mast,NULL,25,Bow\nOar,NULL,30,NULL"
    );
}

#[tokio::test]
async fn turned_headings_may_have_more_letters_than_the_rest() {
    let mut page = table(&["Who", "Al,X,", "Bo,,X"]);
    for (x, heading) in [(196, "Navigation"), (316, "Engine room")] {
        page += &format!("BT /F1 10 Tf 0 1 -1 0 {x} 703 Tm ({heading}) Tj ET ");
    }
    assert_eq!(text_of(&page).await, "Who | Navigation | Engine room\nAl | X\nBo | | X");
}

#[tokio::test]
async fn a_page_whose_empty_cell_is_filled_is_shown_and_a_stripe_is_not() {
    for (boxes, images) in [("190 682 120 14 re", 1), ("70 682 120 14 re f 190 682 120 14 re", 0)] {
        let page = format!("q 0.3 0.5 0.75 rg {boxes} f Q {}", table(&["Who,Mon,Tue", "Al", "Bo"]));
        assert_eq!(Desk::new().shown("a.pdf", pdf(&[&page])).await.images.len(), images, "{boxes}");
    }
}

#[tokio::test]
async fn a_schedule_in_grey_or_a_tint_is_shown_and_a_forms_fields_are_not() {
    let cells = |places: &[(u32, u32)]| {
        String::from_iter(places.iter().map(|(x, y)| format!("{x} {y} 100 14 re f ")))
    };
    let schedule = cells(&[(190, 682), (310, 668)]);
    let fields = cells(&[(190, 682), (310, 682), (190, 668), (310, 668)]);
    for colour in ["0.6 0.6 0.6", "0.8 0.9 1"] {
        for (boxes, images) in [(&schedule, 1), (&fields, 0)] {
            let page = format!("q {colour} rg {boxes} Q {}", table(&["Who,Mon,Tue", "Al", "Bo"]));
            let shown = Desk::new().shown("a.pdf", pdf(&[&page])).await;
            assert_eq!(shown.images.len(), images, "{colour}: {boxes}");
        }
    }
}

#[tokio::test]
async fn a_figure_between_two_headings_is_under_the_first() {
    let figures = [(686.0, "Al", 260.0), (672.0, "Bo", 500.0)];
    let rows = figures.map(|(y, name, x)| at(72.0, y, name) + &at(x, y, "100"));
    let page = table(&["Who,Now,Soon,Late"]) + &rows.concat();
    assert_eq!(text_of(&page).await, "Who | Now | Soon | Late\nAl | 100\nBo | | | 100");
}

#[tokio::test]
async fn a_last_row_after_a_blank_line_keeps_its_column() {
    let page = table(&["Item,In,Out", "Oar,700", "Sail,,500", "", "", "", "Rope,,300"]);
    assert!(text_of(&page).await.ends_with("\nRope | | 300"));
}

#[tokio::test]
async fn an_amount_that_is_merged_over_rows_is_counted_once() {
    let cell = |merge: &str, text: &str| {
        format!("<w:tc><w:tcPr>{merge}</w:tcPr><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>")
    };
    let rows = [
        ("Item", "", "Fee"),
        ("Oar", "<w:vMerge w:val='restart'/>", "40"),
        ("Sail", "<w:vMerge/>", ""),
        ("Rope", "", "2"),
    ];
    let rows = rows
        .map(|(item, merge, fee)| format!("<w:tr>{}{}</w:tr>", cell("", item), cell(merge, fee)));
    let desk = Desk::new();
    desk.put("a.docx", crate::documents::docx(&format!("<w:tbl>{}</w:tbl>", rows.concat())));
    let sum = desk
        .text("query_table", serde_json::json!({"sql": "SELECT sum(Fee) AS n FROM 'a.docx'"}))
        .await;
    assert!(sum.starts_with("n\n42"), "{sum}");
}

#[tokio::test]
async fn a_last_line_that_stands_apart_keeps_its_column() {
    let page = table(&["Owner,Skipper", "Anna,Bo", "", ",Signed"]);
    assert_eq!(text_of(&page).await, "Owner | Skipper\nAnna | Bo\n| Signed");
    let clauses = table(&["1,Terms", "", ",These apply.", "", "2,Fees", "", ",None is due."]);
    assert!(text_of(&clauses).await.ends_with("Fees\nNone is due."));
}
