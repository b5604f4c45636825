//! The records of [MS-PPT] and [MS-ODRAW], which nest.

use crate::documents::packed::binary::number;

#[derive(Clone, Copy)]
pub(in crate::documents::packed) struct Record<'a> {
    pub kind: usize,
    /// Tells records of one kind apart.
    pub instance: usize,
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn at(stream: &'a [u8], position: usize) -> Option<Self> {
        let body = stream.get(position + 8..)?.get(..number::<4>(stream, position + 4)?)?;
        let (instance, kind) = (number::<2>(stream, position)?, number::<2>(stream, position + 2)?);
        Some(Self { kind, instance: instance >> 4, body })
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut position = 0;
        std::iter::from_fn(move || {
            let child = Self::at(self.body, position)?;
            position += 8 + child.body.len();
            Some(child)
        })
    }

    pub fn child(self, kind: usize) -> Option<Self> {
        self.children().find(|child| child.kind == kind)
    }

    /// The number of four bytes at `index`.
    pub fn field(self, index: usize) -> Option<usize> {
        number::<4>(self.body, 4 * index)
    }

    /// A value in a list of a shape's properties.
    pub fn property(self, id: usize) -> Option<usize> {
        let mut entries = self.body.chunks(6).take(self.instance);
        number::<4>(entries.find(|it| number::<2>(it, 0).is_some_and(|it| it & 0x3fff == id))?, 2)
    }
}
