//! A fraction that is stacked in a line of print, whose two numbers would fall into other lines.

use super::{Rule, Rules, Word};

/// Each is compared with all the words.
const MOST_BARS: usize = 300;
/// In sizes of the print.
const LONGEST_BAR: f32 = 5.0;

/// Makes one word, such as `1/2`, of each.
pub(super) fn join(words: &mut Vec<Word>, rules: &Rules) {
    let size = words.get(words.len() / 2).map_or(0.0, |word| word.size);
    let bars = rules.level.iter().filter(|it| it.to - it.from < LONGEST_BAR * size);
    for bar in bars.take(MOST_BARS) {
        if let Some([above, below, beside]) = parts(words, bar) {
            let text = format!("{}/{}", words[above].text, words[below].text);
            let Word { baseline, size, .. } = words[beside];
            // Set apart, so that a whole number before it stays a number of its own.
            let (left, right) = (bar.from + size * 0.3, bar.to);
            words[above] = Word { text, left, right, baseline, size, ..Word::default() };
            words.remove(below);
        }
    }
}

/// The words over and under a bar, and one of the line that it is in. A sum's rule is in no line.
fn parts(words: &[Word], bar: &Rule) -> Option<[usize; 3]> {
    let depth = |word: &Word| (word.baseline - bar.at) / word.size;
    let fits = |word: &Word| {
        (word.left.midpoint(word.right) - bar.from.midpoint(bar.to)).abs() < word.size * 0.2
            && word.right - word.left < bar.to - bar.from + word.size * 0.2
            && !word.is_struck
    };
    let above = words.iter().position(|it| fits(it) && (-0.7..0.0).contains(&depth(it)))?;
    let below = words.iter().position(|it| fits(it) && (0.6..1.4).contains(&depth(it)))?;
    let beside = words.iter().position(|it| {
        let gap = (bar.from - it.right).max(it.left - bar.to) / it.size;
        (0.15..0.5).contains(&depth(it)) && (-0.1..0.8).contains(&gap)
    })?;
    Some([above, below, beside])
}
