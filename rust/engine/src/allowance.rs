//! The limit on a call that takes many steps. Each could keep within `step_work` and all still take hours,
//! since an ambiguous grammar needs cubic time.

use maskwright_grammar::{LimitExceeded, Limits, Work, note_long_call};

/// A call begins with the work of this many full steps.
const FULL_STEPS: u64 = 3;
/// It gains the work of one more for this many bytes of text.
const BYTES_PER_FULL_STEP: u64 = 5000;
/// Or for this many tokens. They get more, as they were accepted before and may have been steered.
const TOKENS_PER_FULL_STEP: u64 = 100;

/// A step takes some tens of nanoseconds even where it counts no work, so this many make a long call.
const STEPS_OF_A_LONG_CALL: u64 = 1 << 14;

pub struct Allowance {
    /// The steps and their work since the call was last noted as long.
    unnoted: u64,
    step_work: u64,
    gain: u64,
    left: u64,
}

impl Allowance {
    pub fn for_bytes(limits: Limits) -> Self {
        Self::new(limits.step_work, BYTES_PER_FULL_STEP)
    }

    pub fn for_tokens(limits: Limits) -> Self {
        Self::new(limits.step_work, TOKENS_PER_FULL_STEP)
    }

    fn new(step_work: u64, steps: u64) -> Self {
        Self {
            unnoted: 0,
            step_work,
            gain: step_work.div_ceil(steps),
            left: step_work.saturating_mul(FULL_STEPS),
        }
    }

    /// Pays for the step that `work` has counted, and sets it up for the next.
    pub fn pay_step(&mut self, work: &mut Work) -> Result<(), LimitExceeded> {
        let limit = LimitExceeded { name: "step_work", value: self.step_work };
        self.left = self.left.saturating_add(self.gain).checked_sub(work.spent()).ok_or(limit)?;
        self.unnoted += 1 + work.spent();
        if self.unnoted > STEPS_OF_A_LONG_CALL {
            self.unnoted = 0;
            note_long_call();
        }
        *work = Work::for_a_step(self.step_work);
        Ok(())
    }
}
