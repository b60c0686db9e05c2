//! Splits PTX into tokens.

use super::Literal;
use crate::failure::{Result, invalid};

/// A name, directive, number, string or punctuation mark. An opcode keeps its modifiers.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

pub fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let (mut tokens, mut line, mut rest) = (Vec::new(), 1, source);
    while let Some(first) = rest.bytes().next() {
        let unclosed = |what| invalid!("line {line}: unclosed {what}");
        let (len, is_token) = match first {
            _ if first.is_ascii_whitespace() => (1, false),
            _ if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            _ if rest.starts_with("/*") => (rest[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4, false),
            b'"' => (string_len(rest).ok_or_else(|| unclosed("string"))?, true),
            b'.' | b'%' | b'$' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => (word_len(rest), true),
            _ if first.is_ascii_punctuation() => (1, true),
            _ => return Err(invalid!("line {line}: unexpected byte {first:#04x}")),
        };
        let text;
        (text, rest) = rest.split_at(len);
        if is_token {
            tokens.push(Token { text, line });
        }
        line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
    }
    Ok(tokens)
}

fn string_len(text: &str) -> Option<usize> {
    let mut len = 1;
    loop {
        match text.as_bytes().get(len)? {
            b'"' => return Some(len + 1),
            b'\\' => len += 2,
            _ => len += 1,
        }
    }
}

fn word_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut len = 1;
    loop {
        len += match bytes[len..] {
            // Directives may be written without spaces: `.reg.b32`.
            [b'.', ..] if bytes[0] != b'.' => 1,
            [b':', b':', ..] => 2,
            [b'e' | b'E', b'-' | b'+', ..] if bytes[0].is_ascii_digit() && text[..len].contains('.') => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' => 1,
            _ => return len,
        };
    }
}

pub fn literal(text: &str) -> Option<Literal> {
    let integer = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    Some(match text.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => Literal::F32(integer(&text[2..], 16)? as u32),
        [b'0', b'd' | b'D', ..] if text.len() == 18 => Literal::F64(integer(&text[2..], 16)?),
        [b'0', b'x' | b'X', ..] => Literal::Integer(integer(&text[2..], 16)?),
        [b'0', b'b' | b'B', ..] => Literal::Integer(integer(&text[2..], 2)?),
        [b'0'..=b'9', ..] if text.contains(['.', 'e', 'E']) => Literal::F64(text.parse::<f64>().ok()?.to_bits()),
        [b'0', ..] => Literal::Integer(integer(text, 8)?),
        [b'1'..=b'9', ..] => Literal::Integer(integer(text, 10)?),
        _ if text == "WARP_SZ" => Literal::Integer(32),
        _ => return None,
    })
}
