//! The words of an instruction.

pub struct Statement<'a> {
    /// Without the suffix that names an encoding.
    pub name: &'a str,
    /// It has such a suffix, and so a short encoding too.
    pub has_suffix: bool,
    pub operands: Vec<&'a str>,
    /// Such as `clamp` and `offset:8`.
    pub modifiers: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        let shorten = |name: &'a str, suffix| name.strip_suffix(suffix).unwrap_or(name);
        let name = ["_dpp", "_sdwa", "_e32", "_e64"].into_iter().fold(mnemonic, shorten);
        let mut statement = Self { name, has_suffix: name != mnemonic, operands: Vec::new(), modifiers: Vec::new() };
        let mut depth = 0;
        let ends_word = |letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ' ' && depth == 0
        };
        let mut is_operand = true;
        for word in rest.split(ends_word).filter(|word| !word.is_empty()) {
            let list = if is_operand { &mut statement.operands } else { &mut statement.modifiers };
            list.push(word.trim_end_matches(','));
            is_operand = word.ends_with(',');
        }
        statement
    }
}
