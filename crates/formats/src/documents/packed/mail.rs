//! Mail, in the Internet's format or in Outlook's: its headers, its body and its attachments.

use mail_parser::{
    Address, Encoding, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode},
};
use msg_parser::{Outlook, Person};

use super::{Budget, contained, damaged, imported_text, members::unique_names, pictures::Pictures};
use crate::{
    documents::{
        COMPOUND_FILE, Document, Flaw, Format, decode, html, notation::QUOTED,
        reader::without_leading_space,
    },
    images,
};

const DEEPEST_QUOTE: usize = 5;

#[derive(Default)]
pub(super) struct Mail {
    headers: Vec<(&'static str, String)>,
    bodies: Vec<Body>,
    /// Those that are shown in the body.
    pictures: Vec<Vec<u8>>,
    /// With names that differ, and can be a path's last part.
    pub attachments: Vec<(String, Vec<u8>)>,
    /// Whether it is encrypted or cut short.
    is_lacking: bool,
}

enum Body {
    Plain(String),
    Html(String),
    Rtf(Vec<u8>),
}

/// Whether a compound file has the stream that each of Outlook's has.
pub(super) fn is_outlook(bytes: &[u8]) -> bool {
    let file = cfb::CompoundFile::open(std::io::Cursor::new(bytes));
    file.is_ok_and(|file| file.is_stream("__properties_version1.0"))
}

impl Mail {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let is_outlook = bytes.starts_with(COMPOUND_FILE);
        let mut mail =
            contained(|| if is_outlook { of_outlook(bytes) } else { of_internet(bytes) })?;
        let names = mail.attachments.iter().map(|(name, _)| name.replace(['/', '\\'], "_"));
        for (name, attachment) in unique_names(names).into_iter().zip(&mut mail.attachments) {
            attachment.0 = name;
        }
        Ok(mail)
    }

    pub fn into_document(self, budget: Budget) -> Result<Document, String> {
        let headers = self.headers.iter().filter(|(_, value)| !value.is_empty());
        let mut text = String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\n")));
        if !self.attachments.is_empty() {
            let names = Vec::from_iter(self.attachments.iter().map(|(name, _)| name.as_str()));
            text += &format!(
                "[Attachments, each read as this file's path/NAME: {}]\n",
                names.join(", ")
            );
        }
        let mut pictures = Pictures::default();
        for body in &self.bodies {
            let body = match body {
                Body::Plain(text) => with_quotes_marked(text),
                Body::Html(markup) => html::to_text(markup, &mut pictures)?,
                Body::Rtf(bytes) => imported_text("body.rtf", bytes, budget)?,
            };
            text.extend(["\n", body.trim_end(), "\n"]);
        }
        text.extend(self.pictures.iter().map(|bytes| pictures.add(bytes, "") + "\n"));
        let mut document = pictures.into_document(Format::Mail, text);
        if self.is_lacking {
            document.pages[0].flaw = Some(Flaw::Lacking);
        }
        Ok(document)
    }

    /// The bodies that are HTML, one after the other.
    pub fn html(&self) -> String {
        let markup = self.bodies.iter().filter_map(|body| match body {
            Body::Html(markup) => Some(markup.as_str()),
            _ => None,
        });
        markup.collect()
    }

    fn attach(&mut self, name: String, bytes: Vec<u8>, content_id: Option<&str>) {
        let is_referred_to =
            |id: &str| !id.is_empty() && self.html().contains(&format!("cid:{id}"));
        if images::format_of(&bytes).is_some() && content_id.is_some_and(is_referred_to) {
            self.pictures.push(bytes);
        } else {
            self.attachments.push((name, bytes));
        }
    }
}

/// A `>` before each line of an earlier mail would stand in the middle of its sentences.
fn with_quotes_marked(body: &str) -> String {
    let (mut text, mut open) = (String::new(), 0);
    for line in body.lines().chain([""]) {
        let words = if line.starts_with('>') { line.trim_start_matches(['>', ' ']) } else { line };
        // A line such as ">5 days" quotes nothing.
        let is_quoted = !line
            .strip_prefix('>')
            .is_some_and(|it| open == 0 && it.starts_with(|it: char| it.is_ascii_digit()));
        let words = if is_quoted { words } else { line };
        let depth = line[..line.len() - words.len()].matches('>').count().min(DEEPEST_QUOTE);
        text += &QUOTED[0].repeat(depth.saturating_sub(open));
        text += &QUOTED[1].repeat(open.saturating_sub(depth));
        text.extend([words, "\n"]);
        open = depth;
    }
    text
}

