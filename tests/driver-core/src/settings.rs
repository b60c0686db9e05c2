//! The `CHOIR_EMULATOR_…` environment variables that both drivers have, read once.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    pub memory: u64,
    pub fail: Option<Injection>,
    /// Run stream work as it is issued.
    pub eager: bool,
    pub abort_on_violation: bool,
    pub trace: bool,
    pub timeout: Duration,
}

/// A call that is going to fail.
#[derive(Clone)]
pub struct Injection {
    /// An exported name, or `*` for any.
    pub name: String,
    /// 1 for the next matching call.
    pub nth: u64,
    pub code: u32,
}

impl FromStr for Injection {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [name, nth, code] = text.split(':').collect::<Vec<_>>()[..] else { return Err(()) };
        let nth = nth.parse().ok().filter(|&nth| nth > 0).ok_or(())?;
        Ok(Self { name: name.into(), nth, code: code.parse().map_err(drop)? })
    }
}

/// A mistyped setting ends the process: a test that ran without it would prove the wrong thing.
pub fn setting<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var(format!("CHOIR_EMULATOR_{name}")).ok()?;
    parse(&text).or_else(|| {
        eprintln!("choir-emulator: CHOIR_EMULATOR_{name} is `{text}`; expected {expected}");
        std::process::exit(2)
    })
}

pub fn switch(name: &str, off: &str, on: &str) -> bool {
    setting(name, &format!("`{off}` or `{on}`"), |text| (text == on || text == off).then_some(text == on)) == Some(true)
}

impl Settings {
    fn read() -> Self {
        let seconds = setting("TIMEOUT", "seconds", |text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
        Self {
            memory: setting("MEMORY", "a number of bytes", |text| text.parse().ok()).unwrap_or(16 << 30),
            fail: setting("FAIL", "`name:nth:code`", |text| text.parse().ok()),
            eager: switch("STREAMS", "deferred", "eager"),
            abort_on_violation: switch("STRICT", "report", "abort"),
            trace: switch("TRACE", "0", "1"),
            timeout: seconds.unwrap_or(Duration::from_secs(120)),
        }
    }
}
