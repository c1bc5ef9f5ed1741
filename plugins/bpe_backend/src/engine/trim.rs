//! Takes spaces off offsets. `_trim_once` in `tokenry_inputs/_annotate.py` states the rules.

use super::Pipeline;
use crate::base::text::Text;
use crate::base::unicode::{CLASSES, SPACE};
use crate::vocab::tokens::LITERAL;

/// Whitespace, or the character that stands for a space in a byte-level token's name.
fn is_space(code: u32) -> bool {
    CLASSES.of(code) & SPACE != 0 || code == u32::from('Ġ')
}

/// How many spaces a token opens with, and how many it ends with.
fn count_spaces(spaces: impl DoubleEndedIterator<Item = bool> + Clone) -> (u32, u32) {
    let leading = spaces.clone().take_while(|&is_space| is_space).count();
    (leading as u32, spaces.rev().take_while(|&is_space| is_space).count() as u32)
}

impl Pipeline {
    /// `offsets` are those of `ids` in `text`. With `spares_first`, the first token keeps one space.
    pub fn trim_offsets(
        &self,
        ids: &[u32],
        offsets: &mut [(u32, u32)],
        text: Text,
        spares_first: bool,
    ) {
        let tokens = self.model.compiled.tokens();
        for (index, (&id, (start, end))) in ids.iter().zip(offsets).enumerate() {
            let is_space_at = |at: u32| is_space(text.code(at as usize));
            let (mut leading, trailing) = if self.added.ids.contains(&id) {
                // It may have taken whitespace with it, which its name does not show.
                count_spaces((*start..*end).map(is_space_at))
            } else if tokens.has(id as usize, LITERAL) {
                let name = tokens.name(id as usize).unwrap_or_default();
                count_spaces(name.chars().map(|character| is_space(character.into())))
            } else {
                count_spaces(tokens.at(id as usize).iter().map(|&byte| byte == b' '))
            };
            if leading > 0 && start < end {
                let is_spared = spares_first && (index == 0 || *start == 0) && leading == 1;
                if is_spared || !is_space_at(*start) {
                    leading -= 1;
                }
                *start = (*start + leading).min(*end);
            }
            if trailing > 0 && *end >= trailing {
                *end = (*end - trailing).max(*start);
            }
        }
    }
}
