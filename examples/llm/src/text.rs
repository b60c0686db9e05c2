//! Between text and tokens: the tokenizer, the chat template, and the tokens that end an answer.

use crate::files::Files;
use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

pub struct Text {
    tokenizer: Tokenizer,
    template: Option<String>,
    /// The texts of the tokens that begin and end a sequence, for the template.
    bos: String,
    eos: String,
    ends: Vec<u32>,
}

impl Text {
    pub fn load(files: &Files) -> Result<Self> {
        let path = files.require("tokenizer.json")?;
        let tokenizer = tokenizers::from_file(&path).map_err(anyhow::Error::from_boxed);
        let hint = if cfg!(feature = "all-tokenizers") { "" } else { " (some need `--features all-tokenizers`)" };
        let tokenizer = tokenizer.with_context(|| format!("cannot read {}{hint}", path.display()))?;

        let settings: Value = files.json("tokenizer_config.json")?.unwrap_or_default();
        let token =
            |name: &str| settings[name].as_str().or(settings[name]["content"].as_str()).unwrap_or("").to_owned();
        let eos = token("eos_token");
        let mut ends = Vec::from_iter(tokenizer.token_to_id(&eos));
        for file in ["config.json", "generation_config.json"] {
            let ids = &files.json::<Value>(file)?.unwrap_or_default()["eos_token_id"];
            let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
            ends.extend(ids.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
        }
        Ok(Self { tokenizer, template: template(files, &settings)?, bos: token("bos_token"), eos, ends })
    }

    /// The tokens of a conversation, up to where the answer starts. A model that has no chat template gets the
    /// message as it is.
    pub fn chat(&self, system: Option<&str>, message: &str) -> Result<Vec<u32>> {
        let Some(template) = &self.template else {
            anyhow::ensure!(system.is_none(), "the model has no chat template, so it takes no system message");
            return self.plain(message);
        };
        let text = self.render(template, system, message).context("cannot apply the model's chat template")?;
        // The template writes the special tokens itself.
        self.encode(&text, &EncodeOptions::no_specials())
    }

    /// The tokens of a text that the model is to continue.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, &EncodeOptions::default())
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    /// Gives the text that each further token adds. That is empty while a character is incomplete.
    pub fn stream(&self, prompt: &[u32]) -> impl FnMut(u32) -> Result<String> + use<> {
        let mut stream = self.tokenizer.decode_stream(prompt.to_vec(), DecodeOptions::default());
        move |token| Ok(stream.step(&[token]).map_err(anyhow::Error::from_boxed)?.unwrap_or_default())
    }

    fn encode(&self, text: &str, options: &EncodeOptions) -> Result<Vec<u32>> {
        let options = options.clone().without_truncation().without_padding();
        let encodings =
            self.tokenizer.encode(text, &options).wait().map_err(|error| anyhow!("cannot encode: {error}"))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids().to_vec()).collect())
    }

    fn render(&self, template: &str, system: Option<&str>, message: &str) -> Result<String, minijinja::Error> {
        let mut jinja = Environment::new();
        jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |reason: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, reason))
        });
        let turns = system.map(|content| ("system", content)).into_iter().chain([("user", message)]);
        let messages: Vec<_> = turns.map(|(role, content)| context! { role, content }).collect();
        let (bos_token, eos_token) = (self.bos.as_str(), self.eos.as_str());
        jinja.render_str(template, context! { messages, bos_token, eos_token, add_generation_prompt => true })
    }
}

/// The settings have one template or several by name, or else it has a file of its own.
fn template(files: &Files, settings: &Value) -> Result<Option<String>> {
    let stored = &settings["chat_template"];
    let named = stored.as_array().and_then(|all| all.iter().find(|template| template["name"] == "default"));
    if let Some(template) = named.map_or(stored, |named| &named["template"]).as_str() {
        return Ok(Some(template.into()));
    }
    let read = |path| std::fs::read_to_string(&path).context("cannot read chat_template.jinja");
    files.find("chat_template.jinja")?.map(|path: std::path::PathBuf| read(path)).transpose()
}
