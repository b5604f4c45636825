//! What must be known of a PDF before it is parsed or drawn. hayro passes over a missing page in
//! silence, and sets no limit on what a file unpacks to.

use std::collections::HashSet;

use lopdf::{
    DecompressError::MemoryLimitExceeded, Dictionary, Document, Error, LoadOptions, Object,
    ObjectId, Stream, content::Content,
};

use super::{Budget, damaged};

const MAX_PAGES: usize = 20_000;
const MAX_NESTING: usize = 24;
/// Parsed drawing commands take up to a hundred times the memory of their source.
const MAX_DRAWING_BYTES: usize = 8_000_000;
/// What starting a drawing counts for, so that a million empty ones are not free.
const DRAWING_OVERHEAD_BYTES: u64 = 1_000;
const MAX_IMAGE_PIXELS: i64 = 150_000_000;

#[derive(Default)]
pub(super) struct Survey {
    /// For each page that the file should have, whether its content is all there.
    pub intact: Vec<bool>,
    /// Whether viewers show something else than its pages: a portfolio's files, or an XFA form.
    pub is_only_a_cover: bool,
    /// The names and the contents of the files that are attached to it.
    pub attachments: Vec<(String, Vec<u8>)>,
}

/// It is empty if lopdf cannot parse the file, and an error if the file is not within `budget`.
pub(super) fn survey(bytes: &[u8], budget: Budget) -> Result<Survey, String> {
    let document = match load(bytes, budget) {
        Ok(document) => document,
        Err(Error::Decompress(MemoryLimitExceeded { .. })) => return Err(Budget::SPENT.into()),
        Err(_) => return Ok(Survey::default()),
    };
    let unreadable = measure(&document, budget)?;
    let pages = document.page_iter().take(MAX_PAGES + 1);
    let mut pages = Vec::from_iter(pages.map(|page| is_intact(&document, page, &unreadable)));
    // A download that was cut short still declares the pages that it lost.
    pages
        .resize(within_page_limit(declared_pages(&document).unwrap_or(0).max(pages.len()))?, false);
    let is_only_a_cover = document.catalog().is_ok_and(|catalog| {
        catalog.has(b"Collection")
            || catalog.get(b"NeedsRendering").and_then(Object::as_bool).unwrap_or(false)
    });
    Ok(Survey { intact: pages, is_only_a_cover, attachments: attachments(&document, budget)? })
}

