//! Whether an answer is in its task's language. A small model falls into the English of its system
//! prompt.

use std::sync::LazyLock;

use regex::Regex;

/// Fewer may be a name, a path or a unit.
const LEAST_WORDS: usize = 4;

static LATIN_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Latin}+").expect("the pattern is valid"));
static OTHER_LETTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{L}--\p{Latin}]").expect("the pattern is valid"));

/// Whether `task` is mostly in another script, and `answer` is a sentence in Latin letters alone.
/// Languages that share a script are not told apart.
pub(super) fn changes_script(task: &str, answer: &str) -> bool {
    let latin = LATIN_WORD.find_iter(task).map(|word| word.as_str().chars().count()).sum();
    OTHER_LETTER.find_iter(task).count() > latin
        && !OTHER_LETTER.is_match(answer)
        && LATIN_WORD.find_iter(answer).count() >= LEAST_WORDS
}

#[cfg(test)]
mod tests {
    use super::changes_script;

    #[test]
    fn only_a_latin_sentence_for_a_task_in_another_script_is_a_change() {
        for (task, answer, is_change) in [
            ("Сколько стоит стул?", "The chair costs 88 euros.", true),
            ("Сколько стоит стул?", "Стул у Cobalt Seating Co Ltd стоит 88.", false),
            ("Сколько стоит стул?", "EUR 88", false),
            ("Who wrote 红楼梦?", "It was written by Cao Xueqin.", false),
        ] {
            assert_eq!(changes_script(task, answer), is_change, "{task} {answer}");
        }
    }
}