/// Joins the lines that the sender's program broke, as RFC 3676 has it.
fn unwrapped(body: &str, part: &MessagePart<'_>) -> String {
    let has = |name, value: &str| {
        part.content_type()
            .and_then(|it| it.attribute(name))
            .is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    if !has("format", "flowed") {
        return body.to_owned();
    }
    let (mut text, mut open_depth) = (String::new(), None);
    for line in body.lines() {
        let words = line.trim_start_matches('>');
        let depth = line.len() - words.len();
        if open_depth == Some(depth) {
            text.truncate(text.len() - usize::from(has("delsp", "yes")));
            text += words.strip_prefix(' ').unwrap_or(words);
        } else {
            text.extend([if text.is_empty() { "" } else { "\n" }, line]);
        }
        open_depth = (words.ends_with(' ') && !matches!(words.trim(), "" | "--")).then_some(depth);
    }
    text
}

fn has_charset(mail: &[u8]) -> bool {
    mail.windows(8).any(|it| it.eq_ignore_ascii_case(b"charset="))
}

/// The bytes of a text that the library has wrongly taken for UTF-8, as it does any without a charset.
fn misread_bytes(part: &MessagePart<'_>, mail: &[u8]) -> Option<Vec<u8>> {
    let (PartType::Text(text) | PartType::Html(text)) = &part.body else { return None };
    let charset = part.content_type().and_then(|it| it.attribute("charset"));
    let named = charset.and_then(|it| encoding_rs::Encoding::for_label(it.as_bytes()));
    if !text.contains(char::REPLACEMENT_CHARACTER)
        || named.is_some_and(|it| it != encoding_rs::UTF_8)
    {
        return None;
    }
    let body = mail.get(part.offset_body as usize..part.offset_end as usize)?;
    match part.encoding {
        Encoding::None => Some(body.to_vec()),
        Encoding::QuotedPrintable => quoted_printable_decode(body),
        Encoding::Base64 => base64_decode(body),
    }
}

fn of_internet(bytes: &[u8]) -> Result<Mail, String> {
    // Some programs save a mail as UTF-16. Otherwise each part names its own encoding.
    let whole = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => Some(encoding_rs::UTF_16LE.decode(bytes).0),
        [0xfe, 0xff, ..] | [0, ..] => Some(encoding_rs::UTF_16BE.decode(bytes).0),
        // Old programs name none, and write in their own.
        _ if !has_charset(bytes) => decode(bytes, None).ok().map(|it| it.text),
        _ => None,
    };
    let bytes = without_leading_space(whole.as_deref().map_or(bytes, str::as_bytes));
    let message =
        MessageParser::default().parse(bytes).ok_or_else(|| damaged("it has no headers"))?;
    let date = message.date().map(|date| date.to_rfc3339());
    let headers = vec![
        ("From", addresses(message.from())),
        ("Reply-To", addresses(message.reply_to())),
        ("To", addresses(message.to())),
        ("Cc", addresses(message.cc())),
        ("Bcc", addresses(message.bcc())),
        (
            "Date",
            date.or(message.header_raw("Date").map(|it| it.trim().into())).unwrap_or_default(),
        ),
        ("Subject", message.subject().unwrap_or_default().to_owned()),
    ];
    let text_of = |part: &MessagePart<'_>, as_utf8: &str| {
        let detected = misread_bytes(part, bytes)
            .and_then(|it| Some(decode(&it, None).ok()?.text.into_owned()));
        detected.unwrap_or_else(|| as_utf8.to_owned())
    };
    // Of two alternatives, mail programs show the HTML.
    let bodies = message.html_bodies().filter_map(|part| match &part.body {
        PartType::Html(markup) => Some(Body::Html(text_of(part, markup))),
        PartType::Text(text) => Some(Body::Plain(unwrapped(&text_of(part, text), part))),
        _ => None,
    });
    let is_sealed = message.is_content_type("multipart", "encrypted")
        || ["pkcs7-mime", "x-pkcs7-mime"]
            .iter()
            .any(|it| message.is_content_type("application", it));
    let is_lacking = is_sealed
        || message.html_bodies().chain(message.attachments()).any(|it| it.is_encoding_problem);
    let mut mail = Mail { headers, bodies: bodies.collect(), is_lacking, ..Mail::default() };
    // A photo between two paragraphs is seen there, and is a file too.
    let inline =
        message.html_bodies().filter(|it| it.content_id().is_none()).map(MessagePart::contents);
    mail.pictures.extend(inline.filter(|it| images::format_of(it).is_some()).map(<[u8]>::to_vec));
    for part in message.attachments() {
        // A saved web page names its parts by their addresses.
        match part.content_location() {
            Some(_)
                if images::format_of(part.contents()).is_some()
                    && part.attachment_name().is_none() =>
            {
                mail.pictures.push(part.contents().to_vec());
            }
            _ => {
                let file = misread_bytes(part, bytes).unwrap_or_else(|| part.contents().to_vec());
                mail.attach(attachment_name(part), file, part.content_id());
            }
        }
    }
    Ok(mail)
}

