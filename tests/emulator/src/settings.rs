//! The `CHOIR_EMULATOR_…` environment variables, read once.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    /// The compute capability of each device, times ten.
    pub devices: Vec<u32>,
    /// As `cuDriverGetVersion` gives it.
    pub driver: u32,
    pub memory: u64,
    pub fail: Option<Injection>,
    pub skip_launches: bool,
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
fn setting<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var(format!("CHOIR_EMULATOR_{name}")).ok()?;
    parse(&text).or_else(|| {
        eprintln!("choir-emulator: CHOIR_EMULATOR_{name} is `{text}`; expected {expected}");
        std::process::exit(2)
    })
}

fn switch(name: &str, off: &str, on: &str) -> bool {
    setting(name, &format!("`{off}` or `{on}`"), |text| (text == on || text == off).then_some(text == on)) == Some(true)
}

impl Settings {
    fn read() -> Self {
        let devices = |text: &str| text.split_terminator(',').map(|sm| sm.parse().ok()).collect();
        let seconds = setting("TIMEOUT", "seconds", |text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
        Self {
            devices: setting("DEVICES", "a list such as `90,80`", devices).unwrap_or(vec![90, 90]),
            driver: setting("DRIVER", "a version such as `12040`", |text| text.parse().ok()).unwrap_or(13000),
            memory: setting("MEMORY", "a number of bytes", |text| text.parse().ok()).unwrap_or(16 << 30),
            fail: setting("FAIL", "`name:nth:code`", |text| text.parse().ok()),
            skip_launches: switch("LAUNCH", "run", "skip"),
            eager: switch("STREAMS", "deferred", "eager"),
            abort_on_violation: switch("STRICT", "report", "abort"),
            trace: switch("TRACE", "0", "1"),
            timeout: seconds.unwrap_or(Duration::from_secs(120)),
        }
    }

    /// The newest PTX that the pretended driver reads, times ten.
    pub fn newest_ptx(&self) -> u32 {
        match (self.driver / 1000, self.driver % 1000 / 10) {
            (12, 6) => 85,
            (12, minor @ 7..) => 79 + minor,
            (10, minor) => 63 + minor,
            (major @ 11.., minor) => (major - 4) * 10 + minor,
            (_, minor) => 60 + minor,
        }
    }
}
