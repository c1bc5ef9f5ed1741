//! Spreads jobs over threads, and joins their ids in order.
//!
//! The threads live for one call. Starting them costs little beside the work that is worth it, and
//! there is no pool for a forked child to wait on.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Instant;

use super::interrupt::{BETWEEN_CHECKS, Interrupted};
use crate::base::{Error, pages};

/// All ids, and zero followed by the end of each text's.
#[derive(Default)]
pub struct Encoded {
    pub ids: Vec<u32>,
    pub bounds: Vec<i64>,
}

impl Encoded {
    /// The number of ids of each text.
    pub fn into_counts(self) -> Vec<i64> {
        let mut counts = self.bounds;
        for row in 0..counts.len() - 1 {
            counts[row] = counts[row + 1] - counts[row];
        }
        counts.pop();
        counts
    }
}

#[derive(Default)]
pub(crate) struct JobOutput {
    pub ids: Vec<u32>,
    pub ends: Vec<usize>,
}

pub(crate) struct Jobs {
    pub count: usize,
    pub threads: usize,
    /// How many ends all jobs write together.
    pub rows: usize,
    /// A generous guess at the number of ids. Without it, only the bounds are kept.
    pub expected_ids: Option<usize>,
}

impl Jobs {
    /// Joins the output of all jobs. The calling thread works too, and asks `interrupted` now and then.
    pub fn run(
        &self,
        interrupted: Interrupted,
        encode: impl Fn(usize, &mut JobOutput, Interrupted) -> Result<(), Error> + Sync,
    ) -> Result<Encoded, Error> {
        let (mut ids, mut bounds) = (Vec::new(), vec![0; self.rows + 1]);
        pages::advise_huge(bounds.as_ptr().cast(), size_of_val(&bounds[..]));
        // Room that is never used is free.
        pages::reserve_if_possible(&mut ids, self.expected_ids.unwrap_or(0));
        let collector = Mutex::new(Collector {
            free_ids: self.expected_ids.map(|_| ids.spare_capacity_mut()),
            free_bounds: &mut bounds[1..],
            ..Collector::default()
        });

        let (next_job, is_stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = |interrupted: Interrupted| {
            let (mut output, mut checked) = (JobOutput::default(), Instant::now());
            loop {
                let job = next_job.fetch_add(1, Relaxed);
                if job >= self.count || is_stopped.load(Relaxed) {
                    return Ok(());
                }
                encode(job, &mut output, interrupted)?;
                output = deliver(&collector, job, output);
                if checked.elapsed() > BETWEEN_CHECKS {
                    if interrupted() {
                        return Err(Error::Interrupted);
                    }
                    checked = Instant::now();
                }
            }
        };
        on_threads(self.threads.min(self.count), &is_stopped, interrupted, work)?;

        let Collector { placed, overflow, .. } =
            collector.into_inner().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: so many ids were handed out from the start of the spare capacity, with no gap,
        // and every thread has filled what it was handed.
        unsafe { ids.set_len(placed) };
        pages::reserve(&mut ids, overflow.iter().map(Vec::len).sum());
        overflow.into_iter().for_each(|more| ids.extend(more));
        ids.shrink_to_fit();
        Ok(Encoded { ids, bounds })
    }
}

/// Runs `work` on this thread and on helpers. The first error sets `is_stopped`, and is returned.
fn on_threads(
    threads: usize,
    is_stopped: &AtomicBool,
    interrupted: Interrupted,
    work: impl Fn(Interrupted) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    if threads <= 1 {
        return work(interrupted);
    }
    let failure = Mutex::new(None);
    let fail = |error| {
        failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        is_stopped.store(true, Relaxed);
    };
    // Nothing is sent. The channel closes when the last helper ends.
    let (running, helpers) = mpsc::channel::<()>();
    thread::scope(|scope| {
        for _ in 1..threads {
            let (running, work, fail) = (running.clone(), &work, &fail);
            let helper = thread::Builder::new().spawn_scoped(scope, move || {
                work(&mut || is_stopped.load(Relaxed)).unwrap_or_else(fail);
                drop(running);
            });
            // Where the system grants no more threads, fewer do the work.
            if helper.is_err() {
                break;
            }
        }
        drop(running);
        work(&mut || is_stopped.load(Relaxed) || interrupted()).unwrap_or_else(fail);
        while helpers.recv_timeout(BETWEEN_CHECKS) == Err(mpsc::RecvTimeoutError::Timeout) {
            if !is_stopped.load(Relaxed) && interrupted() {
                fail(Error::Interrupted);
            }
        }
    });
    failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
}

/// Gives each job's output its place in the result, as soon as all earlier jobs have theirs.
///
/// Only that happens under the lock. The copying, which waits for the system to clear fresh memory,
/// is done by all threads at once.
#[derive(Default)]
struct Collector<'a> {
    next_job: usize,
    /// How many ids the jobs before that one had, and how many of those have a place.
    total: usize,
    placed: usize,
    /// None if the ids are not kept.
    free_ids: Option<&'a mut [MaybeUninit<u32>]>,
    free_bounds: &'a mut [i64],
    /// The ids that came after the room ran out, in order.
    overflow: Vec<Vec<u32>>,
    waiting: BTreeMap<usize, JobOutput>,
    spare: Vec<JobOutput>,
}

