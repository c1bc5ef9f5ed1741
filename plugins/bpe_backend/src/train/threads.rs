//! Shares jobs among threads, each of which adds to a result of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::Interrupted;
use crate::base::Error;

const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

/// Runs each job once, with a thread for each of `results`, of which there is at least one.
///
/// The calling thread works too, and is the one that asks `interrupted`.
pub fn share<Job: Sync, Sum: Default + Send>(
    jobs: &[Job],
    results: &mut [Sum],
    interrupted: Interrupted,
    run: impl Fn(&Job, &mut Sum) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let next = AtomicUsize::new(0);
    let work = |result: &mut Sum, interrupted: Interrupted| {
        // On the stack, since neighbours in the list would share a cache line.
        let mut sum = std::mem::take(result);
        let mut checked = Instant::now();
        while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
            let mut outcome = run(job, &mut sum);
            if outcome.is_ok() && checked.elapsed() > BETWEEN_CHECKS {
                checked = Instant::now();
                if interrupted() {
                    outcome = Err(Error::Interrupted);
                }
            }
            outcome.inspect_err(|_| next.store(jobs.len(), Relaxed))?;
        }
        *result = sum;
        Ok(())
    };
    let (own, others) = results.split_at_mut(1);
    thread::scope(|scope| {
        // Where the system grants no more threads, fewer do the work.
        let spawn =
            |sum| thread::Builder::new().spawn_scoped(scope, || work(sum, &mut || false)).ok();
        let helpers: Vec<_> = others.iter_mut().map_while(spawn).collect();
        helpers.into_iter().fold(work(&mut own[0], interrupted), |result, helper| {
            result.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
