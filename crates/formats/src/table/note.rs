//! What whoever uses a table must know of how it was read, and what that means for a result.

use taskloom_protocol::DoubtKind;

/// Something about a table or one of its columns.
#[derive(Clone)]
pub struct Note {
    /// Of the notes that many files have on one topic, one is shown.
    pub topic: &'static str,
    /// Whole sentences. If there is a risk, they say what settles it.
    pub text: String,
    /// The file that it is about, in a table of several.
    pub file: Option<String>,
    /// What it means for the queries that it concerns. For others it is information.
    pub risk: Risk,
    /// Which queries those are.
    pub concerns: Concerns,
}

/// What a note means for a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Risk {
    /// Nothing: the result is right.
    None,
    /// The result is given, and may be wrong.
    Doubt(DoubtKind),
    /// There is no result until the caller says how to read the table.
    Ambiguity,
}

/// The queries that a note concerns.
#[derive(Clone)]
pub enum Concerns {
    /// Every query.
    All,
    /// Those that do not mention this text, and so take no care of its row.
    UnlessMentioned(String),
    /// Those that look for one of these texts, whose rows were left out.
    Seeking(Vec<String>),
    /// Those that use only columns that another table has too. Each list is such a table's names.
    FittingAnyOf(Vec<Vec<String>>),
    /// Those that name the column, but none of these, which may be the same under another name.
    NamingItWithout(Vec<String>),
    /// Those that do anything with the column but add it up or show it.
    BeyondSums,
}

impl Note {
    /// Plain information.
    pub fn new(topic: &'static str, text: String) -> Self {
        Self { topic, text, file: None, risk: Risk::None, concerns: Concerns::All }
    }

    /// The same note, with this risk for the queries that it `concerns`.
    pub fn with_risk(self, risk: Risk, concerns: Concerns) -> Self {
        Self { risk, concerns, ..self }
    }

    /// The same note as a doubt on every result.
    pub fn doubt(self, kind: DoubtKind) -> Self {
        self.with_risk(Risk::Doubt(kind), Concerns::All)
    }
}
