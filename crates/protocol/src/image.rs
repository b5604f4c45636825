//! Pictures that a model is shown.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Doubt, DoubtKind};

/// The providers' own formulas give between 750 and 1,024 pixels to a token.
const PIXELS_PER_TOKEN: u64 = 750;
/// What the smallest image is charged by providers that cut images into tiles.
const FEWEST_TOKENS: u64 = 260;
/// Azure OpenAI takes no more, and Anthropic twice as many.
const MAX_PER_REQUEST: usize = 50;
/// In Base64. Gemini takes a request of 20 MB and Anthropic one of 32, with its text.
const MAX_BYTES_PER_REQUEST: usize = 16_000_000;

/// A PNG or JPEG image, small enough to send to a model. Cloning one does not copy it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Image {
    /// What it shows, such as `scan.pdf, page 2`.
    pub name: String,
    /// `image/png` or `image/jpeg`.
    pub media_type: String,
    /// Its width in pixels.
    pub width: u32,
    /// Its height in pixels.
    pub height: u32,
    /// The encoded image, in standard Base64.
    pub base64: Arc<str>,
    /// Whether its words come as text too, as those of a scan do after OCR.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_text: bool,
    /// Whether it is only a small part of a typed page, such as a logo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_detail: bool,
}

impl Image {
    /// Providers refuse a request with a few dozen images, and a conversation holds many results.
    #[doc(hidden)]
    pub const MAX_PER_RESULT: usize = 16;

    /// An image that is already encoded as `media_type`, and has this width and height.
    pub fn new(name: &str, media_type: &str, (width, height): (u32, u32), bytes: &[u8]) -> Self {
        Self {
            name: name.to_owned(),
            media_type: media_type.to_owned(),
            width,
            height,
            base64: BASE64_STANDARD.encode(bytes).into(),
            has_text: false,
            is_detail: false,
        }
    }

    /// Whether providers take all of `images` in one request.
    pub fn fit_one_request<'a>(images: impl IntoIterator<Item = &'a Self>) -> bool {
        let sizes = Vec::from_iter(images.into_iter().map(|image| image.base64.len()));
        sizes.len() <= MAX_PER_REQUEST && sizes.iter().sum::<usize>() <= MAX_BYTES_PER_REQUEST
    }

    /// The image as a `data:` URL.
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// Guesses how many tokens of a request it takes, erring high.
    pub fn estimate_tokens(&self) -> u64 {
        let pixels = u64::from(self.width) * u64::from(self.height);
        pixels.div_ceil(PIXELS_PER_TOKEN).max(FEWEST_TOKENS)
    }

    /// The doubt about a result for which it could not be shown.
    pub fn unseen_doubt(&self) -> Doubt {
        Doubt::new(DoubtKind::Unread, format!("The model could not be shown `{}`.", self.name))
    }

    /// What a model that takes no images is told in its place.
    pub fn unseen_notice(&self) -> String {
        if self.has_text {
            return format!("[This model takes no images, so go by the text of `{}`.]", self.name);
        }
        format!(
            "[You cannot see `{}`: it is an image, and this model takes no images. Do not guess \
             what it shows. Say that it could not be read.]",
            self.name
        )
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({:?}, {}, {}x{})", self.name, self.media_type, self.width, self.height)
    }
}
