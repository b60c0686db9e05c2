//! What the checker can find, and how it says so.

use super::memory::Argument;
use super::stamps::Act;
use crate::host::backend::KernelLaunch;
use choir_abi::ParamKind;
use choir_abi::check::{Checked, kind};

/// Some bytes of an object, or beside it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// A number past the kernel's own is of another block's shared memory.
    pub object: usize,
    pub offset: isize,
    pub bytes: usize,
    /// The bytes of the whole object.
    pub size: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Finding {
    Race {
        place: Place,
        earlier: Act,
        later: Act,
    },
    Unwritten(Place, Act),
    OutOfBounds(Place, Act),
    ReadOnly(Place, Act),
    /// The site of `absent` is where it went on with its work, or zero.
    AbsentLane {
        waiting: Act,
        absent: Act,
    },
    /// The site of `absent` is that of the shuffle.
    StrayValue {
        storing: Act,
        absent: Act,
    },
    Deadlock(Act, Act),
    OutOfTimes,
    OutOfMemory,
}

pub(super) struct Reporter<'a> {
    pub launch: &'a KernelLaunch<'a>,
    pub checked: &'a Checked,
    pub arguments: &'a [Argument],
}

impl Reporter<'_> {
    pub fn describe(&self, finding: Finding) -> String {
        let access = |act: Act| self.line(act, verb(act.kind));
        let (summary, lines, help) = match finding {
            Finding::Race { place, earlier, later } => (
                format!("a race on {}", self.element(place)),
                vec![access(earlier), access(later)],
                self.mend(earlier, later),
            ),
            Finding::Unwritten(place, act) => (
                format!("nothing has written {}", self.element(place)),
                vec![access(act)],
                "shared memory starts with unspecified values, so write each element that is read",
            ),
            Finding::OutOfBounds(place, act) => {
                let Named { name, element, .. } = self.name(place);
                let length = format!("{name} has {} elements", place.size / element);
                let reach = if place.bytes > element {
                    format!(", for an access of {} bytes", place.bytes)
                } else {
                    String::new()
                };
                (format!("{} is out of bounds{reach}; {length}", self.element(place)), vec![access(act)], "")
            }
            Finding::ReadOnly(place, act) => {
                (format!("{} is read-only", self.element(place)), vec![access(act)], "take the buffer as a `Scatter`")
            }
            Finding::AbsentLane { waiting, absent } => {
                let other = match absent.site {
                    0 => format!("{} has finished", self.thread(absent)),
                    _ => self.line(absent, "skips it, and goes on"),
                };
                let help = "make the call in every lane, or name those that make it with `Group::of`";
                (self.absence(absent), vec![self.line(waiting, "waits for it"), other], help)
            }
            Finding::StrayValue { storing, absent } => {
                let lines =
                    vec![self.line(absent, "is read by the shuffle"), self.line(storing, "stores what came of that")];
                (
                    self.absence(absent),
                    lines,
                    "keep every lane in the shuffle, or ignore what it gives for an absent one",
                )
            }
            Finding::Deadlock(one, other) => (
                "threads wait here for others, which wait at another barrier or warp operation, and so do not arrive"
                    .into(),
                vec![self.line(one, "waits"), self.line(other, "waits")],
                "make the same call in all of them, outside the branch",
            ),
            Finding::OutOfTimes => {
                ("it synchronises too often for the checker to follow".into(), Vec::new(), "check a smaller launch")
            }
            Finding::OutOfMemory => {
                ("the checker has no room for a block".into(), Vec::new(), "check a smaller launch")
            }
        };
        self.text(&summary, &lines, help)
    }

    /// For a finding that the kernel has made by itself, as a panic.
    pub fn describe_fault(&self, fault: &choir_abi::Fault) -> Option<String> {
        let (place, message) = fault.place_and_message(&self.launch.loaded.kernel.sites)?;
        let [block, thread] = [fault.block, fault.thread].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        Some(self.text(&message, &[format!("in thread {thread} of block {block} at {place}")], ""))
    }

    fn text(&self, summary: &str, lines: &[String], help: &str) -> String {
        let loaded = self.launch.loaded;
        let mut text = format!("kernel `{}` failed its check on {}: {summary}", loaded.kernel.name, loaded.device_name);
        text.extend(lines.iter().map(|line| format!("\n  {line}")));
        text.extend((!help.is_empty()).then(|| format!("\nhelp: {help}")));
        text
    }

    fn absence(&self, absent: Act) -> String {
        format!("lane {} does not arrive at a warp operation", absent.thread % self.checked.mode.warp_size())
    }

    fn mend(&self, earlier: Act, later: Act) -> &'static str {
        let warp = |act: Act| act.thread / self.checked.mode.warp_size();
        if earlier.kind == kind::COPY {
            "the thread that starts a copy must commit it and wait for it, and other threads then need a barrier"
        } else if kind::is_atomic(earlier.kind) && kind::is_atomic(later.kind) {
            "atomics of different blocks need the scope of the device"
        } else if earlier.block != later.block {
            "use atomics, or order the blocks by a release and an acquire at the scope of the device"
        } else if warp(earlier) == warp(later) {
            "put a barrier or a warp's `sync` between the two, or use atomics"
        } else {
            "put a barrier between the two, or use atomics"
        }
    }

    fn line(&self, act: Act, what: &str) -> String {
        format!("{} {what} at {}", self.thread(act), self.site(act.site))
    }

    fn site(&self, number: u32) -> String {
        let site = (number as usize).checked_sub(1).and_then(|index| self.launch.loaded.kernel.sites.get(index));
        site.map_or("an unknown place".into(), |site| site.place())
    }

    fn thread(&self, act: Act) -> String {
        let spell = |number: u64, sizes: [u32; 3]| {
            let [width, height, _] = sizes.map(u64::from);
            format!("({}, {}, {})", number % width, number / width % height, number / width / height)
        };
        let dims = self.launch.dims;
        format!("thread {} of block {}", spell(act.thread.into(), dims.block), spell(act.block, dims.grid))
    }

    fn element(&self, place: Place) -> String {
        let Named { name, element, first, shape } = self.name(place);
        let index = (place.offset - first).div_euclid(element as isize);
        if shape.is_empty() || !(0..shape.iter().product::<usize>() as isize).contains(&index) {
            return format!("element {index} of {name}");
        }
        let along = |axis: usize| index as usize / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        format!("element {:?} of {name}", Vec::from_iter((0..shape.len()).map(along)))
    }

    fn name(&self, place: Place) -> Named<'_> {
        let params = &self.launch.loaded.kernel.params;
        let of_param = |index: usize, first: usize| Named {
            name: format!("`{}`", params[index].name),
            element: params[index].size.max(1) as usize,
            first: first as isize,
            shape: &self.arguments[index].shape,
        };
        if let Some(argument) = self.arguments.get(place.object) {
            return of_param(place.object, argument.address.wrapping_sub(argument.extent.start));
        }
        let number = (place.object - params.len()) % self.checked.shared.len();
        let array = self.checked.shared[number];
        let is_there = |&index: &usize| {
            params[index].kind == ParamKind::Shared && self.arguments[index].address as isize <= place.offset.max(0)
        };
        let name = match (array.bytes, (0..params.len()).rfind(is_there)) {
            (None, Some(index)) => return of_param(index, self.arguments[index].address),
            (None, None) => "the shared memory that is sized at launch".into(),
            (Some(bytes), _) if array.site == 0 => format!("a shared array of {bytes} bytes"),
            (Some(_), _) => format!("the shared array at {}", self.site(array.site)),
        };
        Named { name, element: 1 << self.checked.usages[params.len() + number].shift, first: 0, shape: &[] }
    }
}

struct Named<'a> {
    name: String,
    /// The bytes in an element, and the offset of the first.
    element: usize,
    first: isize,
    shape: &'a [usize],
}

fn verb(kind: u32) -> &'static str {
    match kind {
        kind::WRITE | kind::ECHO => "writes it",
        kind::COPY => "starts an asynchronous copy to it",
        kind::READ => "reads it",
        kind::ATOMIC_READ => "reads it atomically",
        kind::ATOMIC_WRITE => "writes it atomically",
        kind::BLOCK_READ => "reads it atomically within its block",
        _ => "writes it atomically within its block",
    }
}
