//! Slides in each format.

use crate::{documents::read, support::Desk};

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

#[tokio::test]
async fn no_damage_to_an_old_file_makes_its_reader_panic() {
    let mut rng = fastrand::Rng::with_seed(29);
    for original in [TALKS[1].1, crate::sheets::BOOKS[1].1] {
        for _ in 0..30 {
            let mut bytes = original.to_vec();
            (0..original.len() / 400)
                .for_each(|_| bytes[rng.usize(2_048..original.len() - 2_048)] = rng.u8(..));
            let text = read(&bytes).await.text;
            assert!(
                !["out of", "overflow"]
                    .iter()
                    .any(|it| text.starts_with("Error") && text.contains(it)),
                "{text}"
            );
        }
    }
}
