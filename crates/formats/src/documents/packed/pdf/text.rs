//! A PDF's text, a line for each printed line or table row, and whether each page's can be trusted.
//!
//! pdf-inspector's Markdown is not used: it merges neighbouring rows of financial tables.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use pdf_inspector::{
    TextItem,
    extractor::{
        ItemType, extract_text_with_positions_mem_pages, group_into_lines_preserving_all_text,
    },
};

use super::{columns, rows, structure::PageOutline, superscripts};
use crate::documents::{Flaw, Page, packed::contained};

/// A page with less text than this, on pictures that cover half of it, is taken for a scan.
const STAMP_BYTES: usize = 300;
/// Enough text in one font to tell whether the font garbles it.
const SAMPLE_BYTES: usize = 200;
/// How often a failed extraction is tried again on fewer pages. Each try loads the file anew.
const MAX_RETRIES: usize = 64;
/// A region that holds all of any page.
const WHOLE_PAGE: [f32; 4] = [-1e5, -1e5, 1e5, 1e5];

pub(super) fn pages(bytes: &[u8], outlines: &[PageOutline]) -> Vec<Page> {
    let mut pages = Vec::with_capacity(outlines.len());
    let mut fonts_seen = HashSet::new();
    let mut to_examine = Vec::new();
    let mut retries = MAX_RETRIES;
    let items = items_by_page(bytes, 0..outlines.len(), &mut retries);
    for (index, (items, outline)) in items.into_iter().zip(outlines).enumerate() {
        let Some(items) = items else {
            pages.push(Page { text: String::new(), flaw: Some(Flaw::Damaged) });
            continue;
        };
        let fonts_before = fonts_seen.len();
        fonts_seen.extend(main_fonts(&items));
        let page = lay_out(items, outline);
        if page.flaw.is_some() || fonts_seen.len() > fonts_before || index == 0 {
            to_examine.push(index);
        }
        pages.push(page);
    }

    // A font garbles every page that it is on, so one sample of each usually settles it.
    examine(bytes, &to_examine, &mut pages);
    if pages.iter().any(|page| page.flaw == Some(Flaw::Garbled)) {
        let others = (0..pages.len()).filter(|index| to_examine.binary_search(index).is_err());
        examine(bytes, &Vec::from_iter(others), &mut pages);
    }
    pages
}

/// What each page of `indices` shows; none for a page that cannot be parsed. One such page fails
/// the whole extraction, so it is found by halving.
fn items_by_page(
    bytes: &[u8],
    indices: Range<usize>,
    retries: &mut usize,
) -> Vec<Option<Vec<TextItem>>> {
    let numbers = indices.clone().map(|index| index as u32 + 1).collect();
    let extract = || extract_text_with_positions_mem_pages(bytes, Some(&numbers));
    match contained(|| extract().map_err(|error| error.to_string())) {
        Ok(items) => {
            let mut by_number = HashMap::<_, Vec<_>>::new();
            for item in items {
                by_number.entry(item.page as usize).or_default().push(item);
            }
            indices.map(|index| Some(by_number.remove(&(index + 1)).unwrap_or_default())).collect()
        }
        Err(_) if indices.len() > 1 && *retries > 0 => {
            *retries -= 1;
            let middle = indices.start.midpoint(indices.end);
            let mut pages = items_by_page(bytes, indices.start..middle, retries);
            pages.extend(items_by_page(bytes, middle..indices.end, retries));
            pages
        }
        Err(_) => vec![None; indices.len()],
    }
}

fn main_fonts(items: &[TextItem]) -> impl Iterator<Item = String> {
    let mut bytes_by_font = HashMap::<_, usize>::new();
    for item in items {
        *bytes_by_font.entry(&item.font).or_default() += item.text.len();
    }
    let fonts = bytes_by_font.into_iter().filter(|(_, bytes)| *bytes >= SAMPLE_BYTES);
    fonts.map(|(font, _)| font.clone())
}

fn lay_out(mut items: Vec<TextItem>, outline: &PageOutline) -> Page {
    let pictures = items.iter().filter(|item| matches!(item.item_type, ItemType::Image));
    let pictured_area: f32 = pictures.map(|picture| (picture.width * picture.height).abs()).sum();
    items.retain(|item| matches!(item.item_type, ItemType::Text | ItemType::FormField));
    superscripts::lower(&mut items);
    let lines = rows::rejoin(group_into_lines_preserving_all_text(items));
    let mut page = Page::of_text(tidy(columns::in_reading_order(&lines).into_iter()));
    if !outline.is_intact {
        page.flaw = Some(Flaw::Damaged);
    } else if page.text.len() < STAMP_BYTES && pictured_area > outline.area / 2.0 {
        page.flaw.get_or_insert(Flaw::MostlyPicture);
    }
    page
}

/// Extracts these pages again, by the one call of pdf-inspector that judges whether text is garbled
/// and gives the invisible text that OCR lays over a scan.
fn examine(bytes: &[u8], indices: &[usize], pages: &mut [Page]) {
    let regions = Vec::from_iter(indices.iter().map(|&index| (index as u32, vec![WHOLE_PAGE])));
    let extract = || pdf_inspector::extract_text_in_regions_mem(bytes, &regions);
    let found = contained(|| extract().map_err(|error| error.to_string())).unwrap_or_default();
    for (&index, found) in indices.iter().zip(found) {
        let page = &mut pages[index];
        let Some(region) = found.regions.first() else { continue };
        if page.flaw == Some(Flaw::NoText) && !region.needs_ocr {
            let lines = region.text.lines().map(without_picture_marks);
            *page = Page::of_text(tidy(lines));
        } else if page.flaw.is_none() && region.ocr_reason.is_some() {
            page.flaw = Some(Flaw::Garbled);
        }
    }
}

/// pdf-inspector writes `[Image: NAME]` where a picture is.
fn without_picture_marks(line: &str) -> String {
    let mut parts = line.split("[Image: ");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(']').map_or(part, |(_, after)| after));
    [first].into_iter().chain(rest).collect()
}

fn tidy(lines: impl Iterator<Item = String>) -> String {
    let lines = lines.filter(|line| !line.trim().is_empty());
    lines.map(|line| line.trim().to_owned() + "\n").collect()
}
