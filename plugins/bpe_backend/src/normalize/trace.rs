//! Normalizes a text, and keeps track of the character that each part of the result comes from.

use super::fused::Fused;
use super::steps::Tracer;
use super::{FIRST, Form, Local, Normalizers, Pass, nfc};
use crate::base::Error;
use crate::base::cpu::Vector;
use crate::base::unicode::is_continuation;

impl Normalizers {
    /// Returns the normalised text, and the origin of each of its bytes: the number of a character
    /// of `text`, counted from `first`, and perhaps the bit `FIRST`.
    pub fn trace(
        &self,
        vector: impl Vector,
        text: &str,
        first: u32,
    ) -> Result<(String, Vec<u32>), Error> {
        self.trace_with(vector, text, first, |traced, fused| traced.rewrite_fused(vector, fused))
    }

    /// As `trace`, one step and one character at a time. Tests hold `trace` to this.
    pub fn trace_plainly(
        &self,
        vector: impl Vector,
        text: &str,
        first: u32,
    ) -> Result<(String, Vec<u32>), Error> {
        self.trace_with(vector, text, first, |traced, fused| traced.rewrite_locally(&fused.steps))
    }

    fn trace_with(
        &self,
        vector: impl Vector,
        text: &str,
        first: u32,
        rewrite_fused: impl Fn(Traced, &Fused) -> Result<Traced, Error>,
    ) -> Result<(String, Vec<u32>), Error> {
        let count = text.chars().count();
        if first as usize + count >= FIRST as usize {
            return Err(Error::TooLong);
        }
        let mut origins: Vec<u32> = (first..first + count as u32).collect();
        if let Some(origin @ 0) = origins.first_mut() {
            *origin = FIRST;
        }
        let mut traced = Traced { text: text.into(), origins };
        for pass in &self.0 {
            traced = match pass {
                Pass::Nfc if !nfc::rewrite(vector, &traced.text, &mut String::new()) => traced,
                Pass::Nfc => traced.rewrite_locally(&[Local::Form(Form::Nfc)])?,
                Pass::Fused(fused) => rewrite_fused(traced, fused)?,
                Pass::Spaces(_, step) | Pass::Other(step) => {
                    let mut out = Tracer::new(&traced.origins);
                    step.rewrite(&traced.text, false, &mut out)?;
                    Traced { text: out.text, origins: out.origins }
                }
            };
        }
        Ok(traced.by_byte())
    }
}

/// Text, with the origin of each character.
struct Traced {
    text: String,
    origins: Vec<u32>,
}

impl Traced {
    fn rewrite_locally(mut self, steps: &[Local]) -> Result<Self, Error> {
        for step in steps {
            if !(matches!(step, Local::Form(_)) && self.text.is_ascii()) {
                let mut out = Tracer::new(&self.origins);
                step.rewrite(&self.text, &mut out)?;
                self = Self { text: out.text, origins: out.origins };
            }
        }
        Ok(self)
    }

    /// Takes most characters from the fused table. Each run of the others goes through the steps
    /// themselves, with one of the former at each end.
    fn rewrite_fused(self, vector: impl Vector, fused: &Fused) -> Result<Self, Error> {
        let is_plain = |character| fused.kept_len(character).is_some();
        // A removed character at the start moves `FIRST`, further than a run may reach.
        if !self.text.starts_with(is_plain) {
            return self.rewrite_locally(&fused.steps);
        }
        let mut text = String::with_capacity(self.text.len() + 32);
        let mut origins = Vec::with_capacity(self.origins.len());
        let (mut at, mut count) = (0, 0);
        loop {
            let (rest, earlier) = (&self.text[at..], &self.origins[count..]);
            let read = fused.trace_solos(vector, rest, earlier, &mut text, &mut origins);
            (at, count) = (at + read.0, count + read.1);
            if at == self.text.len() {
                return Ok(Self { text, origins });
            }

            let before = self.text[..at].chars().next_back().expect("each turn starts with one");
            let undone = text.len() - fused.kept_len(before).expect("it was just taken");
            origins.truncate(origins.len() - text.drain(undone..).count());
            let mut follows_plain = false;
            let ends_run = |character| {
                let is_plain = is_plain(character);
                std::mem::replace(&mut follows_plain, is_plain) && is_plain
            };
            let end = self.text[at..].find(ends_run).map_or(self.text.len(), |len| at + len);
            let run = &self.text[at - before.len_utf8()..end];
            let characters = count - 1..count - 1 + run.chars().count();
            (at, count) = (end, characters.end);

            let run = Self { text: run.into(), origins: self.origins[characters].into() };
            let run = run.rewrite_locally(&fused.steps)?;
            text.push_str(&run.text);
            origins.extend(run.origins);
        }
    }

    fn by_byte(self) -> (String, Vec<u32>) {
        if self.text.len() == self.origins.len() {
            return (self.text, self.origins);
        }
        let mut characters = 0;
        let origins = self.text.bytes().map(|byte| {
            characters += usize::from(!is_continuation(byte));
            self.origins[characters - 1]
        });
        let origins = origins.collect();
        (self.text, origins)
    }
}
