//! A web page's text and tables are those that a browser shows.

use crate::support::Desk;

pub async fn text_of(page: &str) -> String {
    let text = Desk::new().shown("a.html", page).await.text;
    text.rsplit_once("\n[This is the page's text.").map_or(&*text, |(text, _)| text).to_owned()
}

#[tokio::test]
async fn words_that_a_style_hides_are_left_out() {
    for style in [
        "display: none",
        "visibility: hidden",
        "opacity: 0",
        "font-size: 0px",
        "color: #FFF",
        "position: absolute; left: -9999px",
        "max-height: 0; overflow: hidden",
    ] {
        let page = format!("<style>p .a {{ {style} }}</style><p>Fee <b class=a>not</b> due");
        assert_eq!(text_of(&page).await, "Fee due", "{style}");
    }
}

#[tokio::test]
async fn words_that_only_seem_hidden_are_kept() {
    for page in [
        "<div style='font-size: 0'><b style='font-size: 9pt'>Fee</b></div>",
        "<table bgcolor=navy><tr><td style='color: white'>Fee</table>",
        "<script>fadeIn()</script><p style='opacity: 0'>Fee",
        "<style>@media print { p { display: none } }</style><p>Fee",
        "<style>#a { display: block } p { display: none }</style><p id=a>Fee",
    ] {
        assert_eq!(text_of(page).await, "Fee", "{page}");
    }
}

#[tokio::test]
async fn numbers_keep_their_signs_and_do_not_fuse() {
    for (page, shown) in [
        (r#"<style>b::before { content: "\2212" }</style><b>350</b>"#, "−350"),
        ("$250<span style='vertical-align: super'>1</span>", "$250^1"),
        ("$250<font style='position: relative; top: -4px; font-size: 70%'>1</font>", "$250^1"),
        (
            "<math><mfrac><mn>1</mn><mn>2</mn></mfrac><mo>+</mo><msup><mn>10</mn><mn>6</mn></msup>",
            "1/2+10^6",
        ),
        ("<ol style='list-style-type: lower-roman' start=4><li>Law</ol>", "iv. Law"),
        ("<ol reversed><li>Tin<li>Gold</ol>", "2. Tin\n1. Gold"),
        ("<p style='display: table-row'><i></i><i>350</i>", "| 350"),
        ("<img src=chart.png><img src=dot.png alt=''>", "[Picture at chart.png]"),
    ] {
        assert_eq!(text_of(page).await, shown);
    }
}

#[tokio::test]
async fn text_and_sql_agree_on_a_styled_table() {
    let page = "<style>.old { text-decoration: line-through } .off { display: none }</style><table>\
        <thead><tr><th>Item<th>Cost<th>Paid<tfoot><tr><td>Tax<td>3<td><tbody>\
        <tr><td>Rope<td>10<td><input type=checkbox checked><tr class=old><td>Sail<td>99<td>\
        <tr class=off><td>Mast<td>700<td><tr><td>Oar<td>20<td><input type=checkbox></table>";
    let shown = "Item | Cost | Paid\nRope | 10 | ☒\n~~Sail~~ | ~~99~~\nOar | 20 | ☐\nTax | 3";
    assert_eq!(text_of(page).await, shown);
    let desk = Desk::new();
    desk.put("a.html", page);
    assert_eq!(desk.rows("a.html").await, "Item,Cost,Paid\nRope,10,☒\nOar,20,☐\nTax,3,NULL");
}

#[tokio::test]
async fn a_cell_that_only_spans_spacers_or_a_whole_row_is_not_told_as_merged() {
    let page =
        "<table><tr><td colspan=3>Fees<tr><td colspan=2>Oar<td rowspan=2>4<tr><td colspan=2>Sail";
    assert_eq!(text_of(page).await, "Fees\nOar | | 4\nSail | | [merged above]");
}

#[tokio::test]
async fn a_coloured_dot_in_a_cell_is_told() {
    let page = "<table><tr><th>Part<th>State<tr><td>Pump<td><i style='background: red'></i>\
        <tr><td>Valve<td><svg><circle fill='#0a0'/></svg></table>";
    let told = "[Filled green: Valve under State]\n[Filled red: Pump under State]";
    assert_eq!(text_of(page).await, format!("Part | State\nPump\nValve\n{told}"));
}
