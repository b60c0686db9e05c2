//! Memory that another library uses in one of the engine's streams.
//!
//! That library's work cannot be seen. So whatever it has on loan for writing counts as computed from all that it has
//! on loan in that stream at the same time.

use super::{Access, Action, Effect, Engine, Port};
use crate::host::Result;

impl Engine {
    /// Orders the stream after the work that conflicts with the loan.
    pub fn begin_loan(&self, port: Port, loan: Access) -> Result<()> {
        if let Some(gpu) = self.enter()? {
            self.begin(gpu, port)?.access(loan.span.block, loan.writes())?;
        }
        self.lock().lanes[port.lane].loans.push(loan);
        Ok(())
    }

    /// Notes a use at the stream's present end.
    pub fn end_loan(&self, port: Port, loan: Access) {
        let together = {
            let loans = &mut self.lock().lanes[port.lane].loans;
            let together = loans.clone();
            if let Some(index) = loans.iter().position(|&other| other == loan) {
                loans.swap_remove(index);
            }
            together
        };
        let log = || -> Result<bool> {
            let Some(gpu) = self.enter()? else { return Ok(false) };
            let mut turn = self.begin(gpu, port)?;
            together.iter().try_for_each(|loan| turn.access(loan.span.block, loan.writes()))?;
            turn.log(Effect::Did(Action::Compute), &together);
            Ok(true)
        };
        if !log().unwrap_or(false) {
            // Work that is complete needs no place in the log.
            let _ = self.drain(port);
            self.lock().apply(port.lane, Action::Compute, &together);
        }
    }
}
