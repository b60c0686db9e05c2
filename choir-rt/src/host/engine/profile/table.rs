//! The time that each kernel took on each device, as text.

use super::work::{Category, Slice};
use crate::host::backend::DeviceId;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// The devices are in the order of their first work.
#[derive(Default)]
pub(super) struct Table(Vec<(DeviceId, Rows)>);

type Rows = BTreeMap<(Category, &'static str), Row>;

struct Row {
    calls: u64,
    total: Duration,
    least: Duration,
    most: Duration,
    bytes: u64,
}

impl Table {
    pub fn add(&mut self, &Slice { device, work, length, .. }: &Slice) {
        let index = self.0.iter().position(|(known, _)| *known == device).unwrap_or_else(|| {
            self.0.push((device, Rows::new()));
            self.0.len() - 1
        });
        let empty = Row { calls: 0, total: Duration::ZERO, least: length, most: length, bytes: 0 };
        let (_, rows) = &mut self.0[index];
        let row = rows.entry((work.category(), work.name())).or_insert(empty);
        row.calls += 1;
        row.total += length;
        row.least = row.least.min(length);
        row.most = row.most.max(length);
        row.bytes += work.bytes() as u64;
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return writeln!(f, "choir: nothing was launched or copied");
        }
        for (device, rows) in &self.0 {
            writeln!(f, "choir: time on {device}")?;
            writeln!(f, " share      total    calls       mean      least       most  what")?;
            // A replay's commands have rows of their own.
            let is_counted = |category: Category| category != Category::Graph;
            let counted = rows.iter().filter(|((category, _), _)| is_counted(*category));
            let all = counted.map(|(_, row)| row.total).sum::<Duration>().max(Duration::from_nanos(1));
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|((category, _), row)| (!is_counted(*category), Reverse(row.total)));
            for (&(category, name), row) in rows {
                let share = format!("{:.1}%", 100.0 * row.total.div_duration_f64(all));
                let share = if is_counted(category) { &*share } else { "" };
                let mean = row.total.div_f64(row.calls as f64);
                let [total, mean, least, most] = [row.total, mean, row.least, row.most].map(time);
                let what = describe(category, name, row);
                writeln!(f, "{share:>6} {total:>10} {:>8} {mean:>10} {least:>10} {most:>10}  {what}", row.calls)?;
            }
        }
        Ok(())
    }
}

fn describe(category: Category, name: &str, row: &Row) -> String {
    match category {
        // A name from an `.mlir` file can hold anything, and must not steer the terminal.
        Category::Kernel => {
            name.chars().map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() }).collect()
        }
        Category::Copy | Category::Fill => format!("({name}, {})", scaled(row.bytes as f64, ["B", "kB", "MB", "GB"])),
        Category::Graph => format!("({name})"),
    }
}

fn time(length: Duration) -> String {
    scaled(length.as_nanos() as f64, ["ns", "µs", "ms", "s"])
}

/// A whole number of the first unit, to three digits. Each unit is a thousand of the one before.
fn scaled(mut value: f64, [mut unit, larger @ ..]: [&str; 4]) -> String {
    let mut decimals = 0;
    for next in larger {
        if value >= 999.5 {
            value /= 1e3;
            unit = next;
            decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
        }
    }
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::super::work::{Direction, Work};
    use super::*;
    use choir_abi::CpuDims;

    #[test]
    fn rows_are_by_total_and_a_replay_has_no_share() {
        let dims = CpuDims { grid: [1; 3], block: [1; 3] };
        let launch = |kernel| Work::Launch { kernel, dims, dynamic_shared: 0, is_fast: true };
        let mut table = Table::default();
        for (work, nanoseconds) in [
            (Work::Replay { commands: 2 }, 2_500_000_000),
            (Work::Copy { direction: Direction::Upload, bytes: 4 << 20 }, 999_600),
            (launch("a\n\u{1b}b"), 400),
            (launch("app::step"), 10_000),
            (launch("app::step"), 2_990_000),
        ] {
            table.add(&Slice { length: Duration::from_nanos(nanoseconds), ..Slice::new(DeviceId::CPU, 1, work) });
        }
        let expected = [
            "choir: time on cpu",
            " share      total    calls       mean      least       most  what",
            " 75.0%    3.00 ms        2    1.50 ms    10.0 µs    2.99 ms  app::step",
            " 25.0%    1.00 ms        1    1.00 ms    1.00 ms    1.00 ms  (upload, 4.19 MB)",
            r"  0.0%     400 ns        1     400 ns     400 ns     400 ns  a\n\u{1b}b",
            "           2.50 s        1     2.50 s     2.50 s     2.50 s  (graph replay)",
        ];
        assert_eq!(Vec::from_iter(table.to_string().lines()), expected);
    }
}
