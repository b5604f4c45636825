//! Slides in each format.

use crate::{documents::read, looks::STATUS, support::Desk};

/// LibreOffice made the last two from the first.
const TALKS: [(&str, &[u8]); 3] = [
    ("talk.pptx", include_bytes!("../fixtures/talk.pptx")),
    ("talk.ppt", include_bytes!("../fixtures/talk.ppt")),
    ("talk.odp", include_bytes!("../fixtures/talk.odp")),
];

#[tokio::test]
async fn each_format_of_a_talk_says_the_same() {
    for (name, bytes) in TALKS {
        let desk = Desk::new();
        let output = desk.shown(name, bytes).await;
        for words in [
            "--- page 1 ---\nPlan\n",
            "June for $250^1\n[Notes]\nMention the budget.\n--- page 2 ---\n\
             [This slide is hidden, and left out of the show.]\nOld prices\n--- page 3 ---\n",
            "--- page 4 ---\nFares\nRoute | Out | Back\nSkerry | | 4.50\nHolm | 3.00\n[Picture",
            "[Joined by a line: Ana — Di]\n[Joined by a line: Bo — Cy]\n",
        ] {
            assert!(output.text.contains(words), "`{words}` in {name}: {}", output.text);
        }
        assert_eq!((output.images.len(), output.passages.last().unwrap().page), (1, Some(4)));
        let table = if name == "talk.odp" { "talk.odp#2" } else { name };
        assert_eq!(desk.rows(table).await, "Route,Out,Back\nSkerry,NULL,4.5\nHolm,3,NULL");
    }
}

#[tokio::test]
async fn a_charts_figures_are_given_as_shown_or_are_a_doubt() {
    let text = read(TALKS[0].1).await.text;
    assert!(text.contains("2030\nNorth | South | East\n25% | | 40%\n"), "{text}");
    assert_eq!(read(TALKS[1].1).await.doubts.len(), 1);
}

/// LibreOffice made each from `shapes.fodp`.
#[tokio::test]
async fn each_format_tells_a_slides_colours_and_doubts_its_drawn_charts() {
    let decks: [(&str, &[u8]); 3] = [
        ("a.pptx", include_bytes!("../fixtures/shapes.pptx")),
        ("a.ppt", include_bytes!("../fixtures/shapes.ppt")),
        ("a.odp", include_bytes!("../fixtures/shapes.odp")),
    ];
    let start = format!(
        "--- page 1 ---\nFee\nlog_10 100 is late\nOn navy\n[Highlighted by red letters: late]\n\
         --- page 2 ---\nPart | State\nPump\nValve\n{STATUS}\n--- page 3 ---\nPanels\n"
    );
    for (name, bytes) in decks {
        let output = Desk::new().shown(name, bytes).await;
        assert!(output.text.starts_with(&start), "{name}: {}", output.text);
        let doubt = |page| {
            format!(
                "What page {page} of `{name}` says by colours, type, shapes or spacing cannot be read."
            )
        };
        let doubts = Vec::from_iter(output.doubts.into_iter().map(|it| it.message));
        assert_eq!(doubts, [4, 5, 6].map(doubt));
    }
}

#[tokio::test]
async fn no_damage_to_an_old_file_makes_its_reader_panic() {
    let mut rng = fastrand::Rng::with_seed(29);
    for original in [
        TALKS[1].1,
        crate::sheets::BOOKS[1].1,
        crate::sheets::OLD_STOCK,
        include_bytes!("../fixtures/survey.doc"),
    ] {
        for _ in 0..30 {
            let mut bytes = original.to_vec();
            (0..original.len() / 400)
                .for_each(|_| bytes[rng.usize(2_048..original.len() - 2_048)] = rng.u8(..));
            let text = read(&bytes).await.text;
            // These are anydoc's own words for a DOC file that it refuses in good order.
            let text = text.replace("malformed document: Clx out of bounds", "");
            assert!(
                !["out of", "overflow"]
                    .iter()
                    .any(|it| text.starts_with("Error") && text.contains(it)),
                "{text}"
            );
        }
    }
}
