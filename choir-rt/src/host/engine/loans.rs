//! Memory that another library uses in one of the engine's streams.
//!
//! That library's work cannot be seen. So whatever it has on loan for writing counts as computed from all that it has
//! on loan in that stream at the same time.

use super::{Dataflow, Effect, Engine, OpenStream};
use crate::host::Result;
use crate::host::backend::Access;

impl Engine {
    /// Orders the stream after the work that conflicts with the loan.
    pub fn begin_loan(&self, stream: OpenStream, loan: Access) -> Result<()> {
        if self.is_asynchronous {
            self.begin(self.enter()?, stream)?.access(loan.span.block, loan.writes())?;
        } else {
            self.wait_for_block(loan.span.block, loan.writes())?;
        }
        self.lock().streams[stream.index].loans.push(loan);
        Ok(())
    }

    /// Notes a use at the stream's present end.
    pub fn end_loan(&self, stream: OpenStream, loan: Access) {
        let together = {
            let loans = &mut self.lock().streams[stream.index].loans;
            let together = loans.clone();
            if let Some(index) = loans.iter().position(|&other| other == loan) {
                loans.swap_remove(index);
            }
            together
        };
        let log = || -> Result<()> {
            let mut submission = self.begin(self.enter()?, stream)?;
            together.iter().try_for_each(|loan| submission.access(loan.span.block, loan.writes()))?;
            submission.log(Effect::Did(Dataflow::Compute), &together);
            Ok(())
        };
        if !self.is_asynchronous || log().is_err() {
            // Work that is complete needs no place in the log.
            if self.is_asynchronous {
                let _ = self.drain(stream);
            }
            self.lock().apply(stream.index, Dataflow::Compute, &together);
        }
    }
}
