//! Redis's glob patterns: `*`, `?`, `[abc]`, `[^a-c]` and `\` to escape.

/// Only the last star is ever retried, so the time is at most the product of the two lengths.
pub(crate) fn glob_matches(mut pattern: &[u8], mut text: &[u8]) -> bool {
    if text.is_empty() {
        return matches!(pattern, b"" | b"*");
    }
    let mut retry = None;
    while let [byte, rest @ ..] = text {
        if let [b'*', after @ ..] = pattern {
            if after.is_empty() {
                return true;
            }
            (pattern, retry) = (after, Some((after, text)));
        } else if let Some(after) = match_one(pattern, *byte) {
            (pattern, text) = (after, rest);
        } else if let Some((after, [_, later @ ..])) = retry {
            (pattern, text, retry) = (after, later, Some((after, later)));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of the pattern, if its first item matches `byte`.
#[inline]
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_match, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => match_class(class, byte, false),
        [b'[', class @ ..] => match_class(class, byte, true),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    is_match.then_some(rest)
}

fn match_class(mut class: &[u8], byte: u8, wanted: bool) -> (bool, &[u8]) {
    let mut is_listed = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (is_listed == wanted, class),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [b']', rest @ ..] => return (is_listed == wanted, rest),
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        // Redis compares signed bytes, and takes a range in either direction.
        let [low, high, byte] = [*low, *high, byte].map(u8::cast_signed);
        is_listed |= (low.min(high)..=low.max(high)).contains(&byte);
        class = rest;
    }
}
