//! numpy, in a process that lasts for the whole suite.

use crate::harness::{NotMeasured, Outcome};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, fs};
use tempfile::TempDir;

/// The script's status when numpy is absent.
const ABSENT: i32 = 3;

/// An input, with numpy's name for its type.
pub struct Array {
    pub bytes: Vec<u8>,
    pub ty: &'static str,
    pub shape: Vec<usize>,
}

pub struct Numpy {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
    pub version: String,
}

impl Numpy {
    pub fn start(threads: usize) -> Outcome<Self> {
        let mut python = Command::new("python3");
        python.args(["-c", include_str!("../../peers/library.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        python.env("OPENBLAS_NUM_THREADS", threads.to_string());
        python.envs(env::var_os("CHOIR_NUMPY").map(|folder| ("PYTHONPATH", folder)));
        let mut process = python.spawn().map_err(|error| NotMeasured(format!("python3 does not start: {error}")))?;
        let answers = BufReader::new(process.stdout.take().ok_or("python3 has no output")?);
        let mut numpy = Self { process, answers, folder: tempfile::tempdir()?, version: String::new() };
        numpy.version = numpy.answer()?;
        Ok(numpy)
    }

    /// Makes this the case that is timed, and gives its result.
    pub fn prepare(&mut self, operation: &str, inputs: &[Array]) -> Outcome<Vec<f64>> {
        let mut described = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            let file = self.folder.path().join(index.to_string());
            fs::write(&file, &input.bytes)?;
            described.push(json!({"file": file, "type": input.ty, "shape": input.shape}));
        }
        let result = self.folder.path().join("result");
        self.ask(json!({"operation": operation, "inputs": described, "result": result}))?;
        Ok(fs::read(result)?.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect())
    }

    /// The best seconds of one call, in a turn of this length.
    pub fn best_time(&mut self, turn: Duration) -> Outcome<f64> {
        Ok(self.ask(json!({"seconds": turn.as_secs_f64()}))?.parse()?)
    }

    fn ask(&mut self, request: Value) -> Outcome<String> {
        writeln!(self.process.stdin.as_mut().ok_or("python3 has no input")?, "{request}")?;
        self.answer()
    }

    fn answer(&mut self) -> Outcome<String> {
        let mut line = String::new();
        if self.answers.read_line(&mut line)? > 0 {
            return Ok(line.trim().to_owned());
        }
        Err(match self.process.wait()? {
            status if status.code() == Some(ABSENT) => NotMeasured("it needs numpy; run `./x bench`".into()).into(),
            status => format!("numpy ended with {status}").into(),
        })
    }
}

impl Drop for Numpy {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.process.wait();
    }
}
