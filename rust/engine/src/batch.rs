//! One step of many matchers, on as many cores as pay off.
//!
//! A warm step takes less time than waking a thread, so a batch starts on the caller's and takes helpers only
//! once the clock shows that the rest is costly.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::masks::tokens::allow;
use crate::{Error, Matcher, lock};

/// Each thread must have this much work ahead of it, several times what it costs to wake one.
const WORK_FOR_A_THREAD: Duration = Duration::from_micros(250);
/// Less time than this says too little about the rest: a first row is slow while the CPU's caches are cold.
const SAMPLE: Duration = Duration::from_micros(100);

/// Fewer matchers than this under one grammar do not win back what a second lane costs to set up.
const CROWD: usize = 16;
/// Nor does a step that would take less than this.
const WORK_FOR_A_LANE: Duration = Duration::from_micros(900);

/// A matcher, what one step of it needs, and then how that step went.
pub struct Job<'a, T> {
    matcher: &'a mut Matcher,
    input: T,
    outcome: Result<usize, Error>,
}

impl<'a, T> Job<'a, T> {
    pub fn new(matcher: &'a mut Matcher, input: T) -> Self {
        Self { matcher, input, outcome: Ok(0) }
    }

    /// How many of its tokens the matcher accepted.
    pub fn outcome(self) -> Result<usize, Error> {
        self.outcome
    }
}

/// Tokens that may come next, with one mask for the position before each and one for that after the last.
pub struct Draft<'a, 'mask> {
    pub tokens: &'a [u32],
    /// Each is at least as wide as the vocabulary needs.
    pub masks: &'a mut [&'mask mut [u32]],
}

/// Fills the masks of each draft, and leaves the matchers as they were. Masks past a refused token allow only
/// EOS. All masks of a job that fails allow nothing.
pub fn fill(jobs: &mut [Job<Draft>], max_threads: usize) {
    step_all(jobs, max_threads, |matcher, draft| {
        fill_draft(matcher, draft).inspect_err(|_| draft.masks.iter_mut().for_each(|mask| mask.fill(0)))
    });
}

/// Advances each matcher by its token, if that is allowed.
pub fn accept(jobs: &mut [Job<u32>], max_threads: usize) {
    step_all(jobs, max_threads, |matcher, &mut token| matcher.accept(token).map(usize::from));
}

fn fill_draft(matcher: &mut Matcher, draft: &mut Draft) -> Result<usize, Error> {
    let (size, words) = (matcher.vocabulary().size(), matcher.vocabulary().mask_words());
    draft.masks.iter_mut().filter(|mask| mask.len() > words).for_each(|mask| mask[words..].fill(0));
    matcher.fill(&mut draft.masks[0][..words], true)?;
    if draft.tokens.is_empty() {
        return Ok(0);
    }
    let mut ahead = matcher.clone();
    let mut accepted = 0;
    for (&token, mask) in draft.tokens.iter().zip(&mut draft.masks[1..]) {
        if token as usize >= size || !ahead.accept(token)? {
            break;
        }
        accepted += 1;
        ahead.fill_mask(&mut mask[..words])?;
    }
    // No verifier gets this far, but it takes the softmax of every row, and an empty one would give NaN.
    for mask in &mut draft.masks[accepted + 1..] {
        mask.fill(0);
        matcher.vocabulary().eos().iter().for_each(|&eos| allow(mask, eos));
    }
    Ok(accepted)
}

fn step_all<T: Send>(
    jobs: &mut [Job<T>],
    max_threads: usize,
    step: impl Fn(&mut Matcher, &mut T) -> Result<usize, Error> + Sync,
) {
    let work_on = |job: &mut Job<T>| job.outcome = step(job.matcher, &mut job.input);
    let began = Instant::now();
    jobs.first().inspect(|first| first.matcher.prefetch());
    for done in 1..=jobs.len() {
        jobs.get(done).inspect(|next| next.matcher.prefetch());
        work_on(&mut jobs[done - 1]);
        if max_threads == 1 {
            continue;
        }
        let (spent, rest) = (began.elapsed(), &mut jobs[done..]);
        let expected = spent.as_nanos() * rest.len() as u128 / done as u128;
        let threads = max_threads.min((expected / WORK_FOR_A_THREAD.as_nanos()) as usize);
        if spent >= SAMPLE && threads > 1 {
            return share(rest, threads, expected >= WORK_FOR_A_LANE.as_nanos(), work_on);
        }
    }
}

/// Works through `jobs` on the caller's thread, with helpers up to `threads` in all.
fn share<T: Send>(
    jobs: &mut [Job<T>],
    threads: usize,
    adds_lanes: bool,
    work_on: impl Fn(&mut Job<T>) + Sync,
) {
    let Some(pool) = helpers() else { return jobs.iter_mut().for_each(work_on) };
    let threads = threads.min(pool.current_num_threads() + 1);
    let crowd = CROWD.max(jobs.len() / threads);
    // Each job, and whether its matcher must first move to another lane.
    let mut jobs: Vec<_> = jobs.iter_mut().map(|job| (job, false)).collect();
    jobs.sort_by_key(|(job, _)| job.matcher.lane_id());
    for alike in jobs.chunk_by_mut(|a, b| a.0.matcher.lane_id().0 == b.0.matcher.lane_id().0) {
        if adds_lanes && alike.len() > crowd {
            alike.iter_mut().for_each(|(job, must_move)| *must_move = job.matcher.choose_lane(threads));
            alike.sort_by_key(|(job, _)| job.matcher.lane_id());
        }
    }
    // The matchers of a lane take turns at its lock, so one thread does them all.
    let lanes: Vec<_> = jobs.chunk_by_mut(|a, b| a.0.matcher.lane_id() == b.0.matcher.lane_id()).collect();
    let threads = threads.min(lanes.len());

    let queue = Mutex::new(lanes.into_iter());
    let next_lane = || lock(&queue).next();
    let drain = || {
        for (job, must_move) in std::iter::from_fn(next_lane).flatten() {
            if *must_move {
                // A matcher that fails to move stays whole, in the session that it has.
                _ = job.matcher.move_to_lane();
            }
            job.matcher.prefetch();
            work_on(job);
        }
    };
    pool.in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| drain());
        }
        drain();
    });
}

/// This process's own pool: a thread for each core but the caller's. `None` if there are no such threads.
fn helpers() -> Option<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, Option<&'static ThreadPool>)>> = Mutex::new(None);

    let process = std::process::id();
    let mut pool = lock(&POOL);
    // A child of `fork` inherits the pool without its threads. Even dropping it would try to wake them.
    pool.take_if(|(owner, _)| *owner != process);
    pool.get_or_insert_with(|| (process, start_helpers().map(|pool| &*Box::leak(Box::new(pool))))).1
}

fn start_helpers() -> Option<ThreadPool> {
    let count = std::thread::available_parallelism().ok()?.get() - 1;
    if count == 0 {
        return None;
    }
    let builder = ThreadPoolBuilder::new().num_threads(count);
    let pool = builder.thread_name(|index| format!("maskwright-{index}")).build().ok()?;
    // A thread takes global locks as it starts, so all must have started before the process may fork.
    pool.broadcast(|_| ());
    Some(pool)
}
