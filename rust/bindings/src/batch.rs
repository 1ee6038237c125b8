//! The calls that take one step of many matchers, without the GIL.

use maskwright::Error;
use maskwright::batch::{self, Draft, Job};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::buffer::with_mask_rows;
use crate::errors::{to_python, with_context};
use crate::gil;
use crate::matcher::Matcher;

/// Fill one row of `mask` for each matcher, on all cores and without the GIL. `None` allows every token.
///
/// A row that fails allows nothing. The others are filled all the same, and then the first error is raised;
/// its `results` holds each row's exception, or `None`.
#[pyfunction(signature = (matchers, mask, *, threads=None))]
pub fn fill_masks(
    matchers: &Bound<'_, PyAny>,
    mask: &Bound<'_, PyAny>,
    threads: Option<i64>,
) -> PyResult<()> {
    let mut batch = Batch::hold(matchers, threads)?;
    let outcomes = batch.fill(&vec![Vec::new(); batch.matchers.len()], mask)?;
    results(mask.py(), outcomes, |_| None::<bool>).map(drop)
}

/// Fill the masks that verify speculative drafts, and return how many tokens of each draft are allowed.
///
/// A matcher takes `len(draft) + 1` rows in a run: one before each token of its draft and one after the last.
/// Rows past a refused token allow only EOS. No matcher advances. `None` and errors are as in `fill_masks`.
#[pyfunction(signature = (matchers, drafts, mask, *, threads=None))]
pub fn fill_draft_masks(
    matchers: &Bound<'_, PyAny>,
    drafts: &Bound<'_, PyAny>,
    mask: &Bound<'_, PyAny>,
    threads: Option<i64>,
) -> PyResult<Vec<usize>> {
    // Hosts pad drafts with -1, which is refused like any other id outside the vocabulary.
    let token_id = |token: Bound<'_, PyAny>| Ok(token.extract::<i64>()?.try_into().unwrap_or(u32::MAX));
    let drafts = items(drafts, |draft| items(&draft, token_id))?;
    let mut batch = Batch::hold(matchers, threads)?;
    batch.check_one_each(drafts.len(), "drafts")?;
    results(mask.py(), batch.fill(&drafts, mask)?, |accepted| accepted)
}

/// Advance each matcher by its token, as `Matcher.accept` does, and return whether each was allowed.
///
/// `None` takes any token. A matcher that fails stays as it was. The others advance all the same, and then the
/// first error is raised; its `results` holds each row's verdict or exception.
#[pyfunction(signature = (matchers, tokens, *, threads=None))]
pub fn accept_tokens(
    matchers: &Bound<'_, PyAny>,
    tokens: &Bound<'_, PyAny>,
    threads: Option<i64>,
) -> PyResult<Vec<bool>> {
    let tokens = items(tokens, |token| token.extract::<i64>())?;
    let mut batch = Batch::hold(matchers, threads)?;
    batch.check_one_each(tokens.len(), "tokens")?;
    results(matchers.py(), batch.accept(&tokens), |accepted| accepted == 1)
}

/// For each row, how many tokens it accepted.
type Outcomes = Vec<Result<usize, Error>>;

/// Matchers that nothing else can use until this is dropped.
struct Batch<'py> {
    py: Python<'py>,
    matchers: Vec<Option<PyRefMut<'py, Matcher>>>,
    max_threads: usize,
}

impl<'py> Batch<'py> {
    fn hold(matchers: &Bound<'py, PyAny>, threads: Option<i64>) -> PyResult<Self> {
        if let Some(too_few @ ..1) = threads {
            return Err(PyValueError::new_err(format!("threads must be 1 or more, not {too_few}")));
        }
        let objects = items(matchers, Ok)?;
        let hold = |(row, object): (usize, &Bound<'py, PyAny>)| {
            if object.is_none() {
                return Ok(None);
            }
            let Ok(matcher) = object.cast::<Matcher>() else {
                let found = object.get_type().name()?;
                return Err(PyTypeError::new_err(format!(
                    "matchers[{row}] must be a Matcher or None, not {found}"
                )));
            };
            Matcher::hold(matcher).map(Some).map_err(|busy| {
                objects[..row].iter().position(|earlier| earlier.is(object)).map_or(busy, |first| {
                    PyValueError::new_err(format!(
                        "rows {first} and {row} have the same matcher; give each its own, with fork()"
                    ))
                })
            })
        };
        Ok(Self {
            py: matchers.py(),
            matchers: objects.iter().enumerate().map(hold).collect::<PyResult<_>>()?,
            max_threads: threads.and_then(|threads| threads.try_into().ok()).unwrap_or(usize::MAX),
        })
    }

