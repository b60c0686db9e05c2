//! Finds types that a launch could not tell apart: those of one name in one function.
//!
//! The device pass cannot find them itself, since a `cfg` may hide one from it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Block, Ident, ImplItemFn, Item, ItemFn, TraitItemFn};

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
    let mut found = Vec::new();
    for file in sources.iter().filter(|_| !names.is_empty()) {
        let Ok(text) = fs::read_to_string(file) else { continue };
        // Parsing takes long, and few files need it.
        let defined: Vec<&str> = defined_names(&text).filter(|name| names.contains(name)).collect();
        if defined.len() > HashSet::<&&str>::from_iter(&defined).len()
            && let Ok(parsed) = syn::parse_file(&text)
        {
            Functions { file, found: &mut found, within: None }.visit_file(&parsed);
        }
    }
    found
}

fn defined_names(text: &str) -> impl Iterator<Item = &str> {
    let rests = ["struct ", "enum ", "union "].into_iter().flat_map(|keyword| text.split(keyword).skip(1));
    rests.filter_map(|rest| rest.trim_start().split(|letter| !is_in_word(letter)).next())
}

struct Functions<'a, 'f> {
    file: &'a Path,
    found: &'f mut Vec<Namesakes<'a>>,
    /// The innermost function, and its types so far.
    within: Option<(String, HashSet<String>)>,
}

impl Functions<'_, '_> {
    fn visit_body(&mut self, function: &Ident, body: &Block) {
        let outer = self.within.replace((function.to_string(), HashSet::new()));
        self.visit_block(body);
        self.within = outer;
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

    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Struct(it) => it.ident.to_string(),
            Item::Enum(it) => it.ident.to_string(),
            Item::Union(it) => it.ident.to_string(),
            _ => return visit::visit_item(self, item),
        };
        if let Some((function, types)) = &mut self.within
            && !types.insert(name.clone())
        {
            self.found.push(Namesakes { file: self.file, function: function.clone(), name });
        }
    }
}
