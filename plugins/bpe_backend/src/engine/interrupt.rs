//! Lets Ctrl-C through while a huge text that has no cut is encoded.
//!
//! A batch asks whether it is interrupted between its jobs, which are short. But a text with no cut
//! is one job, and checks inside every normalizer, regex and model would slow all other texts. So
//! another thread encodes a copy of it, and is left to finish alone if the caller gives up.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::spans::Spans;
use super::{Opening, Pipeline};
use crate::base::Error;
use crate::base::cpu::with_vector;
use crate::base::text::Text;

/// Says whether the caller wants the work to stop.
pub type Interrupted<'a> = &'a mut dyn FnMut() -> bool;

pub(super) const BETWEEN_CHECKS: Duration = Duration::from_millis(50);
/// A shorter text takes a fraction of a second, even through a regex.
pub const HUGE_TEXT: usize = 1 << 21;

impl Pipeline {
    /// As `encode`, but gives up soon after it is `interrupted`.
    #[inline]
    pub fn encode_until(
        &self,
        text: Text,
        opening: Opening,
        out: &mut Vec<u32>,
        interrupted: Interrupted,
    ) -> Result<(), Error> {
        if text.len() < HUGE_TEXT {
            return self.encode(text, opening, out);
        }
        out.extend(self.on_another_thread(text, interrupted, move |pipeline, text| {
            let mut ids = Vec::new();
            pipeline.encode(text, opening, &mut ids).map(|()| ids)
        })?);
        Ok(())
    }

    /// As `encode_spans`, but gives up soon after it is `interrupted`.
    pub fn encode_spans_until(&self, text: Text, interrupted: Interrupted) -> Result<Spans, Error> {
        if text.len() < HUGE_TEXT {
            return self.encode_spans(text);
        }
        self.on_another_thread(text, interrupted, Self::encode_spans)
    }

    #[cold]
    pub fn on_another_thread<T: Send + 'static>(
        &self,
        text: Text,
        interrupted: Interrupted,
        work: impl FnOnce(&Self, Text) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let copy = with_vector!(self.components.cpu, |vector| text.to_owned_utf8(vector))?;
        let (pipeline, (sender, receiver)) = (self.clone(), mpsc::channel());
        let its_work = work.clone();
        let spawned = thread::Builder::new().spawn(move || {
            // Nobody listens if the caller has given up.
            let _ = sender.send(its_work(&pipeline, Text::Utf8(copy.as_bytes())));
        });
        let Ok(worker) = spawned else { return work(self, text) };
        loop {
            match receiver.recv_timeout(BETWEEN_CHECKS) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) if interrupted() => return Err(Error::Interrupted),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().expect_err("it sent no result"))
                }
            }
        }
    }
}
