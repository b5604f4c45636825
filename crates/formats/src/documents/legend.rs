//! Blue, grey, bold, italic and underlined mostly adorn, so a text does not tell them. They matter
//! where the document says that they do: "Figures in bold are estimates."

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Document, Flaw};

/// In a PDF of no more pages, a legend is taken to hold for them all.
const MOST_PAGES_OF_ONE_LEGEND: usize = 8;

static LEGEND: LazyLock<Regex> = LazyLock::new(|| {
    let look = "(?:blue|gr[ae]y(?:ed)?|shaded|bold(?:ed|face)?|italic(?:s|ized|ised)?|underlined)";
    let things = "(?:items|rows|cells|lines|entries|figures|values|numbers|amounts|names|dates|days\
        |words|text|clauses|options|answers?|replies|responses|comments|changes|those)";
    let says = "(?:are|is|do|have|mean|indicate|denote|mark|show|represent)s?";
    let shown = "(?:(?:are|is|below|marked|shown|highlighted|printed|set|appear)\\s+){0,3}";
    let forms = [
        format!(r"{things}\s+{shown}in\s+{look}"),
        format!(r"{things}\s+(?:are\s+|is\s+)?(?:shaded|bolded|underlined)"),
        format!(r"{look}\s+(?:out\s+)?{things}\s+{says}"),
        format!(r"{look}(?:\s+type)?\s+(?:means|indicates|denotes)"),
        format!(r"{look}\s*=\s*[a-z]+"),
        r"underline\s+(?:the|your|one|as|whichever)".to_owned(),
    ];
    Regex::new(&format!(r"(?i-u)\b(?:{})\b", forms.join("|"))).expect("the pattern is valid")
});

/// Has the pages that a legend speaks of shown as pictures, or else doubted.
pub(super) fn heed(mut document: Document) -> Document {
    let can_be_drawn = document.format.can_be_drawn();
    let holds_for_all = can_be_drawn
        && document.pages.len() <= MOST_PAGES_OF_ONE_LEGEND
        && document.pages.iter().any(|page| has_untold_legend(&page.text));
    for page in document.pages.iter_mut().filter(|it| holds_for_all || has_untold_legend(&it.text))
    {
        if can_be_drawn && page.is_told_by_text() && page.flaw != Some(Flaw::Recognized) {
            page.is_recognized |= page.flaw.is_none();
            (page.flaw, page.region) = (Some(Flaw::DrawnLooks), None);
        } else {
            page.flaw.get_or_insert(Flaw::Looks);
        }
    }
    document
}

/// A blue or a shaded ground may have been told after all.
fn has_untold_legend(text: &str) -> bool {
    let tells =
        |look: &str| ["illed ", "ighlighted "].iter().any(|it| text.contains(&[it, look].concat()));
    let mut told = None;
    LEGEND.find_iter(text.as_bytes()).any(|found| {
        let told = told.get_or_insert_with(|| {
            [("blue", tells("blue")), ("shaded", super::colour::NAMES.into_iter().any(tells))]
        });
        let legend = String::from_utf8_lossy(found.as_bytes()).to_lowercase();
        !told.iter().any(|(look, is_told)| *is_told && legend.contains(look))
    })
}