/// A job's output, and where it goes.
struct Placed<'a> {
    output: JobOutput,
    ids_before: usize,
    ids: &'a mut [MaybeUninit<u32>],
    bounds: &'a mut [i64],
}

impl<'a> Collector<'a> {
    /// Places the output that is next in order, if it has arrived.
    fn place_next(&mut self) -> Option<Placed<'a>> {
        let mut output = self.waiting.remove(&self.next_job)?;
        let (ids_before, count) = (self.total, output.ids.len());
        self.next_job += 1;
        self.total += count;
        let mut ids: &mut [_] = &mut [];
        match &mut self.free_ids {
            Some(free) if self.overflow.is_empty() && count <= free.len() => {
                ids = free.split_off_mut(..count).expect("they fit");
                self.placed += count;
            }
            Some(_) => self.overflow.push(std::mem::take(&mut output.ids)),
            None => {}
        }
        let bounds = self.free_bounds.split_off_mut(..output.ends.len()).expect("rows are counted");
        Some(Placed { output, ids_before, ids, bounds })
    }
}

/// Hands in a job's output, copies all that is ready, and returns an empty output to use next.
fn deliver(collector: &Mutex<Collector>, job: usize, output: JobOutput) -> JobOutput {
    let lock = || collector.lock().unwrap_or_else(PoisonError::into_inner);
    let mut locked = lock();
    locked.waiting.insert(job, output);
    while let Some(Placed { mut output, ids_before, ids, bounds }) = locked.place_next() {
        drop(locked);
        for (place, &id) in ids.iter_mut().zip(&output.ids) {
            place.write(id);
        }
        for (bound, end) in bounds.iter_mut().zip(output.ends.drain(..)) {
            *bound = (ids_before + end) as i64;
        }
        output.ids.clear();
        locked = lock();
        locked.spare.push(output);
    }
    locked.spare.pop().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Job `n` is one row of `n % 7` times the id `n`. Some jobs let others overtake them.
    fn run(threads: usize, expected_ids: Option<usize>) -> Encoded {
        let jobs = Jobs { count: 500, threads, rows: 500, expected_ids };
        let encoded = jobs.run(&mut || false, |job, out, _| {
            if job % 50 == 0 {
                thread::sleep(std::time::Duration::from_millis(1));
            }
            out.ids.resize(job % 7, job as u32);
            out.ends.push(out.ids.len());
            Ok(())
        });
        encoded.unwrap()
    }

    #[test]
    fn output_is_in_order_however_much_room_was_expected() {
        let ids: Vec<u32> = (0..500).flat_map(|job| vec![job; job as usize % 7]).collect();
        let counts: Vec<i64> = (0..500).map(|job| job % 7).collect();
        for threads in [1, 2, 9] {
            for expected_ids in [0, 1, 700, ids.len(), 1 << 20, usize::MAX] {
                let encoded = run(threads, Some(expected_ids));
                assert_eq!(encoded.ids, ids);
                assert_eq!(encoded.into_counts(), counts);
            }
            let counted = run(threads, None);
            assert!(counted.ids.is_empty());
            assert_eq!(counted.into_counts(), counts);
        }
    }

    /// Waits for an interruption, as a job with a huge text does.
    fn wait(interrupted: Interrupted) -> Result<(), Error> {
        while !interrupted() {
            thread::yield_now();
        }
        Err(Error::Interrupted)
    }

    #[test]
    fn a_failure_stops_the_other_threads_and_is_the_one_reported() {
        let jobs = Jobs { count: 4, threads: 4, rows: 0, expected_ids: None };
        let result = jobs.run(&mut || false, |job, _, interrupted| match job {
            3 => Err(Error::Surrogate),
            _ => wait(interrupted),
        });
        assert_eq!(result.err(), Some(Error::Surrogate));
    }

    #[test]
    fn the_caller_is_heard_while_only_a_helper_works() {
        let (caller, has_started) = (thread::current().id(), AtomicBool::new(false));
        let result = on_threads(2, &AtomicBool::new(false), &mut || true, |interrupted| {
            if thread::current().id() == caller {
                return Ok(());
            }
            has_started.store(true, Relaxed);
            wait(interrupted)
        });
        assert!(has_started.into_inner());
        assert_eq!(result, Err(Error::Interrupted));
    }
}