    fn check_one_each(&self, count: usize, what: &str) -> PyResult<()> {
        let matchers = self.matchers.len();
        if count == matchers {
            return Ok(());
        }
        Err(PyValueError::new_err(format!("there are {count} {what} for {matchers} matchers")))
    }

    fn fill(&mut self, drafts: &[Vec<u32>], mask: &Bound<'_, PyAny>) -> PyResult<Outcomes> {
        let size = self.matchers.iter().flatten().map(|matcher| matcher.inner.vocabulary().size()).max();
        let row_count = drafts.iter().map(|draft| draft.len() + 1).sum();
        with_mask_rows(mask, row_count, size.unwrap_or(0).div_ceil(32), |mut rows| {
            let mut outcomes: Outcomes = drafts.iter().map(|draft| Ok(draft.len())).collect();
            let (mut places, mut jobs) = (Vec::new(), Vec::with_capacity(drafts.len()));
            let mut rest = &mut rows[..];
            for (place, (matcher, tokens)) in self.matchers.iter_mut().zip(drafts).enumerate() {
                let masks;
                (masks, rest) = rest.split_at_mut(tokens.len() + 1);
                match matcher {
                    Some(matcher) => {
                        places.push(place);
                        jobs.push(Job::new(&mut matcher.inner, Draft { tokens, masks }));
                    }
                    None => masks.iter_mut().for_each(|mask| allow_all(mask, size)),
                }
            }
            let max_threads = self.max_threads;
            gil::release(self.py, || batch::fill(&mut jobs, max_threads));
            places.into_iter().zip(jobs).for_each(|(place, job)| outcomes[place] = job.outcome());
            outcomes
        })
    }

    fn accept(&mut self, tokens: &[i64]) -> Outcomes {
        let mut outcomes = vec![Ok(1); tokens.len()];
        let (mut places, mut jobs) = (Vec::new(), Vec::with_capacity(tokens.len()));
        for (place, (matcher, &token)) in self.matchers.iter_mut().zip(tokens).enumerate() {
            match (matcher, u32::try_from(token)) {
                (None, _) => {}
                (Some(matcher), Ok(token)) => {
                    places.push(place);
                    jobs.push(Job::new(&mut matcher.inner, token));
                }
                (Some(matcher), Err(_)) => outcomes[place] = Err(matcher.outside_vocabulary(token)),
            }
        }
        let max_threads = self.max_threads;
        gil::release(self.py, || batch::accept(&mut jobs, max_threads));
        places.into_iter().zip(jobs).for_each(|(place, job)| outcomes[place] = job.outcome());
        outcomes
    }
}

/// Allows the first `size` tokens, or every column if no matcher has told the size of the vocabulary.
fn allow_all(mask: &mut [u32], size: Option<usize>) {
    let size = size.unwrap_or(32 * mask.len());
    let (whole, rest) = mask.split_at_mut(size / 32);
    whole.fill(u32::MAX);
    rest.fill(0);
    if let Some(last) = rest.first_mut() {
        *last = (1 << (size % 32)) - 1;
    }
}

fn items<'py, T>(
    iterable: &Bound<'py, PyAny>,
    read: impl Fn(Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    iterable.try_iter()?.map(|item| read(item?)).collect()
}

/// The result of every row, or the first row's error with those of all rows as its `results`.
fn results<'py, T: IntoPyObject<'py>>(
    py: Python<'py>,
    outcomes: Outcomes,
    result: impl Fn(usize) -> T,
) -> PyResult<Vec<T>> {
    let mut errors =
        outcomes.iter().enumerate().filter_map(|(row, outcome)| Some((row, outcome.clone().err()?)));
    let Some((row, first)) = errors.next() else {
        return Ok(outcomes.into_iter().flatten().map(result).collect());
    };
    let raised = with_context(&format!("row {row}: "), first);
    let to_object = |outcome| match outcome {
        Ok(accepted) => result(accepted).into_py_any(py),
        Err(error) => to_python(error).into_py_any(py),
    };
    raised
        .value(py)
        .setattr("results", outcomes.into_iter().map(to_object).collect::<PyResult<Vec<_>>>()?)?;
    Err(raised)
}
