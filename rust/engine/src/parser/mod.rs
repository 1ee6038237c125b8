//! An Earley parser whose sets are memoised and know no positions.
//!
//! An item points to the *frame* of the call that it belongs to: the rule called and the items to return
//! to, interned by content. Everything that a call predicts shares its frame, so left recursion needs no
//! cycle; a tail call takes over its caller's returns, so right recursion does not grow. The elements of a
//! list therefore revisit the same few sets, and a set once made is never changed.

mod closure;
mod detached;
mod merging;
mod prediction;
mod state;

use maskwright_grammar::{Dot, Expr, Exprs, Form, IdTable, Memo, Pool, Rule, Span};
use smallvec::SmallVec;

use crate::bytes::Bytes;
pub use detached::FrameId;
use prediction::Predictions;
pub use state::{State, Text, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Item {
    pub dot: Dot,
    frame: u32,
}

pub type Items = SmallVec<[Item; 8]>;

impl Item {
    pub fn shares_frame_with(self, other: Self) -> bool {
        self.frame == other.frame
    }

    pub fn next(self) -> Self {
        Self { dot: self.dot.next(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Frame {
    rule: Rule,
    returns: Span,
    /// The text may end when this call does.
    ends_text: bool,
}

/// Names what follows when a rule ends. Rules that pass the text on by tail calls all have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Continuation {
    Returns { returns: Span, ends_text: bool },
    Within { frame: u32, rule: Rule },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SetId(u32);

impl SetId {
    /// A small dense number, for tables beside the parser.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What may come next at a point where some terminal has just ended.
#[derive(Clone, Copy, Debug)]
pub struct Set {
    kernel: Span,
    scans: Span,
    token_scans: Span,
    /// The rules that stand in for recalls, if this set was made without the text.
    stand_ins: Span,
    pub first: Bytes,
    pub can_end: bool,
    /// The set lies past a doubt, so it may take more than the text really allows.
    pub is_doubted: bool,
}

impl Set {
    pub fn scans(&self) -> impl Iterator<Item = ScanId> + use<> {
        (self.scans.start..self.scans.end).map(ScanId)
    }

    /// Its scan, if it is no more than that.
    #[inline]
    pub fn only_scan(&self) -> Option<ScanId> {
        let is_alone = self.scans.len() == 1 && self.token_scans.is_empty() && !self.is_doubted;
        is_alone.then_some(ScanId(self.scans.start))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScanId(u32);

impl ScanId {
    /// A small dense number, for tables beside the parser.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A terminal that a set waits for, and all the items that go on after it.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub terminal: Expr,
    /// How many tokens may begin inside the terminal.
    pub max_tokens: u32,
    pub first: Bytes,
    items: Span,
    after: Option<SetId>,
}

pub struct Parser {
    pub form: Form,
    /// How much of a long count a thread's terminal holds. It must be more than twice the longest token.
    pub window: u32,
    predictions: Predictions,
    items: Pool<Item>,
    frames: Vec<Frame>,
    frame_ids: Memo<Frame, u32>,
    /// By two frames of one rule: the frame that has the returns of both.
    unions: Memo<(u32, u32), u32>,
    sets: Vec<Set>,
    sets_by_kernel: IdTable<SetId>,
    scans: Vec<Scan>,
    first_bytes: Memo<Expr, Bytes>,
    token_scans: Pool<(u32, Item)>,
    rule_lists: Pool<Rule>,
    /// A set with stand-ins, and the rules recalled in their place.
    recalled_sets: Memo<(SetId, Span), SetId>,
    /// They are empty. A step that passes its limit loses them.
    lists: Option<Box<closure::Lists>>,
}

maskwright_grammar::prefetch_fields!(Parser: form, predictions, items, frames, frame_ids, sets, sets_by_kernel, scans, first_bytes);

impl Parser {
    /// Each table starts with room for a typical JSON request.
    pub fn new(form: Form) -> Self {
        Self {
            form,
            window: 512,
            predictions: Predictions::new(),
            items: Pool::with_capacity(192, 56),
            frames: Vec::with_capacity(32),
            frame_ids: Memo::with_capacity(56),
            unions: Memo::default(),
            sets: Vec::with_capacity(48),
            sets_by_kernel: IdTable::with_capacity(112),
            scans: Vec::with_capacity(80),
            first_bytes: Memo::with_capacity(28),
            token_scans: Pool::default(),
            rule_lists: Pool::default(),
            recalled_sets: Memo::default(),
            lists: None,
        }
    }

    pub fn start(&mut self) -> State {
        self.start_at(self.form.start)
    }

    /// The state before a text that `rule` is to match whole.
    pub fn start_at(&mut self, rule: Rule) -> State {
        let frame = self.frame(Frame { rule, returns: Span::default(), ends_text: true });
        let mut kernel: Items = self.form.alternatives(rule).map(|dot| Item { dot, frame }).collect();
        State { threads: SmallVec::new(), set: Some(self.set_of(&mut kernel)) }
    }

    #[inline]
    pub fn exprs(&mut self) -> &mut Exprs {
        &mut self.form.exprs
    }

    #[inline]
    pub fn set(&self, id: SetId) -> &Set {
        &self.sets[id.0 as usize]
    }

    #[inline]
    pub fn scan(&self, id: ScanId) -> &Scan {
        &self.scans[id.0 as usize]
    }

    /// The thread that `scan` begins.
    #[inline]
    pub fn thread_of(&self, scan: ScanId) -> Thread {
        Thread::new(self.scan(scan).terminal, scan)
    }

    pub fn items_after(&self, scan: ScanId) -> &[Item] {
        &self.items[self.scan(scan).items]
    }

    /// The token symbols that `set` waits for, each with the item that goes on after it.
    pub fn token_scans(&self, set: SetId) -> &[(u32, Item)] {
        &self.token_scans[self.set(set).token_scans]
    }

    /// What follows when `item` ends its `rule`, which must not be left-recursive.
    pub fn continuation(&self, rule: Rule, item: Item) -> Continuation {
        match self.frames[item.frame as usize] {
            Frame { rule: called, returns, ends_text } if called == rule => {
                Continuation::Returns { returns, ends_text }
            }
            _ => Continuation::Within { frame: item.frame, rule },
        }
    }

    /// The set that follows when `scan`'s terminal ends, and no other does.
    #[inline]
    pub fn after(&mut self, scan: ScanId) -> SetId {
        self.scan(scan).after.unwrap_or_else(|| self.find_after(scan))
    }

    #[inline(never)]
    fn find_after(&mut self, scan: ScanId) -> SetId {
        let items = self.scan(scan).items;
        let set = match items.len() {
            1 => self.set_with_kernel(items),
            _ => self.set_of(&mut SmallVec::from_slice(&self.items[items])),
        };
        *self.scans[scan.0 as usize].after.insert(set)
    }

    /// The set that follows when the terminals of all `scans` end.
    #[inline]
    pub fn after_all(&mut self, scans: &[ScanId]) -> SetId {
        match *scans {
            [only] => self.after(only),
            _ => self.set_of(&mut scans.iter().flat_map(|&scan| self.items_after(scan)).copied().collect()),
        }
    }

    #[inline(never)]
    fn set_of(&mut self, kernel: &mut Items) -> SetId {
        self.form.exprs.work.spend(kernel.len() / 4);
        self.merge(kernel);
        let kernel = self.items.intern(kernel);
        self.set_with_kernel(kernel)
    }

    /// The items of `kernel` must be [merged](Self::merge).
    #[inline(never)]
    fn set_with_kernel(&mut self, kernel: Span) -> SetId {
        self.form.exprs.work.spend(1);
        let items = &self.items[kernel];
        self.sets_by_kernel.find(items, |set| self.items[self.set(set).kernel] == *items).unwrap_or_else(
            |vacancy| {
                let set = self.close(kernel, &[]);
                self.sets_by_kernel.insert(vacancy, set)
            },
        )
    }

    /// `set`, with each stand-in replaced by the rule that `text` calls for. If no more than the bytes `ahead` will be
    /// read, the result need only be right about those.
    #[inline]
    fn with_recalls(&mut self, set: SetId, text: &(impl Text + ?Sized), ahead: Option<&[u8]>) -> SetId {
        let Set { kernel, stand_ins, .. } = *self.set(set);
        if stand_ins.is_empty() {
            return set;
        }
        let stand_ins = SmallVec::<[Rule; 2]>::from_slice(&self.rule_lists[stand_ins]);
        let recall = |&rule: &Rule| {
            let substitute = ahead.and_then(|ahead| self.form.substitute(rule, &mut text.backwards(), ahead));
            substitute.unwrap_or_else(|| self.form.recall(rule, &mut text.backwards()))
        };
        let recalled: SmallVec<[Rule; 2]> = stand_ins.iter().map(recall).collect();
        if recalled == stand_ins && ahead.is_some() {
            return set;
        }
        let key = (set, self.rule_lists.intern(&recalled));
        if let Some(&set) = self.recalled_sets.get(&key) {
            return set;
        }
        let replacements: SmallVec<[(Rule, Rule); 2]> = stand_ins.into_iter().zip(recalled).collect();
        let set = self.close(kernel, &replacements);
        self.recalled_sets.insert(key, set);
        set
    }

    #[inline(never)]
    fn frame(&mut self, frame: Frame) -> u32 {
        self.frame_ids.get_or_insert_with(frame, || {
            self.frames.push(frame);
            self.frames.len() as u32 - 1
        })
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        let tables = (self.frames.len() * 3 + self.unions.len()) * size_of::<Frame>()
            + self.sets.len() * (size_of::<Set>() + 32)
            + self.first_bytes.len() * 48
            + self.scans.len() * size_of::<Scan>();
        self.form.bytes() + self.predictions.bytes() + self.items.bytes() + self.token_scans.bytes() + tables
    }
}
