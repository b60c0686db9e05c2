//! Times a function's candidates on the user's device, and remembers the fastest.

mod file;
mod timing;

use choir_rt::{Device, ErrorKind, Queue, Result};
use file::Choices;
use std::cell::RefCell;
use std::fmt::{Arguments, Debug};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

static INSTALLED: RwLock<Option<Tuner>> = RwLock::new(None);

thread_local! {
    static OF_THIS_THREAD: RefCell<Option<Tuner>> = const { RefCell::new(None) };
}

/// Lets the library's functions choose their kernels by timing them, and keeps the choices in a file.
///
/// While a tuner is on, the first call with each class of shapes on each kind of device runs every candidate a few times,
/// into scratch memory, and waits for them. Nothing is timed while a graph is being recorded, so call a function once
/// before recording it. The candidates give the same results, up to rounding.
///
/// ```
/// # let dev = choir_rt::Device::best()?;
/// # let path = std::env::temp_dir().join(format!("choir-tuning-{}", std::process::id()));
/// choir_kernels::Tuner::open(&path)?.install();
/// let (a, mut c) = (dev.upload(&[1.0f32; 64])?, dev.zeros(64)?);
/// choir_kernels::matmul(&dev, a.shaped(8, 8)?, a.shaped(8, 8)?, c.shaped_mut(8, 8)?)?;
/// assert!(std::fs::read_to_string(&path).unwrap().contains("matmul"));
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is installed"]
pub struct Tuner(Arc<Notebook>);

#[derive(Debug)]
struct Notebook {
    path: PathBuf,
    choices: Mutex<Choices>,
}

impl Tuner {
    /// A tuner that starts from the choices in a file, which several processes may share. A file that is missing,
    /// damaged or from another version of the library counts as empty, and is replaced at the first choice.
    ///
    /// It makes the file's folder, and fails if it could not write the file there.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = file::prepare(path.as_ref())?;
        Ok(Self(Arc::new(Notebook { choices: Mutex::new(file::read(&path)), path })))
    }

    /// Turns it on for all threads, in place of any other.
    pub fn install(self) {
        *INSTALLED.write().unwrap_or_else(PoisonError::into_inner) = Some(self);
    }

    /// Turns it on for this thread, while `work` runs.
    pub fn during<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Tuner>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OF_THIS_THREAD.set(self.0.take());
            }
        }
        let _restore = Restore(OF_THIS_THREAD.replace(Some(self.clone())));
        work()
    }

    fn current() -> Option<Self> {
        let own = OF_THIS_THREAD.try_with(|own| own.borrow().clone()).ok().flatten();
        own.or_else(|| INSTALLED.read().unwrap_or_else(PoisonError::into_inner).clone())
    }

    fn choices(&self) -> MutexGuard<'_, Choices> {
        self.0.choices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn is_on() -> bool {
    Tuner::current().is_some()
}

/// Sizes that are alike enough to share a choice give the same number.
pub fn size_class(size: usize) -> usize {
    size.checked_next_power_of_two().unwrap_or(size)
}

/// The fastest of `candidates` for a `class` of shapes, or `None` if no tuner is on or it cannot be found out now.
///
/// `trial` queues one candidate on the device, or gives `false` if it does not suit. It must write nothing that the user
/// can see. The default comes first, and the file knows a candidate by its `Debug` form. A choice may come from other
/// shapes of the class, so the caller must be ready for one that does not suit.
pub fn choose<C: Copy + Debug>(
    on: &impl Queue,
    function: &str,
    class: Arguments<'_>,
    candidates: &[C],
    mut trial: impl FnMut(&Device, C) -> Result<bool>,
) -> Result<Option<C>> {
    let Some(tuner) = Tuner::current() else { return Ok(None) };
    let device = on.device();
    let key = file::key([&kind_of(device), function, &class.to_string()]);
    let known = tuner.choices().get(&key).cloned();
    let known = known.and_then(|name| candidates.iter().find(|candidate| format!("{candidate:?}") == name));
    if known.is_some() || on.is_recording() {
        return Ok(known.copied());
    }
    let fastest = match timing::fastest(device, candidates, &mut trial) {
        // The call itself may need no more memory.
        Err(error) if error.kind() == ErrorKind::OutOfMemory => None,
        fastest => fastest?,
    };
    if let Some(fastest) = fastest {
        let name = format!("{fastest:?}");
        let mut choices = tuner.choices();
        choices.insert(key.clone(), name.clone());
        if let Err(error) = file::add(&tuner.0.path, key, name) {
            eprintln!("choir-kernels: cannot keep the tuner's choice in {}: {error}", tuner.0.path.display());
        }
    }
    Ok(fastest)
}

fn kind_of(device: &Device) -> String {
    let it = device.properties();
    format!(
        "{}, {} of {}, {}",
        it.model,
        it.multiprocessors,
        it.architecture,
        it.driver.as_deref().unwrap_or("no driver")
    )
}