fn attachment_name(part: &MessagePart<'_>) -> String {
    let subtype = part.content_type().and_then(|kind| kind.subtype());
    match (part.attachment_name(), part.is_message()) {
        (name, true) => with_extension(name.unwrap_or("message"), ".eml"),
        (Some(name), false) => name.to_owned(),
        (None, false) if subtype == Some("calendar") => "invitation.ics".into(),
        (None, false) => {
            format!("attachment.{}", subtype.filter(|it| *it != "plain").unwrap_or("txt"))
        }
    }
}

fn addresses(header: Option<&Address<'_>>) -> String {
    let people = header.into_iter().flat_map(Address::iter);
    list(people.map(|it| (it.name().unwrap_or_default(), it.address().unwrap_or_default())))
}

fn of_outlook(bytes: &[u8]) -> Result<Mail, String> {
    let message = Outlook::from_slice(bytes).map_err(damaged)?;
    let people = |people: &[Person]| list(people.iter().map(|it| (&*it.name, &*it.email)));
    let dates =
        [&message.client_submit_time, &message.headers.date, &message.message_delivery_time];
    let headers = vec![
        ("From", people(std::slice::from_ref(&message.sender))),
        ("To", people(&message.to)),
        ("Cc", people(&message.cc)),
        ("Bcc", people(&message.bcc)),
        ("Date", dates.into_iter().find(|date| !date.is_empty()).cloned().unwrap_or_default()),
        ("Subject", message.subject.clone()),
    ];
    let body = match message.rtf_decompressed() {
        _ if message.html.contains('<') => Body::Html(message.html.clone()),
        Some(rtf) => super::wrapped_html::html_in(&rtf).map_or(Body::Rtf(rtf), Body::Html),
        None => Body::Plain(message.body.clone()),
    };
    let mut mail = Mail { headers, bodies: vec![body], ..Mail::default() };
    for it in message.attachments {
        let names = [&it.long_file_name, &it.file_name, &it.display_name];
        let name = names.into_iter().find(|name| !name.is_empty()).map_or("attachment", |it| it);
        let name = with_extension(name, if it.is_embedded_message() { ".msg" } else { "" });
        mail.attach(name, it.payload_bytes, Some(&it.content_id));
    }
    Ok(mail)
}

fn with_extension(name: &str, extension: &str) -> String {
    let has_it = name.to_lowercase().ends_with(extension);
    format!("{name}{}", if has_it { "" } else { extension })
}

fn list<'a>(people: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let person = |(name, address): (&str, &str)| match name.is_empty() || name == address {
        true => address.to_owned(),
        false if address.is_empty() => name.to_owned(),
        false => format!("{name} <{address}>"),
    };
    Vec::from_iter(people.map(person)).join(", ")
}