/// Without a printer's settings, and what repeats the pages for programs, as an e-invoice's XML does.
fn attachments(document: &Document, mut budget: Budget) -> Result<Vec<(String, Vec<u8>)>, String> {
    let mut open = Vec::from_iter(document.objects.values());
    let mut files = Vec::new();
    while let Some(object) = open.pop() {
        open.extend(object.as_array().into_iter().flatten());
        let Ok(entry) = object.as_dict() else { continue };
        open.extend(entry.iter().map(|(_, value)| value));
        let Some(streams) = child(document, entry, b"EF") else { continue };
        let either = |it: &'_ Dictionary| {
            it.get_deref(b"UF", document).or_else(|_| it.get_deref(b"F", document)).ok().cloned()
        };
        let name =
            either(entry).and_then(|it| lopdf::decode_text_string(&it).ok()).unwrap_or_default();
        let is_for_programs = name.ends_with(".joboptions")
            || entry.has(b"AFRelationship")
                && [".xml", ".tex", ".html"].iter().any(|it| name.ends_with(it));
        if let Some(Object::Stream(stream)) = either(streams).filter(|_| !is_for_programs) {
            files.push((name, unpack(&stream, &mut budget)?));
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// Fails if drawing page `number` would take more than `budget`, or never end.
pub(super) fn check_page(bytes: &[u8], number: usize, mut budget: Budget) -> Result<(), String> {
    let document = load(bytes, budget).map_err(damaged)?;
    let page = document.page_iter().nth(number - 1).ok_or("the page is missing from the file")?;
    let resources = inherited(&document, page, b"Resources").and_then(|it| it.as_dict().ok());
    let content = document.get_page_content_with_limit(page, MAX_DRAWING_BYTES).map_err(damaged)?;
    check_drawing(&document, &content, resources, 0, &mut budget)
}

pub(super) fn within_page_limit(count: usize) -> Result<usize, String> {
    if count > MAX_PAGES { Err(format!("it has more than {MAX_PAGES} pages")) } else { Ok(count) }
}

fn load(bytes: &[u8], budget: Budget) -> Result<Document, Error> {
    let limit = usize::try_from(budget.left()).unwrap_or(usize::MAX);
    Document::load_mem_with_options(bytes, LoadOptions::with_max_decompressed_size(limit))
}

/// Unpacks all that reading the text could, and gives the streams of which nothing comes.
fn measure(document: &Document, mut budget: Budget) -> Result<HashSet<ObjectId>, String> {
    /// An empty stream takes no more when it is compressed.
    const LARGEST_EMPTY: usize = 32;
    let mut unreadable = HashSet::new();
    for (id, object) in &document.objects {
        if let Some(stream) = object.as_stream().ok().filter(|it| !is_image(it)) {
            let content = unpack(stream, &mut budget)?;
            let is_unpacked = !content.is_empty() && content != stream.content;
            if stream.content.len() > LARGEST_EMPTY
                && stream.filters().is_ok_and(|it| it == [b"FlateDecode"])
                && !is_unpacked
            {
                unreadable.insert(*id);
            }
        }
    }
    Ok(unreadable)
}

/// A stream's content. It is as it was stored if lopdf cannot unpack it, as with a JPEG.
fn unpack(stream: &Stream, budget: &mut Budget) -> Result<Vec<u8>, String> {
    let limit = usize::try_from(budget.left()).unwrap_or(usize::MAX);
    let content = match stream.decompressed_content_with_limit(limit) {
        Ok(content) => content,
        Err(Error::Decompress(MemoryLimitExceeded { .. })) => return Err(Budget::SPENT.into()),
        Err(_) => stream.content.clone(),
    };
    budget.spend(content.len() as u64)?;
    Ok(content)
}

fn is_image(stream: &Stream) -> bool {
    stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image")
}

fn declared_pages(document: &Document) -> Option<usize> {
    let tree = child(document, document.catalog().ok()?, b"Pages")?;
    tree.get_deref(b"Count", document).and_then(Object::as_i64).ok()?.try_into().ok()
}

fn is_intact(document: &Document, page: ObjectId, unreadable: &HashSet<ObjectId>) -> bool {
    let is_there = |id| {
        !unreadable.contains(&id) && document.get_object(id).and_then(Object::as_stream).is_ok()
    };
    document.get_page_contents(page).into_iter().all(is_there)
}

/// An entry of a page, or of the nearest node above it that has one.
fn inherited<'a>(document: &'a Document, page: ObjectId, key: &[u8]) -> Option<&'a Object> {
    let page = document.get_dictionary(page).ok();
    let lineage = std::iter::successors(page, |node| child(document, node, b"Parent"));
    lineage.take(MAX_NESTING).find_map(|node| node.get_deref(key, document).ok())
}

/// Follows the forms and images that some content draws, as the renderer will.
fn check_drawing(
    document: &Document,
    content: &[u8],
    resources: Option<&Dictionary>,
    depth: usize,
    budget: &mut Budget,
) -> Result<(), String> {
    if depth > MAX_NESTING || content.len() > MAX_DRAWING_BYTES {
        return Err(damaged("a drawing is too large or contains itself"));
    }
    budget.spend(DRAWING_OVERHEAD_BYTES)?;
    let operations = Content::decode(content).map_err(damaged)?.operations.into_iter();
    let drawn: Vec<_> = operations.filter(|operation| operation.operator == "Do").collect();
    let objects = drawn.iter().filter_map(|operation| {
        let name = operation.operands.first()?.as_name().ok()?;
        child(document, resources?, b"XObject")?.get_deref(name, document).ok()?.as_stream().ok()
    });
    for object in objects {
        if is_image(object) {
            check_image(document, object, budget)?;
        } else {
            let content = unpack(object, budget)?;
            let resources = child(document, &object.dict, b"Resources").or(resources);
            check_drawing(document, &content, resources, depth + 1, budget)?;
        }
    }
    Ok(())
}

fn check_image(document: &Document, image: &Stream, budget: &mut Budget) -> Result<(), String> {
    let mask = |key| image.dict.get_deref(key, document).and_then(Object::as_stream).ok();
    for layer in [Some(image), mask(b"SMask"), mask(b"Mask")].into_iter().flatten() {
        let side = |key| layer.dict.get_deref(key, document).and_then(Object::as_i64).unwrap_or(0);
        if side(b"Width").saturating_mul(side(b"Height")) > MAX_IMAGE_PIXELS {
            return Err(format!("it has a picture of more than {MAX_IMAGE_PIXELS} pixels"));
        }
        unpack(layer, budget)?;
    }
    Ok(())
}

fn child<'a>(document: &'a Document, node: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    node.get_deref(key, document).and_then(Object::as_dict).ok()
}
