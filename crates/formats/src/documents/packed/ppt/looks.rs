//! The colours of a PowerPoint 97-2003 slide, and where its shapes are.

use super::{DRAWING, GROUP, PICTURE_PROPERTY, PLACE_ON_SLIDE, PROPERTIES, SHAPE, record::Record};
use crate::documents::packed::{
    binary::number,
    slide_looks::{Place, is_clear_of},
};

const SETTINGS: usize = 0x03ef;
const SCHEME: usize = 0x07f0;
const KIND_OF_FILL: usize = 0x180;
const FILL_COLOUR: usize = 0x181;
const FILL_FLAGS: usize = 0x1bf;
pub(super) const EMU_PER_UNIT: i64 = 1_588;

pub(super) const WHITE: [u8; 3] = [u8::MAX; 3];

#[derive(Default)]
pub(super) struct Looks {
    /// The colours that shapes and words refer to by number.
    scheme: Vec<[u8; 3]>,
    /// What white words could be seen on. None, unless the slide itself is white.
    grounds: Option<Vec<Option<Place>>>,
}

impl Looks {
    /// `master` finds a master slide by its id.
    pub fn of<'a>(slide: Record<'a>, master: impl Fn(usize) -> Option<Record<'a>>) -> Self {
        let setting = |slide: Record<'_>, index| slide.child(SETTINGS)?.field(index);
        let layers = std::iter::successors(Some(slide), |it| master(setting(*it, 3)?));
        let layers = Vec::from_iter(layers.take(3));
        // A flag says that a slide takes a part from its master.
        let owner = |flag: usize| {
            let has_its_own = |it: &&Record<'_>| setting(**it, 5).is_some_and(|it| it & flag == 0);
            layers.iter().find(has_its_own).copied()
        };
        let scheme =
            owner(2).and_then(|it| it.children().find(|it| it.kind == SCHEME && it.instance == 1));
        let colours = scheme.into_iter().flat_map(|it| it.body.as_chunks().0);
        let scheme = colours.map(|&[red, green, blue, _]| [red, green, blue]).collect();
        let mut looks = Self { scheme, grounds: None };
        let background = owner(4).and_then(|it| drawing(it)?.child(SHAPE));
        if background.is_some_and(|it| looks.fill(it) == Some(WHITE)) {
            // The first shape of a group stands for the group.
            let shapes = layers.iter().filter_map(|it| drawing(*it)?.child(GROUP));
            let shapes = shapes.flat_map(|group| group.children().skip(1));
            let grounds =
                shapes.filter(|it| it.kind == GROUP || is_filled(*it) || has_picture(*it));
            looks.grounds = Some(grounds.map(|it| place(it.child(SHAPE).unwrap_or(it))).collect());
        }
        looks
    }

    pub fn is_on_white(&self, shape: Record<'_>) -> bool {
        self.grounds.as_ref().is_some_and(|grounds| is_clear_of(place(shape), grounds))
    }

    /// The colour that a shape is filled with, if that is a plain one.
    pub fn fill(&self, shape: Record<'_>) -> Option<[u8; 3]> {
        let property = |id| shape.child(PROPERTIES)?.property(id);
        if !is_filled(shape) || property(KIND_OF_FILL).is_some_and(|it| it != 0) {
            return None;
        }
        match (property(FILL_COLOUR).unwrap_or(0xff_ffff) as u32).to_le_bytes() {
            [index, _, _, 8] => self.scheme.get(usize::from(index)).copied(),
            [red, green, blue, _] => Some([red, green, blue]),
        }
    }

    /// The colour of some letters, by the field that gives it.
    pub fn letters(&self, field: &[u8]) -> Option<[u8; 3]> {
        match *field {
            [red, green, blue, 0xfe] => Some([red, green, blue]),
            [.., index] => self.scheme.get(usize::from(index)).copied(),
            [] => None,
        }
    }
}

pub(super) fn drawing(page: Record<'_>) -> Option<Record<'_>> {
    page.child(DRAWING)?.children().next()
}

pub(super) fn is_filled(shape: Record<'_>) -> bool {
    const IS_SAID: usize = 0x10_0000;
    let flags = shape.child(PROPERTIES).and_then(|it| it.property(FILL_FLAGS));
    flags.is_none_or(|flags| flags & IS_SAID == 0 || flags & 0x10 != 0)
}

pub(super) fn has_picture(shape: Record<'_>) -> bool {
    shape.child(PROPERTIES).and_then(|it| it.property(PICTURE_PROPERTY)).is_some()
}

/// That of a shape which is in no group.
pub(super) fn place(shape: Record<'_>) -> Option<Place> {
    let place = shape.child(PLACE_ON_SLIDE).filter(|it| it.body.len() == 8)?;
    let edge = |index: usize| number::<2>(place.body, 2 * index).unwrap_or(0) as i16;
    let [top, left, right, bottom] = [0, 1, 2, 3].map(|it| i64::from(edge(it)) * EMU_PER_UNIT);
    Some([[left, top], [right - left, bottom - top]])
}
