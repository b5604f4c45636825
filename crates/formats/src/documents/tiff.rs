//! The pages of a TIFF file, as scanners and fax machines write them. The decoder reads only the
//! page that the header points to, so it is given a header that points to another.

const MAX_PAGES: usize = 10_000;
/// Where the header holds the position of the first page.
const FIRST_PAGE: std::ops::Range<usize> = 4..8;
const ENTRY_BYTES: usize = 12;

/// For each page, the bytes that point to it. Empty for another format.
fn pointers(file: &[u8]) -> Vec<&[u8]> {
    let number = |bytes: &[u8]| {
        let append = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        match file.starts_with(b"II") {
            true => bytes.iter().rev().fold(0, append),
            false => bytes.iter().fold(0, append),
        }
    };
    // A page is a count of entries, the entries, and a pointer to the next page.
    let after = |pointer: &[u8]| {
        let page = file.get(number(pointer)..)?;
        let entries = number(page.get(..2)?);
        page.get(2 + entries * ENTRY_BYTES..)?.get(..4)
    };
    let is_tiff = file.starts_with(b"II*\0") || file.starts_with(b"MM\0*");
    let mut pointers = Vec::new();
    let mut next = file.get(FIRST_PAGE).filter(|_| is_tiff);
    while let Some(pointer) = next
        && number(pointer) != 0
        && !pointers.contains(&pointer)
        && pointers.len() < MAX_PAGES
    {
        pointers.push(pointer);
        next = after(pointer);
    }
    pointers
}

/// How many pages an image file has: one, unless it is a TIFF.
pub(super) fn page_count(file: &[u8]) -> usize {
    pointers(file).len().max(1)
}

/// The file with page `number` as its first, if it is a TIFF that has that page.
pub(super) fn starting_at(file: &[u8], number: usize) -> Option<Vec<u8>> {
    let pointer = *pointers(file).get(number - 1)?;
    let mut copy = file.to_vec();
    copy[FIRST_PAGE].copy_from_slice(pointer);
    Some(copy)
}
