//! Finds types that a launch could not tell apart: those of one name in one function.
//!
//! The device pass finds them by itself only if it sees both, and a `cfg` may hide one from it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Ident, ImplItemFn, Item, ItemFn, ItemMacro, Macro, TraitItemFn};

pub(super) struct Namesakes<'a> {
    pub file: &'a Path,
    pub function: String,
    pub name: String,
}

impl Namesakes<'_> {
    /// Whether a type of this name involves one of them.
    pub fn are_in(&self, type_name: &str) -> bool {
        let plain = type_name.replace("::{{closure}}", "");
        let path = format!("::{}::{}", self.function, self.name);
        plain.match_indices(&path).any(|(at, _)| !plain[at + path.len()..].starts_with(is_in_word))
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Those in `sources` that have a name which one of `type_names` mentions.
pub(super) fn find<'a>(sources: &'a [PathBuf], type_names: &[&str]) -> Vec<Namesakes<'a>> {
    let words = type_names.iter().flat_map(|name| name.split(|letter| !is_in_word(letter)));
    let names: HashSet<&str> = words.filter(|word| !word.is_empty()).collect();
    let read = |file: &'a PathBuf| Some((&**file, fs::read_to_string(file).ok()?));
    let texts: Vec<(&Path, String)> = sources.iter().filter(|_| !names.is_empty()).filter_map(read).collect();
    let defined = |text| Vec::from_iter(defined_names(text).filter(|name| names.contains(name)));

    // Parsing takes long, and few files need it.
    let mut macros = Macros::default();
    for (_, text) in texts.iter().filter(|(_, text)| text.contains("macro_rules!") && !defined(text).is_empty()) {
        syn::parse_file(text).iter().for_each(|parsed| macros.visit_file(parsed));
    }
    macros.0.retain(|_, body| defined_names(body).any(|name| names.contains(name)));
    let mut found = Vec::new();
    for (file, text) in &texts {
        let defined = defined(text);
        let has_repeat = defined.len() > HashSet::<&&str>::from_iter(&defined).len();
        if has_repeat || macros.0.keys().any(|name| text.contains(&format!("{name}!"))) {
            let mut functions = Functions { file, macros: &macros, found: &mut found, within: Function::default() };
            syn::parse_file(text).iter().for_each(|parsed| functions.visit_file(parsed));
        }
    }
    found
}

fn defined_names(text: &str) -> impl Iterator<Item = &str> {
    let rests = ["struct ", "enum ", "union "].into_iter().flat_map(|keyword| text.split(keyword).skip(1));
    rests.filter_map(|rest| rest.trim_start().split(|letter| !is_in_word(letter)).next())
}

fn speaks_of_cfg(text: &str) -> bool {
    text.contains("cfg") || text.contains("debug_assert")
}

/// The text of each `macro_rules!`, by its name.
#[derive(Default)]
struct Macros(HashMap<String, String>);

impl Visit<'_> for Macros {
    fn visit_item_macro(&mut self, item: &ItemMacro) {
        self.0.extend(item.ident.as_ref().map(|name| (name.to_string(), item.mac.tokens.to_string())));
    }
}

#[derive(Default)]
struct Function {
    /// The names of the types that it defines, once for each.
    types: Vec<String>,
    has_cfg: bool,
}

struct Functions<'a, 'f> {
    file: &'a Path,
    macros: &'f Macros,
    found: &'f mut Vec<Namesakes<'a>>,
    /// The innermost one.
    within: Function,
}

impl Functions<'_, '_> {
    fn visit_body(&mut self, function: &Ident, body: &Block) {
        let outer = std::mem::take(&mut self.within);
        self.visit_block(body);
        let Function { types, has_cfg } = std::mem::replace(&mut self.within, outer);
        let mut seen = HashSet::new();
        let repeated = types.into_iter().filter(|name| has_cfg && !seen.insert(name.clone()));
        self.found.extend(repeated.map(|name| Namesakes { file: self.file, function: function.to_string(), name }));
    }
}

impl Visit<'_> for Functions<'_, '_> {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.visit_body(&function.sig.ident, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &ImplItemFn) {
        self.visit_body(&function.sig.ident, &function.block);
    }

    fn visit_trait_item_fn(&mut self, function: &TraitItemFn) {
        function.default.iter().for_each(|body| self.visit_body(&function.sig.ident, body));
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.within.has_cfg |= attribute.path().get_ident().is_some_and(|name| speaks_of_cfg(&name.to_string()));
    }

    fn visit_macro(&mut self, call: &Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let arguments = call.tokens.to_string();
        self.within.has_cfg |= speaks_of_cfg(&name) || speaks_of_cfg(&arguments);
        for (known, body) in &self.macros.0 {
            let calls = usize::from(*known == name)
                + arguments.matches(&format!("{known} !")).count()
                + arguments.matches(&format!("{known}!")).count();
            // One call may repeat its body.
            let copies = if body.contains("$ (") || body.contains("$(") { 2 * calls } else { calls };
            self.within.has_cfg |= calls > 0 && speaks_of_cfg(body);
            self.within.types.extend((0..copies).flat_map(|_| defined_names(body)).map(str::to_owned));
        }
    }

    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Struct(it) => self.within.types.push(it.ident.to_string()),
            Item::Enum(it) => self.within.types.push(it.ident.to_string()),
            Item::Union(it) => self.within.types.push(it.ident.to_string()),
            _ => {}
        }
        visit::visit_item(self, item);
    }
}
